//! Run-length encodes the rows of a bitmap.

use crate::{scaled, trace};

pub const WIDTH: usize = 192;

pub fn encode(pixels: &[u8], packed: &mut Vec<u8>) {
    trace();
    packed.clear();
    for mut row in pixels[..scaled(120) * WIDTH].chunks_exact(WIDTH) {
        while let Some(&shade) = row.first() {
            // A row is short enough that any run's length fits a byte.
            let length = row.iter().take_while(|&&pixel| pixel == shade).count();
            packed.extend_from_slice(&[length as u8, shade]);
            row = &row[length..];
        }
    }
}
