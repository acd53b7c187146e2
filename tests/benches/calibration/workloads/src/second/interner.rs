//! Interns identifiers. New ones grow ever rarer, so allocating and rehashing fade out.

use std::collections::HashMap;

use crate::{scaled, trace, Random};

#[derive(Default)]
pub struct Interner {
    symbols: HashMap<Box<str>, usize>,
    choices: Random,
}

impl Interner {
    pub fn intern_batch(&mut self, vocabulary: &[String]) -> usize {
        trace();
        let intern_one = |_| {
            let choice = self.choices.number() as usize % vocabulary.len();
            self.intern(&vocabulary[choice])
        };
        (0..scaled(60)).map(intern_one).sum()
    }

    fn intern(&mut self, name: &str) -> usize {
        if let Some(&symbol) = self.symbols.get(name) {
            return symbol;
        }
        let symbol = self.symbols.len();
        self.symbols.insert(name.into(), symbol);
        symbol
    }
}
