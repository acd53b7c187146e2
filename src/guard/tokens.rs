//! The rules that work on tokens, and so reach into macros, which have no syntax tree.

use std::collections::{BTreeSet, HashMap};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::names::{Imports, Names, read_static};
use super::source::{Path, group, idents, is_punct, is_separator, line_of, read_paths, word};
use super::{Use, catalog};
use crate::job::Rule;

pub(super) fn uses(tokens: &TokenStream, names: &Names) -> Vec<Use> {
    let mut imports = Imports::default();
    imports.add(tokens.clone());
    let mut scanner =
        Scanner { names, imports, macro_rules: HashMap::new(), expanding: 0, uses: Vec::new() };
    scanner.scan(tokens.clone(), Place::Code);
    scanner.uses
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Code,
    /// The body or the arguments of one of the package's macros, which can join tokens into names.
    Macro,
}

struct Scanner<'a> {
    names: &'a Names,
    imports: Imports,
    /// The rules that each macro's body breaks.
    macro_rules: HashMap<String, BTreeSet<Rule>>,
    expanding: usize,
    uses: Vec<Use>,
}

fn contents(token: Option<&TokenTree>) -> Option<TokenStream> {
    match token? {
        TokenTree::Group(group) => Some(group.stream()),
        _ => None,
    }
}

/// The text from the start of `tokens` to the end of their first block or statement.
fn through_block(tokens: &[TokenTree]) -> String {
    let ends = |token| group(Some(token), Delimiter::Brace).is_some() || is_punct(Some(token), ';');
    let length = tokens.iter().take(256).position(ends).map_or(256, |last| last + 1);
    essence(tokens.iter().take(length).cloned().collect())
}

/// `tokens` as text, without doc comments and without the `unsafe` of inner blocks. Taking either
/// away leaves the same code.
fn essence(tokens: TokenStream) -> String {
    let (mut text, mut tokens) = (String::new(), tokens.into_iter().peekable());
    let is_doc = |token: &TokenTree| {
        let inner = group(Some(token), Delimiter::Bracket).and_then(|it| it.into_iter().next());
        word(inner.as_ref()).is_some_and(|first| first == "doc")
    };
    while let Some(token) = tokens.next() {
        let is_block = group(tokens.peek(), Delimiter::Brace).is_some();
        text += &match token {
            _ if is_punct(Some(&token), '#') && tokens.next_if(is_doc).is_some() => continue,
            TokenTree::Ident(name) if name == "unsafe" && is_block => {
                essence(contents(tokens.next().as_ref()).unwrap_or_default())
            }
            TokenTree::Group(inner) => {
                format!("{:?}({}) ", inner.delimiter(), essence(inner.stream()))
            }
            other => format!("{other} "),
        };
    }
    text
}

/// The words that start an item. Moving an attribute to another item changes them, and editing
/// the item's body does not.
fn head(item: &[TokenTree]) -> String {
    item.iter().take(8).map_while(|token| word(Some(token))).collect::<Vec<_>>().join(" ")
}

/// The words of a macro's body that stand outside the functions that it defines. rustc counts those
/// as one piece.
fn outside_functions(body: TokenStream) -> Vec<String> {
    let (mut words, mut in_signature) = (Vec::new(), false);
    let mut tokens = body.into_iter().peekable();
    while let Some(token) = tokens.next() {
        match token {
            // With no name after it, `fn` starts the type of a function pointer.
            TokenTree::Ident(word) if word == "fn" => {
                in_signature |= group(tokens.peek(), Delimiter::Parenthesis).is_none();
            }
            TokenTree::Group(block) if block.delimiter() == Delimiter::Brace && in_signature => {
                in_signature = false;
            }
            TokenTree::Group(inner) => words.extend(outside_functions(inner.stream())),
            other => {
                in_signature &= !is_punct(Some(&other), ';');
                words.push(other.to_string());
            }
        }
    }
    words
}

