//! The gate's rule for a benchmark that could not run.
//!
//! One that plain cargo would skip, or would fail on the base too, is only reported. One that we
//! kept from running could hide any regression, so the gate cannot pass.

use anyhow::{Result, bail};

use super::Baseline;
use super::hindrance::hindrance;
use crate::record::{Evaluation, Unmeasured, Verdict, Why};

/// Fails if `evaluation` would pass the gate without a benchmark that plain cargo may run.
pub fn require_measured(baseline: &Baseline, evaluation: &Evaluation) -> Result<()> {
    if matches!(evaluation.verdict, Verdict::Regressed | Verdict::Mixed | Verdict::Rejected) {
        return Ok(());
    }
    for Unmeasured { id, target, why, detail } in &evaluation.unmeasured {
        if *why == Why::UnknownHarness {
            bail!(
                "the bench target {target} {detail}\nhelp: or choose another target with `--bench`"
            );
        }
        if *why == Why::BrokenOnBaseline
            && let Some(help) = hindrance(&baseline.setup, &baseline.checkout, detail)
        {
            let output =
                detail.rsplit_once("\nhelp: ").map_or(detail.as_str(), |(output, _)| output);
            bail!(
                "the benchmark `{id}` of {target} could not run in the sandbox, so the change was \
                 not measured there: it {output}\nhelp: {help}\n\
                 help: or, to go without it, choose the others with `--filter` or `--bench`"
            );
        }
    }
    Ok(())
}
