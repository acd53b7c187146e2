//! Runs a benchmark until it has settled, and finds the shortest run that says the same.

use anyhow::Result;

use super::trace::{Depth, Trace};
use super::window::{Turn, Window, log_ratio};
use super::{Arrival, Machine, Plan};
use crate::record::{Flag, Side, Sides};
use crate::stats::{Estimate, mean};

/// The least that each side runs. Work that is rarer than this can be missed.
const SURVEY_SECONDS: f64 = 0.25;
/// With fewer iterations, work that one in ten does can be missed.
const FEWEST_ITERATIONS: f64 = 20.0;
/// More are run, up to this many, if they take no more than [`AMPLE_SECONDS`].
const AMPLE_ITERATIONS: f64 = 96.0;
const AMPLE_SECONDS: f64 = 0.6;
/// A run whose memory grows on both sides for this long may never stop growing.
const SHARED_GROWTH_SECONDS: f64 = 1.0;
const MAX_GROWTH_BYTES: f64 = (1u64 << 30) as f64;
/// The shortest depth that is measured by totals.
const SHALLOW_SECONDS: f64 = 0.06;
/// Figures that are too noisy to disagree do not therefore agree.
const MAX_EXCUSED_BY_NOISE: f64 = 0.06;
/// How far the change at a lesser depth may lie from the steady one.
const TOLERANCE: f64 = 0.015;
const SIDES: [Side; 2] = [Side::Baseline, Side::Candidate];

pub struct Survey {
    pub arrival: Sides<Arrival>,
    pub trace: Trace,
    /// Where the benchmark had settled.
    pub steady: Depth,
    /// The least depth whose change agrees with that of `steady`.
    pub depth: Depth,
    /// No other pair of processes can get that deep in the time that is left, so the survey used it all.
    pub stands_alone: bool,
    pub flags: Vec<Flag>,
    pub seconds: f64,
}

impl Survey {
    /// For a benchmark that is not timed. It shows that the benchmark works, and gives a figure. With
    /// `leaves_state`, it goes on while it fills memory, which a later benchmark may read.
    pub fn brief(
        machine: &mut dyn Machine,
        benchmark: usize,
        leaves_state: bool,
        seed: u64,
    ) -> Result<Self> {
        let arrival = machine.enter(benchmark)?;
        let is_paced = machine.nature().max_iterations > 1;
        let mut steady = if is_paced { Depth::Glance } else { Depth::FirstCall };
        let mut trace = Trace::to_depth(machine, arrival, steady, seed)?;
        let is_filling = |turns: Window| growth(turns) != Sides::default();
        if leaves_state && is_paced && is_filling(Window(&trace.glance)) {
            trace.extend(machine, |turns| turns.seconds() < SURVEY_SECONDS && is_filling(turns))?;
            steady = Depth::Seconds(Window(&trace.turns).seconds());
        }
        Ok(Self {
            arrival,
            trace,
            steady,
            depth: steady,
            stands_alone: true,
            flags: Vec::new(),
            seconds: 0.0,
        })
    }

    pub fn thorough(
        machine: &mut dyn Machine,
        benchmark: usize,
        plan: &Plan,
        seed: u64,
    ) -> Result<Self> {
        let arrival = machine.enter(benchmark)?;
        let (started, can_settle) = (machine.now(), machine.nature().can_settle);
        let start = if can_settle { Depth::Glance } else { Depth::FirstCall };
        let trace = Trace::to_depth(machine, arrival, start, seed)?;
        let mut survey = Self {
            arrival,
            trace,
            steady: start,
            depth: start,
            stands_alone: false,
            flags: Vec::new(),
            seconds: 0.0,
        };
        if can_settle {
            let budget = plan.max_seconds - (machine.now() - started);
            survey.settle(machine, budget)?;
        }
        let seconds_left = plan.max_seconds - (machine.now() - started);
        let fewest_pairs = plan.min_pairs.max(4) as f64;
        if matches!(survey.depth, Depth::Seconds(_))
            && fewest_pairs * survey.pair_seconds(survey.depth) > seconds_left
        {
            let seconds = Window(&survey.trace.turns).seconds() + seconds_left / 2.0 * 0.9;
            survey.trace.extend(machine, |turns| turns.seconds() < seconds)?;
            survey.steady = Depth::Seconds(seconds);
            survey.stands_alone = true;
        }
        Ok(Self { seconds: machine.now() - started, ..survey })
    }

