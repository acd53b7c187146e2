//! The literals of a project's source, from which inputs are seeded.

use std::collections::BTreeSet;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::Lit;

use crate::guard::inspect_rust;

const MAX_WORDS: usize = 4096;
const MAX_TEXT_BYTES: usize = 1 << 16;

#[derive(Clone, Default)]
pub struct Words {
    pub texts: Vec<Vec<u8>>,
    pub numbers: Vec<i128>,
    pub floats: Vec<f64>,
}

impl Words {
    /// Those of a Rust source, and of the examples in its documentation.
    pub fn of_source(source: &[u8]) -> Self {
        let read = |file: &syn::File| {
            let mut words = Self::default();
            words.read(file.to_token_stream());
            words
        };
        inspect_rust(source, read).unwrap_or_default()
    }

    pub fn join(all: impl IntoIterator<Item = Self>) -> Self {
        let mut joined = Self::default();
        for words in all {
            joined.texts.extend(words.texts);
            joined.numbers.extend(words.numbers);
            joined.floats.extend(words.floats);
        }
        joined.texts.retain(|text| (1..=MAX_TEXT_BYTES).contains(&text.len()));
        joined.floats.truncate(MAX_WORDS);
        Self { texts: sample(joined.texts), numbers: sample(joined.numbers), ..joined }
    }

    /// Those that `other` lacks.
    pub fn without(mut self, other: &Self) -> Self {
        let (texts, numbers) =
            (BTreeSet::from_iter(&other.texts), BTreeSet::from_iter(&other.numbers));
        self.texts.retain(|text| !texts.contains(text));
        self.numbers.retain(|number| !numbers.contains(number));
        self
    }

    fn read(&mut self, tokens: TokenStream) {
        let mut is_documentation = false;
        for token in tokens {
            match token {
                TokenTree::Group(group) => self.read(group.stream()),
                TokenTree::Ident(name) => is_documentation = name == "doc",
                TokenTree::Literal(literal) => match Lit::new(literal) {
                    Lit::Str(line) if is_documentation => self.read_quotes(&line.value()),
                    literal => self.add(literal),
                },
                TokenTree::Punct(_) => {}
            }
        }
    }

    /// A line of documentation need not be Rust, so only what it has between quotes is taken.
    fn read_quotes(&mut self, line: &str) {
        for quoted in line.split('"').skip(1).step_by(2) {
            let text = syn::parse_str::<syn::LitStr>(&format!("\"{quoted}\""));
            self.texts.extend(text.map(|text| text.value().into_bytes()));
        }
    }

    fn add(&mut self, literal: Lit) {
        match literal {
            Lit::Str(text) => self.texts.push(text.value().into_bytes()),
            Lit::ByteStr(bytes) => self.texts.push(bytes.value()),
            Lit::Byte(byte) => self.texts.push(vec![byte.value()]),
            Lit::Char(character) => self.texts.push(character.value().to_string().into_bytes()),
            Lit::Int(number) => self.numbers.extend(number.base10_parse().map(u128::cast_signed)),
            Lit::Float(number) => self.floats.extend(number.base10_parse::<f64>()),
            _ => {}
        }
    }
}

/// Each word once, in order. Of too many, an even share.
fn sample<T: Ord>(words: Vec<T>) -> Vec<T> {
    let distinct = BTreeSet::from_iter(words);
    let stride = distinct.len().div_ceil(MAX_WORDS).max(1);
    distinct.into_iter().step_by(stride).collect()
}
