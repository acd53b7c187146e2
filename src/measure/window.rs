//! A stretch of turns that the two sides took, and what it shows.

use crate::record::{Pair, Side, Sides};
use crate::stats::{mean, median};

use super::Sample;

/// The least that a turn counts for, so that a loop which takes no time still comes to an end.
const SHORTEST_TURN_SECONDS: f64 = 0.001;
/// A turn whose extra cost is this share of a window is a lump: the window's mean depends on where it is cut.
const LUMP: f64 = 0.1;
/// Turns the median of absolute differences between neighbours into a standard deviation.
const NEIGHBOURS_TO_DEVIATION: f64 = 1.048;

/// One sample of each side, back to back.
pub type Turn = Sides<Sample>;

#[derive(Clone, Copy)]
pub struct Window<'a>(pub &'a [Turn]);

fn length(turn: &Turn) -> f64 {
    f64::midpoint(turn.baseline.seconds, turn.candidate.seconds).max(SHORTEST_TURN_SECONDS)
}

impl<'a> Window<'a> {
    /// How long one side ran.
    pub fn seconds(self) -> f64 {
        self.0.iter().map(length).sum()
    }

    /// The first turns that last `seconds`, or all.
    pub fn first(self, seconds: f64) -> Self {
        let mut so_far = 0.0;
        let count = self.0.iter().take_while(|turn| {
            so_far += length(turn);
            so_far < seconds
        });
        Self(&self.0[..self.0.len().min(count.count() + 1)])
    }

    /// The first turns that last `seconds`, and the rest. Neither is empty, if there are two turns.
    pub fn split(self, seconds: f64) -> (Self, Self) {
        let count = self.first(seconds).0.len().min(self.0.len().saturating_sub(1));
        let (first, rest) = self.0.split_at(count);
        (Self(first), Self(rest))
    }

    /// The turns that begin when each side has run its `iterations`.
    pub fn after(self, iterations: Sides<f64>) -> Self {
        let mut left = iterations;
        let earlier = self.0.iter().take_while(|turn| {
            let is_early = left.baseline > 0.0 || left.candidate > 0.0;
            left = Sides::of(|side| left.on(side) - turn.on(side).iterations);
            is_early
        });
        Self(&self.0[earlier.count()..])
    }

    pub fn halves(self) -> (Self, Self) {
        self.split(self.seconds() / 2.0)
    }

    pub fn total(self, of: fn(&Sample) -> f64) -> Sides<f64> {
        Sides::of(|side| self.0.iter().map(|turn| of(turn.on(side))).sum())
    }

    pub fn per_iteration(self, of: fn(&Sample) -> f64) -> Sides<f64> {
        let (total, iterations) = (self.total(of), self.total(|sample| sample.iterations));
        Sides::of(|side| total.on(side) / iterations.on(side))
    }

    /// The mean figure for one iteration.
    pub fn rates(self) -> Sides<f64> {
        self.per_iteration(|sample| sample.value)
    }

    /// How much a turn's `figure` varies by chance, as a share. Lumps and slow trends do not add to it.
    pub fn noise(self, figure: impl Fn(&Turn) -> f64) -> f64 {
        let steps =
            self.0.windows(2).map(|turns| (figure(&turns[1]) / figure(&turns[0])).ln().abs());
        let steps = Vec::from_iter(steps);
        if steps.is_empty() { 0.0 } else { NEIGHBOURS_TO_DEVIATION * median(&steps) }
    }

    /// The standard deviation of the turns' changes, lumps and trends included.
    pub fn spread(self) -> f64 {
        let changes = self.0.iter().map(|turn| log_ratio(turn.map(|sample| sample.rate())));
        let changes = Vec::from_iter(changes);
        let centre = mean(&changes);
        mean(&Vec::from_iter(changes.iter().map(|change| (change - centre).powi(2)))).sqrt()
    }

    /// What each turn of `side` cost beyond the usual, as a share of the window.
    fn excesses(self, side: Side) -> Vec<f64> {
        let samples = self.0.iter().map(|turn| turn.on(side));
        let usual = median(&Vec::from_iter(samples.clone().map(Sample::rate)));
        let total: f64 = samples.clone().map(|sample| sample.value).sum();
        samples.map(|sample| (sample.value - usual * sample.iterations) / total).collect()
    }

    /// The positions of the largest lumps, on the side that has them.
    pub fn lumps(self) -> Vec<usize> {
        let largest = |excesses: &Vec<f64>| excesses.iter().copied().fold(0.0, f64::max);
        let both = Side::BOTH.map(|side| self.excesses(side));
        let excesses = &both[usize::from(largest(&both[1]) > largest(&both[0]))];
        let top = largest(excesses);
        let is_lump = |at: &usize| top > LUMP / 4.0 && excesses[*at] > top / 2.0;
        (0..excesses.len()).filter(is_lump).collect()
    }

    pub fn is_threaded(self) -> bool {
        self.0.iter().any(|turn| turn.baseline.is_threaded || turn.candidate.is_threaded)
    }

    pub fn is_smooth(self) -> bool {
        Side::BOTH.iter().flat_map(|side| self.excesses(*side)).all(|it| it < LUMP)
    }

    /// The window in up to `count` parts that vary only by chance. Each ends with a lump if there
    /// are several, so that it holds whole periods of the work.
    pub fn parts(self, count: usize) -> Vec<Self> {
        let mut ends = Vec::from_iter(self.lumps().iter().map(|at| at + 1));
        if ends.len() < 4 {
            ends = Vec::from_iter(0..=self.0.len());
        }
        let (steps, count) = (ends.len() - 1, count.min(ends.len() - 1));
        let end = |part: usize| ends[part * steps / count];
        (0..count).map(|part| Self(&self.0[end(part)..end(part + 1)])).collect()
    }

    pub fn pair(self, layout: usize) -> Pair {
        let Sides { baseline, candidate } = self.rates();
        Pair { baseline, candidate, layout }
    }
}

/// The logarithm of the candidate's figure over the baseline's.
pub fn log_ratio(figures: Sides<f64>) -> f64 {
    (figures.candidate / figures.baseline).ln()
}
