//! Derives a commit's tree from the snapshot, by undoing what differs.
//!
//! Everything else is then the same on both sides, as it is on disk: LFS files, submodules,
//! converted line endings and ignored files.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err as fs;
use git2::Oid;

use super::{CacheSlot, Selection, Snapshot, Source, Trees, Updates, git};
use crate::job::Globs;

const SUBMODULE: &str = "160000";
const ABSENT: &str = "000000";

impl Snapshot {
    /// The tree that the snapshot would be with `commit` checked out.
    pub fn at_commit(
        &self,
        commit: &str,
        source: &Source,
        selection: &Selection,
        slot: &CacheSlot,
        trees: &Trees,
    ) -> Result<Oid> {
        let mut undo = Undo {
            snapshot: self,
            source,
            slot,
            trees,
            updates: self.new_files().map(|path| (path.clone(), None)).collect(),
        };
        undo.repository(Path::new(""), commit)?;
        let only = Globs::new(&selection.folder, &selection.files)?;
        let is_copied = |path: &Path| {
            (selection.files.is_empty() || only.matches(path))
                && !selection.exclude.iter().any(|excluded| path.starts_with(excluded))
        };
        undo.updates.retain(|path, _| is_copied(path));
        trees.update(self.tree, &undo.updates)
    }
}

struct Undo<'a> {
    snapshot: &'a Snapshot,
    source: &'a Source,
    slot: &'a CacheSlot,
    trees: &'a Trees,
    updates: Updates,
}

impl Undo<'_> {
    fn repository(&mut self, prefix: &Path, commit: &str) -> Result<()> {
        let folder = self.source.root.join(prefix);
        let arguments =
            ["diff-index", "-z", "--no-renames", "--ignore-submodules=untracked", commit, "--"];
        let differences =
            git::output(git::command(&folder).args(arguments)).with_context(|| {
                format!("could not read commit {commit} in {}; fetch it first", folder.display())
            })?;
        let (mut wanted, mut index_lines) = (Vec::new(), Vec::new());
        let mut fields = git::fields(&differences);
        while let (Some(header), Some(name)) = (fields.next(), fields.next()) {
            let header = String::from_utf8_lossy(&header[1..]);
            let [old_mode, new_mode, old_id, ..] = header.split(' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            let (name, path) = (git::path(name), prefix.join(git::path(name)));
            let present = self.trees.entry(self.snapshot.tree, &path);
            if old_mode == SUBMODULE && new_mode == SUBMODULE {
                if folder.join(&name).join(".git").exists() {
                    self.repository(&path, old_id)?;
                }
            } else if old_mode == ABSENT || old_mode == SUBMODULE {
                self.updates.insert(path, None);
            } else if present.is_some_and(|entry| {
                entry.blob.to_string() == old_id && format!("{:o}", entry.mode) == old_mode
            }) {
                // Git lists a file that was only touched.
                self.updates.remove(&path);
            } else {
                index_lines.extend(
                    [
                        format!("{old_mode} {old_id}\t").as_bytes(),
                        name.as_os_str().as_bytes(),
                        b"\0",
                    ]
                    .concat(),
                );
                wanted.push(name);
            }
        }
        self.restore(prefix, &wanted, &index_lines)
    }

    /// Has git write the old files, through the user's filters, with an index of our own.
    fn restore(&mut self, prefix: &Path, names: &[PathBuf], index_lines: &[u8]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let scratch = tempfile::tempdir_in(self.slot.scratch())?;
        let (list, files) = (scratch.path().join("list"), scratch.path().join("files/"));
        fs::write(&list, index_lines)?;
        let git = || {
            let mut command = git::command(&self.source.root.join(prefix));
            for setting in [
                "core.splitIndex=false",
                "core.sparseCheckout=false",
                "core.fsmonitor=false",
                "core.hooksPath=/dev/null",
            ] {
                command.args(["-c", setting]);
            }
            command.env("GIT_INDEX_FILE", scratch.path().join("index"));
            command
        };
        git::output(
            git()
                .args(["update-index", "-z", "--index-info"])
                .stdin(fs::File::open(&list)?.into_file()),
        )?;
        git::output(git().args(["checkout-index", "--all", "--prefix"]).arg(&files))?;
        for name in names {
            let file = files.join(name);
            self.updates.insert(
                prefix.join(name),
                self.trees.store_from(&file, &fs::symlink_metadata(&file)?)?,
            );
        }
        Ok(())
    }
}
