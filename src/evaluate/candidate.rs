//! Judges one candidate against a baseline.

use std::time::Instant;

use anyhow::Result;
use git2::Oid;

use super::compare::{Terms, compare};
use super::evidence::Stop;
use super::{Baseline, Suite, checks, screen};
use crate::checkout::{Checkout, Role};
use crate::record::{BenchmarkResult, Evaluation};
use crate::stats::Thresholds;

/// The gate's evaluation of `tree`.
pub fn evaluate_change(baseline: &Baseline, tree: Oid) -> Result<Evaluation> {
    let terms = Terms::deciding(baseline.setup.job);
    Stop::settle(evaluate(baseline, Role::Candidate, tree, None, terms).map(|(found, _)| found))
}

/// A search's evaluation of `tree`. `rivals` are the benchmarks of the best so far. Work stops with
/// `checkout::OutOfTime` at `deadline`.
pub fn evaluate_proposal(
    baseline: &Baseline,
    tree: Oid,
    rivals: &[BenchmarkResult],
    deadline: Instant,
) -> Result<Evaluation> {
    let jobs = Thresholds::of(baseline.setup.job);
    let terms = Terms {
        // A search keeps any clear gain. Final validation holds it to the job's minimum.
        thresholds: Thresholds { improvement: jobs.improvement.min(jobs.regression), ..jobs },
        // One seed for the whole search, so that the baseline's layouts are linked once.
        layout_seed: baseline.suite.layout_seed,
        rivals: Some(rivals),
        is_deciding: false,
        doubt_blocks: false,
    };
    let outcome = evaluate(baseline, Role::Candidate, tree, Some(deadline), terms);
    Stop::settle(outcome.map(|(found, _)| found))
}

/// Screens `tree`, shows it in the folder of `role`, and examines it there.
pub(super) fn evaluate(
    baseline: &Baseline,
    role: Role,
    tree: Oid,
    deadline: Option<Instant>,
    terms: Terms,
) -> Result<(Evaluation, Checkout), Stop> {
    let found = Evaluation { tree: tree.to_string(), ..Evaluation::default() };
    let found = found.then(Ok(screen::screen(baseline, tree)?))?;
    let checkout = found.needs(check_out(baseline, role, tree))?.until(deadline);
    Ok((found.then(examine(baseline, &checkout, terms))?, checkout))
}

fn check_out(baseline: &Baseline, role: Role, tree: Oid) -> Result<Checkout, Stop> {
    let _building = baseline.setup.start_building("Building", "the candidate")?;
    baseline
        .check_out(role, tree)
        .map_err(|fault| Stop::unbuilt("cargo cannot read the project", fault))
}

/// Runs the checks of `candidate`, builds its benchmarks, and compares them with the baseline's.
pub(super) fn examine(
    baseline: &Baseline,
    candidate: &Checkout,
    terms: Terms,
) -> Result<Evaluation, Stop> {
    let setup = &baseline.setup;
    let building = setup.wait_to_build()?;
    let found = checks::judge_all(baseline, candidate)?;
    let Some(benchmark) = baseline.standard.benchmark(setup.job) else { return Ok(found) };
    let built = Suite::build(setup, candidate, benchmark);
    let suite =
        found.needs(built.map_err(|fault| Stop::unbuilt("its benchmarks do not build", fault)))?;
    drop(building);
    found.join(suite.cost.clone()).then(compare(baseline, candidate, &suite, benchmark, terms))
}
