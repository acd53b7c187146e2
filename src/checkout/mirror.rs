//! Puts a copy of the project at its own absolute path beneath a private folder, so that relative
//! paths which leave the project can be given meaning with links. A link grants nothing in the sandbox.

use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;
use fs_err::os::unix::fs::symlink;

use crate::cargo::{Config, cargo_home};

pub struct Mirror {
    folder: PathBuf,
    source_root: PathBuf,
}

impl Mirror {
    pub fn new(folder: PathBuf, source_root: &Path) -> Self {
        Self { folder, source_root: source_root.to_owned() }
    }

    /// Holds the copy and the links.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where the copy goes.
    pub fn root(&self) -> PathBuf {
        self.place_of(&self.source_root)
    }

    fn place_of(&self, path: &Path) -> PathBuf {
        self.folder.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Links the cargo and rustup settings that lie outside the project, and apply in `job_folder`.
    pub fn link_settings(&self, job_folder: &Path) -> Result<()> {
        let home = cargo_home().unwrap_or_default();
        // Cargo finds these by itself, and would join the arrays of a file that it read twice.
        let is_found_anyway = |found_in: &Path| {
            found_in == home
                || found_in.parent().is_some_and(|above| self.folder.starts_with(above))
        };
        let config = Config::read(&self.source_root.join(job_folder), &home, |_| true);
        let config = config.found_in(|folder| !is_found_anyway(folder));
        let rustup = self.source_root.ancestors().skip(1).flat_map(|above| {
            ["rust-toolchain", "rust-toolchain.toml"].map(|name| above.join(name))
        });
        config.paths().chain(rustup).try_for_each(|path| self.link(&path))
    }

    /// Links every folder beside the project and beside its ancestors.
    pub fn link_neighbours(&self) -> Result<()> {
        let entries =
            self.source_root.ancestors().skip(1).flat_map(fs::read_dir).flatten().flatten();
        let visible =
            entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        visible
            .map(|entry| entry.path())
            .filter(|path| path.is_dir())
            .try_for_each(|path| self.link(&path))
    }

    /// Makes `path`, which is outside the project, appear at its place beside the copy.
    pub fn link(&self, path: &Path) -> Result<()> {
        let place = self.place_of(path);
        // Making folders through an earlier link would write to the user's disk.
        let is_beneath_link = place
            .ancestors()
            .skip(1)
            .take_while(|folder| *folder != self.folder)
            .any(Path::is_symlink);
        let overlaps = self.source_root.starts_with(path) || path.starts_with(&self.source_root);
        if path.exists() && !overlaps && !is_beneath_link && fs::symlink_metadata(&place).is_err() {
            fs::create_dir_all(place.parent().unwrap_or(&place))?;
            symlink(path, place)?;
        }
        Ok(())
    }
}
