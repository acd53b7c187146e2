//! Finds whether a project has tests, without building it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use fs_err as fs;
use walkdir::{DirEntry, WalkDir};

use super::Project;

/// A source file with a test function, in one of the project's own packages.
pub fn file_with_a_test(project: &Project) -> Option<PathBuf> {
    let own = project.metadata.packages.iter().filter(|package| {
        package.source.is_none() && project.relative(&package.manifest_path).is_some()
    });
    let targets = own.flat_map(|package| &package.targets).filter(|target| target.test);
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
