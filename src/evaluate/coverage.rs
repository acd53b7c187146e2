//! Runs checks and benchmarks in the optimized profile, and counts what they execute.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use fs_err as fs;
use git2::Oid;
use tempfile::TempDir;

use super::checks::{self, Checked, PlannedCheck};
use super::test_log::TestLog;
use super::{Baseline, Suite};
use crate::cargo::{CargoCommand, Subcommand};
use crate::checkout::{Checkout, Executable, Flavour, Role, Setup};
use crate::failure::Fault;
use crate::files::remove_all;
use crate::guard::{Counts, Work};
use crate::job::Benchmark;
use crate::record::{BenchmarkId, Evaluation};

/// Counting makes a hot loop several times slower.
const SLOWDOWN: u32 = 4;

/// Collects the counts that instrumented programs write.
pub struct Coverage<'a> {
    pub setup: &'a Setup<'a>,
    folder: TempDir,
}

/// A checkout and its benchmarks. They have counters, unless the baseline does not build with them.
pub struct Counted {
    pub checkout: Checkout,
    pub suite: Suite,
    pub flavour: Flavour,
}

impl Counted {
    pub fn has_counters(&self) -> bool {
        matches!(self.flavour, Flavour::Coverage(_))
    }
}

/// A job's checks, run again.
#[derive(Default)]
pub struct Rerun {
    /// Those that cargo could be told to optimize.
    pub optimized: Vec<(PlannedCheck, Checked)>,
    pub counts: Counts,
    /// Why the checks may have run more than `counts` shows.
    pub gap: Option<String>,
    /// Of building them.
    pub cost: Evaluation,
}

/// What instrumented programs left for us.
struct Left {
    counts: Vec<PathBuf>,
    /// Copies of their executables.
    doctests: Vec<PathBuf>,
}

impl<'a> Coverage<'a> {
    pub fn new(setup: &'a Setup<'a>) -> Result<Self> {
        Ok(Self { setup, folder: tempfile::tempdir_in(setup.slot.scratch())? })
    }

    /// Builds `tree`, which has passed as a baseline, in the folder of `role`.
    pub fn of_baseline(&self, baseline: &Baseline, role: Role, tree: Oid) -> Result<Counted> {
        let plain = baseline.check_out(role, tree).map_err(|fault| {
            fault.or_error(|_| anyhow!("cargo read the baseline once, and cannot now; run again"))
        })?;
        Ok(Fault::tolerate(self.of(&plain))?.unwrap_or_else(|_| Counted {
            checkout: plain,
            suite: Suite::default(),
            flavour: Flavour::Plain,
        }))
    }

    /// Builds the benchmarks of `plain` with counters.
    pub fn of(&self, plain: &Checkout) -> Result<Counted, Fault> {
        self.in_flavour(plain, Flavour::Coverage(self.folder.path().to_owned()))
    }

    pub fn in_flavour(&self, plain: &Checkout, flavour: Flavour) -> Result<Counted, Fault> {
        let checkout = plain.with_flavour(flavour.clone());
        let suite = Suite::build(self.setup, &checkout, &self.setup.job.benchmark)?;
        Ok(Counted { checkout, suite, flavour })
    }

    /// Runs `run`, and gives the files that it left.
    fn collecting<T>(&self, run: impl FnOnce() -> Result<T>) -> Result<(T, Left)> {
        let files = || -> Result<Vec<PathBuf>> {
            fs::read_dir(self.folder.path())?.map(|entry| Ok(entry?.path())).collect()
        };
        files()?.iter().try_for_each(|stale| remove_all(stale))?;
        let outcome = run()?;
        // Project code can write here, and we read from outside the sandbox.
        let is_plain = |path: &PathBuf| {
            path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
        };
        let (counts, doctests) = files()?
            .into_iter()
            .filter(is_plain)
            .partition(|path| path.extension().is_some_and(|kind| kind == "profraw"));
        Ok((outcome, Left { counts, doctests }))
    }

    /// Runs a benchmark for one iteration and for `iterations`, if its harness can be told to. One
    /// that fails or leaves no counts is the project's fault.
    pub fn benchmark(
        &self,
        side: &Counted,
        benchmark: BenchmarkId,
        iterations: u64,
    ) -> Result<Work, Fault> {
        let no_counts = || Fault::Project("wrote no profile".to_owned());
        let program = side.suite.program(benchmark.target).ok_or_else(no_counts)?;
        let executable = program.executable.as_ref().ok_or_else(no_counts)?.original();
        let count = |iterations| {
            let mut step =
                program.step_for(program.harness.once(benchmark.id, iterations), None, 0);
            step.timeout *= SLOWDOWN;
            let (finished, left) = self.collecting(|| side.checkout.run(&step))?;
            if !finished.succeeded() {
                return Err(Fault::Project(finished.ending.to_string()));
            }
            Counts::read(std::slice::from_ref(&executable), &left.counts, side.checkout.root())
                .map_err(|error| Fault::Project(format!("{error:#}")))
        };
        let work = if program.harness.is_paced() {
            Work::new(count(1)?, count(iterations)?, iterations)
        } else {
            Work::of_whole_run(count(1)?)
        };
        if work.is_unseen() { Err(no_counts()) } else { Ok(work) }
    }

