//! Runs checks and benchmarks in the optimized profile, and counts what they execute.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use tempfile::TempDir;

use super::checks::{self, Checked};
use super::suite::Suite;
use super::{Program, Setup, Workbench};
use crate::cargo::{Environment, command};
use crate::guard::{Counts, Work};
use crate::harness::{Harness, Pace};
use crate::job::Check;
use crate::record::Evaluation;

const INSTRUMENT: &str = include_str!("../../templates/harness/instrument.sh");
const KEEP_DOCTEST: &str = include_str!("../../templates/harness/keep-doctest.sh");
/// Counting makes a hot loop several times slower.
const SLOWDOWN: f64 = 4.0;

/// Instruments the builds of workbenches, and collects the profiles that their programs write.
pub struct Coverage<'a> {
    setup: Setup<'a>,
    folder: TempDir,
    environment: Arc<Environment>,
}

/// A job's checks, run again.
#[derive(Default)]
pub struct Rerun {
    /// Those that cargo could be told to optimize.
    pub optimized: Vec<Checked>,
    pub counts: Counts,
    /// Why the checks may have run more than `counts` shows.
    pub gap: Option<String>,
}

struct Left {
    profiles: Vec<PathBuf>,
    /// Copies of their executables.
    doctests: Vec<PathBuf>,
}

impl<'a> Coverage<'a> {
    pub fn new(setup: Setup<'a>, plain: &Environment) -> Result<Self> {
        // Cargo names a build after the wrapper's path, so it must be the same in every run.
        let scripts = plain.tools.join("coverage");
        fs::create_dir_all(&scripts)?;
        for (name, text) in
            [("instrument", INSTRUMENT), ("step-engineer-keep-doctest", KEEP_DOCTEST)]
        {
            fs::write(scripts.join(name), text)?;
            fs::set_permissions(scripts.join(name), fs::Permissions::from_mode(0o755))?;
        }
        let folder = tempfile::tempdir_in(setup.slot.scratch())?;
        let mut environment = plain.clone();
        environment.policy.write.push(folder.path().to_owned());
        let variables = &mut environment.policy.env;
        let target = plain.triple()?;
        let runner =
            format!("CARGO_TARGET_{}_RUNNER", target.to_uppercase().replace(['-', '.'], "_"));
        variables.extend([
            ("RUSTC_WORKSPACE_WRAPPER".to_owned(), scripts.join("instrument").into()),
            // The processes of one program merge their counts into one file.
            ("LLVM_PROFILE_FILE".to_owned(), folder.path().join("%m.profraw").into()),
            // Found on PATH, because cargo would split a path at its spaces.
            (runner, "step-engineer-keep-doctest".into()),
        ]);
        variables.entry("PATH".to_owned()).or_default().extend([":".as_ref(), scripts.as_os_str()]);
        // The second adds to cargo's settings, and the first would hide both.
        let flags = if variables.contains_key("RUSTDOCFLAGS") {
            "RUSTDOCFLAGS"
        } else {
            "CARGO_BUILD_RUSTDOCFLAGS"
        };
        variables
            .entry(flags.to_owned())
            .or_default()
            .push(" -Cinstrument-coverage -Cstrip=debuginfo");
        Ok(Self { setup, folder, environment: Arc::new(environment) })
    }

    /// Until it is given another environment, `bench` builds instrumented code, apart from its other builds.
    pub fn instrument(&self, bench: &mut Workbench) -> Result<()> {
        bench.site.set_environment(self.environment.clone())
    }

    /// Runs `run`, and gives the files that it left for us.
    fn profiled<T>(&self, run: impl FnOnce() -> Result<T>) -> Result<(T, Left)> {
        let files = || fs::read_dir(self.folder.path())?.map(|entry| Ok(entry?.path())).collect();
        let stale: Result<Vec<PathBuf>> = files();
        stale?.iter().try_for_each(|path| crate::files::remove_all(path))?;
        let outcome = run()?;
        // Project code can write here, and we read from outside the sandbox.
        let is_plain = |path: &PathBuf| {
            path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
        };
        let (profiles, doctests) = files()?
            .into_iter()
            .filter(is_plain)
            .partition(|path| path.extension().is_some_and(|kind| kind == "profraw"));
        Ok((outcome, Left { profiles, doctests }))
    }

