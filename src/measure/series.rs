//! A benchmark's pairs so far, and the verdict that they allow.
//!
//! Pairs that share an order of functions share its luck, so the unit of evidence is the block: its
//! mean is one value, and the blocks set the degrees of freedom. A verdict is tried at several
//! looks, and each spends a share of the error rate, so that stopping early keeps the rate.

use super::Plan;
use super::window::{Window, log_ratio};
use crate::record::{Pair, Sides, Verdict};
use crate::stats::{Change, Estimate, mean, median};

/// The chance that a suite with no real change confirms one.
const SUITE_ALPHA: f64 = 0.01;
/// The reported interval also calls a benchmark unchanged. Over all the looks, that hides a change
/// which just reaches the threshold about one time in ten.
const REPORTED_ALPHA: f64 = 0.05;
/// The share of what is left of an error rate that a look spends. The last spends it all.
const SPENDING: f64 = 0.15;
/// What an accident of layout may be worth when there is only one layout.
const FIXED_LAYOUT_MARGIN: f64 = 0.1;
/// No timing is trusted to be closer than this, however well its pairs agree.
const TIMING_FLOOR: f64 = 0.002;
/// Fewer blocks may agree by chance, so a change must then show in their pairs as well.
const BLOCKS_THAT_SPEAK_ALONE: usize = 5;
/// The looks within which a gain that will be ranked may go on, to become precise.
const LOOKS_FOR_PRECISION: i32 = 8;

pub struct Series {
    pub pairs: Vec<Pair>,
    /// Independent estimates of the change. For a cost they are logarithms.
    units: Vec<f64>,
    is_cost: bool,
    /// Whether an outlying unit is more likely a burst of load than part of the work.
    is_trimmed: bool,
    has_fixed_layout: bool,
}

pub struct Judgement {
    pub verdict: Verdict,
    pub change: Change,
    /// No more pairs are needed.
    pub is_settled: bool,
    /// It is undecided, and its interval reaches a loss that matters.
    pub may_be_slower: bool,
    pub has_fixed_layout: bool,
}

impl Series {
    pub fn of_pairs(pairs: &[Pair], block: usize, is_cost: bool, has_fixed_layout: bool) -> Self {
        let scale = scale(pairs);
        let difference = |pair: &Pair| match is_cost {
            true => (pair.candidate / pair.baseline).ln(),
            false => (pair.candidate - pair.baseline) / scale,
        };
        let units = pairs
            .chunks_exact(block)
            .map(|block| mean(&Vec::from_iter(block.iter().map(difference))));
        Self {
            pairs: pairs.to_vec(),
            units: units.collect(),
            is_cost,
            is_trimmed: is_cost,
            has_fixed_layout,
        }
    }

    /// From the parts of one long run. The change is that of their totals, so each unit is a
    /// jackknife pseudo-value: what its part adds to that change.
    pub fn of_parts(parts: &[Window], has_fixed_layout: bool) -> Self {
        let change_without = |left_out: Option<usize>| {
            let kept = (0..parts.len()).filter(|part| Some(*part) != left_out);
            log_ratio(Window(&Vec::from_iter(kept.flat_map(|part| parts[part].0).copied())).rates())
        };
        let (count, whole) = (parts.len() as f64, change_without(None));
        let units =
            (0..parts.len()).map(|part| count * whole - (count - 1.0) * change_without(Some(part)));
        let pairs = parts.iter().map(|part| part.pair(0)).collect();
        Self { pairs, units: units.collect(), is_cost: true, is_trimmed: false, has_fixed_layout }
    }

    /// Whether every pair gave the same two figures.
    fn is_exact(&self) -> bool {
        let figures = |pair: &Pair| (pair.baseline, pair.candidate);
        self.pairs.iter().all(|pair| figures(pair) == figures(&self.pairs[0]))
    }

