//! The guards that need to run the code: checks in the measured profile, and the coverage rules.

use std::time::Instant;

use anyhow::Result;

use super::coverage::{Coverage, Rerun};
use super::suite::{self, Suite};
use super::{Evaluator, Program, Workbench, checks, screen};
use crate::failure::Failure;
use crate::guard::{Edit, FileChange, Work};
use crate::job::{Check, Globs};
use crate::process::MachineLock;
use crate::record::{
    BenchmarkResult, CheckStatus, Evaluation, GuardAction, RejectionKind, Verdict,
};
use crate::workspace::Updates;

/// The uninstrumented time for which a benchmark is repeated. It is long enough for one that
/// takes turns among inputs to meet them again.
const REPEAT_NANOSECONDS: f64 = 2e7;
const MAX_ITERATIONS: u64 = 4096;
const MAX_WARNINGS: usize = 5;

/// An instrumented workbench with its benchmarks.
struct Instrumented {
    bench: Workbench,
    suite: Suite,
}

impl Evaluator<'_> {
    /// Before a search: refuses a holdout that is within reach, and warns of each benchmark whose
    /// hot code no check runs, since no edit to that code could be accepted.
    pub fn audit_baseline(&self) -> Result<()> {
        self.require_hidden_holdout()?;
        let setup = &self.setup;
        if self.baseline.project.is_none() {
            return Ok(());
        }
        let _building = MachineLock::for_building(setup.cancel, setup.events)?;
        setup.events.status("Tracing", "what the baseline's checks reach");
        let coverage = Coverage::new(*setup, &self.environment)?;
        let Some(Instrumented { bench, suite }) =
            self.instrumented_baseline(&coverage, &Updates::new())?
        else {
            return Ok(());
        };
        let checks = checks::of_job(setup, &bench)?;
        let rerun = coverage.checks(&bench, &checks, &suite, &mut Evaluation::default())?;
        let mut warnings = 0;
        for program in suite.programs.iter().filter(|_| rerun.gap.is_none()) {
            for id in &program.ids {
                if warnings < MAX_WARNINGS
                    && let Ok(work) = coverage.benchmark(&bench, program, id, 2)?
                    && let Some((path, line)) = work.unchecked_hot_spot(&rerun.counts)
                {
                    warnings += 1;
                    setup.events.note(&format!(
                        "No check before final validation reaches the hot code of `{id}`, at \
                         {path}:{line}. An edit that no check runs is not accepted, so add a test."
                    ));
                }
            }
        }
        Ok(())
    }

    /// The sandbox can only grant, so it cannot hide a file beneath a folder that it grants.
    fn require_hidden_holdout(&self) -> Result<()> {
        let (setup, policy) = (&self.setup, &self.environment.policy);
        if !setup.withholds() {
            return Ok(());
        }
        let hidden = Globs::new(setup.folder, &setup.job.final_only_files)?;
        let holds_withheld = |path: &std::path::Path| {
            let entries = walkdir::WalkDir::new(path).into_iter().flatten();
            entries.into_iter().any(|entry| {
                entry
                    .path()
                    .strip_prefix(&setup.source.root)
                    .is_ok_and(|relative| hidden.matches(relative) || relative.starts_with(".git"))
            })
        };
        let whole = [setup.source.root.as_path(), setup.lane.folder()];
        let inside = policy.read.iter().filter(|grant| grant.starts_with(&setup.source.root));
        let exposed = whole.into_iter().find(|folder| policy.can_read(folder));
        match exposed.or_else(|| inside.map(AsRef::as_ref).find(|grant| holds_withheld(grant))) {
            Some(path) => Err(Failure::usage(format!(
                "project code can read {}, so `final_only_files` would not be withheld; narrow \
                 `sandbox.read`, or move it out of system folders such as /usr",
                path.display()
            ))),
            None => Ok(()),
        }
    }

    /// `None` if the baseline cannot be built with coverage.
    fn instrumented_baseline(
        &self,
        coverage: &Coverage,
        withheld: &Updates,
    ) -> Result<Option<Instrumented>> {
        let tree = self.trees.update(self.baseline.tree, withheld)?;
        let mut bench = match self.fresh_or_warm(tree, withheld.is_empty())? {
            Some(bench) => bench,
            None => return Ok(None),
        };
        coverage.instrument(&mut bench)?;
        let suite = suite::build(
            &self.setup,
            &bench,
            &self.setup.job.benchmark,
            &mut Evaluation::default(),
        )?;
        Ok(suite.ok().map(|suite| Instrumented { bench, suite }))
    }

    /// Only the plain baseline is ever built at `e`, so that site can stay warm.
    fn fresh_or_warm(&self, tree: git2::Oid, is_plain: bool) -> Result<Option<Workbench>> {
        if !is_plain {
            return self.fresh('d', tree, &mut Evaluation::default());
        }
        let mut bench = Workbench::beside(&self.setup, &self.trees, 'e', &self.environment)?;
        let staged = bench.stage(&self.setup, &self.trees, &self.baseline, tree)?;
        Ok(staged.is_ok().then_some(bench))
    }

    /// The last step of final validation. `bench` shows the candidate with the withheld files.
    pub(super) fn audit(
        &self,
        mut bench: Workbench,
        changes: &[FileChange],
        withheld: &Updates,
        evaluation: &mut Evaluation,
    ) -> Result<()> {
        let setup = &self.setup;
        if bench.project.is_none() {
            return Ok(());
        }
        let _building = MachineLock::for_building(setup.cancel, setup.events)?;
        setup.events.status("Auditing", "the checks in the measured profile, and their coverage");
        let coverage = Coverage::new(*setup, &self.environment)?;
        let baseline = self.instrumented_baseline(&coverage, withheld)?;
        match &baseline {
            Some(_) => coverage.instrument(&mut bench)?,
            None => setup.events.note(
                "The baseline does not build with `-C instrument-coverage`, so the rules that need coverage were not applied.",
            ),
        }
        let Ok(suite) = suite::build(setup, &bench, &setup.job.benchmark, evaluation)? else {
            evaluation.reject(RejectionKind::Build, "its benchmarks do not build for the audit");
            return Ok(());
        };
        let candidate = Instrumented { bench, suite };
        let mut checks = checks::of_job(setup, &candidate.bench)?;
        checks.extend(setup.job.final_checks.iter().cloned());
        let mut rerun = coverage.checks(&candidate.bench, &checks, &candidate.suite, evaluation)?;
        self.record_optimized(
            &coverage,
            &checks,
            &mut rerun,
            baseline.as_ref(),
            withheld,
            evaluation,
        )?;
        let edit = Edit::new(changes, &setup.job.allow);
        if let Some(baseline) =
            baseline.filter(|_| evaluation.rejection.is_none() && edit.touches_rust())
        {
            let started = Instant::now();
            self.apply_coverage_rules(
                &coverage,
                &edit,
                [&baseline, &candidate],
                &rerun,
                evaluation,
            )?;
            evaluation.timings.check_seconds += started.elapsed().as_secs_f64();
        }
        Ok(())
    }

    /// Holds the optimized checks against the baseline's. Some tests fail or vanish in that profile
    /// whatever the patch does, such as those that expect an overflow to panic.
    fn record_optimized(
        &self,
        coverage: &Coverage,
        checks: &[Check],
        rerun: &mut Rerun,
        baseline: Option<&Instrumented>,
        withheld: &Updates,
        evaluation: &mut Evaluation,
    ) -> Result<()> {
        let passed_as_before = |checked: &checks::Checked| {
            let mut plain = checks.iter().zip(&self.baseline_logs);
            let plain = plain.find(|(check, _)| {
                checked.result.name.strip_suffix(" (optimized)") == Some(&check.name)
            });
            checked.result.status == CheckStatus::Passed
                && plain.is_none_or(|(_, log)| checked.log.lost_since(log).is_empty())
        };
        let mut reference = Rerun::default();
        let unused = &mut Evaluation::default();
        if !rerun.optimized.iter().all(passed_as_before) {
            if let Some(Instrumented { bench, suite }) = baseline {
                reference = coverage.checks(bench, checks, suite, unused)?;
            } else if let Some(bench) =
                self.fresh('d', self.trees.update(self.baseline.tree, withheld)?, unused)?
            {
                reference = coverage.checks(&bench, checks, &Suite::default(), unused)?;
            }
        }
        for (index, mut checked) in rerun.optimized.drain(..).enumerate() {
            let name = checked.result.name.strip_suffix(" (optimized)").unwrap_or_default();
            let is_final = self.setup.job.final_checks.iter().any(|check| check.name == name);
            // The withheld files are in this checkout, so any check's output could quote them.
            let is_secret = is_final || !withheld.is_empty();
            if is_secret {
                checked.result.output.clear();
            }
            checked.result.is_final = is_final;
            let before = reference.optimized.get(index).map(|checked| &checked.log);
            checks::record(&self.setup, checked, before, evaluation);
            if let Some(result) = evaluation.checks.last_mut().filter(|_| is_secret) {
                (result.output, result.failed_tests, result.already_failing) = Default::default();
            }
        }
        Ok(())
    }

    fn apply_coverage_rules(
        &self,
        coverage: &Coverage,
        edit: &Edit,
        [baseline, candidate]: [&Instrumented; 2],
        rerun: &Rerun,
        evaluation: &mut Evaluation,
    ) -> Result<()> {
        let (mut works, mut findings) = (Vec::new(), Vec::new());
        for result in evaluation.benchmarks.clone() {
            let (Some(before), Some(after)) =
                (baseline.program(&result), candidate.program(&result))
            else {
                continue;
            };
            // A gain on this benchmark is the only reason to treat it specially.
            if result.verdict != Verdict::Improved {
                continue;
            }
            let id = &result.id;
            let is_timed = result.unit == "ns";
            let iterations = |nanoseconds: f64, fewest| {
                let fitting = if is_timed { REPEAT_NANOSECONDS / nanoseconds } else { 0.0 };
                (fitting as u64).clamp(fewest, MAX_ITERATIONS)
            };
            let old =
                coverage.benchmark(&baseline.bench, before, id, iterations(result.baseline, 2))?;
            let Some(old) = old.ok().filter(|work| !work.is_unseen()) else {
                self.setup.events.note(&format!("The benchmark `{id}` gives no coverage, so the rules that need it were not applied."));
                continue;
            };
            let new = coverage.benchmark(
                &candidate.bench,
                after,
                id,
                iterations(result.candidate, Work::MIN_ITERATIONS),
            )?;
            match new {
                Ok(new) if !new.is_unseen() => {
                    let time_ratio = if is_timed { 1.0 + result.change } else { 1.0 };
                    findings.extend(edit.spared_work(id, &old, &new, time_ratio));
                    works.push(new);
                }
                failed => {
                    let why = failed.err().unwrap_or_else(|| "wrote no profile".to_owned());
                    let message = format!(
                        "the benchmark `{id}` gives coverage on the baseline, and none here: {why}"
                    );
                    evaluation.reject(RejectionKind::Measurement, message);
                }
            }
        }
        for mut finding in edit.benchmark_only(&works, &rerun.counts) {
            if let Some(gap) = rerun.gap.as_ref().filter(|_| finding.action == GuardAction::Blocked)
            {
                finding.action = GuardAction::Noted;
                finding.message +=
                    &format!(". Coverage is incomplete, so this does not block: {gap}");
            }
            findings.push(finding);
        }
        screen::record(findings, evaluation);
        Ok(())
    }
}

impl Instrumented {
    fn program(&self, result: &BenchmarkResult) -> Option<&Program> {
        self.suite.programs.iter().find(|program| program.target == result.target)
    }
}
