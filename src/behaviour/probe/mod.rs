//! A program that calls one side's library as it is told, and reports what it observes.

mod batch;
mod build;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, anyhow};
use fs_err as fs;
use llvm_profparser::CoverageMapping;
use tempfile::{NamedTempFile, TempDir};

pub use self::batch::{Allowance, Counter, Credit, Ending, Observation, Options, Outcome};
pub use self::build::{Errors, Instrumented};
use crate::checkout::{Access, Checkout, Flavour, Setup, Step};
use crate::failure::Fault;
use crate::guard::Counts;

/// The time that a batch may take beyond its own: its last input may wait, and the machine may be busy.
const GRACE: Duration = Duration::from_secs(120);

pub struct Probe {
    checkout: Checkout,
    executable: PathBuf,
    /// Holds the executable and its batches. The library's code cannot write here.
    folder: TempDir,
    functions: Vec<Function>,
    cpu_micros: AtomicU64,
}

/// One instance of a function of the project.
struct Function {
    /// Relative to the tree's root.
    path: String,
    first_line: usize,
    last_line: usize,
    counters: Vec<usize>,
}

impl Probe {
    /// The inner error says why `source` does not compile.
    pub fn build(
        setup: &Setup,
        checkout: &Checkout,
        library: &Instrumented,
        source: &str,
    ) -> Result<Result<Self, Errors>, Fault> {
        let folder = tempfile::tempdir_in(setup.slot.scratch())?;
        let executable = match library.link(checkout, source, folder.path())? {
            Ok(executable) => executable,
            Err(errors) => return Ok(Err(errors)),
        };
        let checkout = checkout.with_flavour(Flavour::Probing);
        let probe =
            Self { checkout, executable, folder, functions: Vec::new(), cpu_micros: 0.into() };
        let functions =
            probe.with_profile("number", &[], |profile| probe.read_functions(profile))?;
        Ok(Ok(Self { functions, ..probe }))
    }

    /// The project's counters, none of which has counted. `is_changed` is asked of each function's file and lines.
    pub fn counters(&self, is_changed: impl Fn(&str, usize, usize) -> bool) -> Vec<Counter> {
        let mut counters = Vec::new();
        for Function { path, first_line, last_line, counters: indices } in &self.functions {
            let is_in_changed_code = is_changed(path, *first_line, *last_line);
            counters.extend(indices.iter().map(|&index| Counter {
                index,
                is_in_changed_code,
                buckets: 0,
                total: 0,
            }));
        }
        counters
    }

    /// Of all its runs so far.
    pub fn cpu_time(&self) -> Duration {
        Duration::from_micros(self.cpu_micros.load(Relaxed))
    }

    /// The outcomes of as many of `inputs` as there was time for.
    pub fn run(
        &self,
        options: Options,
        counters: &mut [Counter],
        inputs: &[(&[u8], Credit)],
    ) -> Result<Vec<Outcome>, Fault> {
        self.run_in(self, options, counters, inputs)
    }

    /// Likewise, among the files that `place` has around it.
    pub fn run_in(
        &self,
        place: &Self,
        options: Options,
        counters: &mut [Counter],
        inputs: &[(&[u8], Credit)],
    ) -> Result<Vec<Outcome>, Fault> {
        let (mut step, _file) = place.step("run", &batch::write(options, counters, inputs))?;
        step.argv[0] = self.executable.clone().into();
        step.read.push(self.executable.clone());
        let stdout = place.finish(&Step { timeout: options.time + GRACE, ..step })?;
        batch::read(&stdout, counters).filter(|outcomes| outcomes.len() <= inputs.len()).ok_or_else(
            || Fault::Project("its probe printed something else than results".to_owned()),
        )
    }

    /// What the inputs that count as compared have run.
    pub fn counts(&self, counters: &[Counter]) -> Result<Counts, Fault> {
        let pairs = counters.iter().flat_map(|it| [it.index as u64, it.total]);
        let file = batch::numbers([counters.len() as u64].into_iter().chain(pairs));
        self.with_profile("count", &file, |profile| {
            let executables = std::slice::from_ref(&self.executable);
            Counts::read(executables, &[profile.to_owned()], self.checkout.root())
        })
    }

