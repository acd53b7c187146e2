//! Solves the 0/1 knapsack problem in a table of one row.

use crate::{scaled, trace};

const CAPACITY: usize = 255;

/// Each item is a weight and a value.
pub fn best_value(items: &[(usize, u32)]) -> u32 {
    trace();
    let mut best = [0u32; CAPACITY + 1];
    for &(weight, value) in &items[..scaled(60)] {
        // Going downward keeps an item from being packed twice.
        for room in (weight..=CAPACITY).rev() {
            best[room] = best[room].max(best[room - weight] + value);
        }
    }
    best[CAPACITY]
}
