//! The code that a patch changes, and how much of it has run.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use syn::spanned::Spanned;
use syn::visit::{self, Visit};

use crate::guard::{Counts, FileChange, changed_lines, inspect_rust, is_test_only, protected};
use crate::record::{ChangedFunction, Lines, Side, Sides};

/// The Rust sources that a patch changes, by their paths.
pub struct ChangedCode(BTreeMap<String, File>);

struct File {
    /// Where lines were removed, the other side has the line after them.
    lines: Sides<BTreeSet<usize>>,
    /// The candidate's functions that hold one of its `lines`.
    functions: Vec<Function>,
    /// The candidate's new lines that have more than brackets.
    statements: BTreeSet<usize>,
}

struct Function {
    name: String,
    lines: RangeInclusive<usize>,
    /// It may run only in the compiler, where nothing counts it.
    is_private_const: bool,
}

/// Whether a line can bear on what the code does.
fn is_code(line: &str) -> bool {
    !line.is_empty()
        && !["//", "#[inline", "#[cold", "#[must_use"].iter().any(|it| line.starts_with(it))
}

impl ChangedCode {
    pub fn new(changes: &[FileChange]) -> Self {
        let is_source =
            |it: &&FileChange| it.path.ends_with(".rs") && protected(&it.path).is_none();
        Self(changes.iter().filter(is_source).map(|it| (it.path.clone(), File::new(it))).collect())
    }

    /// Whether a function on these lines of `side` holds a change, or may use one in its file.
    pub fn is_near(&self, side: Side, path: &str, first: usize, last: usize) -> bool {
        self.0.get(path).is_some_and(|file| {
            file.functions.is_empty()
                || file.lines.on(side).range(first..=last.max(first)).next().is_some()
        })
    }

    /// How many of the new lines `counts` has seen to run, and those that it has not.
    pub fn lines(&self, counts: &Counts) -> (usize, Vec<Lines>) {
        let (mut reached, mut missed) = (0, Vec::<Lines>::new());
        for (path, file) in &self.0 {
            let run = counts.lines_run(path);
            reached += file.statements.intersection(&run).count();
            let is_missed = |line: &usize| {
                let mut around = file.functions.iter().filter(|it| it.lines.contains(line));
                let is_in_unrun = around.any(|it| !it.is_private_const && !it.has_run(&run));
                is_in_unrun || counts.is_skipped(path, *line)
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

    /// The changed functions of which `counts` has seen nothing run.
    pub fn unreached(&self, counts: &Counts) -> Vec<ChangedFunction> {
        let mut unreached = Vec::new();
        for (path, file) in &self.0 {
            let run = counts.lines_run(path);
            let functions =
                file.functions.iter().filter(|it| !it.is_private_const && !it.has_run(&run));
            unreached.extend(functions.map(|it| ChangedFunction {
                name: it.name.clone(),
                lines: Lines {
                    path: path.clone(),
                    first: *it.lines.start(),
                    last: *it.lines.end(),
                },
            }));
        }
        unreached
    }
}

impl Function {
    fn has_run(&self, lines_run: &BTreeSet<usize>) -> bool {
        lines_run.range(self.lines.clone()).next().is_some()
    }
}

impl File {
    fn new(change: &FileChange) -> Self {
        let (after, edits) =
            (change.after.as_deref().unwrap_or_default(), changed_lines(change, is_code));
        let text = String::from_utf8_lossy(after);
        let texts = Vec::from_iter(text.lines());
        let new_lines =
            BTreeSet::from_iter(edits.iter().flat_map(|edit| edit.candidate.lines.clone()));
        let is_changed = |function: &Function| {
            // Lines that were removed just before a function were not its own.
            let inside = function.lines.start() + 1..=*function.lines.end();
            new_lines.range(function.lines.clone()).next().is_some()
                || edits
                    .iter()
                    .any(|it| it.candidate.lines.is_empty() && inside.contains(&it.candidate.start))
        };
        let find = |file: &syn::File| {
            let mut finder = Functions(Vec::new());
            finder.visit_file(file);
            finder.0
        };
        let mut functions = inspect_rust(after, find).unwrap_or_default();
        functions.retain(is_changed);
        let of_side = |side| {
            let all = edits.iter().map(|edit| edit.on(side));
            all.flat_map(|it| it.lines.iter().copied().chain([it.start])).collect()
        };
        let has_words = |line: &usize| texts[line - 1].contains(char::is_alphanumeric);
        let statements = new_lines.iter().copied().filter(has_words).collect();
        Self { lines: Sides::of(of_side), functions, statements }
    }
}

struct Functions(Vec<Function>);

impl Functions {
    fn add(&mut self, signature: &syn::Signature, body: &syn::Block, is_public: bool) {
        self.0.push(Function {
            name: signature.ident.to_string(),
            lines: signature.span().start().line..=body.brace_token.span.close().end().line,
            is_private_const: signature.constness.is_some() && !is_public,
        });
    }
}

impl Visit<'_> for Functions {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if !is_test_only(&module.attrs) {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_item_fn(&mut self, function: &syn::ItemFn) {
        if !is_test_only(&function.attrs) {
            self.add(
                &function.sig,
                &function.block,
                matches!(function.vis, syn::Visibility::Public(_)),
            );
            visit::visit_item_fn(self, function);
        }
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        if !is_test_only(&function.attrs) {
            self.add(
                &function.sig,
                &function.block,
                matches!(function.vis, syn::Visibility::Public(_)),
            );
            visit::visit_impl_item_fn(self, function);
        }
    }

    fn visit_trait_item_fn(&mut self, function: &syn::TraitItemFn) {
        if let Some(body) = &function.default {
            self.add(&function.sig, body, true);
        }
    }
}
