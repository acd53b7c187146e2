//! The guards that need to run the code.
//!
//! Tests are built without optimization, and pass over whatever they do not call. A candidate could
//! be right only there. So its checks run again in the profile that was measured, with coverage
//! counters, and what its benchmarks execute is held against what its checks and the generated
//! inputs execute, and against what the baseline's benchmarks did.

use std::time::Instant;

use anyhow::Result;
use git2::Oid;

use super::checks::{self, CheckKind, PlannedCheck};
use super::coverage::{Counted, Coverage, Rerun};
use super::evidence::Stop;
use super::holdout::without_output;
use super::{Baseline, Holdout, Standard, added_tests, other_inputs, returned, screen};
use crate::behaviour::Answer;
use crate::checkout::{Checkout, Role};
use crate::failure::Fault;
use crate::guard::{Counts, Edit, Work};
use crate::note::Note;
use crate::record::{
    BenchmarkResult, Evaluation, Flag, GuardAction, RejectionKind, Sides, Unit, Verdict,
};
use crate::workspace::Updates;

/// The uninstrumented time for which a benchmark is repeated. It is long enough for one that
/// takes turns among inputs to meet them again.
const REPEAT_NANOSECONDS: f64 = 2e7;
const MAX_ITERATIONS: u64 = 4096;

/// `evaluation` of a search's candidate, with its audit. Work stops with `checkout::OutOfTime` at `deadline`.
pub fn audit_candidate(
    baseline: &Baseline,
    tree: Oid,
    evaluation: Evaluation,
    deadline: Instant,
) -> Result<Evaluation> {
    let tree = added_tests::without(baseline, tree)?;
    let answer = baseline.behaviour.answer(tree);
    let audited = match baseline.check_out(Role::Candidate, tree) {
        Ok(checkout) => {
            audit(baseline, None, checkout.until(Some(deadline)), &evaluation, answer.as_ref())
        }
        Err(fault) => Err(Stop::unbuilt("cargo cannot read the project", fault)),
    };
    let found = Stop::settle(evaluation.then(audited.map(|(found, _)| found)))?;
    let Some(answer) = answer.filter(|_| found.rejection.is_none()) else { return Ok(found) };
    Ok(found.join(other_inputs::measure(baseline, tree, &answer, Some(deadline))?))
}

/// With a `holdout`, `candidate` has the withheld files in it. `evaluation` has its measurements, and
/// `answer` the comparison of its behaviour. Also gives what the checks ran.
pub(super) fn audit(
    baseline: &Baseline,
    holdout: Option<&Holdout>,
    candidate: Checkout,
    evaluation: &Evaluation,
    answer: Option<&Answer>,
) -> Result<(Evaluation, Counts), Stop> {
    let (setup, job) = (&baseline.setup, baseline.setup.job);
    if baseline.checkout.project.is_none() {
        return Ok(Default::default());
    }
    let _building = setup
        .start_building("Auditing", "the checks in the measured profile, and their coverage")?;
    let coverage = Coverage::new(setup)?;
    let (role, unchanged) = match holdout {
        Some(holdout) if setup.withholds => (Role::CountedHoldout, &holdout.baseline),
        _ => (Role::CountedBaseline, baseline),
    };
    let changes = screen::changes(setup, unchanged.checkout.tree, candidate.tree)?;
    let showing = match answer {
        Some(_) => returned::showing_files(baseline, &changes)?,
        None => Updates::new(),
    };
    let origin = (role, unchanged.checkout.tree);
    let (old, new) = counted_sides(baseline, &coverage, origin, candidate, &showing)?;
    let sides = Sides::new(&old, &new);

    let mut rerun = coverage.checks(&new, &audited_checks(baseline, holdout, &new.checkout)?)?;
    if holdout.is_none() && (setup.withholds || !job.final_checks.is_empty()) {
        rerun.gap.get_or_insert_with(|| "the final checks have not run".to_owned());
    }
    let checked = judge_optimized(baseline, holdout, &coverage, &old, &rerun)?;
    let mut found = new.suite.cost.clone().join(rerun.cost.clone()).then(Ok(checked))?;
    let run_by_checks = rerun.counts.clone();
    if let Some(answer) = answer {
        found = found.then(Ok(returned::compare(&coverage, sides, evaluation, answer)?))?;
        rerun.counts.add(answer.counts.clone());
    }
    let edit = Edit::new(&changes, &job.allow);
    if !old.has_counters() {
        Note::NoCoverage.tell(setup.events);
    } else if edit.touches_rust() {
        let started = Instant::now();
        let mut ruled =
            apply_coverage_rules(&coverage, &edit, sides, &rerun, &evaluation.benchmarks)?;
        ruled.timings.check_seconds = started.elapsed().as_secs_f64();
        found = found.then(Ok(ruled))?;
    }
    Ok((found, run_by_checks))
}

