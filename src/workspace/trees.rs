//! The private repository: reading, deriving and comparing immutable trees.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err as fs;
use git2::{FileMode, ObjectType, Oid, Repository, RepositoryInitOptions, Tree};

use super::git;
use crate::failure::Failure;
use crate::files::{check_path, remove_all};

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

    pub fn entry(&self, tree: Oid, path: &Path) -> Option<Entry> {
        let entry = self.repository.find_tree(tree).ok()?.get_path(path).ok()?;
        (entry.kind() == Some(ObjectType::Blob))
            .then(|| Entry { blob: entry.id(), mode: entry.filemode() })
    }

    /// Every file in `tree`.
    pub fn files(&self, tree: Oid) -> Result<Vec<PathBuf>> {
        self.changed(self.empty()?, tree)
    }

    /// The files that differ between two trees. Folders that are the same are not opened.
    pub fn changed(&self, old: Oid, new: Oid) -> Result<Vec<PathBuf>> {
        Ok(self.updates_between(old, new)?.into_keys().collect())
    }

    /// The updates that turn `old` into `new`.
    pub fn updates_between(&self, old: Oid, new: Oid) -> Result<Updates> {
        let mut updates = Updates::new();
        self.collect_changes(Path::new(""), [Some(old), Some(new)], &mut updates)?;
        Ok(updates)
    }

    fn collect_changes(
        &self,
        folder: &Path,
        trees: [Option<Oid>; 2],
        updates: &mut Updates,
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
                updates.insert(folder.join(&name), entries[1].filter(|new| !is_folder(new)));
            }
            self.collect_changes(
                &folder.join(name),
                entries.map(|entry| entry.filter(is_folder).map(|entry| entry.blob)),
                updates,
            )?;
        }
        Ok(())
    }

    /// `tree` with `updates` made. The work grows with the updates, not with the tree.
    pub fn update(&self, tree: Oid, updates: &Updates) -> Result<Oid> {
        for path in updates.keys() {
            check_path(path).map_err(|limit| {
                Failure::usage(format!("cannot copy {}: {limit}", path.display()))
            })?;
        }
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
                Some(entry) => {
                    builder
                        .insert(name, entry.blob, entry.mode)
                        .with_context(|| format!("git cannot store a file named {name:?}"))?;
                }
                None if old.is_some() => builder.remove(name)?,
                None => {}
            }
        }
        Ok(if builder.is_empty() { None } else { Some(builder.write()?) })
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
