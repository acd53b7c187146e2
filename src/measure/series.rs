//! A growing list of process pairs, and the change that it shows.

use anyhow::Result;

use super::{Draw, LAYOUTS_PER_BLOCK, Length, Nature, Reading, Sampler, Side};
use crate::record::{Pair, Sides};
use crate::stats::{Change, Estimate, mean, median};

/// No timing is trusted to be closer than this, however well its pairs agree.
const TIMING_FLOOR: f64 = 0.002;

/// Runs pairs in random order, never the same layout twice.
pub struct Runner<'a> {
    pub sampler: &'a mut dyn Sampler,
    pub nature: Nature,
    random: fastrand::Rng,
    next_layout: usize,
    /// The side that goes first in the next pair, if balance dictates it.
    owed_first: Option<bool>,
}

impl<'a> Runner<'a> {
    pub fn new(sampler: &'a mut dyn Sampler, seed: u64) -> Self {
        Self {
            nature: sampler.nature(),
            sampler,
            random: fastrand::Rng::with_seed(seed),
            next_layout: 0,
            owed_first: None,
        }
    }

    pub fn block(&self) -> usize {
        if self.nature.varies_layout { LAYOUTS_PER_BLOCK } else { 1 }
    }

    pub fn layouts_used(&self) -> usize {
        if self.nature.varies_layout { self.next_layout } else { 1 }
    }

    /// Runs both sides back to back. Of every two pairs, each side goes first in one.
    pub fn pair(&mut self, layout: usize, length: Length) -> Result<Sides<Reading>> {
        let baseline_first = self.owed_first.take().unwrap_or_else(|| {
            let choice = self.random.bool();
            self.owed_first = Some(!choice);
            choice
        });
        let padding = self.random.usize(..4096);
        let mut sample = |side| self.sampler.sample(Draw { side, layout, length, padding });
        if baseline_first {
            Ok(Sides::new(sample(Side::Baseline)?, sample(Side::Candidate)?))
        } else {
            let candidate = sample(Side::Candidate)?;
            Ok(Sides::new(sample(Side::Baseline)?, candidate))
        }
    }

    /// Adds `blocks` blocks of pairs to `series`, on new layouts.
    pub fn extend(&mut self, series: &mut Series, blocks: usize) -> Result<()> {
        let layouts = self.next_layout..self.next_layout + blocks * self.block();
        self.next_layout = layouts.end;
        self.sampler.prepare(layouts.clone())?;
        for layout in layouts {
            let readings = self.pair(layout, series.length)?;
            series.pairs.push(Pair {
                baseline: readings.baseline.value,
                candidate: readings.candidate.value,
                layout,
            });
        }
        Ok(())
    }
}

pub struct Series {
    pub pairs: Vec<Pair>,
    pub length: Length,
    block: usize,
    is_time: bool,
}

impl Series {
    pub fn new(runner: &Runner, length: Length) -> Self {
        Self { pairs: Vec::new(), length, block: runner.block(), is_time: runner.nature.is_time }
    }

    pub fn blocks(&self) -> usize {
        self.pairs.len() / self.block
    }

    pub fn baseline(&self) -> f64 {
        median(&self.pairs.iter().map(|pair| pair.baseline).collect::<Vec<_>>())
    }

    /// The candidate's figure that `change` implies.
    pub fn candidate(&self, change: f64) -> f64 {
        if self.is_exact() {
            self.pairs[0].candidate
        } else {
            self.baseline() + change * self.scale()
        }
    }

    /// Whether every pair gave the same two figures.
    pub fn is_exact(&self) -> bool {
        let first = self.pairs[0];
        self.pairs
            .iter()
            .all(|pair| pair.baseline == first.baseline && pair.candidate == first.candidate)
    }

    pub fn change(&self, alpha: f64) -> Change {
        let scale = self.scale();
        let difference = |pair: &Pair| {
            if self.is_time {
                (pair.candidate / pair.baseline).ln()
            } else {
                (pair.candidate - pair.baseline) / scale
            }
        };
        let differences: Vec<f64> = self.pairs.iter().map(difference).collect();
        let Estimate { centre, half_width } = Estimate::new(&differences, self.block, alpha);
        if !self.is_time {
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

    /// What a change is relative to. Any move away from a baseline of zero counts as 100%.
    fn scale(&self) -> f64 {
        let candidate = mean(&self.pairs.iter().map(|pair| pair.candidate).collect::<Vec<_>>());
        [self.baseline().abs(), candidate.abs()]
            .into_iter()
            .find(|scale| *scale > 0.0)
            .unwrap_or(1.0)
    }
}
