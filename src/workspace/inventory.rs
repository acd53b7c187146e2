//! The sizes of the files in a folder, to tell later whether one was cut short or removed.
//!
//! It holds no times, because a CI cache restores every file with new ones.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;
use rustix::fs::{AtFlags, statat};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::git;
use crate::files::write_atomically;

/// Fewer files than this are not worth a thread.
const MIN_FILES_PER_THREAD: usize = 4096;

/// Its paths are relative to a root, which the caller gives.
#[derive(Default, Serialize, Deserialize)]
pub struct Inventory(BTreeMap<Vec<u8>, u64>);

impl Inventory {
    /// `None` if `file` is absent or cut short.
    pub fn read(file: &Path) -> Option<Self> {
        postcard::from_bytes(&fs::read(file).ok()?).ok()
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        write_atomically(file, postcard::to_vec(self)?)
    }

    /// Lists `path` with the size that it has now. One that is absent leaves the list.
    pub fn note(&mut self, root: &Path, path: &Path) {
        let name = path.as_os_str().as_bytes();
        match fs::symlink_metadata(root.join(path)) {
            Ok(file) if !file.is_dir() => self.0.insert(name.to_owned(), file.len()),
            _ => self.0.remove(name),
        };
    }

    /// The files at or under `start` that are not listed. Names in `passed_over` are left out.
    pub fn unlisted(&self, root: &Path, start: &Path, passed_over: &[&str]) -> Vec<PathBuf> {
        let walk = walkdir::WalkDir::new(start).follow_root_links(false).into_iter();
        walk.filter_entry(|entry| !passed_over.iter().any(|name| entry.file_name() == *name))
            .flatten()
            .filter(|entry| !entry.file_type().is_dir())
            .filter_map(|entry| {
                let name = entry.path().as_os_str().as_bytes().get(root.as_os_str().len() + 1..)?;
                (!self.0.contains_key(name)).then(|| git::path(name))
            })
            .collect()
    }

    /// Whether every listed file is there, with its size.
    pub fn holds(&self, root: &Path) -> bool {
        // Project code can take away our right to look, and that is no damage.
        let root = match fs::File::open(root) {
            Ok(root) => root,
            Err(error) => return self.0.is_empty() || error.kind() == ErrorKind::PermissionDenied,
        };
        let is_whole = |&(name, size): &(&Vec<u8>, &u64)| match statat(
            root.file(),
            &name[..],
            AtFlags::SYMLINK_NOFOLLOW,
        ) {
            Ok(file) => file.st_size as u64 == *size,
            Err(error) => error == Errno::ACCESS,
        };
        let files = Vec::from_iter(&self.0);
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let shares = files.chunks(files.len().div_ceil(threads).max(MIN_FILES_PER_THREAD));
        std::thread::scope(|scope| {
            let checks = shares.map(|share| scope.spawn(|| share.iter().all(is_whole)));
            Vec::from_iter(checks).into_iter().all(|check| check.join().expect("it does not panic"))
        })
    }
}
