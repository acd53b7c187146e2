//! Finds the project's files that cargo's settings include or run. They may have any name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Setup;
use crate::cargo::{Config, cargo_home};

/// `files` are those of the copy at `root`. The paths start from there, and some may not exist.
pub fn find(setup: &Setup, root: &Path, files: &[PathBuf]) -> BTreeSet<PathBuf> {
    let in_dot_cargo = files.iter().flat_map(|it| it.ancestors().find(|it| it.ends_with(".cargo")));
    let folders: BTreeSet<&Path> =
        in_dot_cargo.filter_map(Path::parent).chain([setup.folder]).collect();
    let (home, mut found) = (cargo_home().unwrap_or_default(), BTreeSet::new());
    for folder in folders {
        for named in Config::read(&root.join(folder), &home, |_| true).named_files() {
            // A setting may name a link, or the user's own file by its absolute path.
            for path in named.canonicalize().into_iter().chain([named]) {
                let inside = path.strip_prefix(root).or(path.strip_prefix(&setup.source.root));
                found.extend(inside.map(Path::to_owned));
            }
        }
    }
    found
}
