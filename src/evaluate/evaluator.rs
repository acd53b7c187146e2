//! Prepares the baseline once, and then judges candidates against it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use git2::Oid;
use tokio_util::sync::CancellationToken;

use super::compare::Comparing;
use super::suite::{self, Suite};
use super::test_log::TestLog;
use super::{Workbench, checks, sampler};
use crate::cargo::{Build, Environment, Scope};
use crate::failure::Failure;
use crate::guard::Author;
use crate::job::{Check, Direction, Job};
use crate::process::MachineLock;
use crate::record::{
    BaselineFigure, CheckStatus, Evaluation, EventKind, EventSink, RejectionKind, Shard, Sides,
};
use crate::stats::{Thresholds, median};
use crate::workspace::{Lane, Source, Trees, digest, write_atomically};

/// What stays the same for every evaluation of a run.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub source: &'a Source,
    pub lane: &'a Lane,
    pub job: &'a Job,
    /// The job's folder, relative to the source's root.
    pub folder: &'a Path,
    pub scope: &'a Scope,
    pub author: Author,
    /// The commit that the baseline came from, if it is not the working tree.
    pub base_commit: Option<&'a str>,
    pub shard: Option<Shard>,
    /// Times identical executables all the same.
    pub measures_noise: bool,
    pub offline: bool,
    pub secrets: &'a [String],
    pub events: &'a dyn EventSink,
    pub cancel: &'a CancellationToken,
}

impl Setup<'_> {
    pub(super) fn withholds(&self) -> bool {
        self.author == Author::Proposer && !self.job.final_only_files.is_empty()
    }

    /// Builds at `bench`, and charges the work to `evaluation`.
    pub(super) fn build(
        &self,
        bench: &Workbench,
        arguments: &[String],
        evaluation: &mut Evaluation,
    ) -> Result<Build> {
        let (started, project) = (Instant::now(), bench.cargo()?);
        let total = project.metadata.packages.len() as u64;
        let progress = |done: u64| {
            self.events.emit(EventKind::Progress {
                task: "compiling".to_owned(),
                done,
                total: total.max(done + 1),
            })
        };
        let build = bench.site.build_with(project, arguments, |_| {}, &progress)?;
        evaluation.timings.build_seconds += started.elapsed().as_secs_f64();
        evaluation.recompiled.extend(build.iter().flat_map(|built| built.recompiled.clone()));
        evaluation.recompiled.sort();
        evaluation.recompiled.dedup();
        Ok(build)
    }

    /// The error for a baseline on which `command` failed with `output`.
    pub(super) fn broken(&self, what: &str, command: &str, output: &str) -> anyhow::Error {
        let folder = shlex::try_quote(&self.source.root.join(self.folder).to_string_lossy())
            .map(String::from)
            .unwrap_or_default();
        let checkout = self
            .base_commit
            .map(|commit| format!(" with commit {commit} checked out"))
            .unwrap_or_default();
        let mut message =
            format!("{what}\n{output}\nnote: to reproduce{checkout}: cd {folder} && {command}");
        let is_named = |path: &&PathBuf| {
            path.file_name().is_some_and(|name| {
                name != "target"
                    && name != "Cargo.lock"
                    && output.contains(&*name.to_string_lossy())
            })
        };
        if let Some(ignored) = self
            .source
            .ignored()
            .iter()
            .filter(is_named)
            .find_map(|path| path.strip_prefix(self.folder).ok())
        {
            message += &format!(
                "\nhelp: git ignores {0:?}, so it was not copied. If it is needed, set `include = [{0:?}]` in step.toml",
                ignored
            );
        } else if self.source.root.join(".gitmodules").exists() && output.contains("No such file") {
            message +=
                "\nhelp: if a submodule is empty, run `git submodule update --init --recursive`";
        }
        Failure::BrokenBaseline(message).into()
    }

    pub(super) fn thresholds(&self) -> Thresholds {
        let job = self.job;
        Thresholds {
            improvement: job.minimum_relative_improvement,
            regression: job.regression_threshold,
            higher_is_better: job.direction == Direction::Maximize,
        }
    }

    /// Shards share one run of the checks.
    fn runs_checks(&self) -> bool {
        self.shard.is_none_or(|shard| shard.index == 1) && !self.measures_noise
    }
}

pub struct Evaluator<'a> {
    pub setup: Setup<'a>,
    pub trees: Trees,
    pub environment: Arc<Environment>,
    pub baseline: Workbench,
    /// Every file of the baseline's tree.
    pub baseline_paths: Vec<String>,
    pub(super) baseline_suite: Suite,
    /// How each of the job's checks went on the baseline.
    pub(super) baseline_logs: Vec<TestLog>,
    /// Where candidates are built. It stays warm from one to the next.
    pub candidate: Workbench,
}

