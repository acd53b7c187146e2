//! A queue of timeouts. It deepens until they expire as fast as they are set.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::{scaled, trace, Random};

const LONGEST_DELAY: u64 = 60_000;

#[derive(Default)]
pub struct Queue {
    deadlines: BinaryHeap<Reverse<(u64, u32)>>,
    now: u64,
    delays: Random,
}

impl Queue {
    /// The clock ticks once for each timeout set, so that the depth is the same in every variant.
    pub fn advance(&mut self) -> u32 {
        trace();
        let mut woken = 0;
        for _ in 0..scaled(160) {
            self.now += 1;
            let deadline = self.now + self.delays.number() % LONGEST_DELAY;
            self.deadlines.push(Reverse((deadline, self.now as u32)));
            while let Some(&Reverse((deadline, task))) = self.deadlines.peek() {
                if deadline > self.now {
                    break;
                }
                self.deadlines.pop();
                woken ^= task;
            }
        }
        woken
    }
}
