//! The checks, benchmark and files that only final validation meets.

use anyhow::Result;

use super::candidate::examine;
use super::compare::Terms;
use super::evidence::Stop;
use super::{Baseline, Standard, require_targets};
use crate::checkout::{Checkout, Role};
use crate::record::{CheckStatus, Evaluation, EventKind, Flag, RejectionKind, Verdict};
use crate::workspace::Updates;

pub struct Holdout<'a> {
    /// The baseline with the withheld files in it.
    pub(super) baseline: Baseline<'a>,
    withheld: Updates,
    /// Whether its checks are known to run anything that the proposer could not.
    has_unseen_checks: bool,
}

impl<'a> Holdout<'a> {
    /// Runs all of it on the unchanged project, so that a mistake in it does not cost a search.
    /// `None` if the job holds nothing out.
    pub fn prepare(visible: &Baseline<'a>, withheld: Updates) -> Result<Option<Self>> {
        let (setup, job) = (visible.setup, visible.setup.job);
        if withheld.is_empty() && job.final_checks.is_empty() && job.final_benchmark.is_none() {
            return Ok(None);
        }
        let tree = setup.slot.trees()?.update(visible.checkout.tree, &withheld)?;
        let building = setup.wait_to_build()?;
        let checkout = visible.check_out(Role::Holdout, tree).map_err(|fault| {
            let what = "cargo cannot read the baseline with the withheld files in it";
            fault.or_error(|_| setup.broken(what, "cargo metadata", ""))
        })?;
        drop(building);
        if let Some(benchmark) = &job.final_benchmark {
            require_targets(&checkout, benchmark)?;
        }
        let baseline = Baseline::prepare(setup, Standard::Holdout, checkout)?;
        if job.final_benchmark.is_some() {
            baseline.figures()?;
        }
        let tests =
            |of: &Baseline| of.references.iter().map(|it| it.log.passed_count).sum::<usize>();
        let has_unseen_checks = !job.final_checks.is_empty() || tests(&baseline) > tests(visible);
        Ok(Some(Self { baseline, withheld, has_unseen_checks }))
    }

    /// Whether withheld checks ran in `validation`, and all passed.
    pub fn was_passed_in(&self, validation: &Evaluation) -> bool {
        let finals = Vec::from_iter(validation.checks.iter().filter(|check| check.is_final));
        self.has_unseen_checks
            && finals.len() >= self.baseline.references.len()
            && finals.iter().all(|check| check.status != CheckStatus::Failed)
    }

    /// Adds the withheld files to `finalist`.
    pub(super) fn join(&self, visible: &Baseline, finalist: Checkout) -> Result<Checkout, Stop> {
        let setup = &visible.setup;
        let _building = setup.wait_to_build()?;
        setup.events.emit(EventKind::HoldoutMet);
        let tree = setup.slot.trees()?.update(finalist.tree, &self.withheld)?;
        finalist.replace(setup, &visible.checkout, tree).map_err(|fault| {
            let summary = "cargo cannot read the project with the withheld files in it";
            match Stop::unbuilt(summary, fault) {
                Stop::Rejected(found) => Stop::Rejected(without_output(*found).into()),
                error => error,
            }
        })
    }

    /// Runs the final checks on `finalist`, and requires a gain on the final benchmark.
    pub(super) fn examine(&self, finalist: &Checkout) -> Result<Evaluation> {
        let job = self.baseline.setup.job;
        let terms = Terms { is_deciding: false, ..Terms::deciding(job) };
        let mut found = without_output(Stop::settle(examine(&self.baseline, finalist, terms))?);
        if job.final_benchmark.is_some() && found.verdict != Verdict::Improved {
            let verdict = found.verdict.as_str();
            let message = format!("the final benchmark does not confirm the gain: it is {verdict}");
            found = found.join(Evaluation::rejected(RejectionKind::Measurement, message));
        }
        for benchmark in &mut found.benchmarks {
            benchmark.flags.push(Flag::Final);
            benchmark.target.push_str(" (final)");
        }
        Ok(found)
    }
}

/// `found` without anything that the project printed, which could quote a withheld file.
pub(super) fn without_output(mut found: Evaluation) -> Evaluation {
    for check in &mut found.checks {
        check.output.clear();
        check.failed_tests.clear();
        check.already_failing.clear();
        check.flaky_tests.clear();
    }
    for benchmark in &mut found.unmeasured {
        benchmark.detail = benchmark.detail.lines().take(1).collect();
    }
    if let Some(rejection) = &mut found.rejection {
        rejection.message = rejection.summary().to_owned();
    }
    found
}
