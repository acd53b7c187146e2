//! A type with its generic parameters filled in.

use super::docs::Id;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ty {
    Primitive(String),
    Reference {
        is_mut: bool,
        to: Box<Ty>,
    },
    Slice(Box<Ty>),
    Array(Box<Ty>, usize),
    Tuple(Vec<Ty>),
    /// One of the standard library's.
    Standard {
        path: String,
        arguments: Vec<Ty>,
    },
    /// One of the library's public types.
    Own {
        id: Id,
        path: String,
        lifetimes: usize,
        arguments: Vec<Ty>,
    },
    /// The value of a const parameter.
    Constant(String),
    Closure {
        inputs: Vec<Ty>,
        output: Box<Ty>,
        captures: Captures,
    },
    /// All that is known of it is that it iterates over these.
    Items(Box<Ty>),
    /// All that is known of it is that it has `Display`.
    Displayed,
    /// It belongs to a dependency.
    Foreign,
    Unknown,
}

/// What a closure may do with its surroundings. A function pointer has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Captures {
    Nothing,
    Shared,
    Mutable,
}

impl Ty {
    pub fn primitive(name: &str) -> Self {
        Self::Primitive(name.to_owned())
    }

    /// `path` is without its `std::`.
    pub fn standard(path: &str, arguments: impl Into<Vec<Self>>) -> Self {
        Self::Standard { path: format!("std::{path}"), arguments: arguments.into() }
    }

    pub fn unit() -> Self {
        Self::Tuple(Vec::new())
    }

    pub fn string() -> Self {
        Self::standard("string::String", [])
    }

    pub fn bytes() -> Self {
        Self::Slice(Self::primitive("u8").into())
    }

    pub fn in_vec(self) -> Self {
        Self::standard("vec::Vec", [self])
    }

    pub fn in_option(self) -> Self {
        Self::standard("option::Option", [self])
    }

    pub fn borrowed(self) -> Self {
        Self::Reference { is_mut: false, to: self.into() }
    }

    pub fn borrowed_mut(self) -> Self {
        Self::Reference { is_mut: true, to: self.into() }
    }

    /// The name and arguments of a type of the standard library.
    pub fn as_standard(&self) -> Option<(&str, &[Self])> {
        let Self::Standard { path, arguments } = self else { return None };
        Some((path.rsplit("::").next()?, arguments))
    }

    pub fn is_primitive(&self, name: &str) -> bool {
        matches!(self, Self::Primitive(own) if own == name)
    }

    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Reference { to: part, .. }
            | Self::Slice(part)
            | Self::Array(part, _)
            | Self::Items(part) => std::slice::from_ref(part),
            Self::Tuple(parts)
            | Self::Standard { arguments: parts, .. }
            | Self::Own { arguments: parts, .. } => parts,
            _ => &[],
        }
    }

    /// Whether `holds` for it, or for a part of it at any depth.
    pub fn has(&self, holds: &impl Fn(&Self) -> bool) -> bool {
        holds(self) || self.parts().iter().any(|part| part.has(holds))
    }

    pub fn has_own_part(&self) -> bool {
        self.has(&|ty| matches!(ty, Self::Own { .. }))
    }

    pub fn has_name(&self) -> bool {
        !self.has(&|ty| ty.spelled("") == "_")
    }

    /// As source code, with `lifetime` for each one. An empty one is left to the compiler.
    pub fn spelled(&self, lifetime: &str) -> String {
        let all = |parts: &[Self]| Vec::from_iter(parts.iter().map(|it| it.spelled(lifetime)));
        let generic = |path: &str, lifetimes: usize, arguments: &[Self]| {
            let lifetimes = if lifetime.is_empty() { 0 } else { lifetimes };
            let arguments = [vec![lifetime.to_owned(); lifetimes], all(arguments)].concat();
            if arguments.is_empty() {
                path.to_owned()
            } else {
                format!("{path}::<{}>", arguments.join(", "))
            }
        };
        match self {
            Self::Primitive(text) | Self::Constant(text) => text.clone(),
            Self::Reference { is_mut, to } => {
                let space = if lifetime.is_empty() { "" } else { " " };
                let access = if *is_mut { "mut " } else { "" };
                format!("&{lifetime}{space}{access}{}", to.spelled(lifetime))
            }
            Self::Slice(element) => format!("[{}]", element.spelled(lifetime)),
            Self::Array(element, length) => format!("[{}; {length}]", element.spelled(lifetime)),
            Self::Tuple(parts) => tuple(&all(parts)),
            Self::Standard { path, arguments } => {
                generic(path, usize::from(path.ends_with("::Cow")), arguments)
            }
            Self::Own { path, lifetimes, arguments, .. } => generic(path, *lifetimes, arguments),
            _ => "_".to_owned(),
        }
    }
}

pub fn tuple(parts: &[String]) -> String {
    format!("({}{})", parts.join(", "), if parts.len() == 1 { "," } else { "" })
}
