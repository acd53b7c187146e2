//! The benchmarks that stand among a library's own code.

use std::ops::Range;

use quote::ToTokens;
use syn::spanned::Spanned;

use crate::guard::{inspect_rust, is_test_only};

/// `receiver` with the benchmark modules of `donor` in place of its own. `None` if they are the
/// same, or a file does not parse.
pub fn graft(receiver: &str, donor: &str) -> Option<String> {
    let [receiver, donor] = [receiver, donor].map(|it| it.strip_prefix('\u{feff}').unwrap_or(it));
    let (own, given) = (Pieces::of(receiver)?, Pieces::of(donor)?);
    let texts = |source: &'_ str, ranges: &[Range<usize>]| {
        Vec::from_iter(ranges.iter().map(|range| source[range.clone()].to_owned())).join("\n")
    };
    let modules = texts(donor, &given.modules);
    if texts(receiver, &own.modules) == modules {
        return None;
    }
    let mut text = receiver.to_owned();
    for range in own.modules.iter().rev() {
        text.replace_range(range.clone(), "");
    }
    let features = if own.features.is_empty() { texts(donor, &given.features) } else { "".into() };
    Some(format!("{features}{text}\n{modules}\n"))
}

/// The bytes of a file that serve only its benchmarks.
struct Pieces {
    /// `#![feature(test)]`, in any of its forms.
    features: Vec<Range<usize>>,
    /// With `extern crate test`.
    modules: Vec<Range<usize>>,
}

impl Pieces {
    fn of(source: &str) -> Option<Self> {
        let find = |file: &syn::File| {
            let features = file.attrs.iter().filter(|it| code_of(it).contains("feature (test)"));
            let modules = file.items.iter().filter(|item| serves_benchmarks(item));
            Self {
                features: features.map(|it| it.span().byte_range()).collect(),
                modules: modules.map(|it| it.span().byte_range()).collect(),
            }
        };
        inspect_rust(source.as_bytes(), find).ok()
    }
}

fn code_of(node: &impl ToTokens) -> String {
    node.to_token_stream().to_string()
}

fn serves_benchmarks(item: &syn::Item) -> bool {
    match item {
        syn::Item::ExternCrate(it) => it.ident == "test",
        syn::Item::Mod(it) if is_test_only(&it.attrs) => {
            it.ident.to_string().contains("bench") || code_of(it).contains("# [bench]")
        }
        _ => false,
    }
}

/// Whether `source` has `mod name;` for tests and benchmarks alone.
pub fn declares_test_module(source: &str, name: &str) -> bool {
    let is_declaration = |item: &syn::Item| matches!(item, syn::Item::Mod(it) if it.ident == name && is_test_only(&it.attrs));
    inspect_rust(source.as_bytes(), |file| file.items.iter().any(is_declaration)).unwrap_or(false)
}

/// What may shape the workload of the benchmarks in `source`: all its test code but the tests
/// themselves. `None` if that cannot be told from the library's code.
pub fn workload(source: &str) -> Option<Vec<String>> {
    let find = |file: &syn::File| {
        let (mut code, mut has_loose_benchmark) = (Vec::new(), false);
        for item in &file.items {
            match item {
                syn::Item::Mod(module) if is_test_only(&module.attrs) => {
                    let items = module.content.iter().flat_map(|(_, items)| items);
                    code.extend(items.filter(|item| !is_test(item)).map(code_of));
                }
                other if code_of(other).contains("# [bench]") => has_loose_benchmark = true,
                other if !is_test(other) && code_of(other).contains("# [cfg (test)]") => {
                    code.push(code_of(other));
                }
                _ => {}
            }
        }
        code.sort();
        (!has_loose_benchmark).then_some(code)
    };
    inspect_rust(source.as_bytes(), find).ok()?
}

fn is_test(item: &syn::Item) -> bool {
    matches!(item, syn::Item::Fn(it) if it.attrs.iter().any(|it| it.path().is_ident("test")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str =
        "//! Docs.\npub fn f() { old() }\n#[cfg(test)]\nmod tests { #[test] fn a() {} }\n";
    const NEW: &str = "#![cfg_attr(test, feature(test))]\npub fn f() { new() }
#[cfg(test)]\nextern crate test;
/// Timed.\n#[cfg(test)]\nmod speed { #[bench] fn f(b: &mut B) { run(9) } }
#[cfg(test)]\nmod tests { #[test] fn b() {} }\n";

    #[test]
    fn only_benchmark_modules_move() {
        let grafted = graft(OLD, NEW).unwrap();
        for kept in ["feature(test)", "old()", "fn a()", "extern crate test", "run(9)"] {
            assert!(grafted.contains(kept), "{grafted}");
        }
        assert!(!grafted.contains("new()") && !grafted.contains("fn b()"), "{grafted}");
        assert_eq!(graft(&grafted, NEW), None);
        assert_eq!(workload(&grafted).unwrap(), workload(NEW).unwrap());
        assert_ne!(workload(&NEW.replace('9', "1")), workload(NEW));
    }

    #[test]
    fn a_benchmark_outside_a_test_module_is_not_told_from_the_library() {
        let source = "const SIZE: u8 = 9;\n#[bench] fn f(b: &mut B) { run(SIZE) }";
        assert_eq!((graft(OLD, source), workload(source)), (None, None));
    }
}
