//! Finds where a benchmark spends its time, with a profiler that the machine already has.
//!
//! Most hot instructions belong to inlined library code, so each address is traced through its
//! inlined frames to the line of the project that caused it.

mod assembly;
mod callgrind;
mod costs;
mod sample;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use fs_err as fs;

pub use self::assembly::assembly;
use self::costs::{Costs, Place};
use crate::checkout::{Checkout, Flavour, Setup, Step};
use crate::evaluate::{Baseline, Program, Runner, Suite};
use crate::failure::Fault;
use crate::harness::Harness;
use crate::job::paths::from_job;
use crate::process::{self, Finished, Limits};
use crate::record::{BaselineFigure, Unit};
use crate::search::Profile;

/// Callgrind runs a program some fifty times slower, so a longer run would take over half a minute.
const SLOWEST_SECONDS: f64 = if cfg!(target_os = "macos") { 30.0 } else { 0.6 };
/// How long the iterations would take at full speed.
const RUN_SECONDS: f64 = if cfg!(target_os = "macos") { 1.5 } else { 0.005 };
const UNFIT: &str = "only a timed Rust program that cargo builds can be profiled";

/// A profiler, and a candidate that is built for it.
pub struct Profiler<'a> {
    setup: Setup<'a>,
    tool: PathBuf,
    checkout: Checkout,
    suite: Suite,
}

fn no_profile(why: impl Into<String>) -> Fault {
    Fault::Project(why.into())
}

impl<'a> Profiler<'a> {
    pub fn new(baseline: &Baseline<'a>, candidate: &Checkout) -> Result<Self, Fault> {
        let name = if cfg!(target_os = "macos") { "/usr/bin/sample" } else { "valgrind" };
        let tool = which::which(name).map_err(|_| {
            no_profile(format!("no profiler is installed; install {name} to get one"))
        })?;
        // A harness that counts instructions runs Valgrind itself.
        let is_fit = |it: &Program| it.executable.is_some() && it.harness != Harness::Gungraun;
        if !baseline.suite.programs.iter().any(is_fit) {
            return Err(no_profile(UNFIT));
        }
        let (setup, checkout) = (baseline.setup, candidate.with_flavour(Flavour::LineTables));
        let suite = Suite::build(&setup, &checkout, &setup.job.benchmark)?;
        Ok(Self { setup, tool, checkout, suite })
    }

    pub fn run(&self, figure: &BaselineFigure) -> Result<Profile, Fault> {
        let Self { setup, tool, checkout, suite } = self;
        let program = suite.program(&figure.target).filter(|_| figure.unit != Unit::Instructions);
        let program = program.ok_or_else(|| no_profile(UNFIT))?;
        Profiling { setup, checkout, tool, program, id: &figure.id }.run()
    }
}

/// The slowest benchmarks that are not too slow to profile come first.
pub fn by_interest(figures: &[BaselineFigure]) -> Vec<&BaselineFigure> {
    let interest = |figure: &BaselineFigure| {
        let seconds = figure.value * figure.unit.seconds().unwrap_or(0.0);
        if seconds <= SLOWEST_SECONDS { seconds } else { -seconds }
    };
    let mut ranked = Vec::from_iter(figures);
    ranked.sort_by(|a, b| interest(b).total_cmp(&interest(a)));
    ranked
}

struct Profiling<'a> {
    setup: &'a Setup<'a>,
    checkout: &'a Checkout,
    tool: &'a Path,
    program: &'a Program,
    id: &'a str,
}

