//! Finds a crate's `#[bench]` functions, and the conditions under which they are compiled.
//!
//! Cargo does not know which libraries and binaries hold benchmarks, and an optimized build of
//! each would take minutes. So the sources are read, from the crate's root through its modules.
//! They are read as tokens, since macros define many benchmarks and declare many modules.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use fs_err as fs;
use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::condition::{Condition, arguments};
use super::dep_info::normalize;

/// Of modules and braces together. It keeps a hostile source from overflowing the stack.
const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub struct BenchFunctions {
    /// One for each `#[bench]`.
    pub conditions: Vec<Condition>,
    /// One for each sign of a `main`, which another harness than libtest needs.
    pub mains: Vec<Condition>,
}

impl BenchFunctions {
    pub fn of(crate_root: &Path) -> Self {
        if !may_have_some(crate_root) {
            return Self::default();
        }
        on_own_thread(|| {
            let mut scan = Scan::default();
            scan.file(crate_root, &crate_root.with_file_name(""), &[], 0);
            scan.found
        })
    }
}

/// The condition under which a crate asks for `#![feature(test)]`, which stable Rust refuses.
pub fn asks_for_test_feature(crate_root: &Path) -> Condition {
    let text = read_source(crate_root);
    if !text.contains("feature(") {
        return Condition::Any(Vec::new());
    }
    on_own_thread(|| {
        let tokens = Vec::from_iter(text.parse::<TokenStream>().unwrap_or_default());
        let (attributes, _) = leading_attributes(&tokens, true);
        let asking = attributes.iter().filter(|attribute| attribute.is_test_feature());
        let asking = asking.map(|attribute| attribute.condition.clone()).collect();
        Condition::All(vec![Condition::Any(asking), gate(&attributes)])
    })
}

/// The lexer keeps every text that it has read until its thread ends.
fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join().expect("reading tokens does not panic"))
}

/// Most crates have none, and a search for the text is far quicker than lexing.
fn may_have_some(crate_root: &Path) -> bool {
    let walk = walkdir::WalkDir::new(crate_root.with_file_name("")).into_iter().flatten();
    let mut sources = walk.filter(|entry| entry.path().extension().is_some_and(|it| it == "rs"));
    sources.any(|entry| {
        let text = read_source(entry.path());
        text.contains("#[bench]") || text.contains(" bench)]")
    })
}

/// A module's path may name anything, such as a device that never ends.
fn read_source(path: &Path) -> String {
    if path.is_file() { fs::read_to_string(path).unwrap_or_default() } else { String::new() }
}

struct Attribute {
    /// That of the `cfg_attr` around it.
    condition: Condition,
    tokens: Vec<TokenTree>,
}

impl Attribute {
    /// The attributes in one pair of brackets. A `cfg_attr` may hold several.
    fn read(brackets: TokenStream) -> Vec<Self> {
        let plain =
            Self { condition: Condition::All(Vec::new()), tokens: Vec::from_iter(brackets) };
        let Some(parts) = plain.list("cfg_attr") else { return vec![plain] };
        let Some((predicate, held)) = parts.split_first() else { return Vec::new() };
        let condition = Condition::parse(predicate);
        held.iter().map(|it| Self { condition: condition.clone(), tokens: it.clone() }).collect()
    }

    /// The arguments, if this is `name(...)`.
    fn list(&self, name: &str) -> Option<Vec<Vec<TokenTree>>> {
        match &self.tokens[..] {
            [TokenTree::Ident(own), TokenTree::Group(list)] if own == name => {
                Some(arguments(list.stream()))
            }
            _ => None,
        }
    }

    fn is_test_feature(&self) -> bool {
        self.list("feature").is_some_and(|names| names.iter().any(|name| is_word(name, "test")))
    }

    fn path(&self) -> Option<String> {
        match &self.tokens[..] {
            [TokenTree::Ident(name), _, value] if name == "path" => Some(unquoted(value)),
            _ => None,
        }
    }
}

fn is_word(tokens: &[TokenTree], word: &str) -> bool {
    matches!(tokens, [TokenTree::Ident(name)] if name == word)
}

fn is_punct(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == sign)
}

fn unquoted(token: &TokenTree) -> String {
    match token {
        TokenTree::Literal(text) => text.to_string().trim_matches('"').to_owned(),
        _ => String::new(),
    }
}

/// The inner or outer attributes at the start of `tokens`, and what follows them.
fn leading_attributes(mut tokens: &[TokenTree], inner: bool) -> (Vec<Attribute>, &[TokenTree]) {
    let mut attributes = Vec::new();
    loop {
        let (brackets, rest) = match tokens {
            [hash, bang, TokenTree::Group(brackets), rest @ ..]
                if inner && is_punct(hash, '#') && is_punct(bang, '!') =>
            {
                (brackets, rest)
            }
            [hash, TokenTree::Group(brackets), rest @ ..] if !inner && is_punct(hash, '#') => {
                (brackets, rest)
            }
            _ => return (attributes, tokens),
        };
        attributes.extend(Attribute::read(brackets.stream()));
        tokens = rest;
    }
}

/// What the `cfg` among `attributes` ask for.
fn gate(attributes: &[Attribute]) -> Condition {
    let predicates = attributes.iter().filter_map(|attribute| attribute.list("cfg")).flatten();
    Condition::All(predicates.map(|predicate| Condition::parse(&predicate)).collect())
}

