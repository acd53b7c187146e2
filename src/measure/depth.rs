//! Finds the shortest run of a benchmark that may stand for its steady state.
//!
//! It must show the steady change, and it must do the steady work: a cache that is still filling can
//! show the same change by chance. One pair of processes may find a gap that is only noise. Such a
//! depth is doubted, and further pairs decide, since work that it misses leaves the same gap in each.

use super::trace::{Depth, Trace, WARMED_SECONDS};
use super::window::{Turn, Window, log_ratio};
use crate::record::{Side, Sides};
use crate::stats::{Estimate, mean, median};

/// The shortest depth that is measured by totals.
const SHALLOW_SECONDS: f64 = 0.06;
/// How far the change at a lesser depth may lie from the steady one.
const TOLERANCE: f64 = 0.015;
/// How far the cost of an iteration may.
const COST_TOLERANCE: f64 = 0.15;
/// Figures that are too noisy to disagree do not therefore agree.
const MAX_EXCUSED_BY_NOISE: f64 = 0.06;
/// No noise explains a gap this wide.
const PLAIN_GAP: f64 = 0.7;
const FEWEST_GAPS: usize = 3;
const MOST_GAPS: usize = 8;

/// How far a short run lies from a longer one in the same processes, as logarithms.
#[derive(Clone, Copy, Debug)]
pub struct Gap {
    change: f64,
    /// On the side where it is wider.
    cost: f64,
}

impl Gap {
    pub fn between(trace: &Trace, lesser: Depth, greater: Depth) -> Self {
        let (short, long) = (trace.figures(lesser), trace.figures(greater));
        let [old, new] = Side::BOTH.map(|side| (short.on(side) / long.on(side)).ln());
        Self { change: new - old, cost: if new.abs() > old.abs() { new } else { old } }
    }

    fn is_plain(self) -> bool {
        self.cost.abs() > PLAIN_GAP || self.change.abs() > PLAIN_GAP
    }
}

/// The least depth at which `trace` agrees with `steady`, and the lesser ones that it leaves in doubt.
pub fn least(trace: &Trace, steady: Depth, iteration_seconds: f64) -> (Depth, Vec<Depth>) {
    let mut doubted = Vec::new();
    for depth in lesser(trace, steady, iteration_seconds) {
        let gap = Gap::between(trace, depth, steady);
        if gap.cost.abs() < COST_TOLERANCE
            && shows_change(trace, depth, steady, trace.figures(depth), TOLERANCE)
        {
            return (depth, doubted);
        }
        if !gap.is_plain() {
            doubted.push(depth);
        }
    }
    (steady, doubted)
}

/// The depths below `steady` that can hold all of the benchmark's work, least first.
fn lesser(trace: &Trace, steady: Depth, iteration_seconds: f64) -> Vec<Depth> {
    let window = trace.window(steady);
    let Depth::Seconds(seconds) = steady else { return Vec::new() };
    if !window.is_smooth() {
        return Vec::new();
    }
    let halved = std::iter::successors(Some(seconds / 2.0), |seconds| Some(seconds / 2.0));
    let shortest = SHALLOW_SECONDS.max(4.0 * iteration_seconds);
    let mut depths =
        Vec::from_iter(halved.take_while(|seconds| *seconds >= shortest).map(Depth::Seconds));
    // Threads fall asleep between turns, and very short samples would time their waking.
    let is_threaded = window.is_threaded();
    let is_slow = window.per_iteration(|it| it.seconds).baseline > SHALLOW_SECONDS / 8.0;
    if !is_threaded || is_slow {
        depths.push(Depth::Glance);
    }
    depths.reverse();
    let warm_up = warm_up(trace, window);
    let worth_skipping = if is_threaded { 0.0 } else { SHALLOW_SECONDS / 2.0 };
    if warm_up.seconds() > worth_skipping && iteration_seconds < WARMED_SECONDS / 4.0 {
        let is_shorter = |depth: &Depth| match depth {
            Depth::Seconds(seconds) => *seconds < warm_up.seconds() + WARMED_SECONDS,
            _ => true,
        };
        let iterations = warm_up.total(|sample| sample.iterations);
        depths.insert(depths.partition_point(is_shorter), Depth::WarmedBy(iterations));
    }
    depths
}

/// The turns before the cost of an iteration has come to that in `steady`.
fn warm_up<'a>(trace: &'a Trace, steady: Window) -> Window<'a> {
    /// So many turns in a row are steady by more than chance.
    const IN_A_ROW: usize = 3;
    let rates = steady.rates();
    let is_steady = |turn: &Turn| {
        let is_like = |side| (turn.on(side).rate() / rates.on(side)).ln().abs() < COST_TOLERANCE;
        Side::BOTH.into_iter().all(is_like)
    };
    let start = trace.turns.windows(IN_A_ROW).position(|turns| turns.iter().all(is_steady));
    Window(&trace.turns[..start.map_or(0, |start| start + 1)])
}

/// Whether a doubted depth will do, given its gap in several pairs of processes and the logarithm
/// of the steady change. `None` if they do not tell yet.
pub fn is_deep_enough(gaps: &[Gap], steady_change: f64) -> Option<bool> {
    if gaps.len() < FEWEST_GAPS {
        return None;
    }
    let changes = Vec::from_iter(gaps.iter().map(|gap| gap.change));
    let cost = median(&Vec::from_iter(gaps.iter().map(|gap| gap.cost)));
    let noise = |alpha| Estimate::new(&changes, false, alpha).half_width;
    let gap = mean(&changes).abs();
    let tolerance = TOLERANCE + 0.1 * steady_change.abs();
    if cost.abs() > COST_TOLERANCE {
        Some(false)
    } else if gap <= tolerance.max(noise(0.1).min(MAX_EXCUSED_BY_NOISE)) {
        Some(true)
    } else if gap > noise(0.01) || gaps.len() >= MOST_GAPS {
        Some(false)
    } else {
        None
    }
}

/// Whether `figures`, taken at `depth`, show the change that `trace` has at `steady`, to within
/// `tolerance` and their noise.
pub fn shows_change(
    trace: &Trace,
    depth: Depth,
    steady: Depth,
    figures: Sides<f64>,
    tolerance: f64,
) -> bool {
    let ratio = |turn: &Turn| turn.candidate.rate() / turn.baseline.rate();
    let error = |window: Window| window.noise(ratio) / (window.0.len() as f64).sqrt();
    let noise = error(trace.window(depth)).hypot(error(trace.window(steady)));
    let change = log_ratio(trace.figures(steady));
    (log_ratio(figures) - change).abs()
        <= tolerance + 0.1 * change.abs() + (2.5 * noise).min(MAX_EXCUSED_BY_NOISE)
}
