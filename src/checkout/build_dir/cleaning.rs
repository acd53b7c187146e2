//! Lets project code write in a build dir, and undoes it afterwards.
//!
//! Tests and benchmarks write in the tree and in `target`, as plain cargo lets them. Nothing of
//! that may reach a later command. They write to the real files, since an overlay exists on few
//! systems, and would hide from [`ReadWatch`](crate::evaluate) which files were read.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{MutexGuard, PoisonError};

use anyhow::Result;
use fs_err as fs;
use fs_err::os::unix::fs::symlink;

use super::{BuildDir, Moment};
use crate::checkout::Access;
use crate::checkout::census::Census;
use crate::checkout::generated::may_stay;
use crate::checkout::write_watch::WriteWatch;
use crate::files::{Stamp, remove_all};

/// What cleaning must know of a command and its project. Paths are relative to the copy's root.
pub struct Visit {
    pub access: Access,
    /// Whether it can write elsewhere too. A write through a hard link there is not seen by a watch.
    pub writes_elsewhere: bool,
    /// The roots of cargo's workspaces.
    pub workspaces: Vec<PathBuf>,
    /// Folders that must exist.
    pub folders: Vec<PathBuf>,
    /// Files that not even a build may change.
    pub protected: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Cleaning {
    /// The commands that are running.
    visitors: usize,
    /// The tree as they found it.
    census: Option<Census>,
    watch: WriteWatch,
    /// Whether the watch is as old as the census, and sees all that has run since.
    trusts_watch: bool,
    /// Cargo's lock files and their contents. Often no tree has them.
    lock_files: BTreeMap<PathBuf, Vec<u8>>,
}

impl Cleaning {
    fn is_untouched(&self) -> bool {
        self.trusts_watch && self.watch.is_quiet()
    }
}

impl BuildDir {
    /// Runs `command`, and then removes what it left behind. Commands that overlap see each other's
    /// files, and the last to end cleans up. A build must not overlap another command.
    pub fn keeping_clean<T>(
        &self,
        visit: &Visit,
        command: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.admit(visit)?;
        let outcome = command();
        self.see_out(visit)?;
        outcome
    }

    fn cleaning(&self) -> MutexGuard<'_, Cleaning> {
        self.cleaning.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a tree that is about to be replaced.
    pub(super) fn forget_census(&self) {
        let mut cleaning = self.cleaning();
        cleaning.trusts_watch = false;
        cleaning.lock_files.clear();
    }

    fn admit(&self, visit: &Visit) -> Result<()> {
        let mut cleaning = self.cleaning();
        if cleaning.visitors == 0 {
            if !cleaning.is_untouched() {
                self.take_census(&mut cleaning, visit)?;
            }
            self.worktree.expose()?;
            match visit.access {
                Access::Build => fs::write(self.file_of(Moment::Built), b"\n")?,
                Access::Check | Access::Run => fs::write(self.file_of(Moment::BuildsExposed), b"")?,
            }
        }
        cleaning.trusts_watch &= visit.access == Access::Run && !visit.writes_elsewhere;
        cleaning.visitors += 1;
        Ok(())
    }

    fn take_census(&self, cleaning: &mut Cleaning, visit: &Visit) -> Result<()> {
        self.reset_scratch()?;
        self.furnish(visit)?;
        cleaning.trusts_watch = visit.access == Access::Run;
        if cleaning.trusts_watch {
            cleaning.watch.start(&[self.root(), &self.target()]);
        } else {
            // Before a benchmark, this would count as the benchmark's own read.
            let paths = visit.workspaces.iter().map(|root| root.join("Cargo.lock"));
            let read =
                |path: PathBuf| fs::read(self.root().join(&path)).ok().map(|text| (path, text));
            cleaning.lock_files = paths.filter_map(read).collect();
        }
        cleaning.census = Some(Census::take(self.root()));
        // The clock must move on, or a write could have the same change time as the one before it.
        Stamp::mark(&self.file_of(Moment::Counted))?;
        Ok(())
    }

    /// Adds to the tree what commands expect beside its files.
    fn furnish(&self, visit: &Visit) -> Result<()> {
        // A link that a change adds must not lead us out of the copy.
        let is_free = |path: &Path| {
            !path.ancestors().any(|above| self.root().join(above).is_symlink())
                && !self.root().join(path).exists()
        };
        let workspaces = visit.workspaces.iter().filter(|root| self.root().join(root).is_dir());
        for target in workspaces.map(|root| root.join("target")).filter(|path| is_free(path)) {
            symlink(self.target(), self.root().join(target))?;
        }
        for folder in visit.folders.iter().filter(|folder| is_free(folder)) {
            fs::create_dir_all(self.root().join(folder))?;
        }
        Ok(())
    }

    fn see_out(&self, visit: &Visit) -> Result<()> {
        let mut cleaning = self.cleaning();
        cleaning.visitors -= 1;
        if cleaning.visitors > 0 {
            return Ok(());
        }
        if cleaning.is_untouched() {
            remove_all(&self.file_of(Moment::BuildsExposed))?;
        } else {
            cleaning.trusts_watch = false;
            for folder in [self.root(), &self.target()] {
                fs::set_permissions(folder, Permissions::from_mode(0o755))?;
            }
            self.sweep_builds()?;
            self.reset_scratch()?;
            self.restore_tree(&cleaning, visit)?;
        }
        self.worktree.end_exposure()
    }

    fn restore_tree(&self, cleaning: &Cleaning, visit: &Visit) -> Result<()> {
        let Some(census) = &cleaning.census else { return Ok(()) };
        let (root, generated) = (self.root(), self.generated());
        let mut undone = BTreeSet::new();
        let mut kept = Vec::new();
        for path in census.changes(root) {
            let is_in_undone = path.parent().is_some_and(|folder| undone.contains(folder));
            // If a link stayed in a folder's place, we would follow it to the folder's old files.
            let stays = visit.access == Access::Build
                && !is_in_undone
                && may_stay(&path, &visit.protected)
                && !census.has_lost_folder_to_file(root, &path);
            if stays {
                kept.push(path);
            } else {
                undone.insert(path);
            }
        }
        let mut missing = Vec::new();
        for path in census.clear(root, &undone)? {
            if let Some(text) = cleaning.lock_files.get(&path) {
                fs::write(root.join(path), text)?;
            } else if !generated.put_back(root, &path)? {
                missing.push(path);
            }
        }
        self.worktree.restore(&missing)?;
        generated.keep(root, &kept)?;
        self.worktree.note_sizes(&kept)
    }
}