impl Scanner<'_> {
    fn push(&mut self, rule: Rule, line: usize, key: String, what: impl Into<String>) {
        self.uses.push(Use { rule, key, line, what: what.into() });
    }

    fn scan(&mut self, tokens: TokenStream, place: Place) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let mut at = 0;
        let mut importing = false;
        while let Some(token) = tokens.get(at) {
            let before = |distance| at.checked_sub(distance).and_then(|at| tokens.get(at));
            importing &= !is_punct(Some(token), ';');
            at = match token {
                TokenTree::Group(inner) => {
                    let marked = is_punct(before(1), '#')
                        || (is_punct(before(1), '!') && is_punct(before(2), '#'));
                    // A macro can put the `#` in front of brackets that it is handed.
                    if inner.delimiter() == Delimiter::Bracket && (marked || place == Place::Macro)
                    {
                        self.attribute(inner.stream(), &tokens[at + 1..], marked);
                    }
                    self.scan(inner.stream(), if marked { Place::Code } else { place });
                    at + 1
                }
                TokenTree::Ident(_) if is_punct(before(1), '\'') => at + 1,
                TokenTree::Ident(_) if is_punct(before(1), '.') && !is_punct(before(2), '.') => {
                    let name = word(Some(token)).unwrap_or_default();
                    if let Some(rule) = catalog::rule_of_method(&name) {
                        self.push(rule, line_of(token), name.clone(), format!("`.{name}()`"));
                    }
                    at + 1
                }
                TokenTree::Ident(ident) if ident == "use" => {
                    importing = true;
                    at + 1
                }
                TokenTree::Ident(ident) if is_punct(before(1), '$') && ident != "crate" => at + 1,
                TokenTree::Ident(_) => self
                    .keyword(&tokens, at)
                    .unwrap_or_else(|| self.paths(&tokens, at, place, importing)),
                _ => at + 1,
            };
        }
    }

    /// Handles a word that starts a declaration, and returns the index to go on from.
    fn keyword(&mut self, tokens: &[TokenTree], at: usize) -> Option<usize> {
        let line = line_of(&tokens[at]);
        match word(tokens.get(at))?.as_str() {
            "unsafe" => {
                self.push(Rule::Unsafe, line, through_block(&tokens[at..]), "`unsafe` code");
            }
            "static" => {
                let (name, parts) = read_static(tokens, at)?;
                if self.names.is_state(&name, &parts) {
                    let what = format!("the static `{name}`, which is not provably constant");
                    self.push(Rule::GlobalState, line, format!("{name}: {parts:?}"), what);
                }
            }
            "extern" if word(tokens.get(at + 1)).is_none_or(|next| next != "crate") => {
                let block =
                    at + 1 + usize::from(matches!(tokens.get(at + 1), Some(TokenTree::Literal(_))));
                group(tokens.get(block), Delimiter::Brace)?;
                self.push(Rule::Symbols, line, through_block(&tokens[at..]), "an `extern` block");
            }
            "macro_rules" if is_punct(tokens.get(at + 1), '!') => {
                let name = word(tokens.get(at + 2))?;
                let body = contents(tokens.get(at + 3))?;
                if catalog::is_assertion(&name) {
                    self.push(
                        Rule::Assertions,
                        line,
                        format!("{name} {body}"),
                        format!("a macro named `{name}`"),
                    );
                }
                let uncounted = outside_functions(body.clone());
                if uncounted.iter().any(|it| ["if", "match", "while", "else"].contains(&&**it)) {
                    let what = format!(
                        "branches in the macro `{name}!`, where coverage cannot see whether a \
                         check runs them (use a function)"
                    );
                    let key = format!("{name} {}", uncounted.join(" "));
                    self.push(Rule::BenchmarkOnly, line, key, what);
                }
                self.scan(body, Place::Macro);
                return Some(at + 4);
            }
            _ => return None,
        }
        Some(at + 1)
    }

    /// `governed` starts with the item that the attribute is on.
    fn attribute(&mut self, tokens: TokenStream, governed: &[TokenTree], marked: bool) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let Some(name) = word(tokens.first()) else { return };
        let line = line_of(&tokens[0]);
        let arguments = contents(tokens.get(1));
        match (name.as_str(), arguments) {
            ("unsafe", Some(inner)) => self.attribute(inner, governed, marked),
            ("cfg" | "cfg_attr", Some(arguments)) => {
                let arguments: Vec<TokenTree> = arguments.into_iter().collect();
                let mut parts = arguments.split(|token| is_punct(Some(token), ','));
                let condition = parts.next().unwrap_or_default().iter().cloned().collect();
                self.condition(condition, line, &head(governed));
                for part in parts {
                    self.attribute(part.iter().cloned().collect(), governed, marked);
                }
            }
            // Unmarked, `[path]` is more likely an index.
            _ if !marked && tokens.len() == 1 => {}
            _ => {
                if let Some(rule) = catalog::rule_of_attribute(&name) {
                    let mut key = tokens.iter().cloned().collect::<TokenStream>().to_string();
                    if rule == Rule::Symbols {
                        key += &head(governed);
                    }
                    self.push(rule, line, key, format!("`#[{name}]`"));
                }
            }
        }
    }

    fn condition(&mut self, condition: TokenStream, line: usize, governed: &str) {
        let words = idents(condition.clone());
        let text = condition.to_string();
        if text.contains('$')
            || !words.iter().all(|word| catalog::is_neutral_condition(&word.to_string()))
        {
            let what = format!("code that depends on `cfg({})`", text.replace(" (", "("));
            self.push(Rule::BuildConditions, line, format!("{text} {governed}"), what);
        }
    }

    /// Handles the path or `use` tree at `tokens[at]`, and returns the index to go on from.
    fn paths(&mut self, tokens: &[TokenTree], at: usize, place: Place, importing: bool) -> usize {
        let mut paths = Vec::new();
        let end = read_paths(tokens, at, &[], &mut paths).max(at + 1);
        let arguments = contents(tokens.get(end + 1)).filter(|_| is_punct(tokens.get(end), '!'));
        let called = group(tokens.get(end), Delimiter::Parenthesis).is_some()
            || (end >= 2 && is_separator(tokens, end - 2));
        for path in &paths {
            self.state(path, place);
            if let Some(arguments) = &arguments {
                if self.invocation(path, arguments) {
                    self.scan(arguments.clone(), Place::Macro);
                    return end + 2;
                }
                continue;
            }
            let name = &path.segments[0];
            let alone = path.segments.len() == 1;
            if alone && place == Place::Macro && catalog::is_fragment(name) {
                let what = format!("`{name}` as a fragment for a macro to complete");
                self.push(Rule::Unscreened, path.line, name.clone(), what);
            }
            if let Some(name) =
                path.rename.as_ref().filter(|name| importing && catalog::is_assertion(name))
            {
                self.push(
                    Rule::Assertions,
                    path.line,
                    name.clone(),
                    format!("an import named `{name}`"),
                );
            }
            // A lone lower-case word is a variable, whatever modules are imported.
            if !alone || called || importing || name.starts_with(char::is_uppercase) {
                self.resolved(path, contents(tokens.get(end)));
            }
        }
        end
    }

    fn state(&mut self, path: &Path, place: Place) {
        for name in &path.segments {
            if self.names.is_stateful_static(name) {
                let what = format!("a use of the static `{name}`, which is not provably constant");
                self.push(Rule::GlobalState, path.line, name.clone(), what);
            } else if place == Place::Macro && self.names.is_cell(name) {
                self.push(
                    Rule::GlobalState,
                    path.line,
                    name.clone(),
                    format!("`{name}` inside a macro"),
                );
            }
        }
    }

    /// Handles `path!(arguments)`, and returns whether the macro is the package's own.
    fn invocation(&mut self, path: &Path, arguments: &TokenStream) -> bool {
        let Some(last) = path.segments.last() else { return false };
        let mut own = false;
        let names = self.names;
        for name in names.originals(last).chain([last]).collect::<BTreeSet<_>>() {
            if names.macros.contains_key(name) {
                own = true;
                for rule in self.rules_of_macro(name) {
                    let what = format!("a call of `{name}!`, whose body breaks this rule");
                    self.push(rule, path.line, format!("{name}!"), what);
                }
            }
            if name == "cfg" {
                self.condition(arguments.clone(), path.line, "");
            } else {
                // The standard macros need no import.
                let segments = vec!["std".to_owned(), name.clone()];
                self.resolved(
                    &Path { segments, rename: None, line: path.line },
                    Some(arguments.clone()),
                );
            }
        }
        if last != "cfg" {
            self.resolved(path, Some(arguments.clone()));
        }
        own
    }

    fn rules_of_macro(&mut self, name: &str) -> BTreeSet<Rule> {
        const MAX_EXPANSION_DEPTH: usize = 32;
        if let Some(rules) = self.macro_rules.get(name) {
            return rules.clone();
        }
        if self.expanding == MAX_EXPANSION_DEPTH {
            return BTreeSet::from([Rule::Unscreened]);
        }
        // The entry stops a macro that calls itself.
        self.macro_rules.insert(name.to_owned(), BTreeSet::new());
        let outer = std::mem::take(&mut self.uses);
        self.expanding += 1;
        for body in &self.names.macros[name] {
            self.scan(body.clone(), Place::Macro);
        }
        self.expanding -= 1;
        let inner = std::mem::replace(&mut self.uses, outer);
        let rules: BTreeSet<Rule> = inner.iter().map(|found| found.rule).collect();
        self.macro_rules.insert(name.to_owned(), rules.clone());
        rules
    }

    fn resolved(&mut self, path: &Path, arguments: Option<TokenStream>) {
        let meanings = self.names.resolve(&path.segments, &self.imports);
        let found = meanings.iter().find_map(|full| Some((catalog::rule_of_path(full)?, full)));
        if let Some((rule, full)) = found {
            let full = full.join("::");
            // Reading another variable or file is a new use.
            let literals = arguments
                .into_iter()
                .flatten()
                .filter(|token| matches!(token, TokenTree::Literal(_)));
            let key = format!("{full} {}", literals.collect::<TokenStream>());
            self.push(rule, path.line, key, format!("`{full}`"));
        }
    }
}
