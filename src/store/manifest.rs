//! The hashes of a run's input files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err::File;
use git2::Oid;
use serde::{Deserialize, Serialize};

use super::MANIFEST;
use crate::files::{digest_stream, read_json, write_atomically};
use crate::workspace::Trees;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SourceManifest {
    /// The folder that the paths here and in the patches start from.
    pub root: PathBuf,
    /// The SHA-256 of each regular file.
    pub files: BTreeMap<String, String>,
}

impl SourceManifest {
    pub fn new(
        root: &Path,
        trees: &Trees,
        tree: Oid,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Self {
        let hash = |path: &Path| {
            let entry = trees.entry(tree, path).filter(|entry| !entry.is_link())?;
            Some((path.to_str()?.to_owned(), digest_stream(trees.stream(entry).ok()?).ok()?))
        };
        Self {
            root: root.to_owned(),
            files: paths.into_iter().filter_map(|path| hash(path.as_ref())).collect(),
        }
    }

    pub fn write(&self, run_folder: &Path) -> Result<()> {
        write_atomically(&run_folder.join(MANIFEST), serde_json::to_vec_pretty(self)?)
    }

    pub fn read(run_folder: &Path) -> Result<Self> {
        read_json(&run_folder.join(MANIFEST))
    }

    /// The files under `root` that are no longer as they were.
    pub fn drifted(&self, root: &Path) -> Vec<&str> {
        let differs = |(path, hash): &(&String, &String)| {
            !File::open(root.join(path)).and_then(digest_stream).is_ok_and(|now| now == **hash)
        };
        self.files.iter().filter(differs).map(|(path, _)| path.as_str()).collect()
    }
}
