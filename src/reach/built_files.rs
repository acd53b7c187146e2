//! The files that two builds left for run time, and that differ: programs, shared libraries, and
//! whatever a build script wrote.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;
use walkdir::{DirEntry, WalkDir};

use crate::record::Sides;

/// Relative to `targets`, which are the two target folders. A file that one side lacks differs.
pub fn differing(targets: Sides<&Path>) -> Result<Vec<PathBuf>> {
    let mut files = BTreeSet::new();
    for target in [targets.baseline, targets.candidate] {
        for entry in WalkDir::new(target).into_iter().filter_entry(|it| !is_for_building(it)) {
            let entry = entry?;
            if !entry.file_type().is_dir() {
                files.insert(entry.path().strip_prefix(target)?.to_owned());
            }
        }
    }
    let differs = |file: &PathBuf| !is_same(targets, file).unwrap_or(false);
    Ok(files.into_iter().filter(differs).collect())
}

/// Whether only cargo and the compiler use it. The scratch folder counts too, since it starts empty.
fn is_for_building(entry: &DirEntry) -> bool {
    let path = entry.path();
    let is_named = |levels_up: usize, name: &str| {
        path.ancestors().nth(levels_up).is_some_and(|folder| folder.ends_with(name))
    };
    // `cargo_made` holds for a folder directly inside that of a profile.
    let cargo_made = |levels_up: usize, name: &str| {
        is_named(levels_up, name)
            && path
                .ancestors()
                .nth(levels_up + 1)
                .is_some_and(|it| it.join(".fingerprint").exists())
    };
    let has_extension =
        |kinds: &[&str]| kinds.iter().any(|it| path.extension() == Some(it.as_ref()));
    if entry.file_type().is_dir() {
        return (entry.depth() == 1 && is_named(0, "tmp"))
            || is_named(0, ".fingerprint")
            || cargo_made(0, "incremental")
            || cargo_made(1, "deps");
    }
    // Cargo gives each program in `deps` a second name outside it.
    has_extension(&["rlib", "rmeta", "d"])
        || (!has_extension(&["so", "dylib"]) && cargo_made(1, "deps"))
        || cargo_made(2, "build")
}

fn is_same(targets: Sides<&Path>, file: &Path) -> Result<bool> {
    let Sides { baseline, candidate } = targets.map(|target| target.join(file));
    let (old, new) = (fs::metadata(&baseline)?, fs::metadata(&candidate)?);
    if old.is_dir() || new.is_dir() {
        return Ok(fs::read_link(baseline)? == fs::read_link(candidate)?);
    }
    if old.len() != new.len() || old.mode() != new.mode() {
        return Ok(false);
    }
    // One side starts from a copy of the other's builds. An archive gives its files whole seconds.
    let is_copy = old.modified()? == new.modified()? && old.mtime_nsec() != 0;
    Ok(is_copy || (old.is_file() && fs::read(baseline)? == fs::read(candidate)?))
}
