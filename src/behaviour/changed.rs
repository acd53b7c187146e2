//! The code that a patch changes, and how much of it has run.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::outline::{self, Item, Kind};
use crate::guard::{Counts, FileChange, changed_lines, protected};
use crate::record::{ChangedFunction, Lines, Side, Sides};

/// Contents by path.
pub type Sources = BTreeMap<String, Vec<u8>>;

#[derive(Clone)]
pub struct ChangedCode {
    /// The Rust sources that the patch changes, by their paths.
    files: BTreeMap<String, File>,
    parts: Vec<Part>,
}

#[derive(Clone)]
struct File {
    /// Where lines were removed, the other side has the line after them.
    lines: Sides<BTreeSet<usize>>,
    /// The candidate's new lines that have more than brackets.
    statements: BTreeSet<usize>,
}

/// A function, constant, macro or included file that the patch changes.
#[derive(Clone)]
struct Part {
    changed: ChangedFunction,
    /// It has been reached if one of these functions has run.
    witnesses: Vec<Lines>,
}

/// Whether a line can bear on what the code does.
fn is_code(line: &str) -> bool {
    static INERT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(#\[(inline|cold|must_use)\b[^\]]*\]\s*)*(//.*)?$").expect("a valid pattern")
    });
    !INERT.is_match(line)
}

fn lines_of(path: &str, item: &Item) -> Lines {
    Lines { path: path.to_owned(), first: *item.lines.start(), last: *item.lines.end() }
}

impl ChangedCode {
    /// `sources` reads the candidate's Rust sources. It is called only if a definition has changed.
    pub fn new(changes: &[FileChange], sources: impl FnOnce() -> Sources) -> Self {
        let all = LazyCell::new(|| {
            let of_file = |(path, text): (String, Vec<u8>)| {
                outline::items(&text).into_iter().map(move |item| (path.clone(), item))
            };
            Vec::from_iter(sources().into_iter().flat_map(of_file))
        });
        let (mut files, mut parts) = (BTreeMap::new(), Vec::new());
        for change in changes.iter().filter(|it| protected(&it.path).is_none()) {
            let path = &change.path;
            if !path.ends_with(".rs") {
                let name = path.rsplit('/').next().unwrap_or(path).to_owned();
                let (witnesses, lines) =
                    (users(&all, &name), Lines { path: path.clone(), first: 1, last: 1 });
                parts.push(Part { changed: ChangedFunction { name, lines }, witnesses });
                continue;
            }
            let (file, items) = File::new(change);
            files.insert(path.clone(), file);
            for item in items {
                let lines = lines_of(path, &item);
                let witnesses = match item.kind {
                    Kind::Function => vec![lines.clone()],
                    Kind::ConstFunction => {
                        [vec![lines.clone()], users_while_compiling(&all, &item.name)].concat()
                    }
                    Kind::Definition => users(&all, &item.name),
                };
                parts.push(Part { changed: ChangedFunction { name: item.name, lines }, witnesses });
            }
        }
        // What no function uses is dead, or else public. The probe reads public constants itself.
        parts.retain(|part| !part.witnesses.is_empty());
        Self { files, parts }
    }

    pub fn parts(&self) -> impl Iterator<Item = &ChangedFunction> {
        self.parts.iter().map(|part| &part.changed)
    }

    /// Whether nothing that changed can be told to have run, as with a type or a profile.
    pub fn is_nameless(&self) -> bool {
        self.parts.is_empty()
    }

    /// Whether a function on these lines of `side` holds a change, or uses one.
    pub fn is_near(&self, side: Side, path: &str, first: usize, last: usize) -> bool {
        let holds = |file: &File| file.lines.on(side).range(first..=last.max(first)).count() > 0;
        let is_it = |it: &Lines| it.path == path && (it.first..=it.last).contains(&first);
        self.files.get(path).is_some_and(holds)
            || (side == Side::Candidate
                && self.parts.iter().flat_map(|it| &it.witnesses).any(is_it))
    }

    /// How many of the new lines `counts` has seen to run, and those that it has not.
    pub fn lines(&self, counts: &Counts) -> (usize, Vec<Lines>) {
        let (mut reached, mut missed) = (0, Vec::<Lines>::new());
        let unreached = self.unreached(counts);
        for (path, file) in &self.files {
            let run = counts.lines_run(path);
            reached += file.statements.intersection(&run).count();
            let is_missed = |line: &usize| {
                let holds = |it: &Lines| it.path == *path && (it.first..=it.last).contains(line);
                unreached.iter().any(|it| holds(&it.lines)) || counts.is_skipped(path, *line)
            };
            for line in file.statements.difference(&run).copied().filter(is_missed) {
                match missed.last_mut() {
                    Some(last) if last.path == *path && line <= last.last + 2 => last.last = line,
                    _ => missed.push(Lines { path: path.clone(), first: line, last: line }),
                }
            }
        }
        (reached, missed)
    }

