//! Finds the closures that a benchmark's source hands to its harness to be timed.

use std::collections::BTreeSet;

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Expr, ExprClosure, Token};

/// The methods of the harnesses that time their last closure.
const TIMERS: &[&str] = &[
    "bench",
    "bench_local",
    "bench_local_refs",
    "bench_local_values",
    "bench_refs",
    "bench_values",
    "iter",
    "iter_batched",
    "iter_batched_ref",
    "iter_custom",
    "iter_with_large_drop",
    "iter_with_large_setup",
    "iter_with_setup",
];
/// Stands for `$name` in the body of a macro, which is most often given a literal.
pub const MACRO_ARGUMENT: &str = "MACRO_ARGUMENT";

/// Text, by the byte in front of which it goes.
pub type Insertions = BTreeSet<(usize, &'static str)>;

/// `source` with what `find` would insert in it. `None` if that is nothing.
pub fn rewrite(source: &str, find: impl FnOnce(&str) -> Option<Insertions>) -> Option<String> {
    let source = source.strip_prefix('\u{feff}').unwrap_or(source);
    if !TIMERS.iter().any(|timer| source.contains(timer)) {
        return None;
    }
    let (insertions, mut text) = (find(source)?, source.to_owned());
    for (at, inserted) in insertions.iter().rev() {
        text.insert_str(*at, inserted);
    }
    (!insertions.is_empty()).then_some(text)
}

/// Tokens are searched, since many benchmarks are written in macros.
pub fn closures(tokens: TokenStream) -> Vec<ExprClosure> {
    let tokens = Vec::from_iter(tokens);
    let mut found = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let TokenTree::Group(group) = token else { continue };
        if let [.., TokenTree::Punct(dot), TokenTree::Ident(method)] = &tokens[..index]
            && dot.as_char() == '.'
            && TIMERS.iter().any(|timer| method == timer)
        {
            let arguments = expressions(group.stream()).into_iter();
            found.extend(arguments.rev().find_map(|argument| match argument {
                Expr::Closure(closure) => Some(closure),
                _ => None,
            }));
        }
        found.extend(closures(group.stream()));
    }
    found
}

/// Empty unless `tokens` are a list of expressions.
pub fn expressions(tokens: TokenStream) -> Vec<Expr> {
    let list = Punctuated::<Expr, Token![,]>::parse_terminated;
    list.parse2(without_dollars(tokens)).into_iter().flatten().collect()
}

fn without_dollars(tokens: TokenStream) -> TokenStream {
    let mut plain = Vec::new();
    for token in tokens {
        match (plain.last(), token) {
            (Some(TokenTree::Punct(dollar)), TokenTree::Ident(name)) if dollar.as_char() == '$' => {
                let span = dollar.span().join(name.span()).unwrap_or(name.span());
                plain.pop();
                plain.push(Ident::new(MACRO_ARGUMENT, span).into());
            }
            (_, TokenTree::Group(group)) => {
                let mut inner = Group::new(group.delimiter(), without_dollars(group.stream()));
                inner.set_span(group.span());
                plain.push(inner.into());
            }
            (_, other) => plain.push(other),
        }
    }
    TokenStream::from_iter(plain)
}
