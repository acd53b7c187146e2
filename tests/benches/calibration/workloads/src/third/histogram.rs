//! Counts an image's shades in two halves, of which a scoped thread takes one.

use std::thread;

use crate::{scaled, trace};

pub const WIDTH: usize = 2048;

pub fn of_image(pixels: &[u8]) -> [u32; 256] {
    trace();
    let pixels = &pixels[..scaled(300) * WIDTH];
    let (top, bottom) = pixels.split_at(pixels.len() / 2);
    thread::scope(|scope| {
        let helper = scope.spawn(|| count(top));
        let below = count(bottom);
        let above = helper.join().unwrap();
        std::array::from_fn(|shade| above[shade] + below[shade])
    })
}

fn count(pixels: &[u8]) -> [u32; 256] {
    let mut counts = [0; 256];
    for &shade in pixels {
        counts[usize::from(shade)] += 1;
    }
    counts
}
