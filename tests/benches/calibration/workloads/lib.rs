//! Workloads for the calibration. Each does its work `work()` times, so a true change is known.

use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;

mod knobs;
pub use knobs::set_up;

fn work() -> usize {
    black_box(knobs::WORK)
}

/// Runs `kernel` once for each five units of work.
#[inline(always)]
fn repeat<T>(mut kernel: impl FnMut() -> T) {
    for _ in 0..work() / 5 {
        black_box(kernel());
    }
}

// Long chains of dependent steps, which layout hardly sways.

pub fn multiply(_: &[u8]) {
    black_box((0..work() as u64 * 40).fold(1u64, |state, each| (state ^ each).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23)));
}

pub fn square_root(_: &[u8]) {
    black_box((0..work() * 20).fold(2.0f64, |state, each| (state + each as f64).sqrt()));
}

pub fn divide(_: &[u8]) {
    black_box((0..work() as u64 * 100).fold(7u64, |state, each| (u64::MAX - each) / (state | 3) % 1009));
}

pub fn checksum(text: &[u8]) {
    let bit = |crc: u32, _| (crc >> 1) ^ (0xedb8_8320 & (crc & 1).wrapping_neg());
    black_box(text[..work() * 8].iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), bit)));
}

pub fn chase(text: &[u8]) {
    black_box((0..work() * 1000).fold(0, |at: usize, each| (usize::from(text[at]) * 13 + each) % 4096));
}

// Short loops with branches and calls, which layout sways.

pub fn escape(text: &[u8]) {
    repeat(|| {
        let mut escaped = String::new();
        for &byte in &black_box(text)[..300] {
            match byte {
                b' ' => escaped.push_str("%20"),
                b'0'..=b'9' => escaped.push('#'),
                other => escaped.push(other as char),
            }
        }
        escaped
    });
}

pub fn distance(text: &[u8]) {
    repeat(|| {
        let (a, b) = (&black_box(text)[..24], &black_box(text)[100..130]);
        let mut row: Vec<usize> = (0..=b.len()).collect();
        for (i, x) in a.iter().enumerate() {
            let mut corner = std::mem::replace(&mut row[0], i + 1);
            for (j, y) in b.iter().enumerate() {
                let best = (corner + usize::from(x != y)).min(row[j] + 1).min(row[j + 1] + 1);
                corner = std::mem::replace(&mut row[j + 1], best);
            }
        }
        row[b.len()]
    });
}

pub fn parse(text: &[u8]) {
    let text = std::str::from_utf8(&text[..400]).unwrap();
    repeat(|| black_box(text).split(' ').filter_map(|word| word.parse::<u32>().ok()).fold(0, u32::wrapping_add));
}

pub fn count(text: &[u8]) {
    repeat(|| {
        let mut counts: HashMap<&[u8], u32> = HashMap::new();
        black_box(text)[..300].split(|&byte| byte == b' ').for_each(|word| *counts.entry(word).or_default() += 1);
        counts.len()
    });
}

pub fn index(text: &[u8]) {
    repeat(|| {
        let mut positions = BTreeMap::new();
        for (position, pair) in black_box(text)[..120].chunks(2).enumerate() {
            positions.insert(pair.to_vec(), position);
        }
        positions.len()
    });
}
