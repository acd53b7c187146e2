//! Runs one benchmark in one pair of processes, in turns, and keeps every sample.

use anyhow::Result;

use super::window::{Turn, Window};
use super::{Arrival, Machine, Sample};
use crate::record::{Side, Sides};
use crate::stats::{mean, median};

/// Most samples this short escape the scheduler, even under load.
const GLANCE_SAMPLE_SECONDS: f64 = 0.0004;
const GLANCE_SAMPLES: usize = 4;
/// Long enough that refilling the processor's caches after the other side's turn hardly shows.
const TURN_SECONDS: f64 = 0.008;
/// What is measured after a warm-up of known length.
pub const WARMED_SECONDS: f64 = 0.03;
/// A turn has at most this many times the iterations of the last, in case the work is about to get slower.
const MAX_GROWTH: f64 = 4.0;

/// How far a pair of processes runs a benchmark before its figures stand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Depth {
    /// The first iteration.
    FirstCall,
    /// The mean of some very short samples, after about a millisecond.
    Glance,
    /// The mean of the second half of this many seconds.
    Seconds(f64),
    /// The mean of a few turns, after each side has taken turns of this many iterations in all.
    WarmedBy(Sides<f64>),
}

pub struct Trace {
    pub first: Turn,
    pub glance: Vec<Turn>,
    pub turns: Vec<Turn>,
    /// The shortest sample in which each side's work for a sample, if it has any, is negligible.
    least_seconds: Sides<f64>,
    random: fastrand::Rng,
    /// The side that goes first in the next turn, if balance dictates it.
    owed_first: Option<Side>,
}

impl Trace {
    /// Runs the benchmark that `machine` has just entered.
    pub fn to_depth(
        machine: &mut dyn Machine,
        arrival: Sides<Arrival>,
        depth: Depth,
        seed: u64,
    ) -> Result<Self> {
        let mut trace = Self {
            first: Turn::default(),
            glance: Vec::new(),
            turns: Vec::new(),
            least_seconds: Sides::default(),
            random: fastrand::Rng::with_seed(seed),
            owed_first: None,
        };
        trace.first = trace.take_turn(machine, Sides::new(1, 1), 1)?[0];
        if depth != Depth::FirstCall {
            trace.take_glance(machine, arrival)?;
        }
        if let Depth::Seconds(seconds) = depth {
            // Otherwise every pair would cut periodic work at the same place, and agree on the same error.
            let seconds = seconds * (1.0 + trace.random.f64() / 2.0);
            trace.extend(machine, |turns| turns.seconds() < seconds)?;
        }
        if let Depth::WarmedBy(iterations) = depth {
            trace.extend(machine, |turns| turns.after(iterations).seconds() < WARMED_SECONDS)?;
        }
        Ok(trace)
    }

    /// Of every two turns, each side goes first in one.
    fn take_turn(
        &mut self,
        machine: &mut dyn Machine,
        iterations: Sides<u64>,
        samples: usize,
    ) -> Result<Vec<Turn>> {
        let first = self.owed_first.take().unwrap_or_else(|| {
            let side = if self.random.bool() { Side::Baseline } else { Side::Candidate };
            self.owed_first = Some(side.other());
            side
        });
        let mut run = |side| machine.run(side, *iterations.on(side), samples);
        // The candidate is blamed only for what the baseline gets through.
        let (baseline, candidate) = if first == Side::Baseline {
            (run(Side::Baseline)?, run(Side::Candidate)?)
        } else {
            let candidate = run(Side::Candidate);
            (run(Side::Baseline)?, candidate?)
        };
        Ok(baseline.into_iter().zip(candidate).map(|(old, new)| Sides::new(old, new)).collect())
    }

    fn take_glance(&mut self, machine: &mut dyn Machine, arrival: Sides<Arrival>) -> Result<()> {
        let second = self.take_turn(machine, Sides::new(1, 1), 1)?[0];
        let mut warm = second;
        for side in Side::BOTH {
            if arrival.on(side).loops_by_itself {
                *self.least_seconds.on_mut(side) = least_seconds(machine, side, second.on(side))?;
            }
            let seconds = GLANCE_SAMPLE_SECONDS.max(*self.least_seconds.on(side));
            *warm.on_mut(side) = ramp_up(machine, side, *second.on(side), seconds)?;
        }
        let (turns, samples) = match warm.baseline.seconds.max(warm.candidate.seconds) {
            ..0.001 => (2, GLANCE_SAMPLES),
            ..0.01 => (4, 1),
            ..0.1 => (2, 1),
            _ => (0, 1),
        };
        if turns == 0 {
            self.glance.push(warm);
        }
        let iterations = self.iterations(machine, Window(&[warm]), GLANCE_SAMPLE_SECONDS);
        for _ in 0..turns {
            let taken = self.take_turn(machine, iterations, samples)?;
            self.glance.extend(taken);
        }
        Ok(())
    }