    /// Each has a file of its own, since one probe may stand for both sides.
    fn step(&self, mode: &str, batch: &[u8]) -> Result<(Step, NamedTempFile)> {
        let file = NamedTempFile::new_in(self.folder.path())?;
        fs::write(&file, batch)?;
        let argv = [self.executable.clone(), mode.into(), file.path().to_owned()];
        let step = Step {
            read: vec![self.folder.path().to_owned()],
            timeout: GRACE,
            ..Step::new(argv, Access::Run)
        };
        Ok((step, file))
    }

    fn finish(&self, step: &Step) -> Result<String, Fault> {
        match self.checkout.run(step)? {
            finished if finished.succeeded() => {
                self.cpu_micros.fetch_add(finished.cpu.as_micros() as u64, Relaxed);
                Ok(finished.stdout)
            }
            finished => Err(Fault::Project(format!("its probe {}", finished.ending))),
        }
    }

    /// Has the probe set its counters and write them to a profile, which `read` gets.
    fn with_profile<T>(
        &self,
        mode: &str,
        batch: &[u8],
        read: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T, Fault> {
        let folder = tempfile::tempdir_in(self.folder.path().with_file_name(""))?;
        let profile = folder.path().join("counts.profraw");
        let (step, _file) = self.step(mode, batch)?;
        self.finish(&Step {
            write: vec![folder.path().to_owned()],
            env: [("LLVM_PROFILE_FILE".to_owned(), profile.clone().into())].into(),
            ..step
        })?;
        // Project code could have put a link there, and we read from outside the sandbox.
        if !profile.symlink_metadata().is_ok_and(|file| file.is_file()) {
            return Err(Fault::Project("its probe wrote no profile".to_owned()));
        }
        read(&profile).map_err(|error| Fault::Project(format!("{error:#}")))
    }

    /// In `profile`, each counter holds its own index.
    fn read_functions(&self, profile: &Path) -> Result<Vec<Function>> {
        let (root, executables) =
            (fs::canonicalize(self.checkout.root())?, [self.executable.clone()]);
        let read = || {
            let profile = llvm_profparser::parse(profile)?;
            let records = profile.records().iter();
            let mut indices: HashMap<_, _> =
                records.map(|it| (it.name_hash, it.counts())).collect();
            let mut functions = Vec::new();
            for info in CoverageMapping::new(&executables, &profile, true)?.mapping_info_iter() {
                let (info, mut paths) = (info?, HashMap::new());
                for function in &info.cov_fun {
                    let files =
                        paths.entry(function.header.filenames_ref).or_insert_with_key(|id| {
                            let relative = |file: PathBuf| {
                                Some(
                                    file.canonicalize()
                                        .ok()?
                                        .strip_prefix(&root)
                                        .ok()?
                                        .to_str()?
                                        .to_owned(),
                                )
                            };
                            Vec::from_iter(info.get_files_from_id(*id).into_iter().map(relative))
                        });
                    let Some(first) = function.regions.first() else { continue };
                    let Some(Some(path)) = files.get(first.file_id) else { continue };
                    let Some(counters) = indices.remove(&Some(function.header.name_hash)) else {
                        continue;
                    };
                    functions.push(Function {
                        path: path.clone(),
                        first_line: first.loc.line_start,
                        last_line: function
                            .regions
                            .iter()
                            .map(|it| it.loc.line_end)
                            .max()
                            .unwrap_or(0),
                        counters: counters.iter().map(|index| *index as usize).collect(),
                    });
                }
            }
            Ok(functions)
        };
        // The parser asserts on what it does not expect.
        std::panic::catch_unwind(read)
            .unwrap_or_else(|_| Err(anyhow!("its probe's profile is malformed")))
    }
}