    /// Does `work`, and gives what the program of `side` ran meanwhile.
    pub fn counting<T>(
        &self,
        side: &Counted,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<(T, Counts)> {
        let (outcome, left) = self.collecting(work)?;
        let executables = side.suite.programs.iter().filter_map(|it| it.executable.as_ref());
        let executables = Vec::from_iter(executables.map(Executable::original));
        let counts = Counts::read(&executables, &left.counts, side.checkout.root());
        Ok((outcome, counts.unwrap_or_default()))
    }

    /// What one iteration of a benchmark prints. It is empty if the benchmark fails.
    pub fn output(&self, side: &Counted, benchmark: BenchmarkId) -> Result<String> {
        let program = side.suite.program(benchmark.target).filter(|it| it.harness.is_paced());
        let Some(program) = program else { return Ok(String::new()) };
        let mut step = program.step_for(program.harness.once(benchmark.id, 1), None, 0);
        step.timeout *= SLOWDOWN;
        let (finished, _) = self.collecting(|| side.checkout.run(&step))?;
        Ok(if finished.succeeded() { finished.stdout } else { String::new() })
    }

    /// Runs `checks` in the profile of the benchmarks.
    pub fn checks(&self, side: &Counted, checks: &[PlannedCheck]) -> Result<Rerun> {
        let Counted { checkout, suite, .. } = side;
        // They link the same library as the programs of a check that we cannot read.
        let benchmarks = suite.programs.iter().filter_map(|program| program.executable.as_ref());
        let benchmarks: Vec<PathBuf> = benchmarks.map(Executable::original).collect();
        let mut rerun = Rerun::default();
        for check in checks.iter().filter_map(|it| for_audit(it, &self.setup.job.benchmark, suite))
        {
            let name = check.failed().name;
            let Ok(built) = Fault::tolerate(checks::compile(self.setup, checkout, &check))? else {
                rerun.gap = Some(format!("the check `{name}` does not build"));
                if check.is_optimized {
                    let failed = ["the check does not build".to_owned()].into();
                    let checked = Checked {
                        result: check.failed(),
                        log: TestLog { failed, ..TestLog::default() },
                    };
                    rerun.optimized.push((check, checked));
                }
                continue;
            };
            rerun.cost = rerun.cost.join(Evaluation::of_build(&built));
            let (checked, left) = self.collecting(|| checks::run(self.setup, checkout, &check))?;
            let tests = built.artifacts.into_iter().filter_map(|artifact| artifact.executable);
            let executables =
                Vec::from_iter(benchmarks.iter().cloned().chain(tests).chain(left.doctests));
            match Counts::read(&executables, &left.counts, checkout.root()) {
                Ok(counts) => rerun.counts.add(counts),
                Err(error) => tracing::debug!(name, "{error:#}"),
            }
            if check.is_optimized {
                if checked.log.ended_early {
                    rerun.gap = Some(format!("the check `{name}` ends early"));
                }
                rerun.optimized.push((check, checked));
            } else if !left.counts.is_empty() {
                rerun.gap = Some(format!("the check `{name}` builds its own programs"));
            }
        }
        Ok(rerun)
    }
}

/// `check` in the profile of `benchmark`, if cargo can be told that. `None` if it checks no code.
fn for_audit(check: &PlannedCheck, benchmark: &Benchmark, suite: &Suite) -> Option<PlannedCheck> {
    let as_it_is = PlannedCheck { timeout: check.timeout * SLOWDOWN, ..check.clone() };
    let Some(command) = CargoCommand::parse(&check.argv) else { return Some(as_it_is) };
    let measured = CargoCommand::parse(&benchmark.argv);
    let default_profile = if benchmark.argv.is_empty() { "bench" } else { "release" };
    let profile = measured.as_ref().and_then(CargoCommand::profile).unwrap_or(default_profile);
    let inline = suite.programs.iter().filter(|program| program.is_inline);
    let skipped: Vec<&String> = inline.flat_map(|program| &program.ids).collect();
    match command.optimized(profile, &skipped) {
        Some(optimized) => {
            Some(PlannedCheck { argv: optimized.argv(), is_optimized: true, ..as_it_is })
        }
        // A script may need what `cargo build` leaves. Lints run nothing, and benchmarks check nothing.
        None => (command.subcommand == Subcommand::Build).then_some(as_it_is),
    }
}
