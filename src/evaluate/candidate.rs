//! Judges one candidate against a baseline.

use std::time::Instant;

use anyhow::Result;
use git2::Oid;

use super::compare::{Terms, compare};
use super::evidence::Stop;
use super::variant::Part;
use super::{
    Baseline, Standard, Suite, added_tests, behaviour, checks, doubts, edited, folding, screen,
};
use crate::behaviour::Effort;
use crate::cargo::Toolchain;
use crate::checkout::{Checkout, Role, check_out};
use crate::job::Benchmark;
use crate::record::{BaselineFigure, BenchmarkId, BenchmarkResult, Evaluation, Sides};
use crate::stats::Thresholds;

/// The gate's evaluation of `tree`. It is built with `toolchain`, or else with the baseline's.
/// It may use up the baseline's suite.
pub fn evaluate_change(
    baseline: &mut Baseline,
    tree: Oid,
    toolchain: Option<&Toolchain>,
) -> Result<Evaluation> {
    Stop::settle(judge_change(baseline, tree, toolchain))
}

fn judge_change(
    baseline: &mut Baseline,
    tree: Oid,
    toolchain: Option<&Toolchain>,
) -> Result<Evaluation, Stop> {
    let terms = Terms::deciding(baseline.setup.job);
    let origin = match toolchain {
        Some(toolchain) => baseline.checkout.with_toolchain(&baseline.setup, toolchain)?,
        None => baseline.checkout.clone(),
    };
    let (found, checkout) = admit(baseline, &origin, Role::Candidate, tree)?;
    let (checked, suite) = found.needs(check_and_build(baseline, &checkout, terms))?;
    found.join(checked).then(edited::compare_change(baseline, &checkout, suite, terms))
}

/// A search's evaluation of `tree`. `rivals` are the benchmarks of the best so far. Work stops with
/// `checkout::OutOfTime` at `deadline`.
pub fn evaluate_proposal(
    baseline: &Baseline,
    tree: Oid,
    rivals: &[BenchmarkResult],
    deadline: Instant,
) -> Result<Evaluation> {
    let terms = searching(baseline, Some(rivals));
    let outcome = evaluate(baseline, Role::Candidate, tree, Some(deadline), terms);
    Stop::settle(outcome.map(|(found, _)| found))
}

/// Times one benchmark of `tree`, and runs no check. It is for a proposer's own information.
pub fn measure_one(
    baseline: &Baseline,
    tree: Oid,
    figure: &BaselineFigure,
    deadline: Instant,
) -> Result<Evaluation> {
    let (setup, job) = (&baseline.setup, baseline.setup.job);
    let run = || {
        let judged = added_tests::without(baseline, tree)?;
        let checkout = admit(baseline, &baseline.checkout, Role::Candidate, judged)?.1;
        let (checkout, building) = (checkout.until(Some(deadline)), setup.wait_to_build()?);
        let suite = Suite::build(setup, &checkout, &job.benchmark)
            .map_err(|fault| Stop::unbuilt("its benchmarks do not build", fault))?;
        drop(building);
        let only = Some(BenchmarkId { target: &figure.target, id: &figure.id });
        let terms = Terms { only, suite_size: Some(1), ..searching(baseline, None) };
        compare(baseline, &checkout, &suite, &job.benchmark, terms)
    };
    Stop::settle(run())
}

fn searching<'a>(baseline: &Baseline, rivals: Option<&'a [BenchmarkResult]>) -> Terms<'a> {
    let jobs = Thresholds::of(baseline.setup.job);
    Terms {
        // A search keeps any clear gain. Final validation holds it to the job's minimum.
        thresholds: Thresholds { improvement: jobs.improvement.min(jobs.regression), ..jobs },
        // One seed for the whole search, so that the baseline's layouts are linked once.
        layout_seed: baseline.suite.layout_seed,
        rivals,
        only: None,
        is_deciding: false,
        suite_size: None,
        doubt_blocks: false,
    }
}

