//! A log-structured store. A merge of twice the size comes half as often, so costs have a long tail.

use crate::{scaled, trace, Random};

const LEVELS: usize = 9;

#[derive(Default)]
pub struct Store {
    levels: [Option<Vec<u64>>; LEVELS],
    keys: Random,
}

impl Store {
    /// A run that outgrows the last level is discarded, as if written to disk.
    pub fn write_batch(&mut self) -> usize {
        trace();
        let mut run: Vec<_> = (0..scaled(200)).map(|_| self.keys.number()).collect();
        run.sort_unstable();
        for level in &mut self.levels {
            let Some(older) = level.take() else { return level.insert(run).len() };
            run.extend(older);
            // The stable sort finds the two runs and merges them.
            run.sort();
        }
        run.len()
    }
}