impl Profiling<'_> {
    fn run(&self) -> Result<Profile, Fault> {
        let Self { program, id, checkout, .. } = *self;
        let sample = || {
            let mut runner = Runner::new(program, checkout);
            runner.start(None, 0)?;
            runner.rough_samples(program.position(id).unwrap_or_default(), 1)
        };
        let sample = Fault::tolerate(sample())?
            .map_err(|why| no_profile(format!("the benchmark {why}")))?[0];
        let once = sample.seconds / sample.iterations;
        if once > SLOWEST_SECONDS {
            return Err(no_profile(format!(
                "one run takes {once:.1} s, which is too slow to profile"
            )));
        }
        let iterations = (RUN_SECONDS / once).clamp(1.0, 1e9) as u64;
        let step = program.step_for(program.harness.once(id, iterations), None, 0);
        let folder = tempfile::tempdir_in(self.setup.slot.scratch())?;
        let (recorded, method) = if cfg!(target_os = "macos") {
            (self.sample(step, folder.path())?, "sample, share of time")
        } else {
            (self.callgrind(step, folder.path())?, "callgrind, share of instructions")
        };
        recorded.rank(id, method).ok_or_else(|| no_profile("the profiler recorded nothing"))
    }

    fn callgrind(&self, mut step: Step, folder: &Path) -> Result<Costs, Fault> {
        let (executable, output) = (PathBuf::from(&step.argv[0]), folder.join("callgrind.out"));
        let arguments = callgrind::arguments(&output, self.program.harness == Harness::Criterion);
        let prefix = [self.tool.into()].into_iter().chain(arguments.into_iter().map(Into::into));
        step.argv.splice(0..0, prefix);
        step.write.push(folder.to_owned());
        let finished = self.checkout.run(&step)?;
        let mut locate = self.locator(&executable)?;
        let executable = fs::canonicalize(&executable)?;
        let report = read_report(self.checkout, &finished, &output)?;
        Ok(callgrind::parse(&report, |object, address| {
            (Path::new(object) == executable).then(|| locate(address)).flatten()
        }))
    }

    /// The benchmark runs in the sandbox. `sample` needs its task port, which the sandbox refuses
    /// to everything in it, so it watches from outside. It runs none of the project's code.
    fn sample(&self, mut step: Step, folder: &Path) -> Result<Costs, Fault> {
        let name = format!("hot{:08x}", fastrand::u32(..));
        let (executable, output) = (folder.join(&name), folder.join("sample.txt"));
        fs::copy(&step.argv[0], &executable)?;
        step.argv[0] = executable.clone().into();
        step.read.push(executable.clone());
        let mut command = process::anonymous_command(self.tool);
        command.args(sample::arguments(&name, RUN_SECONDS.ceil() as u64 + 1, &output));
        let (limits, cancel) = (Limits::timeout(Duration::from_secs(20)), self.setup.cancel);
        let finished = thread::scope(|scope| {
            let sampler = scope.spawn(|| process::run(command, &limits, cancel, &|_| {}));
            self.checkout.run(&step)?;
            sampler.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        let locate = self.locator(&executable)?;
        let only_timing_loops = self.program.harness == Harness::Criterion;
        let report = read_report(self.checkout, &finished, &output)?;
        Ok(sample::parse(&report, &name, only_timing_loops, locate))
    }

    /// Finds the innermost line of the project at an offset into `executable`.
    fn locator(&self, executable: &Path) -> Result<impl FnMut(u64) -> Option<Place>> {
        let symbols = addr2line::Loader::new(executable)
            .map_err(|error| anyhow!("cannot read {}: {error}", executable.display()))?;
        let (root, job_folder) = (fs::canonicalize(self.checkout.root())?, self.setup.folder);
        let mut known = HashMap::new();
        Ok(move |offset: u64| {
            let look_up = || {
                let address = offset.checked_add(symbols.relative_address_base())?;
                let mut frames = symbols.find_frames(address).ok()?;
                std::iter::from_fn(|| frames.next().ok()?).find_map(|frame| {
                    let location = frame.location?;
                    let path = Path::new(location.file?).strip_prefix(&root).ok()?;
                    Some((from_job(job_folder, path), location.line? as usize))
                })
            };
            known.entry(offset).or_insert_with(look_up).clone()
        })
    }
}

fn read_report(checkout: &Checkout, profiler: &Finished, path: &Path) -> Result<String, Fault> {
    if !profiler.succeeded() {
        return Err(no_profile(format!("the profiler {}", checkout.explain(&profiler.account()))));
    }
    // The benchmark can write beside the report, and must not make it a link to something else.
    let is_plain = fs::symlink_metadata(path).is_ok_and(|file| file.is_file());
    let bytes = is_plain.then(|| fs::read(path).ok()).flatten();
    Ok(String::from_utf8_lossy(&bytes.ok_or_else(|| no_profile("the profiler wrote no report"))?)
        .into_owned())
}