    /// Takes two turns, and more for as long as `wants_more` of them.
    pub fn extend(
        &mut self,
        machine: &mut dyn Machine,
        wants_more: impl Fn(Window) -> bool,
    ) -> Result<()> {
        while self.turns.len() < 2 || wants_more(Window(&self.turns)) {
            // The later half of the turns sets the pace, so that it follows a warm-up and takes in lumps.
            let recent = if self.turns.is_empty() {
                &self.glance
            } else {
                &self.turns[self.turns.len() / 2..]
            };
            let iterations = self.iterations(machine, Window(recent), TURN_SECONDS);
            let taken = self.take_turn(machine, iterations, 1)?;
            self.turns.extend(taken);
        }
        Ok(())
    }

    /// The iterations that take about `seconds`, at the pace of `recent`. Sides of like speed get
    /// the same number, so that they meet the same inputs at the same time.
    fn iterations(&self, machine: &dyn Machine, recent: Window, seconds: f64) -> Sides<u64> {
        let pace = recent.per_iteration(|sample| sample.seconds);
        let slower = pace.baseline.max(pace.candidate);
        let last = recent.0[recent.0.len() - 1];
        let own = Sides::of(|side| {
            // A fast side keeps step with one whose single iteration is longer than the turn.
            let seconds = seconds.max(*self.least_seconds.on(side)).max(slower.min(8.0 * seconds));
            let fitting = (seconds / pace.on(side)).min(MAX_GROWTH * last.on(side).iterations);
            (fitting.round() as u64).clamp(1, machine.nature().max_iterations)
        });
        let fewer = own.baseline.min(own.candidate);
        if own.baseline.max(own.candidate) <= 2 * fewer { Sides::new(fewer, fewer) } else { own }
    }

    /// The turns that give the figures at `depth`, which the trace has reached.
    pub fn window(&self, depth: Depth) -> Window<'_> {
        let all = Window(&self.turns);
        match depth {
            Depth::FirstCall => Window(std::slice::from_ref(&self.first)),
            Depth::Glance => Window(&self.glance),
            Depth::Seconds(seconds) if seconds < all.seconds() / 1.5 => {
                all.split(seconds).0.halves().1
            }
            Depth::WarmedBy(iterations) if !all.after(iterations).0.is_empty() => {
                all.after(iterations).first(WARMED_SECONDS)
            }
            Depth::Seconds(_) | Depth::WarmedBy(_) => all.halves().1,
        }
    }

    pub fn figures(&self, depth: Depth) -> Sides<f64> {
        let window = self.window(depth);
        if depth != Depth::Glance {
            return window.rates();
        }
        Sides::of(|side| {
            let samples = window.0.iter().map(|turn| turn.on(side));
            let is_all_held_up = samples.clone().all(|sample| sample.was_held_up);
            let undisturbed = samples.filter(|it| is_all_held_up || !it.was_held_up);
            mean_without_lone_outlier(undisturbed.map(Sample::rate).collect())
        })
    }
}

/// One slow sample is most likely an interrupt. If it is rare work, the survey finds that a glance
/// misses it. Several are periodic work, which counts.
fn mean_without_lone_outlier(mut rates: Vec<f64>) -> f64 {
    rates.sort_by(f64::total_cmp);
    let usual = median(&rates);
    if let [_, _, .., second, largest] = rates[..]
        && largest - usual > 2.0 * (second - usual)
    {
        rates.pop();
    }
    mean(&rates)
}

/// Runs more and more iterations, until a sample lasts about `seconds`.
fn ramp_up(
    machine: &mut dyn Machine,
    side: Side,
    mut last: Sample,
    seconds: f64,
) -> Result<Sample> {
    let most = machine.nature().max_iterations as f64;
    while last.seconds < seconds / 2.0 && last.iterations < most {
        let iterations = (last.iterations * (seconds / last.seconds).clamp(2.0, 16.0)).min(most);
        last = machine.run(side, iterations as u64, 1)?[0];
    }
    Ok(last)
}

/// A benchmark that loops by itself may start threads for each sample. If four iterations take
/// little longer than `one`, a sample must be long enough for that to vanish.
fn least_seconds(machine: &mut dyn Machine, side: Side, one: &Sample) -> Result<f64> {
    const LONGEST_SECONDS: f64 = 0.1;
    let is_mostly_overhead =
        one.seconds < 1.0 && machine.run(side, 4, 1)?[0].seconds < 2.5 * one.seconds;
    Ok(if is_mostly_overhead {
        2.0 * one.seconds + (50.0 * one.seconds).min(LONGEST_SECONDS)
    } else {
        0.0
    })
}
