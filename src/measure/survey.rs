//! Runs a benchmark until it has settled, and finds the shortest run that says the same.

use anyhow::Result;

use super::trace::{Depth, Trace};
use super::window::{Turn, Window, log_ratio};
use super::{Arrival, Machine, Plan, depth};
use crate::record::{Flag, Side, Sides};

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
/// A brief run that shows a change goes on for this long, in case that was a burst of load.
const SECOND_GLANCE_SECONDS: f64 = 0.024;

pub struct Survey {
    pub arrival: Sides<Arrival>,
    pub trace: Trace,
    /// Where the benchmark had settled.
    pub steady: Depth,
    /// The least depth that may stand for `steady`.
    pub depth: Depth,
    /// The lesser ones that may have seemed too short only by noise, least first.
    pub doubted: Vec<Depth>,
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
            doubted: Vec::new(),
            stands_alone: true,
            flags: Vec::new(),
            seconds: 0.0,
        })
    }

    /// Makes sure that a brief run's change was no burst of load.
    pub fn glance_again(&mut self, machine: &mut dyn Machine) -> Result<()> {
        if self.steady == Depth::Glance {
            self.trace.extend(machine, |turns| turns.seconds() < SECOND_GLANCE_SECONDS)?;
            self.steady = Depth::Seconds(Window(&self.trace.turns).seconds());
        }
        Ok(())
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
            doubted: Vec::new(),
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
        if matches!(survey.depth, Depth::Seconds(_) | Depth::WarmedBy(_))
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
                    && Side::BOTH.iter().all(|side| {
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
        let (least, doubted) = depth::least(&self.trace, self.steady, iteration_seconds);
        self.depth = least;
        self.doubted = doubted;
        let (first, rates) =
            (self.trace.figures(Depth::FirstCall), self.trace.figures(self.steady));
        let needs_no_warm_up =
            Side::BOTH.iter().all(|side| (first.on(*side) / rates.on(*side)).ln().abs() < 0.05);
        if self.depth == Depth::Glance && iteration_seconds > 0.02 && needs_no_warm_up {
            self.depth = Depth::FirstCall;
        }
        Ok(())
    }

    /// The logarithm of the steady change.
    pub fn change(&self) -> f64 {
        log_ratio(self.trace.figures(self.steady))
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
            Depth::WarmedBy(iterations) => {
                let turns = &self.trace.turns;
                let skipped = turns.len() - Window(turns).after(iterations).0.len();
                first + glance + both(&turns[..skipped]) + both(self.trace.window(depth).0)
            }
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
    let is_level =
        Side::BOTH.iter().all(|side| drift.on(*side).abs() < chance(*side).max(tolerance));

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
