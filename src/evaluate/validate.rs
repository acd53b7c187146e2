//! Final validation: a folder of its own, built anew, with every check, new samples and the withheld files.

use anyhow::Result;
use git2::Oid;

use super::audit::{audit, run_by_checks};
use super::candidate::evaluate;
use super::compare::Terms;
use super::evidence::Stop;
use super::{Baseline, Holdout, behaviour, other_inputs};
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
    if found.verdict != Verdict::Improved && !found.is_trade_off() {
        return Ok(found);
    }
    let (compared, is_in_doubt) = (checkout.tree, found.has_unchecked_behaviour());
    let visible = match holdout.filter(|_| is_in_doubt) {
        Some(_) => Some([run_by_checks(baseline, &checkout)?, run_by_checks(baseline, &checkout)?]),
        None => None,
    };
    if let Some(holdout) = holdout {
        checkout = found.needs(holdout.join(baseline, checkout))?;
        found = found.then(Ok(holdout.examine(&checkout)?))?;
    }
    let answer = baseline.behaviour.answer(compared);
    let (audited, all) =
        found.needs(audit(baseline, holdout, checkout, &found, answer.as_ref()))?;
    found = found.then(Ok(audited))?;
    let Some(answer) = answer else { return Ok(found) };
    if is_in_doubt {
        let withheld = visible.map(|visible| all.beyond(&visible)).unwrap_or_default();
        found = found.then(Ok(behaviour::require_seen(answer.clone(), withheld)))?;
    }
    Ok(found.join(other_inputs::measure(baseline, compared, &answer, None)?))
}
