//! Applies an accepted patch to the user's files: all of it, or none.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err as fs;

use crate::failure::Failure;
use crate::record::Status;
use crate::store::{RunStore, SourceManifest};
use crate::workspace::{Trees, Updates};

/// Applies run `id` to the project at `root`, and gives the files that it wrote. With `allow_drift`,
/// files that the patch does not touch may have changed since the run.
pub fn apply(store: &RunStore, id: &str, root: &Path, allow_drift: bool) -> Result<Vec<PathBuf>> {
    let result = store.load(id)?;
    if !result.accepted || result.status != Status::Finished {
        return Err(Failure::usage(format!(
            "run {id} has no accepted patch; `cargo step-engineer report {id}` says why"
        )));
    }
    let manifest = SourceManifest::read(&store.folder().join(id))?;
    let root = manifest
        .root
        .canonicalize()
        .ok()
        .filter(|own| own.starts_with(root))
        .unwrap_or_else(|| root.to_owned());
    let patch = result.accepted_patch().as_bytes();
    let diff = git2::Diff::from_buffer(patch)?;
    let touched: Vec<PathBuf> =
        diff.deltas().filter_map(|delta| Some(delta.new_file().path()?.to_owned())).collect();

    let is_in_the_way = |path: &&PathBuf| {
        let is_new = !manifest.files.contains_key(&*path.to_string_lossy());
        (is_new && root.join(path).exists())
            || path.ancestors().any(|above| root.join(above).is_symlink())
    };
    let drifted = manifest
        .drifted(&root)
        .into_iter()
        .map(PathBuf::from)
        .chain(touched.iter().filter(is_in_the_way).cloned());
    let (own, others): (Vec<_>, Vec<_>) = drifted.partition(|path| touched.contains(path));
    let refuse = |paths: &[PathBuf], cure: &str| {
        let names: Vec<_> = paths.iter().take(5).map(|path| path.display().to_string()).collect();
        Err(Failure::usage(format!(
            "nothing was applied, because the source has changed since run {id}: {}\n{cure}",
            names.join(", ")
        )))
    };
    if !own.is_empty() {
        return refuse(&own, "help: undo those changes, or run `optimize` again");
    }
    if !others.is_empty() && !allow_drift {
        return refuse(
            &others,
            "help: the patch does not touch these files; `--allow-drift` applies it all the same, and `check` then judges it",
        );
    }

    let scratch = tempfile::tempdir()?;
    let trees = Trees::open(&scratch.path().join("trees"))?;
    let existing = touched.iter().filter_map(|path| Some((path, fs::read(root.join(path)).ok()?)));
    let before: Updates = existing
        .map(|(path, bytes)| Ok((path.clone(), Some(trees.store(&bytes, None)?))))
        .collect::<Result<_>>()?;
    let after = trees.apply(trees.update(trees.empty()?, &before)?, patch)?;
    // Every file is written in full before any takes its place.
    let staged = touched
        .iter()
        .map(|path| {
            stage(&root.join(path), &trees.read(after, path)?.context("the patch removes a file")?)
        })
        .collect::<Result<Vec<_>>>()?;
    for (file, path) in staged.into_iter().zip(&touched) {
        let path = root.join(path);
        file.persist(&path).with_context(|| format!("could not replace {}", path.display()))?;
    }
    Ok(touched)
}

fn stage(path: &Path, contents: &[u8]) -> Result<tempfile::NamedTempFile> {
    let write = || {
        let folder = path.with_file_name("");
        fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(contents)?;
        file.as_file().set_permissions(
            fs::metadata(path)
                .map_or_else(|_| Permissions::from_mode(0o644), |old| old.permissions()),
        )?;
        std::io::Result::Ok(file)
    };
    write().with_context(|| {
        format!("nothing was applied, because {} cannot be written", path.display())
    })
}
