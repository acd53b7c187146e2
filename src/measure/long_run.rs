//! Looks for what slices hide: occasional work, and a claimed time that the parent's clock denies.

use anyhow::Result;

use super::series::Runner;
use super::{Length, Reading};
use crate::record::{Pair, Sides};

/// How far long runs may disagree with slices before slices are distrusted.
const DISAGREEMENT: f64 = 0.04;
/// A suspicion must survive this many pairs, since noise does not repeat and real work does.
const TRIES: usize = 4;

#[derive(Default)]
pub struct Findings {
    pub occasional_work: bool,
    /// The candidate claims a saving that its process does not show.
    pub implausible: bool,
}

/// Repeats `slices` as long runs, each in its own layout, until they clear both suspicions.
pub fn examine(runner: &mut Runner, slices: &[Pair]) -> Result<Findings> {
    let mut findings = Findings { occasional_work: true, implausible: true };
    let mut first_gap = None;
    for slice in slices.iter().take(TRIES) {
        let long = runner.pair(slice.layout, Length::Long)?;
        let change = (slice.candidate / slice.baseline).ln();
        let gap = (long.candidate.value / long.baseline.value).ln() - change;
        let same_way = first_gap.get_or_insert(gap).signum() == gap.signum();
        // The slower side sets the pace, so after a large change the faster side's samples are short and rough.
        findings.occasional_work &= same_way && gap.abs() > DISAGREEMENT + 0.1 * change.abs();
        findings.implausible &= clock_denies(long);
        if !findings.occasional_work && !findings.implausible {
            break;
        }
    }
    Ok(findings)
}

fn clock_denies(Sides { baseline, candidate }: Sides<Reading>) -> bool {
    // A baseline that claims more than it took reports simulated time, which no clock can check.
    let is_real = baseline.claimed_seconds <= baseline.wall_seconds;
    let claimed = baseline.claimed_seconds - candidate.claimed_seconds;
    let is_visible = claimed > 0.2 * baseline.cpu_seconds.max(baseline.claimed_seconds);
    let seen = (baseline.wall_seconds - candidate.wall_seconds)
        .max(baseline.cpu_seconds - candidate.cpu_seconds);
    is_real && is_visible && seen < claimed / 3.0
}
