//! Finds whether a project has tests, without building it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use cargo_metadata::Package;
use fs_err as fs;
use walkdir::{DirEntry, WalkDir};

use super::{Companion, Project};

/// A source file with a test that the check `argv` should have run. A package without tests is
/// no fault while the check of another one runs some.
pub fn file_with_a_test(project: &Project, argv: &[String]) -> Option<PathBuf> {
    let tested = &project.companions.tested;
    let package_of = |companion: &Companion| project.package_in(&companion.folder);
    let covered = match tested.iter().find(|it| argv.contains(&it.arguments[0])) {
        Some(companion) => first_test_file(package_of(companion).into_iter()),
        None => first_test_file(project.selected()),
    };
    let checked = project.selected().chain(tested.iter().filter_map(package_of));
    if first_test_file(checked).is_some() {
        covered
    } else {
        first_test_file(project.own_packages())
    }
}

pub fn has_a_test(package: &Package) -> bool {
    first_test_file([package].into_iter()).is_some()
}

fn first_test_file<'a>(packages: impl Iterator<Item = &'a Package>) -> Option<PathBuf> {
    let targets = packages.flat_map(|package| &package.targets).filter(|target| target.test);
    let folders = BTreeSet::from_iter(targets.filter_map(|target| target.src_path.parent()));
    // A package beneath a source folder is a fixture, or has folders of its own in the list.
    let is_source =
        |entry: &DirEntry| entry.depth() == 0 || !entry.path().join("Cargo.toml").exists();
    let entries = folders.into_iter().flat_map(|folder| {
        WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_source).flatten()
    });
    let files = entries.filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path);
    files
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
        .find(|path| fs::read_to_string(path).is_ok_and(|text| text.lines().any(marks_a_test)))
}

/// Such as `#[test]` or `#[tokio::test(start_paused = true)]`.
fn marks_a_test(line: &str) -> bool {
    let attribute = line.trim_start().strip_prefix("#[").and_then(|it| it.split([']', '(']).next());
    attribute.is_some_and(|path| path.rsplit("::").next() == Some("test"))
}
