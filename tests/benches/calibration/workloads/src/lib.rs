//! Workloads for the calibration, in the manner of small crates.
//!
//! Each calls `trace`, so that every variant changes code that it runs, and sizes its work with `scaled`.

pub mod loops;
pub mod memory;
pub mod second;
pub mod state;
pub mod third;
pub mod threads;
mod variant;

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

/// Never set, but public so that the compiler must assume that it may be.
pub static TRACED_BUILD: AtomicU32 = AtomicU32::new(0);

/// Disabled logging. Its cost is the same in every variant, but its size moves the code after it.
#[inline(always)]
fn trace() {
    if TRACED_BUILD.load(Ordering::Relaxed) == variant::STAMP {
        for point in 0..variant::TRACE_POINTS {
            black_box(point);
        }
    }
}

/// The count is hidden from the compiler, or it would unroll each variant's loops differently.
#[inline(always)]
fn scaled(count: usize) -> usize {
    black_box(count * variant::WORK_PERCENT / 100)
}

/// A seeded xorshift generator, so that every process has the same inputs.
pub struct Random(u64);

impl Default for Random {
    fn default() -> Self {
        Self(0x2545_f491_4f6c_dd1d)
    }
}

impl Random {
    pub fn number(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0
    }

    pub fn text(&mut self, alphabet: &[u8], length: usize) -> Vec<u8> {
        (0..length).map(|_| alphabet[self.number() as usize % alphabet.len()]).collect()
    }
}

/// Stands for a costly pure function.
fn stretch(seed: u64, rounds: usize) -> u64 {
    let round =
        |state: u64, each: u64| (state ^ each).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23);
    (0..rounds as u64).fold(seed, round)
}
