//! The geometry of the charts.
//!
//! Positions are percentages of the drawing, so a chart stretches to any width while its text and
//! dots keep their size.

use serde::Serialize;

use crate::record::{BenchmarkResult, CandidateSummary, RunResult, Unit, Verdict};
use crate::report::evidence::Tone;
use crate::units::{cost, percent, quantity};

/// Maps values to 0..=100, with a margin at each end.
#[derive(Clone, Copy)]
struct Scale {
    low: f64,
    high: f64,
}

impl Scale {
    const MARGIN: f64 = 4.0;

    fn covering(values: impl IntoIterator<Item = f64>) -> Self {
        let widen =
            |scale: Self, value| Self { low: scale.low.min(value), high: scale.high.max(value) };
        values.into_iter().fold(Self { low: f64::INFINITY, high: f64::NEG_INFINITY }, widen)
    }

    fn x(self, value: f64) -> f64 {
        let share = (value - self.low) / (self.high - self.low);
        let share = if share.is_nan() { 0.5 } else { share };
        let position = Self::MARGIN + share * (100.0 - 2.0 * Self::MARGIN);
        (position.clamp(0.0, 100.0) * 100.0).round() / 100.0
    }

    fn y(self, value: f64) -> f64 {
        Self { low: self.high, high: self.low }.x(value)
    }

    fn ends(self, label: impl Fn(f64) -> String) -> [String; 2] {
        [label(self.low), label(self.high)]
    }
}

/// The one axis on which every benchmark's interval is drawn.
pub struct Intervals {
    scale: Scale,
    improvement: f64,
    regression: f64,
}

#[derive(Serialize)]
pub struct Bar {
    zero: f64,
    threshold: [f64; 2],
    interval: [f64; 2],
    estimate: f64,
}

impl Intervals {
    pub fn new(result: &RunResult, benchmarks: &[BenchmarkResult]) -> Self {
        let (improvement, regression) = (result.improvement_threshold, result.regression_threshold);
        let reach = 2.0 * improvement.max(regression);
        // One tenfold regression must not flatten every other row, so it runs off the edge.
        let ends =
            benchmarks.iter().flat_map(|found| found.interval).map(|end| end.clamp(-1.0, 1.0));
        Self { scale: Scale::covering(ends.chain([-reach, reach])), improvement, regression }
    }

    pub fn bar(&self, benchmark: &BenchmarkResult) -> Bar {
        let threshold = if benchmark.higher_is_better {
            [-self.regression, self.improvement]
        } else {
            [-self.improvement, self.regression]
        };
        Bar {
            zero: self.scale.x(0.0),
            threshold: threshold.map(|edge| self.scale.x(edge)),
            interval: benchmark.interval.map(|end| self.scale.x(end)),
            estimate: self.scale.x(benchmark.change),
        }
    }

    pub fn ticks(&self) -> [String; 2] {
        self.scale.ends(percent)
    }
}

#[derive(Serialize)]
pub struct Samples {
    range: [String; 2],
    pairs: Vec<PairMark>,
    /// Where one code layout's pairs end and the next one's begin.
    dividers: Vec<f64>,
}

#[derive(Serialize)]
struct PairMark {
    x: f64,
    baseline: f64,
    candidate: f64,
}

/// A benchmark's pairs from left to right, grouped by code layout.
pub fn samples(benchmark: &BenchmarkResult) -> Option<Samples> {
    let mut pairs = benchmark.pairs.clone();
    pairs.sort_by_key(|pair| pair.layout);
    let across = Scale::covering([0.0, pairs.len().checked_sub(1)? as f64]);
    let up = Scale::covering(pairs.iter().flat_map(|pair| [pair.baseline, pair.candidate]));
    let starts = (1..pairs.len()).filter(|&index| pairs[index].layout != pairs[index - 1].layout);
    let marks = pairs.iter().enumerate().map(|(index, pair)| PairMark {
        x: across.x(index as f64),
        baseline: up.y(pair.baseline),
        candidate: up.y(pair.candidate),
    });
    Some(Samples {
        range: up.ends(|value| quantity(value, &benchmark.unit)),
        pairs: marks.collect(),
        dividers: starts.map(|index| across.x(index as f64 - 0.5)).collect(),
    })
}

#[derive(Serialize)]
pub struct Progress {
    against: &'static str,
    domain: [String; 2],
    range: [String; 2],
    zero: f64,
    attempts: Vec<AttemptMark>,
    /// The corners of the line that follows the saved best.
    best: Vec<[f64; 2]>,
}

#[derive(Serialize)]
struct AttemptMark {
    x: f64,
    y: f64,
    tone: Tone,
    rejected: bool,
}

/// The search's gain against time and, if it cost anything, against cost.
pub fn progress(attempts: &[CandidateSummary]) -> Vec<Progress> {
    let seconds = attempts.iter().map(|attempt| attempt.elapsed_seconds).collect();
    let dollars = attempts.iter().map(|attempt| attempt.estimated_cost_usd).collect::<Option<_>>();
    let over_time =
        gain_against("time", attempts, seconds, |value| quantity(value, &Unit::Seconds));
    let over_cost =
        dollars.and_then(|spent| gain_against("cost", attempts, spent, |usd| cost(Some(usd))));
    over_time.into_iter().chain(over_cost).collect()
}

fn gain_against(
    against: &'static str,
    attempts: &[CandidateSummary],
    spent: Vec<f64>,
    label: impl Fn(f64) -> String,
) -> Option<Progress> {
    let across = Scale::covering(spent.iter().copied().chain([0.0]));
    if across.high == 0.0 {
        return None;
    }
    let rejected = |attempt: &CandidateSummary| attempt.verdict == Verdict::Rejected;
    let gain = |attempt: &CandidateSummary| {
        if rejected(attempt) { 0.0 } else { attempt.relative_improvement }
    };
    let up = Scale::covering(attempts.iter().map(gain).chain([0.0]));
    let mut level = up.y(0.0);
    let mut best = vec![[across.x(0.0), level]];
    let mut marks = Vec::new();
    for (attempt, spent) in attempts.iter().zip(spent) {
        let (x, y) = (across.x(spent), up.y(gain(attempt)));
        if attempt.became_best {
            best.extend([[x, level], [x, y]]);
            level = y;
        }
        marks.push(AttemptMark {
            x,
            y,
            tone: Tone::of_verdict(attempt.verdict),
            rejected: rejected(attempt),
        });
    }
    best.push([across.x(across.high), level]);
    Some(Progress {
        against,
        domain: across.ends(label),
        range: up.ends(percent),
        zero: up.y(0.0),
        attempts: marks,
        best,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bar(benchmark: BenchmarkResult) -> Bar {
        let result = RunResult {
            improvement_threshold: 0.1,
            regression_threshold: 0.05,
            ..RunResult::default()
        };
        Intervals::new(&result, std::slice::from_ref(&benchmark)).bar(&benchmark)
    }

    #[test]
    fn the_threshold_band_follows_the_direction_of_the_metric() {
        let lower = bar(BenchmarkResult::default());
        let higher = bar(BenchmarkResult { higher_is_better: true, ..BenchmarkResult::default() });
        assert_eq!((lower.zero, lower.threshold), (50.0, [27.0, 61.5]));
        assert_eq!(higher.threshold, [38.5, 73.0]);
    }

    #[test]
    fn a_huge_change_stops_at_the_edge() {
        let huge = bar(BenchmarkResult {
            change: 9.0,
            interval: [8.0, 10.0],
            ..BenchmarkResult::default()
        });
        assert_eq!((huge.estimate, huge.interval), (100.0, [100.0, 100.0]));
    }
}
