//! The dispatch loop of a register machine.

use crate::{scaled, trace};

#[derive(Clone, Copy)]
pub enum Instruction {
    Add(u8, u8),
    Xor(u8, u8),
    Copy(u8, u8),
    Rotate(u8, u8),
    Decrement(u8),
    JumpUnlessZero(u8, u8),
}

/// Register 0 starts as the number of turns for the program's loop.
pub fn run(program: &[Instruction]) -> u64 {
    trace();
    let mut registers = [scaled(2000) as u64, 1, 2, 3];
    let slot = |register: u8| usize::from(register % 4);
    let mut next = 0;
    while let Some(&instruction) = program.get(next) {
        next += 1;
        match instruction {
            Instruction::Add(to, from) => {
                registers[slot(to)] = registers[slot(to)].wrapping_add(registers[slot(from)]);
            }
            Instruction::Xor(to, from) => registers[slot(to)] ^= registers[slot(from)],
            Instruction::Copy(to, from) => registers[slot(to)] = registers[slot(from)],
            Instruction::Rotate(to, bits) => {
                registers[slot(to)] = registers[slot(to)].rotate_left(bits.into());
            }
            Instruction::Decrement(to) => registers[slot(to)] -= 1,
            Instruction::JumpUnlessZero(tested, target) => {
                if registers[slot(tested)] != 0 {
                    next = target.into();
                }
            }
        }
    }
    registers[1]
}
