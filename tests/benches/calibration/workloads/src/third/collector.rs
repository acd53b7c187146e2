//! An interpreter's heap of list cells, which stops to mark and sweep whenever it is full.

use crate::{scaled, trace, Random};

const CELLS: usize = 65_536;
const VARIABLES: usize = 512;

#[derive(Clone, Default)]
struct Cell {
    tail: Option<u32>,
    length: u8,
    marked: bool,
}

pub struct Heap {
    cells: Vec<Cell>,
    free: Vec<u32>,
    variables: [Option<u32>; VARIABLES],
    program: Random,
}

impl Default for Heap {
    fn default() -> Self {
        Self {
            cells: vec![Cell::default(); CELLS],
            free: (0..CELLS as u32).collect(),
            variables: [None; VARIABLES],
            program: Random::default(),
        }
    }
}

impl Heap {
    pub fn run_batch(&mut self) -> usize {
        trace();
        for _ in 0..scaled(300) {
            if self.free.is_empty() {
                self.collect();
            }
            let variable = &mut self.variables[self.program.number() as usize % VARIABLES];
            // A long list starts afresh, so that a collection always finds garbage.
            let tail = variable.filter(|&head| self.cells[head as usize].length < 48);
            let length = tail.map_or(1, |head| self.cells[head as usize].length + 1);
            let cell = self.free.pop().unwrap();
            self.cells[cell as usize] = Cell { tail, length, marked: false };
            *variable = Some(cell);
        }
        self.free.len()
    }

    fn collect(&mut self) {
        for mut next in self.variables {
            while let Some(index) = next {
                let cell = &mut self.cells[index as usize];
                cell.marked = true;
                next = cell.tail;
            }
        }
        for (index, cell) in self.cells.iter_mut().enumerate() {
            if !std::mem::take(&mut cell.marked) {
                self.free.push(index as u32);
            }
        }
    }
}
