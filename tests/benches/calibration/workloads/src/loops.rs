//! Tight stateless loops, whose speed depends on where they land in memory.

use crate::{scaled, trace};

pub fn hash_key(key: &[u8]) -> u64 {
    trace();
    let step = |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    key[..scaled(20)].iter().fold(0xcbf2_9ce4_8422_2325, step)
}

pub fn encode_hex(bytes: &[u8], hex: &mut String) {
    trace();
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    hex.clear();
    for &byte in &bytes[..scaled(400)] {
        hex.push(char::from(DIGITS[usize::from(byte >> 4)]));
        hex.push(char::from(DIGITS[usize::from(byte & 15)]));
    }
}

/// The first half of the Jaro similarity.
pub fn matching_letters(left: &[u8], right: &[u8; 48]) -> usize {
    trace();
    let is_matched = |letter: &&u8| right.iter().position(|other| other == *letter).is_some();
    left[..scaled(200)].iter().filter(is_matched).count()
}

pub fn edit_distance(left: &[u8], right: &[u8; 48]) -> usize {
    trace();
    let mut row: [usize; 49] = std::array::from_fn(|column| column);
    for (line, a) in left[..scaled(40)].iter().enumerate() {
        let mut corner = std::mem::replace(&mut row[0], line + 1);
        for (column, b) in right.iter().enumerate() {
            let best = (corner + usize::from(a != b)).min(row[column].min(row[column + 1]) + 1);
            corner = std::mem::replace(&mut row[column + 1], best);
        }
    }
    row[48]
}

pub fn sum_varints(bytes: &[u8]) -> u64 {
    trace();
    let mut bytes = bytes.iter();
    let mut total = 0u64;
    for _ in 0..scaled(300) {
        let mut shift = 0;
        for &byte in bytes.by_ref() {
            total = total.wrapping_add(u64::from(byte & 0x7f) << shift);
            if byte < 0x80 || shift > 56 {
                break;
            }
            shift += 7;
        }
    }
    total
}

pub fn find_field_ends(csv: &[u8], ends: &mut Vec<usize>) {
    trace();
    ends.clear();
    let mut is_quoted = false;
    for (position, byte) in csv[..scaled(2000)].iter().enumerate() {
        match byte {
            b'"' => is_quoted = !is_quoted,
            b',' | b'\n' if !is_quoted => ends.push(position),
            _ => {}
        }
    }
}
