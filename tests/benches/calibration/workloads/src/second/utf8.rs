//! Steps through UTF-8 of mixed widths, and checks the continuation bytes.

use crate::{scaled, trace};

pub fn checked_length(text: &[u8]) -> Option<usize> {
    trace();
    let mut position = 0;
    for _ in 0..scaled(200) {
        let continues = |offset: usize| text[position + offset] & 0xc0 == 0x80;
        position += match text[position] {
            0..=0x7f => 1,
            0xc2..=0xdf if continues(1) => 2,
            0xe0..=0xef if continues(1) && continues(2) => 3,
            0xf0..=0xf4 if continues(1) && continues(2) && continues(3) => 4,
            _ => return None,
        };
    }
    Some(position)
}
