//! Parses dotted addresses, in loops that end after a few turns.

use crate::{scaled, trace};

pub fn count_private(addresses: &[&str]) -> usize {
    trace();
    let parsed = addresses[..scaled(100)].iter().filter_map(|text| parse(text.as_bytes()));
    parsed.filter(|octets| matches!(octets, [10, ..] | [172, 16..=31, ..] | [192, 168, ..])).count()
}

fn parse(text: &[u8]) -> Option<[u8; 4]> {
    let mut octets = [0u8; 4];
    let mut index = 0;
    let mut has_digit = false;
    for &byte in text {
        match byte {
            b'0'..=b'9' => {
                octets[index] = octets[index].checked_mul(10)?.checked_add(byte - b'0')?;
                has_digit = true;
            }
            b'.' if has_digit && index < 3 => {
                index += 1;
                has_digit = false;
            }
            _ => return None,
        }
    }
    (has_digit && index == 3).then_some(octets)
}