    /// Runs benchmark `id` for one iteration and for `iterations`, if its harness can be told to.
    /// The inner error says how it failed.
    pub fn benchmark(
        &self,
        bench: &Workbench,
        program: &Program,
        id: &str,
        iterations: u64,
    ) -> Result<Result<Work, String>> {
        let count = |iterations| -> Result<Result<Counts, String>> {
            let Some(layouts) = &program.layouts else { return Ok(Ok(Counts::default())) };
            let pace = Pace { warm_up: 0, iterations, samples: 1 };
            let mut step = program.step_for(program.harness.sampling(id, Some(pace)), None, 0);
            step.timeout = step.timeout.mul_f64(SLOWDOWN);
            let (finished, Left { profiles, .. }) = self.profiled(|| bench.site.run(&step))?;
            if !finished.succeeded() {
                return Ok(Err(finished.ending.to_string()));
            }
            let counts = Counts::read(&[layouts.original()], &profiles, bench.site.root());
            Ok(counts.map_err(|error| format!("{error:#}")))
        };
        Ok(match (count(1)?, &program.harness) {
            (Ok(once), Harness::Criterion | Harness::Paced | Harness::Divan) => {
                count(iterations)?.map(|many| Work::new(once, many, iterations))
            }
            (once, _) => once.map(Work::of_whole_run),
        })
    }

    /// Runs `checks` in the profile of the benchmarks, which are `suite`.
    pub fn checks(
        &self,
        bench: &Workbench,
        checks: &[Check],
        suite: &Suite,
        evaluation: &mut Evaluation,
    ) -> Result<Rerun> {
        // They link the same library as the programs of a check that we cannot read.
        let layouts = suite.programs.iter().filter_map(|program| program.layouts.as_ref());
        let benchmarks: Vec<PathBuf> = layouts.map(|layouts| layouts.original()).collect();
        let inline = suite.programs.iter().filter(|program| program.is_inline);
        let skipped: Vec<&String> = inline.flat_map(|program| &program.ids).collect();
        let mut rerun = Rerun::default();
        for check in checks {
            let timeout_seconds = check.timeout_seconds * SLOWDOWN;
            let mut executables = benchmarks.clone();
            let argv = command::optimized(
                &check.argv,
                command::profile_of(&self.setup.job.benchmark.argv),
                &skipped,
            );
            let is_optimized = argv.is_some();
            let check = match argv {
                Some(argv) => {
                    Check { name: format!("{} (optimized)", check.name), argv, timeout_seconds }
                }
                None if runs_no_check(&check.argv) => continue,
                None => Check { timeout_seconds, ..check.clone() },
            };
            if let Some(arguments) = command::compiling(&bench.site.expand(&check.argv)) {
                let Ok(built) = self.setup.build(bench, &arguments, evaluation)? else {
                    rerun.gap = Some(format!("the check `{}` does not build", check.name));
                    rerun.optimized.extend(is_optimized.then(|| unbuilt(&check)));
                    continue;
                };
                executables
                    .extend(built.artifacts.into_iter().filter_map(|built| built.executable));
            }
            let (checked, Left { profiles, doctests }) =
                self.profiled(|| checks::run(bench, &check, |_| {}))?;
            executables.extend(doctests);
            match Counts::read(&executables, &profiles, bench.site.root()) {
                Ok(counts) => rerun.counts.add(counts),
                Err(error) => tracing::debug!(check.name, "{error:#}"),
            }
            if !is_optimized && !profiles.is_empty() {
                rerun.gap = Some(format!("the check `{}` builds its own programs", check.name));
            } else if is_optimized && checked.log.ended_early {
                rerun.gap = Some(format!("the check `{}` ends early", check.name));
            }
            rerun.optimized.extend(is_optimized.then_some(checked));
        }
        Ok(rerun)
    }
}

/// The outcome of a check that did not compile.
pub fn unbuilt(check: &Check) -> Checked {
    let result = crate::record::CheckResult {
        name: check.name.clone(),
        argv: check.argv.clone(),
        ..Default::default()
    };
    let mut checked = Checked { result, log: Default::default() };
    checked.log.failed.insert("the check does not build".to_owned());
    checked
}

/// A script may need what `cargo build` leaves. Lints run nothing, and benchmarks check nothing.
fn runs_no_check(argv: &[String]) -> bool {
    matches!(command::subcommand(argv), Some("check" | "clippy" | "doc" | "fmt" | "bench"))
}
