//! The private repository: reading, deriving and comparing immutable trees.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{
    Diff, DiffFormat, DiffOptions, FileMode, ObjectType, Oid, Repository, RepositoryInitOptions,
    Tree,
};

use super::git;
use crate::failure::Failure;
use crate::files::remove_all;

/// A file in a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub blob: Oid,
    pub mode: i32,
}

impl Entry {
    pub fn is_link(&self) -> bool {
        self.mode == i32::from(FileMode::Link)
    }
}

/// Files to set, or with `None` to remove.
pub type Updates = BTreeMap<PathBuf, Option<Entry>>;

pub struct Trees {
    pub(super) repository: Repository,
}

impl Trees {
    /// Opens the repository in `folder`, and makes it first if need be.
    pub fn open(folder: &Path) -> Result<Self> {
        if !folder.exists() {
            // A crash must not leave half a repository under the real name.
            let partial = folder.with_extension("part");
            remove_all(&partial)?;
            let made = Repository::init_opts(
                &partial,
                RepositoryInitOptions::new().bare(true).external_template(false),
            )?;
            // libgit2 reads the user's global settings too, and this one would turn links into text files.
            made.config()?.set_bool("core.symlinks", true)?;
            fs::rename(&partial, folder)?;
        }
        let repository = Repository::open_bare(folder).with_context(|| {
            format!("could not open {}; run `cargo step-engineer clean`", folder.display())
        })?;
        Ok(Self { repository })
    }

    pub fn empty(&self) -> Result<Oid> {
        Ok(self.repository.treebuilder(None)?.write()?)
    }

    pub fn contains(&self, tree: Oid) -> bool {
        self.repository.find_tree(tree).is_ok()
    }

    /// Stores `contents` as a file. It keeps the mode of `old`.
    pub fn store(&self, contents: &[u8], old: Option<Entry>) -> Result<Entry> {
        Ok(Entry {
            blob: self.repository.blob(contents)?,
            mode: old.map_or(FileMode::Blob.into(), |old| old.mode),
        })
    }

    /// Stores a file or a link exactly as it is on disk. Anything else gives `None`.
    pub(super) fn store_from(&self, path: &Path, metadata: &fs::Metadata) -> Result<Option<Entry>> {
        let (blob, mode) = if metadata.is_symlink() {
            (self.repository.blob(fs::read_link(path)?.as_os_str().as_bytes())?, FileMode::Link)
        } else if metadata.is_file() {
            let is_executable = metadata.permissions().mode() & 0o100 != 0;
            // Outside a working directory, libgit2 streams the file and applies no filter.
            (
                self.repository.blob_path(path)?,
                if is_executable { FileMode::BlobExecutable } else { FileMode::Blob },
            )
        } else {
            return Ok(None);
        };
        Ok(Some(Entry { blob, mode: mode.into() }))
    }

    pub fn entry(&self, tree: Oid, path: &Path) -> Option<Entry> {
        let entry = self.repository.find_tree(tree).ok()?.get_path(path).ok()?;
        (entry.kind() == Some(ObjectType::Blob))
            .then(|| Entry { blob: entry.id(), mode: entry.filemode() })
    }

    pub fn read(&self, tree: Oid, path: &Path) -> Option<Vec<u8>> {
        self.contents(self.entry(tree, path)?)
    }

    pub fn contents(&self, entry: Entry) -> Option<Vec<u8>> {
        Some(self.repository.find_blob(entry.blob).ok()?.content().to_vec())
    }

    /// Every file in `tree`.
    pub fn files(&self, tree: Oid) -> Result<Vec<PathBuf>> {
        self.changed(self.empty()?, tree)
    }

