//! Applies one of our own patches to the user's files, in memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::Diff;

use super::{Trees, Updates};

/// This file is neither as a patch found it, nor as the patch leaves it.
#[derive(Debug, thiserror::Error)]
#[error("{} has changed since", .0.display())]
pub struct Drift(pub PathBuf);

/// The new contents of each file under `root` that `patch` changes. A file that has them already is left out.
pub fn patched_files(root: &Path, patch: &str) -> Result<BTreeMap<PathBuf, Vec<u8>>> {
    let scratch = tempfile::tempdir()?;
    let trees = Trees::open(&scratch.path().join("trees"))?;
    let mut files = BTreeMap::new();
    // Each line of a file's contents starts with a sign or a space, so none is taken for a header.
    let starts = patch.match_indices("\ndiff --git ").map(|(newline, _)| newline + 1);
    let bounds = Vec::from_iter([0].into_iter().chain(starts).chain([patch.len()]));
    for part in
        bounds.windows(2).map(|ends| &patch[ends[0]..ends[1]]).filter(|part| !part.is_empty())
    {
        let diff = Diff::from_buffer(part.as_bytes())?;
        let delta = diff.deltas().next().context("the patch names no file")?;
        let path = delta.new_file().path().context("the patch names no file")?;
        let full = root.join(path);
        let now = match fs_err::symlink_metadata(&full) {
            Ok(metadata) => trees.store_from(&full, &metadata)?,
            Err(_) => None,
        };
        let blob = now.map(|entry| entry.blob);
        if blob == Some(delta.new_file().id()) {
            continue;
        }
        if blob != Some(delta.old_file().id()).filter(|id| !id.is_zero()) {
            return Err(Drift(path.to_owned()).into());
        }
        let before = trees.update(trees.empty()?, &Updates::from([(path.to_owned(), now)]))?;
        let after = trees.read(trees.apply(before, part.as_bytes())?, path)?;
        files.insert(path.to_owned(), after.context("the patch removes a file")?);
    }
    Ok(files)
}
