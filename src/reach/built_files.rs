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
    let above = |levels: usize| path.ancestors().nth(levels).unwrap_or(path);
    // `cargo_made` holds for a folder directly inside that of a profile.
    let cargo_made = |levels_up: usize, name: &str| {
        above(levels_up).ends_with(name) && above(levels_up + 1).join(".cargo-lock").exists()
    };
    // From cargo 1.100, each unit has a folder `build/PACKAGE/HASH`. Before, it was `build/PACKAGE-HASH`.
    let is_unit = |levels_up: usize| {
        cargo_made(levels_up + 2, "build") && !above(levels_up + 3).join(".fingerprint").exists()
    };
    // In the unit of a build script's run, `out` is the script's own.
    let is_in_compiler_output = cargo_made(1, "deps")
        || (is_unit(2) && above(1).ends_with("out") && !above(2).join("run").exists());
    let has_extension =
        |kinds: &[&str]| kinds.iter().any(|it| path.extension() == Some(it.as_ref()));
    if entry.file_type().is_dir() {
        return (entry.depth() == 1 && path.ends_with("tmp"))
            || path.ends_with(".fingerprint")
            || cargo_made(0, "incremental")
            || is_in_compiler_output
            || (is_unit(1) && !path.ends_with("out"));
    }
    // Cargo gives each program a second name outside the compiler's output.
    has_extension(&["rlib", "rmeta", "d"])
        || (!has_extension(&["so", "dylib"]) && is_in_compiler_output)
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
