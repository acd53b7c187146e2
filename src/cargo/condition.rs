//! The predicate of a `cfg` attribute, as far as features and `test` decide it.

use std::collections::BTreeSet;

use proc_macro2::{TokenStream, TokenTree};

/// No real predicate is deeper, and a hostile one must not overflow the stack.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Debug)]
pub enum Condition {
    Feature(String),
    Test,
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    /// The platform or a flag decides it.
    Unknown,
}

impl Condition {
    pub fn parse(tokens: &[TokenTree]) -> Self {
        Self::parse_at(tokens, 0)
    }

    fn parse_at(tokens: &[TokenTree], depth: usize) -> Self {
        match tokens {
            [TokenTree::Ident(name)] if name == "test" => Self::Test,
            [TokenTree::Ident(name), _, TokenTree::Literal(value)] if name == "feature" => {
                Self::Feature(value.to_string().trim_matches('"').to_owned())
            }
            [TokenTree::Ident(name), TokenTree::Group(list)] if depth < MAX_DEPTH => {
                let parts = arguments(list.stream());
                let parts = parts.iter().map(|part| Self::parse_at(part, depth + 1)).collect();
                match name.to_string().as_str() {
                    "all" => Self::All(parts),
                    "any" => Self::Any(parts),
                    "not" => Self::Not(Box::new(Self::All(parts))),
                    _ => Self::Unknown,
                }
            }
            _ => Self::Unknown,
        }
    }

    /// `None` if more than the features and `test` decide it.
    pub fn holds(&self, enabled: &BTreeSet<&str>, is_test: bool) -> Option<bool> {
        let settled_by = |parts: &[Self], decisive: bool| {
            let values = Vec::from_iter(parts.iter().map(|part| part.holds(enabled, is_test)));
            if values.contains(&Some(decisive)) {
                Some(decisive)
            } else if values.contains(&None) {
                None
            } else {
                Some(!decisive)
            }
        };
        match self {
            Self::Feature(name) => Some(enabled.contains(name.as_str())),
            Self::Test => Some(is_test),
            Self::All(parts) => settled_by(parts, false),
            Self::Any(parts) => settled_by(parts, true),
            Self::Not(part) => part.holds(enabled, is_test).map(|holds| !holds),
            Self::Unknown => None,
        }
    }

    /// The fewest features that must be turned on for it to hold.
    pub fn missing_features(&self, enabled: &BTreeSet<&str>) -> BTreeSet<String> {
        let missing = |part: &Self| part.missing_features(enabled);
        match self {
            Self::Feature(name) if !enabled.contains(name.as_str()) => [name.clone()].into(),
            Self::All(parts) => parts.iter().flat_map(missing).collect(),
            Self::Any(parts) => {
                parts.iter().map(missing).min_by_key(BTreeSet::len).unwrap_or_default()
            }
            _ => BTreeSet::new(),
        }
    }
}

/// The parts of a list with commas.
pub fn arguments(list: TokenStream) -> Vec<Vec<TokenTree>> {
    let is_comma = |token: &TokenTree| matches!(token, TokenTree::Punct(it) if it.as_char() == ',');
    let tokens = Vec::from_iter(list);
    tokens.split(is_comma).filter(|part| !part.is_empty()).map(<[_]>::to_vec).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_predicate_is_decided_by_the_features_or_left_open() {
        let enabled = BTreeSet::from(["on"]);
        for (text, holds, missing) in [
            (r#"all(test, feature = "on",)"#, Some(true), ""),
            (r#"all(unix, feature = "a", feature = "b")"#, Some(false), "a b"),
            (r#"any(all(feature = "a", feature = "b"), feature = "c")"#, Some(false), "c"),
            (r#"any(nightly, feature = "a")"#, None, ""),
            (r#"not(feature = "a")"#, Some(true), ""),
            ("not(miri)", None, ""),
        ] {
            let condition = Condition::parse(&Vec::from_iter(text.parse::<TokenStream>().unwrap()));
            assert_eq!(condition.holds(&enabled, true), holds, "{text}");
            assert_eq!(Vec::from_iter(condition.missing_features(&enabled)).join(" "), missing);
        }
    }
}
