//! The two sides of one bench target, as the schedule's machine.

use std::cell::RefCell;
use std::time::Instant;

use anyhow::Result;

use super::Program;
use super::runner::{MAX_ITERATIONS, Runner};
use crate::checkout::{Checkout, Layouts};
use crate::failure::Fault;
use crate::harness::Harness;
use crate::job::{CPU_SECONDS, ELAPSED_SECONDS, PEAK_MEMORY_BYTES};
use crate::measure::{Arrival, Failed, Machine, Nature, Sample};
use crate::record::{Side, Sides};

pub struct ProcessPair<'a, 'r> {
    /// The schedule's listener reads their findings between two calls.
    runners: &'r RefCell<Sides<Runner<'a>>>,
    /// Where each benchmark stands in each side's list.
    positions: &'r [Sides<usize>],
    /// `None` if they are not varied.
    layouts: Option<Sides<Layouts<'a>>>,
    nature: Nature,
    started: Instant,
    /// Where the last turn ended, and so where the next begins. Each core of a shared machine has its
    /// own neighbours, which can halve its speed for a second, so the sides must use the same one.
    core: Option<usize>,
}

fn blame<T>(side: Side, outcome: Result<T, Fault>) -> Result<T> {
    outcome.map_err(|fault| fault.or_error(|message| Failed { side, message }.into()))
}

impl<'a, 'r> ProcessPair<'a, 'r> {
    /// `seeds` draw each side's layouts. Without them, the change has moved no code that is timed.
    pub fn new(
        runners: &'r RefCell<Sides<Runner<'a>>>,
        programs: Sides<&'a Program>,
        checkouts: Sides<&'a Checkout>,
        positions: &'r [Sides<usize>],
        seeds: Option<Sides<u32>>,
    ) -> Result<Self> {
        let is_paced = Side::BOTH.iter().all(|side| programs.on(*side).harness.is_paced());
        let (is_cost, can_settle, is_swayed) = match &programs.baseline.harness {
            Harness::Gungraun => (true, false, false),
            Harness::Program { metric } => {
                let is_time = [ELAPSED_SECONDS, CPU_SECONDS].contains(&metric.as_str());
                (is_time, is_time, metric != PEAK_MEMORY_BYTES)
            }
            _ => (true, is_paced, true),
        };
        let seeds = if is_swayed { seeds } else { None };
        let layouts_of = |side| match (&programs.on(side).executable, seeds) {
            (Some(executable), Some(seeds)) => {
                executable.layouts(checkouts.on(side), *seeds.on(side))
            }
            _ => Ok(None),
        };
        let both = layouts_of(Side::Baseline)?.zip(layouts_of(Side::Candidate)?);
        let layouts = both.map(|(baseline, candidate)| Sides::new(baseline, candidate));
        let nature = Nature {
            is_cost,
            can_settle,
            max_iterations: if is_paced { MAX_ITERATIONS } else { 1 },
            varies_layout: layouts.is_some(),
            is_native: seeds.is_some(),
        };
        Ok(Self { runners, positions, layouts, nature, started: Instant::now(), core: None })
    }
}

impl Machine for ProcessPair<'_, '_> {
    fn nature(&self) -> Nature {
        self.nature
    }

    fn prepare(&mut self, numbers: &[usize]) -> Result<()> {
        let Some(layouts) = &self.layouts else { return Ok(()) };
        Side::BOTH.iter().try_for_each(|side| layouts.on(*side).prepare(numbers))
    }

    fn start(&mut self, layout: usize, padding: usize) -> Result<()> {
        Side::BOTH.into_iter().try_for_each(|side| {
            let path = self.layouts.as_ref().map(|layouts| layouts.on(side).path(layout));
            blame(side, self.runners.borrow_mut().on_mut(side).start(path, padding))
        })
    }

    fn enter(&mut self, benchmark: usize) -> Result<Sides<Arrival>> {
        let mut runners = self.runners.borrow_mut();
        for side in Side::BOTH {
            runners.on_mut(side).seek(*self.positions[benchmark].on(side));
        }
        let baseline = blame(Side::Baseline, runners.baseline.arrive())?;
        Ok(Sides::new(baseline, blame(Side::Candidate, runners.candidate.arrive())?))
    }

    fn run(&mut self, side: Side, iterations: u64, count: usize) -> Result<Vec<Sample>> {
        let ran = self.runners.borrow_mut().on_mut(side).run(self.core, iterations, count);
        let samples = blame(side, ran)?;
        self.core = samples.last().and_then(|last| last.core);
        tracing::debug!(?side, iterations, figures = ?Vec::from_iter(samples.iter().map(Sample::rate)), "sampled");
        Ok(samples)
    }

    fn stop(&mut self) -> Result<()> {
        let mut runners = self.runners.borrow_mut();
        for side in Side::BOTH {
            runners.on(side).hang_up();
        }
        Side::BOTH.into_iter().try_for_each(|side| blame(side, runners.on_mut(side).finish()))
    }

    fn now(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }
}