    /// The changed functions and definitions of which `counts` has seen nothing run.
    pub fn unreached(&self, counts: &Counts) -> Vec<ChangedFunction> {
        let has_run = |it: &Lines| counts.total_within(&it.path, it.first..=it.last) > 0;
        let unreached = self.parts.iter().filter(|part| !part.witnesses.iter().any(has_run));
        unreached.map(|part| part.changed.clone()).collect()
    }
}

/// The functions that mention `name`, or a definition that leads to it.
fn users(all: &[(String, Item)], name: &str) -> Vec<Lines> {
    let (mut names, mut pending, mut found) = (BTreeSet::from([name]), vec![name], Vec::new());
    while let Some(name) = pending.pop() {
        for (path, item) in all.iter().filter(|(_, item)| item.mentions.contains(name)) {
            if item.kind != Kind::Definition {
                found.push(lines_of(path, item));
            }
            if item.kind != Kind::Function && names.insert(&item.name) {
                pending.push(&item.name);
            }
        }
    }
    found
}

/// The users of the constants that the `const fn` called `name` helps to work out.
fn users_while_compiling(all: &[(String, Item)], name: &str) -> Vec<Lines> {
    let (mut names, mut pending, mut found) = (BTreeSet::from([name]), vec![name], Vec::new());
    while let Some(name) = pending.pop() {
        for (_, item) in all.iter().filter(|(_, item)| item.mentions.contains(name)) {
            match item.kind {
                Kind::Definition => found.extend(users(all, &item.name)),
                Kind::ConstFunction if names.insert(&item.name) => pending.push(&item.name),
                _ => {}
            }
        }
    }
    found
}

impl File {
    /// Also gives the candidate's items that hold a change.
    fn new(change: &FileChange) -> (Self, Vec<Item>) {
        let (after, edits) =
            (change.after.as_deref().unwrap_or_default(), changed_lines(change, is_code));
        let text = String::from_utf8_lossy(after);
        let texts = Vec::from_iter(text.lines());
        let new_lines =
            BTreeSet::from_iter(edits.iter().flat_map(|edit| edit.candidate.lines.clone()));
        let is_changed = |item: &Item| {
            // Lines that were removed just before an item were not its own.
            let inside = item.lines.start() + 1..=*item.lines.end();
            new_lines.range(item.lines.clone()).next().is_some()
                || edits
                    .iter()
                    .any(|it| it.candidate.lines.is_empty() && inside.contains(&it.candidate.start))
        };
        let of_side = |side| {
            let all = edits.iter().map(|edit| edit.on(side));
            all.flat_map(|it| it.lines.iter().copied().chain([it.start])).collect()
        };
        let has_words = |line: &usize| texts[line - 1].contains(char::is_alphanumeric);
        let statements = new_lines.iter().copied().filter(has_words).collect();
        let items = outline::items(after).into_iter().filter(is_changed).collect();
        (Self { lines: Sides::of(of_side), statements }, items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each changed part with the first lines of its witnesses, once `OLD` in `source` is replaced.
    fn parts(source: &str) -> Vec<(String, Vec<usize>)> {
        let (path, after) = ("src/lib.rs".to_owned(), source.replace("OLD", "NEW").into_bytes());
        let change = FileChange {
            path: path.clone(),
            before: Some(source.into()),
            after: Some(after.clone()),
            is_large: false,
        };
        let code = ChangedCode::new(&[change], || [(path, after)].into());
        let first_lines = |part: &Part| part.witnesses.iter().map(|it| it.first).collect();
        code.parts.iter().map(|part| (part.changed.name.clone(), first_lines(part))).collect()
    }

    #[test]
    fn each_kind_of_change_names_the_functions_that_show_it() {
        for (source, name, witnesses) in [
            ("#[inline] fn f() { OLD }", "f", vec![1]),
            ("const A: u8 = OLD;\nconst B: u8 = A;\nfn f() { B }\nfn g() {}", "A", vec![3]),
            (
                "const fn c() { OLD }\nstatic T: u8 = c();\nfn f() { T }\nfn g() { c() }",
                "c",
                vec![1, 3],
            ),
            ("macro_rules! m { () => { OLD } }\nfn f() { m!() }", "m", vec![2]),
            (
                "macro_rules! m { ($t:ty) => {\nfn f(g: fn()) -> $t { OLD }\nfn h() {} } }",
                "f",
                vec![2],
            ),
        ] {
            assert_eq!(parts(source), [(name.to_owned(), witnesses)], "{source}");
        }
    }

    #[test]
    fn hints_comments_tests_and_unused_constants_need_not_run() {
        for source in [
            "#[inline(OLD)] // OLD\nfn f() {}",
            "#[cfg(test)] mod tests { fn f() { OLD } }",
            "pub const A: u8 = OLD;",
        ] {
            assert_eq!(parts(source), [], "{source}");
        }
    }
}
