//! Allocates syntax nodes in chunks, and frees them all at once. Fresh chunks may fault pages in.

use crate::{scaled, trace};

const NODES_PER_CHUNK: usize = 8192;
const MOST_CHUNKS: usize = 24;

#[derive(Default)]
pub struct Arena {
    chunks: Vec<Vec<[usize; 4]>>,
}

impl Arena {
    pub fn build_list(&mut self) -> usize {
        trace();
        if self.chunks.len() > MOST_CHUNKS {
            self.chunks.clear();
        }
        (0..scaled(500)).fold(0, |tail, token| self.allocate([tail, token, token + 1, token % 7]))
    }

    fn allocate(&mut self, node: [usize; 4]) -> usize {
        if self.chunks.last().is_none_or(|chunk| chunk.len() == NODES_PER_CHUNK) {
            self.chunks.push(Vec::with_capacity(NODES_PER_CHUNK));
        }
        let last = self.chunks.len() - 1;
        self.chunks[last].push(node);
        last * NODES_PER_CHUNK + self.chunks[last].len()
    }
}
