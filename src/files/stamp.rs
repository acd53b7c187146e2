//! Finds what project code wrote.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use fs_err as fs;

/// A moment on the file system's clock, kept as a file's change time so that it survives a crash.
/// No program can set a change time, so nothing written after the moment can hide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp(i64, i64);

impl Stamp {
    /// Marks a moment that is later than every earlier write.
    pub fn mark(file: &Path) -> Result<Self> {
        let write = || -> Result<Self> {
            fs::write(file, b"\n")?;
            Ok(Self::of(&fs::metadata(file)?))
        };
        let before = write()?;
        loop {
            let now = write()?;
            if now != before {
                return Ok(now);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn read(file: &Path) -> Option<Self> {
        Some(Self::of(&fs::symlink_metadata(file).ok()?))
    }

    pub fn of(metadata: &std::fs::Metadata) -> Self {
        Self(metadata.ctime(), metadata.ctime_nsec())
    }

    /// The entries under `folder` that changed at this moment or later, each with whether it is a folder.
    pub fn changed_under(self, folder: &Path) -> Vec<(PathBuf, bool)> {
        let changed = |entry: Result<walkdir::DirEntry, walkdir::Error>| match entry {
            Ok(entry) => fs::symlink_metadata(entry.path())
                .map_or(true, |metadata| Self::of(&metadata) >= self)
                .then(|| (entry.path().to_owned(), entry.file_type().is_dir())),
            // What cannot be looked into goes whole.
            Err(error) => error.path().map(|path| (path.to_owned(), false)),
        };
        walkdir::WalkDir::new(folder).min_depth(1).into_iter().filter_map(changed).collect()
    }
}
