//! Tells what a command changed in a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;

use crate::files::{Stamp, remove_all};

#[derive(PartialEq)]
enum Look {
    Folder {
        mode: u32,
    },
    /// No program can set a change time. The inode tells a file that came with a moved folder.
    File {
        inode: u64,
        changed: Stamp,
    },
}

impl Look {
    fn of(entry: &Metadata) -> Self {
        if entry.is_dir() {
            Self::Folder { mode: entry.mode() }
        } else {
            Self::File { inode: entry.ino(), changed: Stamp::of(entry) }
        }
    }
}

/// Everything under a root, by its relative path.
pub struct Census(BTreeMap<PathBuf, Look>);

impl Census {
    pub fn take(root: &Path) -> Self {
        let entries = walkdir::WalkDir::new(root).min_depth(1).into_iter().flatten();
        let look = |entry: walkdir::DirEntry| {
            let look = Look::of(&fs::symlink_metadata(entry.path()).ok()?);
            Some((entry.path().strip_prefix(root).ok()?.to_owned(), look))
        };
        Self(entries.filter_map(look).collect())
    }

    /// What was added, removed or altered since, with all that lies in such a folder.
    pub fn changes(&self, root: &Path) -> BTreeSet<PathBuf> {
        let now = Self::take(root);
        let mut changes = BTreeSet::new();
        for path in self.0.keys().chain(now.0.keys()) {
            let is_in_changed = path.parent().is_some_and(|folder| changes.contains(folder));
            if is_in_changed || self.0.get(path) != now.0.get(path) {
                changes.insert(path.clone());
            }
        }
        changes
    }

    /// The regular files among the changes, with their contents. One that is gone is empty.
    pub fn written_files(&self, root: &Path) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let real_root = fs::canonicalize(root)?;
        let read = |path: PathBuf| {
            let place = real_root.join(&path);
            match place.canonicalize() {
                Ok(real) if real == place && real.is_file() => Some((path, fs::read(real).ok()?)),
                Ok(_) => None,
                Err(_) => Some((path, Vec::new())),
            }
        };
        Ok(self.changes(root).into_iter().filter_map(read).collect())
    }

    /// Whether a link or a file now stands where the folder `path` was.
    pub fn has_lost_folder_to_file(&self, root: &Path, path: &Path) -> bool {
        matches!(self.0.get(path), Some(Look::Folder { .. }))
            && fs::symlink_metadata(root.join(path)).is_ok_and(|entry| !entry.is_dir())
    }

    /// Removes `changes`, and makes the folders among them again. Gives the files that are then missing.
    pub fn clear(&self, root: &Path, changes: &BTreeSet<PathBuf>) -> Result<Vec<PathBuf>> {
        let mut missing = Vec::new();
        // A folder comes before what it holds, so no path is followed through a planted link.
        for path in changes {
            let place = root.join(path);
            remove_all(&place)?;
            match self.0.get(path) {
                Some(Look::Folder { mode }) => {
                    fs::create_dir_all(&place)?;
                    fs::set_permissions(place, Permissions::from_mode(mode | 0o700))?;
                }
                Some(Look::File { .. }) => missing.push(path.clone()),
                None => {}
            }
        }
        Ok(missing)
    }
}
