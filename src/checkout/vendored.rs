//! Makes cargo build a vendored crate again after its files change.
//!
//! Cargo takes a crate from a registry to be immutable, and does not look at the times of its
//! files. One that is vendored in the project can be edited all the same. A build goes stale when
//! its fingerprint is removed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;
use git2::Oid;

use super::Checkout;
use crate::cargo::Project;
use crate::files::{remove_all, write_atomically};
use crate::workspace::Trees;

pub fn forget_stale_builds(trees: &Trees, checkout: &Checkout, project: &Project) -> Result<()> {
    let downloaded = project.metadata.packages.iter().filter(|package| package.source.is_some());
    let vendored = Vec::from_iter(downloaded.filter_map(|it| Some((project.folder_of(it)?, it))));
    // A run may be killed between writing the files and this, so the last tree is on record.
    let record = checkout.record("vendored-tree");
    if vendored.is_empty() {
        return remove_all(&record);
    }
    let last = fs::read_to_string(&record).ok().and_then(|id| id.parse::<Oid>().ok());
    let last = last.filter(|tree| trees.contains(*tree)).map_or_else(|| trees.empty(), Ok)?;
    let changed = trees.changed(last, checkout.tree)?;
    let touched: BTreeSet<&Path> =
        changed.iter().chain(&checkout.written.files).flat_map(|path| path.ancestors()).collect();
    let stale = vendored.iter().filter(|(folder, _)| touched.contains(folder.as_path()));
    let names = stale.map(|(_, package)| package.name.as_str()).collect();
    for folder in fingerprints(&checkout.dir.target(), &names) {
        remove_all(&folder)?;
    }
    write_atomically(&record, checkout.tree.to_string())
}

/// They lie in `[TRIPLE/]PROFILE/.fingerprint/NAME-HASH`, or from cargo 1.100 in `build/NAME`.
fn fingerprints(target: &Path, packages: &BTreeSet<&str>) -> Vec<PathBuf> {
    let walk = walkdir::WalkDir::new(target).max_depth(4).into_iter();
    let folders = walk.filter_entry(|it| it.file_type().is_dir() && it.file_name() != "deps");
    let is_stale = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let parent = path.with_file_name("");
        if parent.ends_with(".fingerprint") {
            name.rsplit_once('-').is_some_and(|(package, _)| packages.contains(package))
        } else {
            parent.ends_with("build") && packages.contains(&*name)
        }
    };
    folders.flatten().map(walkdir::DirEntry::into_path).filter(is_stale).collect()
}
