//! A floating-point audio filter that the compiler vectorizes.

use crate::{scaled, trace};

const BLOCK: usize = 512;

pub fn filter(samples: &[f32], taps: &[f32], filtered: &mut [f32]) {
    trace();
    for (number, block) in filtered.chunks_exact_mut(BLOCK).take(scaled(40)).enumerate() {
        block.fill(0.0);
        for (delay, tap) in taps.iter().enumerate() {
            for (sum, sample) in block.iter_mut().zip(&samples[number * BLOCK + delay..]) {
                *sum += tap * sample;
            }
        }
    }
}
