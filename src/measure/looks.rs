//! Counts a batch's pairs, and says after which of them a verdict is tried.

use super::{LAYOUTS_PER_BLOCK, Plan};

/// With fewer, the degrees of freedom allow no verdict.
pub const FEWEST_UNITS: usize = 3;
const MAX_PAIRS: usize = 256;

pub struct Looks {
    /// The pairs in one unit of evidence.
    pub block: usize,
    /// The looks that have gone by.
    pub number: i32,
    pub taken: usize,
    fewest: usize,
    /// The pairs after which the next look comes.
    wanted: usize,
}

impl Looks {
    pub fn new(block: usize, plan: &Plan) -> Self {
        let fewest = plan.min_pairs.div_ceil(block).max(FEWEST_UNITS) * block;
        Self { block, number: 0, taken: 0, fewest, wanted: fewest }
    }

    /// Without blocks, each pair has an order of functions and an alignment of its own.
    fn layout_of(&self, pair: usize) -> usize {
        if self.block == 1 { pair * (LAYOUTS_PER_BLOCK + 1) } else { pair }
    }

    pub fn next_layout(&self) -> usize {
        self.layout_of(self.taken)
    }

    /// The layouts of the pairs from here to the next look.
    pub fn coming_layouts(&self) -> Vec<usize> {
        (self.taken..self.wanted).map(|pair| self.layout_of(pair)).collect()
    }

    pub fn is_due(&self) -> bool {
        self.taken == self.wanted
    }

    pub fn may_end(&self) -> bool {
        self.taken.is_multiple_of(self.block) && self.taken >= self.fewest
    }

    pub fn is_exhausted(&self) -> bool {
        self.taken + self.block > MAX_PAIRS
    }

    /// The next look comes when the units have grown by a third.
    pub fn pass(&mut self) {
        self.number += 1;
        self.wanted += (self.wanted / self.block / 3).max(1) * self.block;
    }
}
