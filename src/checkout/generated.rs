//! What builds have written into a tree.
//!
//! Cargo runs a build script once, and then counts on its files for as long as it keeps the build.
//! So these files stay in the tree, and a copy of them replaces any that a later command spoils.

use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;
use fs_err::os::unix::fs::symlink;

use crate::files::remove_all;

/// Cargo, rustup and git take orders from these, and we run all three outside the sandbox.
const SETTINGS: [&str; 4] = [".cargo", ".git", "rust-toolchain", "rust-toolchain.toml"];

/// Whether a build's change to `path` may stay. `protected` are more files that must not change.
pub fn may_stay(path: &Path, protected: &[PathBuf]) -> bool {
    // A file system may ignore case.
    let is_setting =
        path.iter().any(|name| SETTINGS.iter().any(|it| name.eq_ignore_ascii_case(it)));
    !is_setting && !protected.iter().any(|file| file.starts_with(path))
}

pub struct Generated {
    /// It exists once a build has changed the tree, if only by removing a file.
    pub folder: PathBuf,
}

impl Generated {
    /// `paths` has each folder before what it holds.
    pub fn keep(&self, root: &Path, paths: &[PathBuf]) -> Result<()> {
        for path in paths {
            fs::create_dir_all(&self.folder)?;
            remove_all(&self.folder.join(path))?;
            copy(&root.join(path), &self.folder.join(path))?;
        }
        Ok(())
    }

    /// Says whether `path` is one of these files.
    pub fn put_back(&self, root: &Path, path: &Path) -> Result<bool> {
        copy(&self.folder.join(path), &root.join(path))
    }
}

/// Copies a link, or a file with the time by which cargo knows it. Says whether there was one.
fn copy(from: &Path, to: &Path) -> Result<bool> {
    let found = fs::symlink_metadata(from).ok();
    let Some(original) = found.filter(|it| it.is_file() || it.is_symlink()) else {
        return Ok(false);
    };
    fs::create_dir_all(to.with_file_name(""))?;
    if original.is_symlink() {
        symlink(fs::read_link(from)?, to)?;
    } else {
        fs::copy(from, to)?;
        fs::File::open(to)?.set_modified(original.modified()?)?;
    }
    Ok(true)
}
