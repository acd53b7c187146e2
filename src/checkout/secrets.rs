//! Gathers the values of a project's credential files, so that they can be kept out of all output.

use std::io::Read;
use std::path::PathBuf;

use anyhow::Result;
use git2::Oid;

use super::Setup;
use crate::files::read_past;
use crate::workspace::{Ignored, MAX_CREDENTIAL_BYTES, Trees, is_credential};

/// The contents of the credential files among `paths` of `tree`.
pub fn in_tree(trees: &Trees, tree: Oid, paths: &[PathBuf]) -> Result<Vec<Vec<u8>>> {
    let paths = paths.iter().filter(|path| is_credential(&path.to_string_lossy()));
    let entries = paths.filter_map(|path| trees.entry(tree, path)).filter(|it| !it.is_link());
    let read = |entry| {
        let mut contents = Vec::new();
        trees.stream(entry)?.take(MAX_CREDENTIAL_BYTES).read_to_end(&mut contents)?;
        Ok(contents)
    };
    entries.map(read).collect()
}

/// The contents of those that were not copied. A file that was may repeat one of their values.
pub fn left_on_disk(setup: &Setup, ignored: &Ignored) -> Vec<Vec<u8>> {
    let env_files = setup.folder.ancestors().map(|folder| folder.join(".env"));
    let paths = ignored.left_out.iter().cloned().chain(env_files);
    let paths = paths.filter(|path| is_credential(&path.to_string_lossy()));
    let files = paths.flat_map(|path| {
        let walk = walkdir::WalkDir::new(setup.source.root.join(path)).follow_root_links(false);
        walk.max_depth(2).into_iter().flatten().filter(|entry| entry.file_type().is_file())
    });
    files.filter_map(|file| read_past(file.path(), MAX_CREDENTIAL_BYTES).ok()).collect()
}