/// Builds both sides with counters, and with the files of `showing` if the baseline builds with them.
fn counted_sides(
    baseline: &Baseline,
    coverage: &Coverage,
    (role, unchanged): (Role, Oid),
    mut candidate: Checkout,
    showing: &Updates,
) -> Result<(Counted, Counted), Stop> {
    let shown = |tree| baseline.setup.slot.trees()?.update(tree, showing);
    let unbuilt = |fault| match fault {
        Fault::Project(_) => Stop::Rejected(
            Evaluation::rejected(RejectionKind::Build, "its benchmarks do not build for the audit")
                .into(),
        ),
        Fault::Tool(error) => Stop::Error(error),
    };
    let mut old = coverage.of_baseline(baseline, role, shown(unchanged)?)?;
    if !showing.is_empty() && old.has_counters() {
        let (tree, deadline) = (shown(candidate.tree)?, candidate.deadline);
        let replaced = candidate.replace(&baseline.setup, &baseline.checkout, tree);
        candidate = replaced.map_err(unbuilt)?.until(deadline);
    } else if !showing.is_empty() {
        drop(old);
        old = coverage.of_baseline(baseline, role, unchanged)?;
    }
    let new = coverage.in_flavour(&candidate, old.flavour.clone()).map_err(unbuilt)?;
    Ok((old, new))
}

/// What the visible checks run in `candidate`.
pub(super) fn run_by_checks(baseline: &Baseline, candidate: &Checkout) -> Result<Counts> {
    let setup = &baseline.setup;
    if candidate.project.is_none() {
        return Ok(Counts::default());
    }
    let (_building, coverage) = (setup.wait_to_build()?, Coverage::new(setup)?);
    let Ok(counted) = Fault::tolerate(coverage.of(candidate))? else {
        return Ok(Counts::default());
    };
    Ok(coverage.checks(&counted, &audited_checks(baseline, None, &counted.checkout)?)?.counts)
}

fn audited_checks(
    baseline: &Baseline,
    holdout: Option<&Holdout>,
    checkout: &Checkout,
) -> Result<Vec<PlannedCheck>> {
    let setup = &baseline.setup;
    let mut all = checks::planned(setup, Standard::Search, checkout)?;
    if holdout.is_some() && !setup.job.final_checks.is_empty() {
        all.extend(checks::planned(setup, Standard::Holdout, checkout)?);
    }
    Ok(all)
}

/// Holds the optimized checks against the baseline's. Some tests fail or vanish in that profile
/// whatever the patch does, such as those that expect an overflow to panic.
fn judge_optimized(
    baseline: &Baseline,
    holdout: Option<&Holdout>,
    coverage: &Coverage,
    old: &Counted,
    rerun: &Rerun,
) -> Result<Evaluation> {
    let passed_as_before = rerun.optimized.iter().all(|(check, checked)| {
        let is_same = |plain: &PlannedCheck| plain.name == check.name && plain.kind == check.kind;
        let plain = baseline.references.iter().find(|reference| is_same(&reference.check));
        checked.log.has_passed()
            && plain.is_none_or(|plain| checked.log.lost_since(&plain.log).is_empty())
    });
    let reference = if passed_as_before {
        Rerun::default()
    } else {
        coverage.checks(old, &audited_checks(baseline, holdout, &old.checkout)?)?
    };
    // With the withheld files in the checkout, any check's output could quote them.
    let has_withheld = holdout.is_some() && baseline.setup.withholds;
    let mut found = Evaluation::default();
    for (index, (check, checked)) in rerun.optimized.iter().enumerate() {
        let before = reference.optimized.get(index).map(|(_, checked)| &checked.log);
        let is_secret = has_withheld || check.kind == CheckKind::Final;
        let judged = checks::judge(baseline, checked.clone(), before);
        found = found.join(if is_secret { without_output(judged) } else { judged });
    }
    Ok(found)
}

fn apply_coverage_rules(
    coverage: &Coverage,
    edit: &Edit,
    sides: Sides<&Counted>,
    rerun: &Rerun,
    benchmarks: &[BenchmarkResult],
) -> Result<Evaluation> {
    let (mut works, mut findings) = (Vec::new(), Vec::new());
    // A gain on a benchmark is the only reason to treat it specially.
    let is_gain =
        |it: &&BenchmarkResult| it.verdict == Verdict::Improved && !it.flags.contains(&Flag::Final);
    for result in benchmarks.iter().filter(is_gain) {
        let (id, is_timed) = (&result.id, result.unit == Unit::Nanoseconds);
        let work = |side: &Counted, nanoseconds: f64, fewest| {
            let fitting = if is_timed { REPEAT_NANOSECONDS / nanoseconds } else { 0.0 };
            let iterations = (fitting as u64).clamp(fewest, MAX_ITERATIONS);
            Fault::tolerate(coverage.benchmark(side, result.key(), iterations))
        };
        let Ok(old) = work(sides.baseline, result.baseline, 2)? else {
            Note::BenchmarkWithoutCoverage { benchmark: id.clone() }.tell(coverage.setup.events);
            continue;
        };
        match work(sides.candidate, result.candidate, Work::MIN_ITERATIONS)? {
            Ok(new) => {
                let time_ratio = if is_timed { 1.0 + result.change } else { 1.0 };
                findings.extend(edit.spared_work(id, &old, &new, time_ratio));
                works.push(new);
            }
            Err(why) => {
                let message = format!(
                    "the benchmark `{id}` gives coverage on the baseline, and none here: {why}"
                );
                return Ok(Evaluation::rejected(RejectionKind::Measurement, message));
            }
        }
    }
    for mut finding in edit.benchmark_only(&works, &rerun.counts) {
        if let (Some(gap), GuardAction::Blocked) = (&rerun.gap, finding.action) {
            finding.action = GuardAction::Noted;
            finding.message += &format!(". Coverage is incomplete, so this does not block: {gap}");
        }
        findings.push(finding);
    }
    Ok(screen::judge(findings))
}