fn ends_item(token: &TokenTree) -> bool {
    is_punct(token, ';')
        || matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
}

/// Where some tokens stand.
#[derive(Clone, Copy)]
struct Place<'a> {
    /// The folder from which `#[path]` and `include!` start.
    beside: &'a Path,
    /// The folder with the files of its modules.
    modules: &'a Path,
    gates: &'a [Condition],
    depth: usize,
}

#[derive(Default)]
struct Scan {
    found: BenchFunctions,
    seen: BTreeSet<PathBuf>,
}

impl Scan {
    fn file(&mut self, path: &Path, modules: &Path, gates: &[Condition], depth: usize) {
        if self.seen.insert(normalize(path)) {
            let tokens = read_source(path).parse().unwrap_or_default();
            self.items(tokens, Place { beside: &path.with_file_name(""), modules, gates, depth });
        }
    }

    fn items(&mut self, tokens: TokenStream, place: Place) {
        if place.depth > MAX_DEPTH {
            return;
        }
        let tokens = Vec::from_iter(tokens);
        let (inner, mut rest) = leading_attributes(&tokens, true);
        let around = [place.gates, &[gate(&inner)]].concat();
        while !rest.is_empty() {
            let (attributes, after) = leading_attributes(rest, false);
            let length = after.iter().position(ends_item).map_or(after.len(), |last| last + 1);
            let gates = [&around[..], &[gate(&attributes)]].concat();
            let within = Place { gates: &gates, depth: place.depth + 1, ..place };
            self.item(&attributes, &after[..length], within);
            rest = &after[length..];
        }
    }

    fn item(&mut self, attributes: &[Attribute], tokens: &[TokenTree], place: Place) {
        for bench in attributes.iter().filter(|attribute| is_word(&attribute.tokens, "bench")) {
            let gates = [place.gates, std::slice::from_ref(&bench.condition)].concat();
            self.found.conditions.push(Condition::All(gates));
        }
        let is_main = |token: &TokenTree| matches!(token, TokenTree::Ident(name) if name.to_string().ends_with("main"));
        if tokens.iter().any(is_main) {
            self.found.mains.push(Condition::All(place.gates.to_vec()));
        }
        match tokens {
            [.., keyword, TokenTree::Ident(name), body]
                if is_word(std::slice::from_ref(keyword), "mod") =>
            {
                self.module(name.to_string().trim_start_matches("r#"), attributes, body, place);
            }
            [TokenTree::Ident(name), _, TokenTree::Group(list), ..] if name == "include" => {
                for path in list.stream() {
                    let path = place.beside.join(unquoted(&path));
                    self.file(&path, place.modules, place.gates, place.depth);
                }
            }
            _ => {
                for token in tokens {
                    if let TokenTree::Group(group) = token {
                        self.items(group.stream(), place);
                    }
                }
            }
        }
    }

    fn module(&mut self, name: &str, attributes: &[Attribute], body: &TokenTree, place: Place) {
        let Place { gates, depth, .. } = place;
        let folder = place.modules.join(name);
        if let TokenTree::Group(body) = body {
            return self.items(body.stream(), Place { beside: &folder, modules: &folder, ..place });
        }
        for path in attributes.iter().filter_map(Attribute::path) {
            let path = place.beside.join(path);
            self.file(&path, &path.with_file_name(""), gates, depth);
        }
        for path in [folder.with_extension("rs"), folder.join("mod.rs")] {
            self.file(&path, &folder, gates, depth);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The features that each benchmark of a crate with these files lacks.
    fn missing(files: &[(&str, &str)]) -> Vec<String> {
        let home = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = home.path().join(name);
            fs::create_dir_all(path.with_file_name("")).unwrap();
            fs::write(path, text).unwrap();
        }
        let found = BenchFunctions::of(&home.path().join("lib.rs")).conditions;
        let lacks =
            |it: &Condition| Vec::from_iter(it.missing_features(&BTreeSet::new())).join(" ");
        found.iter().map(lacks).collect()
    }

    #[test]
    fn a_benchmark_has_the_conditions_of_all_that_is_around_it() {
        let root = r#"//! Not a #[bench].
            #[cfg(feature = "a")] pub(crate) mod outer;
            #[path = "odd/name.rs"] mod moved;
            macro_rules! many { ($($name:ident),*) => { $(#[bench] fn $name() {})* } }
            #[cfg_attr(feature = "d", bench)] fn either() {}
            #[cfg(feature = "e")] include!("more.rs");"#;
        let files = [
            ("lib.rs", root),
            ("outer.rs", "mod inline { mod inner; }"),
            ("outer/inline/inner/mod.rs", "#![cfg(feature = \"b\")] #[bench] fn one() {}"),
            ("odd/name.rs", "#[bench] #[cfg(feature = \"c\")] fn two() {}"),
            ("more.rs", "#[bench] fn three() {}"),
            ("main.rs", "#[bench] fn of_another_crate() {}"),
        ];
        assert_eq!(missing(&files), ["a b", "c", "", "d", "e"]);
    }

    #[test]
    fn deep_nesting_and_a_module_that_holds_itself_end() {
        let deep = format!("{}{}", "{".repeat(50_000), "}".repeat(50_000));
        let root = format!("#[path = \"lib.rs\"] mod again; #[bench] fn one() {deep}");
        assert_eq!(missing(&[("lib.rs", &root)]), [""]);
    }
}
