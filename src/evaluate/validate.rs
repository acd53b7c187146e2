//! Final validation: a folder of its own, built anew, with every check, new samples and the withheld files.

use anyhow::Result;
use git2::Oid;

use super::audit::{audit, run_by_checks};
use super::candidate::evaluate;
use super::compare::Terms;
use super::evidence::Stop;
use super::{Baseline, Holdout, behaviour};
use crate::checkout::Role;
use crate::record::{Evaluation, Verdict};

/// Judges `tree` again, trusting nothing that the search built or measured.
pub fn validate(baseline: &Baseline, holdout: Option<&Holdout>, tree: Oid) -> Result<Evaluation> {
    baseline.setup.events.status("Validating", "a new build of the patch");
    Stop::settle(run(baseline, holdout, tree))
}

fn run(baseline: &Baseline, holdout: Option<&Holdout>, tree: Oid) -> Result<Evaluation, Stop> {
    // The report leads with this gain, so it is measured as precisely as a best.
    let terms = Terms { rivals: Some(&[]), ..Terms::deciding(baseline.setup.job) };
    // Withheld files are absent from the baseline, so the measured checkout lacks them too.
    let (mut found, mut checkout) = evaluate(baseline, Role::Finalist, tree, None, terms)?;
    // Each meeting weakens the holdout as evidence, so one that can change nothing is spared.
    if found.verdict != Verdict::Improved {
        return Ok(found);
    }
    let is_in_doubt = found.has_unchecked_behaviour();
    let checked = |holdout, checkout: &_| run_by_checks(baseline, holdout, checkout);
    let visible =
        (is_in_doubt && holdout.is_some()).then(|| checked(None, &checkout)).transpose()?;
    if let Some(holdout) = holdout {
        checkout = found.needs(holdout.join(baseline, checkout))?;
        found = found.then(Ok(holdout.examine(&checkout)?))?;
    }
    let audited = audit(baseline, holdout, &checkout, &found);
    let found = found.then(audited)?;
    let Some(compared) = found.behaviour.as_ref().filter(|_| is_in_doubt) else { return Ok(found) };
    let all = visible.as_ref().map(|_| checked(holdout, &checkout)).transpose()?;
    let seen = behaviour::require_seen(compared, visible.as_ref().zip(all.as_ref()));
    found.then(Ok(seen))
}
