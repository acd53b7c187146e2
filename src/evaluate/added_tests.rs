//! Tests that a proposer adds. They must pass on both sides, and are no evidence for its patch.
//!
//! A test can run a shortcut and assert nothing, and test-only code can change what other tests
//! mean. So everything else judges the patch without them.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use git2::Oid;

use super::evidence::Stop;
use super::{Baseline, checks, screen};
use crate::checkout::Checkout;
use crate::guard::{AddedTests, FileChange};
use crate::record::{Evaluation, RejectionKind};
use crate::workspace::Updates;

/// `tree` without the tests that it adds.
pub fn without(baseline: &Baseline, tree: Oid) -> Result<Oid> {
    rewritten(baseline, tree, tree, |added| added.candidate_without)
}

/// `base` with each file in which `tree` adds tests replaced by one of its versions.
fn rewritten(
    baseline: &Baseline,
    tree: Oid,
    base: Oid,
    version: fn(AddedTests) -> Option<Vec<u8>>,
) -> Result<Oid> {
    let (setup, trees) = (&baseline.setup, baseline.setup.slot.trees()?);
    let changes = screen::changes(setup, baseline.checkout.tree, tree)?;
    let update = |change: &FileChange| {
        let (path, contents) = (PathBuf::from(&change.path), version(AddedTests::of(change)?));
        let entry = contents.map(|bytes| trees.store(&bytes, trees.entry(tree, &path)));
        Some(entry.transpose().map(|entry| (path, entry)))
    };
    trees.update(base, &changes.iter().filter_map(update).collect::<Result<Updates>>()?)
}

/// Runs the checks with the tests that `tree` adds, on the patch and on the baseline. `checkout`
/// shows the patch without them, and does so again afterwards.
pub fn run(
    baseline: &Baseline,
    checkout: Checkout,
    tree: Oid,
    deadline: Option<Instant>,
) -> Result<(Evaluation, Checkout), Stop> {
    let (setup, judged) = (&baseline.setup, checkout.tree);
    let _building = setup.start_building("Checking", "the tests that the patch adds")?;
    let show = |checkout: Checkout, tree| {
        let shown = checkout.replace(setup, &baseline.checkout, tree);
        shown.map_err(|fault| Stop::unbuilt("cargo cannot read the project", fault))
    };
    let checkout = show(checkout, tree)?.until(deadline);
    let timings = checks::judge_all(baseline, &checkout)?.timings;

    let old = rewritten(baseline, tree, baseline.checkout.tree, |added| added.baseline_with)?;
    let checkout = show(checkout, old)?.until(deadline);
    let mut found = Stop::settle(checks::judge_all(baseline, &checkout))?;
    // One that does not build there tests a new private helper.
    if let Some(why) = found.rejection.as_mut().filter(|why| why.kind == RejectionKind::Check) {
        why.message = format!(
            "a test that it adds must pass on the original code too, and there {}",
            why.message
        );
        return Err(Stop::Rejected(found.into()));
    }
    let spent = |timings| Evaluation { timings, ..Evaluation::default() };
    Ok((spent(timings).join(spent(found.timings)), show(checkout, judged)?))
}