    fn settle(&mut self, machine: &mut dyn Machine, budget: f64) -> Result<()> {
        let pace = self.trace.window(Depth::Glance).per_iteration(|sample| sample.seconds);
        let iteration_seconds = pace.baseline.max(pace.candidate);
        // Each side gets half, and the pairs in other layouts need their share.
        let affords_enough = FEWEST_ITERATIONS * iteration_seconds <= 0.3 * budget;
        let most_seconds = budget * if affords_enough { 0.3 } else { 0.15 };
        let iterations =
            (AMPLE_SECONDS / iteration_seconds).clamp(FEWEST_ITERATIONS, AMPLE_ITERATIONS);
        if !affords_enough {
            self.flags.push(Flag::FewIterations);
        }
        if 4.0 * iteration_seconds <= most_seconds {
            let start_bytes = self.trace.first.map(|sample| sample.peak_bytes);
            let may_go_on = |turns: Window| {
                let last = turns.0[turns.0.len() - 1];
                turns.seconds() < most_seconds
                    && SIDES.iter().all(|side| {
                        last.on(*side).peak_bytes - start_bytes.on(*side) < MAX_GROWTH_BYTES
                    })
            };
            let mut seconds = SURVEY_SECONDS;
            loop {
                self.trace.extend(machine, |turns| {
                    let done = turns.total(|sample| sample.iterations);
                    let is_short =
                        turns.seconds() < seconds || done.baseline.min(done.candidate) < iterations;
                    is_short && may_go_on(turns)
                })?;
                let turns = Window(&self.trace.turns);
                if has_settled(turns) || !may_go_on(turns) {
                    break;
                }
                seconds = 1.6 * turns.seconds();
            }
            let turns = Window(&self.trace.turns);
            self.steady = Depth::Seconds(turns.seconds());
            // One side may yet fill a cache, and become another program.
            let grown = growth(turns);
            if grown.baseline.max(grown.candidate) > 1e6
                && grown.baseline.min(grown.candidate) == 0.0
            {
                self.flags.push(Flag::Unsettled);
            }
        }
        self.depth = self.least_depth(iteration_seconds);
        Ok(())
    }

    fn least_depth(&self, iteration_seconds: f64) -> Depth {
        let mut depths = vec![self.steady];
        if let Depth::Seconds(seconds) = self.steady {
            if !self.trace.window(self.steady).is_smooth() {
                return self.steady;
            }
            let halved = std::iter::successors(Some(seconds / 2.0), |seconds| Some(seconds / 2.0));
            let shortest = SHALLOW_SECONDS.max(4.0 * iteration_seconds);
            depths.extend(halved.take_while(|seconds| *seconds >= shortest).map(Depth::Seconds));
            if self.may_glance() {
                depths.push(Depth::Glance);
            }
        }
        let agrees = |depth: &Depth| self.agrees(*depth, self.trace.figures(*depth), TOLERANCE);
        let depth = depths.into_iter().rfind(agrees).unwrap_or(self.steady);
        let (first, rates) =
            (self.trace.figures(Depth::FirstCall), self.trace.figures(self.steady));
        let needs_no_warm_up =
            SIDES.iter().all(|side| (first.on(*side) / rates.on(*side)).ln().abs() < 0.05);
        if depth == Depth::Glance && iteration_seconds > 0.02 && needs_no_warm_up {
            Depth::FirstCall
        } else {
            depth
        }
    }

    /// Whether a glance does the work of the steady state. If not, it can show the same change only by chance.
    pub fn may_glance(&self) -> bool {
        let steady = self.trace.window(self.steady);
        // Threads fall asleep between turns, and very short samples would time their waking.
        let is_threaded =
            steady.0.iter().any(|turn| turn.baseline.is_threaded || turn.candidate.is_threaded);
        let is_slow = steady.per_iteration(|it| it.seconds).baseline > SHALLOW_SECONDS / 8.0;
        let (glance, rates) = (self.trace.figures(Depth::Glance), steady.rates());
        let is_like = |side: &Side| (glance.on(*side) / rates.on(*side)).ln().abs() < 0.4;
        steady.is_smooth() && (!is_threaded || is_slow) && SIDES.iter().all(is_like)
    }

    /// Whether a glance shows the steady change, given the [`Trace::gap`] of several pairs of
    /// processes. Work that it misses leaves the same gap in each, and noise does not. `None` if
    /// they do not tell yet.
    pub fn trusts_glance(&self, gaps: &[f64]) -> Option<bool> {
        const PLAIN_GAP: f64 = 0.5;
        const FEWEST_GAPS: usize = 3;
        const MOST_GAPS: usize = 6;
        if mean(gaps).abs() > PLAIN_GAP {
            return Some(false);
        }
        if gaps.len() < FEWEST_GAPS {
            return None;
        }
        let Estimate { centre, half_width } = Estimate::new(gaps, false, 0.1);
        let tolerance = TOLERANCE + 0.1 * log_ratio(self.trace.figures(self.steady)).abs();
        match centre.abs() {
            gap if gap <= tolerance.max(half_width.min(MAX_EXCUSED_BY_NOISE)) => Some(true),
            gap if gap > half_width || gaps.len() >= MOST_GAPS => Some(false),
            _ => None,
        }
    }

    /// Whether `figures`, taken at `depth`, show the steady change, to within `tolerance` and their noise.
    pub fn agrees(&self, depth: Depth, figures: Sides<f64>, tolerance: f64) -> bool {
        let ratio = |turn: &Turn| turn.candidate.rate() / turn.baseline.rate();
        let error = |window: Window| window.noise(ratio) / (window.0.len() as f64).sqrt();
        let noise = error(self.trace.window(depth)).hypot(error(self.trace.window(self.steady)));
        let change = log_ratio(self.trace.figures(self.steady));
        (log_ratio(figures) - change).abs()
            <= tolerance + 0.1 * change.abs() + (2.5 * noise).min(MAX_EXCUSED_BY_NOISE)
    }