    /// The baseline's typical figure, and the candidate's that `change` implies.
    pub fn figures(&self, change: f64) -> Sides<f64> {
        let baseline = median(&Vec::from_iter(self.pairs.iter().map(|pair| pair.baseline)));
        let candidate = if self.is_exact() {
            self.pairs[0].candidate
        } else {
            baseline + change * scale(&self.pairs)
        };
        Sides::new(baseline, candidate)
    }

    fn change(&self, alpha: f64) -> Change {
        let Estimate { centre, half_width } = Estimate::new(&self.units, self.is_trimmed, alpha);
        if !self.is_cost {
            return Change {
                estimate: centre,
                interval: [centre - half_width, centre + half_width],
            };
        }
        // The cap keeps a hopeless interval finite.
        let half_width = half_width.clamp(TIMING_FLOOR, 10.0);
        Change {
            estimate: centre.exp_m1(),
            interval: [(centre - half_width).exp_m1(), (centre + half_width).exp_m1()],
        }
    }

    fn strict_change(&self, alpha: f64) -> Change {
        let change = self.change(alpha);
        if self.units.len() >= BLOCKS_THAT_SPEAK_ALONE || self.units.len() == self.pairs.len() {
            return change;
        }
        let by_pair = Self::of_pairs(&self.pairs, 1, self.is_cost, self.has_fixed_layout);
        let by_pair = by_pair.change(alpha);
        if by_pair.half_width() > change.half_width() { by_pair } else { change }
    }

    /// `look` counts from 0. A gain that may reach `rival_gain` is wanted precisely.
    pub fn judge(
        &self,
        plan: &Plan,
        look: i32,
        is_last: bool,
        rival_gain: Option<f64>,
    ) -> Judgement {
        let thresholds = plan.thresholds;
        let share = (1.0 - SPENDING).powi(look) * if is_last { 1.0 } else { SPENDING };
        let reported = self.change(REPORTED_ALPHA);
        let has_fixed_layout = self.has_fixed_layout && !self.is_exact();
        let widened = |change: Change| {
            if has_fixed_layout { change.widened(FIXED_LAYOUT_MARGIN) } else { change }
        };
        let strict = self.strict_change(SUITE_ALPHA * share / plan.suite_size as f64);
        // A change close to the threshold would never leave it behind, so a precise estimate decides.
        let is_precise = reported.half_width() <= thresholds.regression / 3.0;
        let is_unchanged = thresholds.verdict(reported) == Verdict::Unchanged
            || (is_precise
                && thresholds.verdict(Change::exactly(reported.estimate)) == Verdict::Unchanged);
        let verdict = match thresholds.verdict(widened(strict)) {
            _ if is_unchanged => Verdict::Unchanged,
            verdict @ (Verdict::Improved | Verdict::Regressed) => verdict,
            _ => Verdict::Inconclusive,
        };
        let wants_precision = look < LOOKS_FOR_PRECISION
            && rival_gain.is_some_and(|rival| thresholds.may_gain(reported, rival))
            && reported.half_width() > thresholds.regression * (1.0 + reported.estimate).abs();
        let is_settled = match verdict {
            Verdict::Unchanged => true,
            Verdict::Improved if wants_precision => false,
            // More pairs in the same layout would not narrow the margin.
            Verdict::Inconclusive => has_fixed_layout && is_precise,
            _ => is_precise || thresholds.is_clear(reported),
        };
        Judgement {
            verdict,
            change: if is_unchanged { reported } else { widened(reported) },
            is_settled,
            may_be_slower: verdict == Verdict::Inconclusive && thresholds.may_regress(reported),
            has_fixed_layout,
        }
    }
}

/// What a change is relative to. Any move away from a baseline of zero counts as 100%.
fn scale(pairs: &[Pair]) -> f64 {
    let baseline = median(&Vec::from_iter(pairs.iter().map(|pair| pair.baseline)));
    let candidate = mean(&Vec::from_iter(pairs.iter().map(|pair| pair.candidate)));
    [baseline.abs(), candidate.abs()].into_iter().find(|scale| *scale > 0.0).unwrap_or(1.0)
}
