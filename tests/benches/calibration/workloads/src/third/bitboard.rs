//! Counts a chess knight's moves with shifts and masks, visiting only the bits that are set.

use crate::{scaled, trace};

/// Each position holds the squares of the knights, and those that their own side blocks.
pub fn mobility(positions: &[(u64, u64)]) -> u32 {
    trace();
    let mut moves = 0;
    for &(mut knights, blocked) in &positions[..scaled(40)] {
        while knights != 0 {
            moves += (attacks(1 << knights.trailing_zeros()) & !blocked).count_ones();
            knights &= knights - 1;
        }
    }
    moves
}

fn attacks(knight: u64) -> u64 {
    // The masks keep a move from wrapping around the edge of the board.
    let one = (knight >> 1) & 0x7f7f_7f7f_7f7f_7f7f | (knight << 1) & 0xfefe_fefe_fefe_fefe;
    let two = (knight >> 2) & 0x3f3f_3f3f_3f3f_3f3f | (knight << 2) & 0xfcfc_fcfc_fcfc_fcfc;
    one << 16 | one >> 16 | two << 8 | two >> 8
}
