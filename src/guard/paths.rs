//! Rules that need only a file's path.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::{Author, FileChange, PROTECTED_FILE};
use crate::files::check_path;
use crate::job::Rule;
use crate::record::{GuardAction, GuardFinding};
use crate::workspace::is_credential;

/// Why a file that cargo's settings include or run is protected, whatever its name.
pub const CARGO_SETTING: &str = "cargo's settings name it, so it decides what is built, and how";
const TESTS: &str = "tests judge the change";

/// Why a proposer may never edit `path`, whatever the job's globs say.
pub fn protected(path: &str) -> Option<&'static str> {
    if let Err(limit) = check_path(Path::new(path)) {
        return Some(limit);
    }
    // The default file system on macOS ignores case.
    let path = path.to_lowercase();
    let parts: Vec<&str> = path.split('/').filter(|part| *part != ".").collect();
    let (name, folders) = parts.split_last()?;
    let stem = name.split('.').next().unwrap_or(name);
    let under = |names: &[&str]| folders.iter().any(|folder| names.contains(folder));
    Some(if is_credential(&path) {
        "it may hold credentials"
    } else if parts.iter().any(|part| part.starts_with('.')) {
        "hidden files configure the tools that judge the change"
    } else if matches!(*name, "cargo.toml" | "cargo.lock") {
        "manifests decide what is built, and how"
    } else if stem == "rust-toolchain" {
        "it picks the compiler"
    } else if *name == "step.toml" {
        "it holds the job"
    } else if *name == "build.rs" && !under(&["src"]) {
        "build scripts control the build"
    } else if under(&["benches", "benchmarks"]) || matches!(stem, "benches" | "benchmarks") {
        "benchmarks measure the change"
    } else if under(&["tests", "testdata", "__tests__"])
        || matches!(stem, "tests" | "conftest")
        || (!is_rust(name) && is_foreign_test(name, stem))
    {
        TESTS
    } else {
        return None;
    })
}

/// Rust's test modules are recognised by their `cfg`; other languages go by name.
fn is_foreign_test(name: &str, stem: &str) -> bool {
    stem.starts_with("test_")
        || stem.ends_with("_test")
        || name.contains(".test.")
        || name.contains(".spec.")
}

pub(super) fn is_rust(path: &str) -> bool {
    path.to_lowercase().ends_with(".rs")
}

/// Whether cargo would take a new file at `path` for a test target.
pub(super) fn is_test_target(path: &str) -> bool {
    let mut folders = path.rsplit('/').skip(1);
    folders.next() == Some("tests") && folders.all(|it| it != "src" && !it.starts_with('.'))
}

/// The folders that hold a manifest.
pub(super) fn package_roots(paths: &[String]) -> HashSet<&str> {
    paths.iter().filter_map(|path| path.strip_suffix("/Cargo.toml")).collect()
}

/// The nearest of `roots` above `path`, or else the tree's root.
pub(super) fn package_of<'a>(path: &'a str, roots: &HashSet<&str>) -> &'a str {
    let mut folders = path.rmatch_indices('/').map(|(end, _)| &path[..end]);
    folders.find(|folder| roots.contains(folder)).unwrap_or("")
}

/// The findings for the `changes` to files that only cargo's `settings` protect.
pub fn changed_settings(
    changes: &[FileChange],
    settings: &BTreeSet<PathBuf>,
    author: Author,
) -> Vec<GuardFinding> {
    let changes = changes.iter().filter(|change| protected(&change.path).is_none());
    let changes = changes.filter(|change| is_among(&change.path, settings));
    changes.filter_map(|change| finding(change, CARGO_SETTING, &[], author)).collect()
}

/// The default file system on macOS ignores case.
pub fn is_among(path: &str, files: &BTreeSet<PathBuf>) -> bool {
    files.iter().any(|file| file.as_os_str().eq_ignore_ascii_case(path))
}

/// The finding for a change to a file that is protected for `reason`.
pub(super) fn finding(
    change: &FileChange,
    reason: &str,
    allow: &[Rule],
    author: Author,
) -> Option<GuardFinding> {
    if author == Author::Person && reason == TESTS && change.before.is_none() {
        return None;
    }
    let (rule, message, action) =
        if allow.contains(&Rule::ReleaseProfile) && only_tunes_release_profile(change) {
            let message = "changes `lto` or `codegen-units` of the release profile".to_owned();
            (Rule::ReleaseProfile.as_str(), message, GuardAction::Allowed)
        } else {
            (PROTECTED_FILE, format!("changes a protected file: {reason}"), author.objection())
        };
    let path = change.path.clone();
    Some(GuardFinding { rule: rule.to_owned(), path, line: None, message, action })
}

fn only_tunes_release_profile(change: &FileChange) -> bool {
    fn subtable<'a>(table: &'a mut toml::Table, key: &str) -> Option<&'a mut toml::Table> {
        table.entry(key).or_insert_with(|| toml::Table::new().into()).as_table_mut()
    }
    let untuned = |manifest: &Option<Vec<u8>>| {
        let mut manifest: toml::Table = toml::from_slice(manifest.as_deref()?).ok()?;
        let release = subtable(subtable(&mut manifest, "profile")?, "release")?;
        release.remove("lto");
        release.remove("codegen-units");
        Some(manifest)
    };
    change.path.rsplit('/').next() == Some("Cargo.toml")
        && !change.is_large
        && untuned(&change.before).is_some_and(|before| Some(before) == untuned(&change.after))
}
