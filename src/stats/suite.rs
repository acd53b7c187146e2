//! Sums up a suite of benchmarks, and ranks two candidates by their suites.
//!
//! A plain mean fails in both directions. The noise of forty idle benchmarks drowns a true gain on
//! one, and nine losses that each stay under the threshold can outweigh a gain unseen. So a change
//! that stands out from its own noise counts as measured. The others are pooled, and count only if
//! their sum stands out from the pool's noise. Sums are of logarithms, so their mean is geometric.

use std::collections::HashMap;

use crate::record::{BenchmarkResult, Flag, Verdict};

/// What a candidate's benchmarks come to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub verdict: Verdict,
    /// Positive is better.
    pub gain: f64,
    /// The half-width of the interval around `gain`.
    pub uncertainty: f64,
}

/// A gain on a scale on which gains add up.
#[derive(Clone, Copy, Default)]
struct Gain {
    size: f64,
    half_width: f64,
}

impl Gain {
    fn of(benchmark: &BenchmarkResult, suite_size: usize) -> Self {
        // Another workload says nothing of speed, but it must not be a way to hide a loss.
        if benchmark.flags.contains(&Flag::ChangedInput) && benchmark.verdict != Verdict::Regressed
        {
            return Self::default();
        }
        // A lone custom metric may cross zero, where a logarithm has no value.
        if suite_size == 1 {
            return Self { size: benchmark.gain(), half_width: benchmark.half_width() };
        }
        let ratio = (1.0 + benchmark.change).max(1e-9);
        Self { size: direction(benchmark) * ratio.ln(), half_width: benchmark.half_width() / ratio }
    }

    fn plus(self, other: Self) -> Self {
        Self { size: self.size + other.size, half_width: self.half_width.hypot(other.half_width) }
    }

    fn minus(self, other: Self) -> Self {
        self.plus(Self { size: -other.size, ..other })
    }

    /// Its size, or nothing if noise may be all of it. A loss needs less proof, since measuring
    /// stops as soon as a benchmark looks unchanged, and that makes small losses look smaller.
    fn beyond_noise(self) -> f64 {
        let noise = self.half_width * if self.size < 0.0 { 2.0 / 3.0 } else { 1.0 };
        if self.size.abs() > noise { self.size } else { 0.0 }
    }
}

fn direction(benchmark: &BenchmarkResult) -> f64 {
    if benchmark.higher_is_better { 1.0 } else { -1.0 }
}

/// A suite is improved only if a benchmark is, none has regressed or may have, and the whole is a gain.
pub fn summarize(benchmarks: &[&BenchmarkResult]) -> Summary {
    let related = benchmarks.iter().copied().filter(|it| !it.flags.contains(&Flag::Unrelated));
    let related = Vec::from_iter(related);
    let benchmarks = if related.is_empty() { benchmarks } else { &related };
    let count = benchmarks.len();
    let with = |verdict| benchmarks.iter().filter(move |benchmark| benchmark.verdict == verdict);
    let sum =
        |verdict| with(verdict).map(|it| Gain::of(it, count)).fold(Gain::default(), Gain::plus);
    let decided = sum(Verdict::Improved).plus(sum(Verdict::Regressed));
    let (unchanged, undecided) = (sum(Verdict::Unchanged), sum(Verdict::Inconclusive));
    let half_width = decided.plus(unchanged).plus(undecided).half_width;
    // What could not be decided may be a loss, and is never taken for a gain.
    let net = decided.size + unchanged.beyond_noise() + undecided.size.min(0.0);

    let any = |verdict| with(verdict).next().is_some();
    let may_be_slower = benchmarks.iter().any(|it| it.flags.contains(&Flag::MayBeSlower));
    let verdict = match (any(Verdict::Improved), any(Verdict::Regressed)) {
        (true, true) => Verdict::Mixed,
        (false, true) => Verdict::Regressed,
        (true, false) if net > 0.0 && !may_be_slower => Verdict::Improved,
        (false, false) if count > 0 && !any(Verdict::Inconclusive) => Verdict::Unchanged,
        _ => Verdict::Inconclusive,
    };
    let (gain, uncertainty) = match benchmarks {
        [] | [_] => (net, half_width),
        [first, ..] => {
            let ratio = (direction(first) * net / count as f64).exp();
            (direction(first) * (ratio - 1.0), ratio * half_width / count as f64)
        }
    };
    // Adding zero turns a negative zero, which would be printed, into a plain one.
    Summary { verdict, gain: gain + 0.0, uncertainty }
}