impl<'a> Evaluator<'a> {
    /// Checks out the baseline and resolves its dependencies. It builds nothing yet.
    pub fn new(setup: Setup<'a>, trees: Trees, tree: Oid) -> Result<Self> {
        let (baseline, environment) = Workbench::baseline(&setup, &trees, tree)?;
        suite::require_targets(&baseline, &setup.job.benchmark)?;
        checks::of_job(&setup, &baseline)?;
        Ok(Self {
            candidate: Workbench::beside(&setup, &trees, 'b', &environment)?,
            baseline_paths: trees
                .files(tree)?
                .iter()
                .map(|path| path.to_string_lossy().into_owned())
                .collect(),
            baseline_suite: Suite::default(),
            baseline_logs: Vec::new(),
            setup,
            trees,
            environment,
            baseline,
        })
    }

    /// The benchmarks' programs on the baseline.
    pub fn baseline_programs(&self) -> &[super::Program] {
        &self.baseline_suite.programs
    }

    /// Builds the baseline and runs its checks.
    pub fn prepare_baseline(&mut self) -> Result<()> {
        let (setup, benchmark) = (self.setup, &self.setup.job.benchmark);
        let _building = MachineLock::for_building(setup.cancel, setup.events)?;
        setup.events.status("Building", "the baseline");
        let built = suite::build(&setup, &self.baseline, benchmark, &mut Evaluation::default())?;
        let command = cargo_command(
            &suite::build_arguments(&self.baseline, benchmark)?.0.unwrap_or_default(),
        );
        self.baseline_suite = built.map_err(|errors| {
            setup.broken("the baseline's benchmarks do not build", &command, &errors)
        })?;
        if self.baseline_suite.programs.iter().all(|program| program.ids.is_empty()) {
            if let Some((target, why)) = self.baseline_suite.broken.first() {
                return Err(setup.broken(
                    &format!("the baseline's bench target {target} fails"),
                    "cargo bench",
                    why,
                ));
            }
            let cause =
                benchmark.filter.as_ref().map_or(
                    "the baseline's bench targets list no benchmark".to_owned(),
                    |filter| format!("no benchmark id matches the filter `{filter}`"),
                );
            anyhow::bail!("nothing to measure: {cause}");
        }
        self.baseline_logs = self
            .checks_at(&self.baseline)?
            .iter()
            .map(|check| self.baseline_log(check))
            .collect::<Result<_>>()?;
        Ok(())
    }

    /// `check` withholds nothing, so it runs the final checks with the others.
    pub(super) fn checks_at(&self, bench: &Workbench) -> Result<Vec<Check>> {
        let mut checks = checks::of_job(&self.setup, bench)?;
        checks.extend(
            self.setup
                .job
                .final_checks
                .iter()
                .filter(|_| self.setup.author == Author::Person)
                .cloned(),
        );
        Ok(if self.setup.runs_checks() { checks } else { Vec::new() })
    }

    fn baseline_log(&self, check: &Check) -> Result<TestLog> {
        let setup = &self.setup;
        // Only a pass is remembered, so that one unlucky failure cannot excuse later ones.
        let key = digest(format!(
            "{}{check:?}{:?}{:?}",
            self.baseline.tree, setup.job.sandbox, setup.folder
        ));
        let memory = self.baseline.site.record(&format!("check-{}", &digest(&check.name)[..12]));
        let remembered = fs::read(&memory)
            .ok()
            .and_then(|bytes| serde_json::from_slice::<(String, TestLog)>(&bytes).ok());
        if let Some((_, log)) = remembered.filter(|(known, _)| *known == key) {
            return Ok(log);
        }
        let command = shlex::try_join(check.argv.iter().map(String::as_str))?;
        setup.events.status("Checking", &format!("the baseline: {}", check.name));
        checks::compile(setup, &self.baseline, check, &mut Evaluation::default())?.map_err(
            |errors| setup.broken("the baseline's tests do not build", &command, &errors),
        )?;
        let checked = checks::run(&self.baseline, check, |_| {})?;
        if checked.result.status == CheckStatus::Passed {
            write_atomically(&memory, serde_json::to_vec(&(key, &checked.log))?)?;
        } else if setup.author == Author::Proposer {
            return Err(setup.broken(
                &format!("the check `{}` fails before any edit", check.name),
                &command,
                &checked.result.output,
            ));
        }
        Ok(checked.log)
    }

