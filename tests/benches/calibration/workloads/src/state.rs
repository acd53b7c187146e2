//! Workloads in which the cost of a call depends on the calls before it.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use crate::{scaled, stretch, trace, Random};

/// Fills evenly for some tenths of a second. After that, every look-up is a hit.
#[derive(Default)]
pub struct Memo {
    known: HashMap<u32, u64>,
    key: u32,
}

impl Memo {
    pub fn look_up_batch(&mut self) -> u64 {
        trace();
        let mut total = 0;
        for _ in 0..scaled(100) {
            self.key = (self.key + 7919) % 10_000;
            total ^=
                *self.known.entry(self.key).or_insert_with(|| stretch(self.key.into(), 25_000));
        }
        total
    }
}

/// The first call builds the table.
pub fn recolor(pixels: &[u8]) -> u64 {
    static PALETTE: OnceLock<Vec<u64>> = OnceLock::new();
    trace();
    let palette = PALETTE.get_or_init(|| (0..2048).map(|color| stretch(color, 15_000)).collect());
    let blend = |last: u64, &pixel| palette[(last as usize ^ usize::from(pixel)) % 2048];
    pixels[..scaled(100)].iter().fold(0, blend)
}

/// One call in 8,192 flushes. Nearly all the cost is there, and so is all of a variant's change.
#[derive(Default)]
pub struct Journal {
    pending: Vec<u64>,
    checksum: u64,
}

impl Journal {
    pub fn append(&mut self, record: u64) -> u64 {
        trace();
        self.pending.push(record);
        if self.pending.len() == 8192 {
            let rounds = scaled(200);
            let seal = |checksum, record| stretch(checksum ^ record, rounds);
            self.checksum = self.pending.drain(..).fold(self.checksum, seal);
        }
        self.checksum
    }
}

pub fn count_words<'a>(document: &'a [u8], counts: &mut HashMap<&'a [u8], u32>) -> usize {
    trace();
    counts.clear();
    for word in document[..scaled(document.len() / 2)].split(|&byte| byte == b' ') {
        *counts.entry(word).or_default() += 1;
    }
    counts.len()
}

/// Slows down as its set fills, until the set is cleared.
#[derive(Default)]
pub struct Deduplicator {
    seen: HashSet<u64>,
    events: Random,
}

impl Deduplicator {
    pub fn admit_batch(&mut self) -> usize {
        trace();
        if self.seen.len() > 25_000 {
            self.seen.clear();
        }
        (0..scaled(40)).filter(|_| self.seen.insert(self.events.number() % 100_000)).count()
    }
}