    /// What a further pair of processes would spend on the benchmark.
    pub fn pair_seconds(&self, depth: Depth) -> f64 {
        let both = |turns: &[Turn]| {
            turns.iter().map(|it| it.baseline.seconds + it.candidate.seconds).sum::<f64>()
        };
        let (first, glance) = (both(&[self.trace.first]), both(&self.trace.glance));
        match depth {
            Depth::FirstCall => first,
            Depth::Glance => first + glance + both(&self.trace.glance[..1]),
            Depth::Seconds(seconds) => first + glance + 2.5 * seconds,
        }
    }

    /// What each side spends once: its set-up, and what its first iterations cost beyond the steady ones.
    pub fn one_time_seconds(&self) -> Sides<f64> {
        let steady = self.trace.window(self.steady).per_iteration(|sample| sample.seconds);
        let early = Window(&self.trace.turns).halves().0;
        let excess = |turns: &[Turn], side: Side| {
            let samples = turns.iter().map(|turn| turn.on(side));
            let (spent, iterations) =
                samples.fold((0.0, 0.0), |sum, it| (sum.0 + it.seconds, sum.1 + it.iterations));
            let excess = spent - iterations * steady.on(side);
            // A smaller share may be the machine's drift.
            if excess > 0.25 * spent { excess } else { 0.0 }
        };
        Sides::of(|side| {
            let Arrival { passing_seconds, set_up_seconds, .. } = self.arrival.on(side);
            let warm_up = [&[self.trace.first], &self.trace.glance[..], early.0]
                .map(|turns| excess(turns, side));
            passing_seconds + set_up_seconds + warm_up.iter().sum::<f64>()
        })
    }

    /// Whether the candidate claims a saving that the parent's clock does not show, or that it
    /// makes up for between its turns.
    pub fn is_implausible(&self) -> bool {
        let steady = self.trace.window(self.steady);
        let claimed = steady.per_iteration(|sample| sample.claimed_seconds);
        let (seen, idle) = (
            steady.per_iteration(|it| it.seen_seconds),
            steady.per_iteration(|it| it.idle_cpu_seconds),
        );
        let saving = claimed.baseline - claimed.candidate;
        // A baseline that claims more than it took reports simulated time, which no clock can check.
        let is_real = claimed.baseline <= seen.baseline;
        let seen_saving = (seen.baseline + idle.baseline) - (seen.candidate + idle.candidate);
        is_real && saving > 0.2 * seen.baseline && seen_saving < saving / 3.0
    }
}

/// Whether the later half of `turns` may stand for a far longer run.
fn has_settled(turns: Window) -> bool {
    let later = turns.halves().1;
    let (third, fourth) = later.halves();
    if third.0.is_empty() {
        return false;
    }
    let drift = Sides::of(|side| (fourth.rates().on(side) / third.rates().on(side)).ln());
    let chance =
        |side| 3.0 * later.noise(|turn| turn.on(side).rate()) * 2.0 / (later.0.len() as f64).sqrt();
    // When both sides drift together, it is the machine that changes its speed.
    let tolerance = if (drift.baseline - drift.candidate).abs() < 0.04 { 0.3 } else { 0.1 };
    let is_level = SIDES.iter().all(|side| drift.on(*side).abs() < chance(*side).max(tolerance));

    let is_growing = growth(turns).map(|bytes| bytes > 0.0);
    let may_never_stop =
        is_growing.baseline && is_growing.candidate && turns.seconds() >= SHARED_GROWTH_SECONDS;
    let is_full = is_growing == Sides::new(false, false) || may_never_stop;
    is_level && is_full && turns.split(turns.seconds() / 4.0).1.is_smooth()
}

/// The memory that each side took for good in the later half of `turns`. A cache that fills at an
/// even pace shows nothing else.
fn growth(turns: Window) -> Sides<f64> {
    const PAGE_BYTES: f64 = 4096.0;
    /// The kernel's count of resident pages may lag by this many, so fewer show only as faults.
    const UNCOUNTED_PAGES: f64 = 64.0;
    const IDLE_BYTES_A_SECOND: f64 = 16.0 * PAGE_BYTES;
    let (earlier, later) = turns.halves();
    let (Some(middle), Some(last)) = (earlier.0.last(), later.0.last()) else {
        return Sides::default();
    };
    Sides::of(|side| {
        let (middle, last) = (middle.on(side), last.on(side));
        let faults = last.faults - middle.faults;
        let bytes = if faults < UNCOUNTED_PAGES {
            faults * PAGE_BYTES
        } else {
            last.peak_bytes - middle.peak_bytes
        };
        if bytes > (IDLE_BYTES_A_SECOND * later.seconds()).max(PAGE_BYTES) { bytes } else { 0.0 }
    })
}