    /// Runs each benchmark on the baseline alone, which must meet the job's constraints.
    pub fn measure_baseline(&self) -> Result<Vec<BaselineFigure>> {
        let setup = &self.setup;
        let _alone = MachineLock::for_measuring(setup.cancel, setup.events)?;
        setup.events.status("Measuring", "the baseline");
        let mut figures = Vec::new();
        for (program, id) in self
            .baseline_programs()
            .iter()
            .flat_map(|program| program.ids.iter().map(move |id| (program, id)))
        {
            let broken = |why: String| {
                Failure::BrokenBaseline(format!("before any edit, the benchmark `{id}` {why}"))
            };
            let observe = |pace| {
                anyhow::Ok(
                    program.observe(&self.baseline.site, id, pace, None, 0)?.map_err(broken)?.0,
                )
            };
            let first = observe(None)?;
            let pace = first.cost.map(crate::harness::Cost::slice);
            let mut runs = (u32::from(pace.is_none())..setup.job.repetitions)
                .map(|_| observe(pace))
                .collect::<Result<Vec<_>>>()?;
            runs.extend(pace.is_none().then(|| first.clone()));
            let metrics: Vec<_> = runs.iter().map(|run| run.metrics.clone()).collect();
            if let Some(limit) = sampler::hold(&metrics, &setup.job.constraints)
                .map_err(broken)?
                .iter()
                .find(|limit| !limit.satisfied)
            {
                return Err(broken(format!(
                    "breaks the constraint `{}` with {}; the search needs a baseline that meets it",
                    limit.description, limit.worst
                ))
                .into());
            }
            let value = median(&runs.iter().map(|run| run.typical).collect::<Vec<_>>());
            figures.push(BaselineFigure {
                id: id.clone(),
                target: program.target.clone(),
                unit: first.unit,
                value,
            });
        }
        Ok(figures)
    }

    /// Screens, builds, checks and measures `tree`. At `deadline` it stops with `cargo::OutOfTime`.
    pub fn evaluate(&mut self, tree: Oid, deadline: Option<Instant>) -> Result<Evaluation> {
        (self.baseline.site.deadline, self.candidate.site.deadline) = (deadline, deadline);
        let evaluation = self.evaluate_in_time(tree);
        (self.baseline.site.deadline, self.candidate.site.deadline) = (None, None);
        evaluation
    }

    fn evaluate_in_time(&mut self, tree: Oid) -> Result<Evaluation> {
        let setup = self.setup;
        let mut evaluation = Evaluation { tree: tree.to_string(), ..Evaluation::default() };
        let changed = self.trees.changed(self.baseline.tree, tree)?;
        self.screen(tree, &changed, &mut evaluation)?;
        if evaluation.rejection.is_some() {
            return Ok(evaluation);
        }
        let building = MachineLock::for_building(setup.cancel, setup.events)?;
        setup.events.status("Building", "the candidate");
        if let Err(complaint) = self.candidate.stage(&setup, &self.trees, &self.baseline, tree)? {
            evaluation.reject(
                RejectionKind::Build,
                format!("cargo cannot read the project\n{complaint}"),
            );
            return Ok(evaluation);
        }
        self.run_checks(&self.candidate, &mut evaluation)?;
        let Some(mut suite) =
            self.build_suite(&self.candidate, &setup.job.benchmark, &mut evaluation)?
        else {
            return Ok(evaluation);
        };
        drop(building);
        let mut thresholds = setup.thresholds();
        if setup.author == Author::Proposer {
            // A search keeps any clear gain. Final validation holds it to the job's minimum.
            thresholds.improvement = thresholds.improvement.min(thresholds.regression);
        }
        let benches = Sides::new(&self.baseline, &self.candidate);
        let comparing = Comparing {
            setup: &setup,
            benchmark: &setup.job.benchmark,
            benches,
            changed: &changed,
            thresholds,
        };
        comparing.run(Sides::new(&mut self.baseline_suite, &mut suite), &mut evaluation)?;
        Ok(evaluation)
    }

    /// Runs the job's checks at `bench`, against the baseline's results.
    pub(super) fn run_checks(&self, bench: &Workbench, evaluation: &mut Evaluation) -> Result<()> {
        for (check, baseline) in self.checks_at(bench)?.iter().zip(&self.baseline_logs) {
            if let Err(errors) = checks::compile(&self.setup, bench, check, evaluation)? {
                evaluation.reject(RejectionKind::Build, format!("it does not build\n{errors}"));
                break;
            }
            self.setup.events.status("Checking", &check.name);
            checks::record(
                &self.setup,
                checks::run(bench, check, |_| {})?,
                Some(baseline),
                evaluation,
            );
            if evaluation.rejection.is_some() && self.setup.author == Author::Proposer {
                break;
            }
        }
        Ok(())
    }

    /// `None` means that the candidate is rejected, now or before.
    pub fn build_suite(
        &self,
        bench: &Workbench,
        benchmark: &crate::job::Benchmark,
        evaluation: &mut Evaluation,
    ) -> Result<Option<Suite>> {
        if evaluation.rejection.is_some() {
            return Ok(None);
        }
        let built = suite::build(&self.setup, bench, benchmark, evaluation)?;
        Ok(built
            .map_err(|errors| {
                evaluation
                    .reject(RejectionKind::Build, format!("its benchmarks do not build\n{errors}"))
            })
            .ok())
    }
}

fn cargo_command(arguments: &[String]) -> String {
    // A package id names the copy, which the user does not have.
    let words =
        arguments.iter().filter(|word| !word.starts_with("--package=path+")).map(String::as_str);
    shlex::try_join(["cargo"].into_iter().chain(words)).unwrap_or_default()
}