/// Whether `challenger` has a win that `holder` lacks, and gives up less than that elsewhere.
/// Both were measured against one baseline.
pub fn is_faster(challenger: &[BenchmarkResult], holder: &[BenchmarkResult]) -> bool {
    let count = challenger.len();
    let held: HashMap<_, _> = holder.iter().map(|benchmark| (benchmark.key(), benchmark)).collect();
    let (mut has_new_win, mut clear, mut pool) = (false, 0.0, Gain::default());
    for new in challenger {
        let Some(old) = held.get(&new.key()) else { continue };
        let lead = Gain::of(new, count).minus(Gain::of(old, count));
        let [new_wins, old_wins] = [new, old].map(|it| it.verdict == Verdict::Improved);
        // The verdict has already held a first win on a benchmark against its own noise.
        let is_first_win = new_wins && !old_wins && lead.size > Gain::of(old, count).half_width;
        // A search compares many candidates, and one in twenty would stand out by chance.
        let is_clear = lead.size.abs() > 2.0 * lead.half_width;
        if is_first_win || ((new_wins || old_wins) && is_clear) {
            has_new_win |= new_wins && lead.size > 0.0;
            clear += lead.size;
        } else {
            pool = pool.plus(lead);
        }
    }
    has_new_win && clear + pool.beyond_noise() > 0.0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::{Change, Thresholds};

    /// Benchmarks with these changes, each known to within `half_width`.
    fn suite(changes: impl IntoIterator<Item = f64>, half_width: f64) -> Vec<BenchmarkResult> {
        let thresholds =
            Thresholds { improvement: 0.03, regression: 0.03, higher_is_better: false };
        let benchmark = |(index, change): (usize, f64)| {
            let interval = [change - half_width, change + half_width];
            let verdict = thresholds.verdict(Change { estimate: change, interval });
            BenchmarkResult {
                id: index.to_string(),
                change,
                interval,
                verdict,
                ..Default::default()
            }
        };
        changes.into_iter().enumerate().map(benchmark).collect()
    }

    fn summary(benchmarks: &[BenchmarkResult]) -> Summary {
        summarize(&Vec::from_iter(benchmarks))
    }

    #[test]
    fn small_losses_that_outweigh_a_gain_make_no_improvement() {
        let net_loss = summary(&suite([-0.035].into_iter().chain([0.02; 9]), 0.009));
        assert_eq!(net_loss.verdict, Verdict::Inconclusive);
        assert!((net_loss.gain + 0.0144).abs() < 1e-3, "{net_loss:?}");
        assert_eq!(
            summary(&suite([-0.3].into_iter().chain([0.02; 9]), 0.009)).verdict,
            Verdict::Improved
        );
    }

    #[test]
    fn an_undecided_benchmark_counts_only_as_a_loss() {
        let beside_a_win = |change| {
            let mut benchmarks = suite([-0.1], 0.01);
            benchmarks.extend(suite([change], 0.5));
            summary(&benchmarks)
        };
        assert_eq!(beside_a_win(0.3).verdict, Verdict::Inconclusive);
        assert_eq!(beside_a_win(-0.3).gain, beside_a_win(0.0).gain);
    }

    #[test]
    fn a_changed_input_adds_nothing_to_the_gain_or_the_rank() {
        let mut shrunk = suite([-0.1, -0.9], 0.01);
        shrunk[1].flags.push(Flag::ChangedInput);
        shrunk[1].verdict = Verdict::Inconclusive;
        let plain = suite([-0.1, 0.0], 0.01);
        assert_eq!(summary(&shrunk).gain, summary(&plain).gain);
        assert!(!is_faster(&shrunk, &plain));
    }

    #[test]
    fn a_new_win_must_outweigh_what_it_gives_up() {
        let holder = suite([-0.3, 0.0, 0.0], 0.01);
        assert!(is_faster(&suite([-0.3, -0.07, 0.0], 0.01), &holder));
        assert!(is_faster(&suite([-0.25, -0.5, 0.0], 0.01), &holder));
        assert!(!is_faster(&suite([0.0, -0.2, 0.0], 0.01), &holder));
        assert!(!is_faster(&suite([-0.305, 0.0, 0.0], 0.01), &holder));
    }

    proptest::proptest! {
        #![proptest_config(proptest::prelude::ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_improved_suite_has_a_gain_and_no_two_suites_beat_each_other(
            changes in proptest::collection::vec((-0.2..0.04, -0.2..0.04), 1..12),
        ) {
            let first = suite(changes.iter().map(|pair| pair.0), 0.001);
            let second = suite(changes.iter().map(|pair| pair.1), 0.001);
            let Summary { verdict, gain, .. } = summary(&first);
            proptest::prop_assert!(verdict != Verdict::Improved || gain > 0.0);
            proptest::prop_assert!(!(is_faster(&first, &second) && is_faster(&second, &first)));
        }
    }
}