    /// The files that differ between two trees. Folders that are the same are not opened.
    pub fn changed(&self, old: Oid, new: Oid) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        self.collect_changes(Path::new(""), [Some(old), Some(new)], &mut paths)?;
        Ok(paths)
    }

    fn collect_changes(
        &self,
        folder: &Path,
        trees: [Option<Oid>; 2],
        paths: &mut Vec<PathBuf>,
    ) -> Result<()> {
        if trees[0] == trees[1] {
            return Ok(());
        }
        let mut children: BTreeMap<PathBuf, [Option<Entry>; 2]> = BTreeMap::new();
        for (side, tree) in trees.into_iter().enumerate() {
            for entry in
                tree.map(|tree| self.repository.find_tree(tree)).transpose()?.iter().flatten()
            {
                children.entry(git::path(entry.name_bytes())).or_default()[side] =
                    Some(Entry { blob: entry.id(), mode: entry.filemode() });
            }
        }
        let is_folder = |entry: &Entry| entry.mode == i32::from(FileMode::Tree);
        for (name, entries) in children.into_iter().filter(|(_, [old, new])| old != new) {
            if entries.iter().flatten().any(|entry| !is_folder(entry)) {
                paths.push(folder.join(&name));
            }
            self.collect_changes(
                &folder.join(name),
                entries.map(|entry| entry.filter(is_folder).map(|entry| entry.blob)),
                paths,
            )?;
        }
        Ok(())
    }

    /// `tree` with `updates` made. The work grows with the updates, not with the tree.
    pub fn update(&self, tree: Oid, updates: &Updates) -> Result<Oid> {
        let updates: Vec<_> =
            updates.iter().map(|(path, entry)| (path.as_path(), *entry)).collect();
        self.update_folder(Some(&self.repository.find_tree(tree)?), &updates)?
            .map_or_else(|| self.empty(), Ok)
    }

    /// An empty folder gives `None`.
    fn update_folder(
        &self,
        tree: Option<&Tree>,
        updates: &[(&Path, Option<Entry>)],
    ) -> Result<Option<Oid>> {
        fn first(path: &Path) -> &OsStr {
            path.iter().next().unwrap_or_default()
        }
        let mut builder = self.repository.treebuilder(tree)?;
        for group in updates.chunk_by(|a, b| first(a.0) == first(b.0)) {
            let name = first(group[0].0);
            let own = group.iter().find(|(path, _)| *path == name).map(|(_, entry)| *entry);
            let inner: Vec<_> = group
                .iter()
                .filter(|(path, _)| *path != name)
                .filter_map(|(path, entry)| Some((path.strip_prefix(name).ok()?, *entry)))
                .collect();
            let old =
                builder.get(name)?.map(|entry| Entry { blob: entry.id(), mode: entry.filemode() });
            let old_folder = old
                .filter(|old| old.mode == i32::from(FileMode::Tree))
                .map(|old| self.repository.find_tree(old.blob))
                .transpose()?;
            let new = if own.flatten().is_some() || inner.is_empty() {
                own.flatten()
            } else {
                let folder = self
                    .update_folder(old_folder.as_ref(), &inner)?
                    .map(|blob| Entry { blob, mode: FileMode::Tree.into() });
                // Removing paths beneath a file leaves the file.
                folder.or(old.filter(|_| own.is_none() && old_folder.is_none()))
            };
            match new {
                Some(entry) => drop(
                    builder
                        .insert(name, entry.blob, entry.mode)
                        .with_context(|| format!("git cannot store a file named {name:?}"))?,
                ),
                None if old.is_some() => builder.remove(name)?,
                None => {}
            }
        }
        Ok(if builder.is_empty() { None } else { Some(builder.write()?) })
    }

    /// The patch from `old` to `new`, as `git apply` reads it.
    pub fn patch(&self, old: Oid, new: Oid) -> Result<String> {
        let print = |as_binary| -> Result<Vec<u8>> {
            let (old, new) = (self.repository.find_tree(old)?, self.repository.find_tree(new)?);
            let mut options = DiffOptions::new();
            // The prefixes are set so that the user's `diff.noprefix` has no say.
            options
                .old_prefix("a/")?
                .new_prefix("b/")?
                .show_binary(true)
                .force_binary(as_binary)
                .id_abbrev(40);
            let mut text = Vec::new();
            self.repository.diff_tree_to_tree(Some(&old), Some(&new), Some(&mut options))?.print(
                DiffFormat::Patch,
                |_, _, line| {
                    if matches!(line.origin(), '+' | '-' | ' ') {
                        text.push(line.origin() as u8);
                    }
                    text.extend_from_slice(line.content());
                    true
                },
            )?;
            Ok(text)
        };
        // A binary patch is ASCII, so it carries a file in another encoding exactly.
        String::from_utf8(print(false)?).or_else(|_| Ok(String::from_utf8(print(true)?)?))
    }

    /// `tree` with `patch` applied.
    pub fn apply(&self, tree: Oid, patch: &[u8]) -> Result<Oid> {
        if patch.is_empty() {
            return Ok(tree);
        }
        let refuse = |error: git2::Error| {
            Failure::usage(format!(
                "the patch does not apply: {}; make it with `git diff` against the baseline",
                error.message()
            ))
        };
        let diff = Diff::from_buffer(patch).map_err(refuse)?;
        let mut index = self
            .repository
            .apply_to_tree(&self.repository.find_tree(tree)?, &diff, None)
            .map_err(refuse)?;
        Ok(index.write_tree_to(&self.repository)?)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn files() -> impl Strategy<Value = BTreeMap<String, String>> {
        let clashes = |files: &BTreeMap<String, String>| {
            files.keys().any(|a| files.keys().any(|b| b.starts_with(&format!("{a}/"))))
        };
        proptest::collection::btree_map("(a|b|é x)(/[ab]){0,2}", "(x|y|\r\n|\n){0,6}", 0..5)
            .prop_filter("a file is not a folder", move |files| !clashes(files))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn updating_a_tree_gives_the_tree_of_the_new_files(old in files(), new in files()) {
            let folder = tempfile::tempdir().unwrap();
            let trees = Trees::open(&folder.path().join("trees")).unwrap();
            let set = |files: &BTreeMap<String, String>| -> Updates {
                files.iter().map(|(path, text)| (path.into(), Some(trees.store(text.as_bytes(), None).unwrap()))).collect()
            };
            let [old_tree, new_tree] = [&old, &new].map(|files| trees.update(trees.empty().unwrap(), &set(files)).unwrap());
            let updates = old.keys().map(|path| (path.into(), None)).chain(set(&new)).collect();
            prop_assert_eq!(trees.update(old_tree, &updates).unwrap(), new_tree);
            let differing: std::collections::BTreeSet<PathBuf> = old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path)).map(PathBuf::from).collect();
            prop_assert_eq!(trees.changed(old_tree, new_tree).unwrap(), Vec::from_iter(differing));
        }
    }
}