/// Screens `tree`, shows it in the folder of `role`, and examines it there. The checkout lacks any
/// tests that it adds.
pub(super) fn evaluate(
    baseline: &Baseline,
    role: Role,
    tree: Oid,
    deadline: Option<Instant>,
    terms: Terms,
) -> Result<(Evaluation, Checkout), Stop> {
    let found = Evaluation { tree: tree.to_string(), ..Evaluation::default() };
    let judged = added_tests::without(baseline, tree)?;
    let (admitted, mut checkout) =
        found.needs(admit(baseline, &baseline.checkout, role, judged))?;
    let mut found = found.join(admitted);
    if judged != tree {
        let tested;
        (tested, checkout) = found.needs(added_tests::run(baseline, checkout, tree, deadline))?;
        found = found.join(tested);
    }
    let checkout = checkout.until(deadline);
    Ok((found.then(examine(baseline, &checkout, terms))?, checkout))
}

/// Screens `tree`, and shows it on the builds of `origin`.
fn admit(
    baseline: &Baseline,
    origin: &Checkout,
    role: Role,
    tree: Oid,
) -> Result<(Evaluation, Checkout), Stop> {
    let found = Evaluation { tree: tree.to_string(), ..Evaluation::default() };
    let found = found.then(Ok(screen::screen(baseline, tree)?))?;
    let _building = baseline.setup.start_building("Building", "the candidate")?;
    let shown = check_out(&baseline.setup, origin, role, tree);
    let checkout = found
        .needs(shown.map_err(|fault| Stop::unbuilt("cargo cannot read the project", fault)))?;
    Ok((found, checkout))
}

/// Runs the checks of `candidate`, and compares its behaviour and its benchmarks with the baseline's.
pub(super) fn examine(
    baseline: &Baseline,
    candidate: &Checkout,
    terms: Terms,
) -> Result<Evaluation, Stop> {
    let (found, suite) = check_and_build(baseline, candidate, terms)?;
    let Some(benchmark) = baseline.standard.benchmark(baseline.setup.job) else { return Ok(found) };
    found.then(measure(baseline, Part { checkout: candidate, suite: &suite }, benchmark, terms))
}

/// The suite is empty if the standard has no benchmark.
fn check_and_build(
    baseline: &Baseline,
    candidate: &Checkout,
    terms: Terms,
) -> Result<(Evaluation, Suite), Stop> {
    let setup = &baseline.setup;
    let _building = setup.wait_to_build()?;
    let effort = if terms.is_deciding { Effort::THOROUGH } else { Effort::BRIEF };
    let found = checks::judge_all(baseline, candidate)?;
    let found = found.then(Ok(behaviour::compare(baseline, candidate, effort)?))?;
    let Some(benchmark) = baseline.standard.benchmark(setup.job) else {
        return Ok((found, Suite::default()));
    };
    let built = Suite::build(setup, candidate, benchmark);
    let suite =
        found.needs(built.map_err(|fault| Stop::unbuilt("its benchmarks do not build", fault)))?;
    let part = Part { checkout: candidate, suite: &suite };
    let compared = behaviour::compare_command(baseline, part, effort)?;
    Ok((found.join(suite.cost.clone()).then(Ok(compared))?, suite))
}

/// Compares each side's own benchmarks, and discounts constant folding.
pub(super) fn measure(
    baseline: &Baseline,
    candidate: Part,
    benchmark: &Benchmark,
    terms: Terms,
) -> Result<Evaluation, Stop> {
    let mut found = compare(baseline, candidate.checkout, candidate.suite, benchmark, terms)?;
    if baseline.standard.is_strict() && terms.doubt_blocks {
        found = doubts::settle(baseline, candidate, benchmark, terms, found)?;
    }
    // A variant's folder is a search's too, and must hold no withheld file.
    if baseline.standard == Standard::Holdout {
        return Ok(found);
    }
    let sides = Sides::new(baseline.part(), candidate);
    Ok(folding::discount(baseline, sides, benchmark, terms, found)?)
}
