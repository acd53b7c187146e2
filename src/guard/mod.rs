//! Screens a change for the ways in which an edit can game the harness.
//!
//! Both sides of each changed source are listed as *uses* of what the rules look for, and only
//! the uses that the change adds are findings. A scan can be evaded, so the evaluator backs these
//! rules up at run time.

mod added_tests;
mod catalog;
mod compare;
mod constants;
mod counts;
mod doctests;
mod executed;
mod generated;
mod items;
mod lines;
mod names;
mod paths;
mod source;
#[cfg(test)]
mod tests;
mod tokens;
mod unsafe_conditions;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use git2::Oid;

pub use added_tests::AddedTests;
pub use counts::Counts;
pub use executed::{Edit, Work};
pub use generated::{GENERATED, is_generated};
pub(crate) use items::is_test_only;
pub use lines::changed_lines;
pub use paths::{CARGO_SETTING, changed_settings, is_among, protected};

use crate::job::Rule;
use crate::record::{GuardAction, GuardFinding};
use crate::workspace::Trees;

/// The rule that an edit to a [`protected`] file breaks. No job can allow it.
pub const PROTECTED_FILE: &str = "protected-file";
/// The rule of a note that only a person can settle. It never blocks.
pub const UNSAFE_CONDITION: &str = "unsafe-condition";

/// One file on both sides of a change. `None` means that it does not exist on that side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    /// Relative to the tree's root, with `/` separators.
    pub path: String,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    /// The sides differ, and one is too large to load. That side is given as empty.
    pub is_large: bool,
}

impl FileChange {
    /// The file at `path`, which differs between the trees `old` and `new`.
    pub fn between(trees: &Trees, old: Oid, new: Oid, path: &Path) -> anyhow::Result<Self> {
        let side = |tree| match trees.entry(tree, path) {
            Some(entry) if trees.is_large(entry)? => anyhow::Ok((Some(Vec::new()), true)),
            _ => Ok((trees.read(tree, path)?, false)),
        };
        let (before, was_large) = side(old)?;
        let (after, is_large) = side(new)?;
        let path = path.to_string_lossy().into_owned();
        Ok(Self { path, before, after, is_large: was_large || is_large })
    }

    /// The change that leads back.
    pub fn undone(&self) -> Self {
        Self { before: self.after.clone(), after: self.before.clone(), ..self.clone() }
    }
}

/// The rest of the tree, where aliases, macros and types are looked up.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// Every file of the tree before the change.
    pub paths: &'a [String],
    /// Reads one of `paths`.
    pub read: &'a dyn Fn(&str) -> Option<Vec<u8>>,
}

/// Who wrote a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    /// Findings reject the change, unless the job allows their rule.
    Proposer,
    /// Findings are notes for the reviewer.
    Person,
}

impl Author {
    /// What a finding under `rule` does to this author's change.
    pub fn action(self, rule: Rule, allow: &[Rule]) -> GuardAction {
        if allow.contains(&rule) { GuardAction::Allowed } else { self.objection() }
    }

    fn objection(self) -> GuardAction {
        match self {
            Self::Proposer => GuardAction::Blocked,
            Self::Person => GuardAction::Noted,
        }
    }
}

/// One occurrence of something that a rule looks for.
#[derive(Clone, Debug)]
struct Use {
    rule: Rule,
    /// Equal for two occurrences of the same thing, wherever they stand.
    key: String,
    line: usize,
    /// A noun phrase, such as "an `unsafe` block".
    what: String,
}

/// One way in which a change breaks a rule.
struct Difference {
    rule: Rule,
    path: String,
    line: Option<usize>,
    /// A verb phrase, such as "adds `unsafe` code".
    deed: String,
}

impl Difference {
    fn finding(self, allow: &[Rule], author: Author) -> GuardFinding {
        GuardFinding {
            rule: self.rule.as_str().to_owned(),
            path: self.path,
            line: self.line,
            message: format!("{}; {}", self.deed, catalog::reason(self.rule)),
            action: author.action(self.rule, allow),
        }
    }
}

/// Everything in `changes` that breaks a rule, in order of path and line.
pub fn screen(
    changes: &[FileChange],
    surroundings: Surroundings,
    allow: &[Rule],
    author: Author,
) -> Vec<GuardFinding> {
    let mut findings = Vec::new();
    let mut packages: BTreeMap<&str, Vec<&FileChange>> = BTreeMap::new();
    let roots = paths::package_roots(surroundings.paths);
    for change in changes.iter().filter(|change| change.is_large || change.before != change.after) {
        // A person may have run the generator.
        let is_generated =
            author == Author::Proposer && is_generated(&change.path, surroundings.read);
        match protected(&change.path).or(is_generated.then_some(GENERATED)) {
            Some(reason) => findings.extend(paths::finding(change, reason, allow, author)),
            None => {
                findings.extend(unsafe_conditions::findings(change));
                packages.entry(paths::package_of(&change.path, &roots)).or_default().push(change)
            }
        }
    }
    let changed: HashSet<&str> = packages.values().flatten().map(|change| &*change.path).collect();
    let mut sources: HashMap<&str, Vec<&str>> = HashMap::new();
    for path in surroundings.paths.iter().filter(|path| paths::is_rust(path)) {
        if !changed.contains(path.as_str()) && protected(path).is_none() {
            sources.entry(paths::package_of(path, &roots)).or_default().push(path);
        }
    }
    for (package, changes) in packages {
        let unchanged: Vec<Vec<u8>> =
            sources.remove(package).into_iter().flatten().filter_map(surroundings.read).collect();
        let differences =
            source::on_parser_thread(|| compare::differences(&changes, &unchanged, author));
        findings
            .extend(differences.into_iter().map(|difference| difference.finding(allow, author)));
    }
    findings.sort_by(|a, b| (&a.path, a.line, &a.rule).cmp(&(&b.path, b.line, &b.rule)));
    findings.dedup_by(|a, b| (&a.path, a.line, &a.rule) == (&b.path, b.line, &b.rule));
    findings
}

/// Parses untrusted Rust within the screen's limits, and gives what `look` finds in it. The error
/// completes a sentence about the file.
pub fn inspect_rust<T: Send>(
    bytes: &[u8],
    look: impl FnOnce(&syn::File) -> T + Send,
) -> Result<T, String> {
    source::on_parser_thread(|| match source::Source::parse(bytes) {
        Ok(source) => Ok(look(&source.file)),
        Err(source::Unreadable { line: Some(line), problem }) => {
            Err(format!("{problem} at line {line}"))
        }
        Err(source::Unreadable { line: None, problem }) => Err(problem),
    })
}
