//! Tells the tests that a change adds to a file from the rest of the change.

use std::collections::HashSet;
use std::ops::Range;

use quote::ToTokens;
use syn::spanned::Spanned;

use super::items::is_test_only;
use super::source::idents;
use super::{FileChange, doctests, inspect_rust, paths};

/// Two more versions of a file. `None` means that it does not exist.
pub struct AddedTests {
    /// Its other lines keep their numbers.
    pub candidate_without: Option<Vec<u8>>,
    pub baseline_with: Option<Vec<u8>>,
}

/// A test function, a test module or a doctest.
struct Test {
    /// A function's or a module's path in the file, or a doctest's text.
    name: String,
    /// The path of the module that holds it.
    parent: String,
    /// From 0.
    lines: Range<usize>,
    is_doctest: bool,
}

#[derive(Default)]
struct Listing {
    tests: Vec<Test>,
    /// The path of each inline module, and the line of its closing brace.
    module_ends: Vec<(String, usize)>,
    renames_test: bool,
}

impl AddedTests {
    /// `None` if it adds none.
    pub fn of(change: &FileChange) -> Option<Self> {
        let after = str::from_utf8(change.after.as_deref()?).ok()?;
        if !paths::is_rust(&change.path) || change.is_large {
            return None;
        }
        if change.before.is_none() && paths::is_test_target(&change.path) {
            return Some(Self { candidate_without: None, baseline_with: change.after.clone() });
        }
        let before = str::from_utf8(change.before.as_deref().unwrap_or_default()).ok()?;
        let (old, new) = (Listing::of(before)?, Listing::of(after)?);
        let known = HashSet::<&str>::from_iter(old.tests.iter().map(|test| test.name.as_str()));
        let mut added = Vec::from_iter(new.tests.iter().filter(|it| !known.contains(&*it.name)));
        // A new module brings its own tests along.
        let modules = HashSet::<&str>::from_iter(added.iter().map(|test| test.name.as_str()));
        added.retain(|test| !modules.contains(&*test.parent));
        let lines = Vec::from_iter(after.split_inclusive('\n'));
        added.retain(|test| test.stands_alone(&lines));
        // An import could make `#[test]` mean something that a release build keeps.
        if added.is_empty() || new.renames_test {
            return None;
        }
        let is_added = |at: usize| added.iter().any(|test| test.lines.contains(&at));
        let kept = |(at, line): (usize, &&str)| if is_added(at) { "\n" } else { *line }.to_owned();
        let without: String = lines.iter().enumerate().map(kept).collect();
        let is_untouched = change.before.is_some() && words(&without).eq(words(before));
        Some(Self {
            candidate_without: Some(if is_untouched { before } else { &without }.into()),
            baseline_with: change
                .before
                .as_ref()
                .map(|_| old.grafted(before, &lines, &added).into()),
        })
    }
}

impl Test {
    /// Whether its lines hold nothing else. Code beside it would go unjudged.
    fn stands_alone(&self, lines: &[&str]) -> bool {
        let own = &lines[self.lines.clone()];
        if self.is_doctest {
            let is_doc = |line: &&str| ["///", "//!"].iter().any(|it| line.trim().starts_with(it));
            return own.iter().all(is_doc);
        }
        let is_one_test = |file: &syn::File| match &file.items[..] {
            [
                syn::Item::Fn(syn::ItemFn { attrs, .. })
                | syn::Item::Mod(syn::ItemMod { attrs, .. }),
            ] => file.attrs.is_empty() && is_test_only(attrs),
            _ => false,
        };
        inspect_rust(own.concat().as_bytes(), is_one_test).unwrap_or(false)
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty())
}

impl Listing {
    fn of(source: &str) -> Option<Self> {
        let list = |file: &syn::File| {
            let mut listing = Self::default();
            listing.add(&file.items, "");
            listing.tests.extend(doctests::blocks(file).into_iter().map(|(lines, name)| Test {
                name,
                parent: String::new(),
                lines: lines.start() - 1..*lines.end(),
                is_doctest: true,
            }));
            listing
        };
        inspect_rust(source.as_bytes(), list).ok()
    }

