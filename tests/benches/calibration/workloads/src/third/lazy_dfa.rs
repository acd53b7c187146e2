//! Matches `a[ab]{11}c`, building the automaton's states only as the input reaches them.

use std::collections::HashMap;

use crate::{scaled, trace, Random};

const GAP: u32 = 11;
const MATCHED: u32 = 1 << (GAP + 1);

pub struct Matcher {
    /// Each state's set of positions in the pattern, and its successors so far known.
    states: Vec<(u32, [Option<u32>; 3])>,
    by_positions: HashMap<u32, u32>,
    current: u32,
    input: Random,
}

impl Default for Matcher {
    fn default() -> Self {
        Self {
            states: vec![(0, [None; 3])],
            by_positions: HashMap::from([(0, 0)]),
            current: 0,
            input: Random::default(),
        }
    }
}

impl Matcher {
    pub fn scan_block(&mut self) -> usize {
        trace();
        let mut matches = 0;
        for _ in 0..scaled(2000) {
            let draw = self.input.number() as usize;
            let letter = if draw % 32 == 0 { 2 } else { (draw >> 8) % 2 };
            let known = self.states[self.current as usize].1[letter];
            self.current = known.unwrap_or_else(|| self.add_transition(letter));
            matches += usize::from(self.states[self.current as usize].0 == MATCHED);
        }
        matches
    }

    #[cold]
    fn add_transition(&mut self, letter: usize) -> u32 {
        let advanced = self.states[self.current as usize].0 << 1;
        let positions = match letter {
            0 => advanced & (MATCHED - 1) | 1,
            1 => advanced & (MATCHED - 1),
            _ => advanced & MATCHED,
        };
        let next = *self.by_positions.entry(positions).or_insert_with(|| {
            self.states.push((positions, [None; 3]));
            self.states.len() as u32 - 1
        });
        self.states[self.current as usize].1[letter] = Some(next);
        next
    }
}
