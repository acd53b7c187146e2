//! Code that calls need beside the library. A probe has all of it, and a counterexample what it uses.

use super::ty::Ty;

#[derive(Clone)]
pub struct Support {
    /// The type or module that it defines.
    pub name: String,
    pub source: String,
}

pub const TIED: &str = "Tied";
pub const ITERATOR: &str = "LooseIterator";
pub const READER: &str = "ShortReader";
pub const WRITER: &str = "ShortWriter";

pub fn types() -> Vec<Support> {
    [
        (TIED, include_str!("../../../templates/probe/support/tied.rs")),
        (ITERATOR, include_str!("../../../templates/probe/support/iterator.rs")),
        (READER, include_str!("../../../templates/probe/support/reader.rs")),
        (WRITER, include_str!("../../../templates/probe/support/writer.rs")),
    ]
    .map(|(name, source)| Support { name: name.to_owned(), source: source.to_owned() })
    .into()
}

pub fn ty(name: &str) -> Ty {
    Ty::Standard { path: name.to_owned(), arguments: Vec::new() }
}

pub fn iterator_of(item: Ty) -> Ty {
    Ty::Standard { path: ITERATOR.to_owned(), arguments: vec![item] }
}