    fn add(&mut self, items: &[syn::Item], parent: &str) {
        for item in items {
            let (name, attributes) = match item {
                syn::Item::Fn(function) => (&function.sig.ident, &function.attrs),
                syn::Item::Mod(module) => (&module.ident, &module.attrs),
                syn::Item::Use(import) => {
                    let words = idents(import.to_token_stream());
                    self.renames_test |=
                        words.windows(2).any(|it| it[0] == "as" && it[1] == "test");
                    continue;
                }
                _ => continue,
            };
            let (name, span) = (format!("{parent}::{name}"), item.span());
            let is_test = match item {
                syn::Item::Mod(syn::ItemMod { content: Some((_, inner)), .. }) => {
                    self.module_ends.push((name.clone(), span.end().line - 1));
                    self.add(inner, &name);
                    is_test_only(attributes)
                }
                _ => attributes.iter().any(|attribute| attribute.path().is_ident("test")),
            };
            // A benchmark that only one side has cannot be measured.
            if is_test && !item.to_token_stream().to_string().contains("# [bench]") {
                let lines = span.start().line - 1..span.end().line;
                self.tests.push(Test { name, parent: parent.to_owned(), lines, is_doctest: false });
            }
        }
    }

    /// `source`, which this lists, with `tests` put in. Their text is in `lines`.
    fn grafted(&self, source: &str, lines: &[&str], tests: &[&Test]) -> String {
        let mut grafted = Vec::from_iter(source.lines().map(|line| format!("{line}\n")));
        grafted.push(String::new());
        for test in tests {
            let mut text = lines[test.lines.clone()].concat() + "\n";
            if test.is_doctest {
                text = text.replace("//!", "///") + "const _: () = ();\n";
            }
            let module = self.module_ends.iter().find(|(path, _)| *path == test.parent);
            let end = module.map_or(grafted.len() - 1, |(_, line)| *line);
            grafted[end].insert_str(0, &text);
        }
        grafted.concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn versions(path: &str, before: Option<&str>, after: &str) -> Option<[Option<String>; 2]> {
        let (path, before, after) = (path.to_owned(), before.map(Into::into), Some(after.into()));
        let added = AddedTests::of(&FileChange { path, before, after, is_large: false })?;
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Some([added.candidate_without.map(text), added.baseline_with.map(text)])
    }

    #[test]
    fn an_added_test_leaves_the_candidate_and_joins_the_baseline() {
        let before = "fn f() { 1 }\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() {}\n}\n";
        let after = before.replace('1', "2").replace("\n}", "\n    #[test]\n    fn b() {}\n}");
        let [without, with] = versions("src/lib.rs", Some(before), &after).unwrap();
        assert_eq!(without.unwrap(), before.replace('1', "2").replace("\n}", "\n\n\n}"));
        assert_eq!(with.unwrap(), after.replace('2', "1").replace("b() {}\n", "b() {}\n\n"));
    }

    #[test]
    fn modules_doctests_and_files_count_and_an_edit_does_not() {
        for test in
            ["#[cfg(test)]\nmod new {\n#[test] fn t() {}\n}\n", "/// ```\n/// f();\n/// ```\n"]
        {
            let [without, with] =
                versions("src/a.rs", Some("fn f() {}\n"), &format!("{test}fn f() {{}}\n")).unwrap();
            assert_eq!(without.unwrap(), "fn f() {}\n");
            assert_eq!(with.unwrap().matches(test).count(), 1);
        }
        assert_eq!(versions("tests/new.rs", None, "x"), Some([None, Some("x".to_owned())]));
        assert_eq!(versions("src/a.rs", Some("#[test] fn t() { a }"), "#[test] fn t() {}"), None);
        for hiding in ["#[test] fn t() {} impl A {}", "use a::b as test;\n#[test]\nfn t() {}"] {
            assert_eq!(versions("src/a.rs", Some(""), hiding), None, "{hiding}");
        }
    }
}
