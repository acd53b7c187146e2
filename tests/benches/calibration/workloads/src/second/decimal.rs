//! Parses a decimal number, in so little time that the call itself shows.

use crate::{scaled, trace};

/// Gives the digits without the point, and how many stand before it.
pub fn parse(text: &[u8]) -> Option<(u64, Option<usize>)> {
    trace();
    let mut digits = 0u64;
    let mut point = None;
    for (position, &byte) in text[..scaled(20)].iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits.wrapping_mul(10).wrapping_add(u64::from(byte - b'0')),
            b'.' if point.is_none() => point = Some(position),
            _ => return None,
        }
    }
    Some((digits, point))
}
