//! A stable folder that shows one tree at a time.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use fs_err as fs;
use git2::build::CheckoutBuilder;
use git2::{Oid, Repository, WorktreeAddOptions};

use super::inventory::Inventory;
use super::soundness::Damaged;
use super::stand_in_git::{StandInGit, empty_commit};
use super::{Trees, Updates};
use crate::files::remove_all;

/// A git2 worktree of the private repository.
#[derive(Clone)]
pub struct Worktree {
    name: String,
    root: PathBuf,
    repository: PathBuf,
}

impl Worktree {
    pub fn new(trees: &Trees, name: String, root: PathBuf) -> Self {
        Self { name, root, repository: trees.repository.path().to_owned() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    fn git_folder(&self) -> PathBuf {
        self.repository.join("worktrees").join(&self.name)
    }

    /// Names the tree that is shown. It is absent while files are being written.
    fn shown_file(&self) -> PathBuf {
        self.git_folder().join("shown")
    }

    /// Takes the place of [`Self::shown_file`] while project code may write here.
    fn exposed_file(&self) -> PathBuf {
        self.git_folder().join("exposed")
    }

    /// Until [`Self::end_exposure`], nothing is known of the files. If we are killed meanwhile, the
    /// next `show` writes them all.
    pub fn expose(&self) -> Result<()> {
        Ok(fs::rename(self.shown_file(), self.exposed_file())?)
    }

    pub fn end_exposure(&self) -> Result<()> {
        Ok(fs::rename(self.exposed_file(), self.shown_file())?)
    }

    pub fn shown(&self) -> Option<Oid> {
        fs::read_to_string(self.shown_file())
            .ok()
            .filter(|id| id.len() == 40 && self.root.join(".git").exists())?
            .parse()
            .ok()
    }

    /// Holds the size with which each file was written.
    fn sizes_file(&self) -> PathBuf {
        self.git_folder().join("sizes")
    }

    /// Whether no file of the tree that is shown was cut short or removed.
    pub fn is_whole(&self) -> bool {
        if !self.shown_file().exists() {
            // The next `show` writes every file, from the repository.
            return self.repository.join("objects").exists();
        }
        Inventory::read(&self.sizes_file()).is_some_and(|sizes| sizes.holds(&self.root))
    }

    /// Takes `paths` as they are now for whole.
    pub fn note_sizes(&self, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let mut sizes =
            Inventory::read(&self.sizes_file()).ok_or_else(|| Damaged(self.git_folder()))?;
        // Cargo rewrites a lock file, so it is listed with the builds.
        for path in paths.iter().filter(|path| !path.ends_with("Cargo.lock")) {
            sizes.note(&self.root, path);
        }
        sizes.write(&self.sizes_file())
    }

    /// Makes the next `show` write every file.
    pub fn forget(&self) -> Result<()> {
        remove_all(&self.shown_file())
    }

    /// Shows `tree`, and gives the files that it wrote or removed. The others keep their times.
    pub fn show(&self, tree: Oid) -> Result<Vec<PathBuf>> {
        let trees = Trees::open(&self.repository)?;
        let shown = self.shown().filter(|shown| trees.contains(*shown));
        self.forget()?;
        let changed =
            trees.updates_between(shown.map_or_else(|| self.create(&trees), Ok)?, tree)?;
        if shown.is_some() {
            for path in changed.keys() {
                // The link to the builds would stand in the way of a tracked `target`.
                let folders = path.ancestors().skip(1).map(|folder| self.root.join(folder));
                if let Some(link) = folders.filter(|folder| folder.is_symlink()).last() {
                    remove_all(&link)?;
                }
                remove_all(&self.root.join(path))?;
                // An empty folder would stand in the way of a file with its name.
                for folder in path.ancestors().skip(1) {
                    if folder.parent().is_none() || fs::remove_dir(self.root.join(folder)).is_err()
                    {
                        break;
                    }
                }
            }
        }
        self.write(&trees, tree, &changed)?;
        StandInGit::of(&self.root).show(&trees, tree)?;
        fs::write(self.shown_file(), tree.to_string())?;
        Ok(changed.into_keys().collect())
    }

    /// Like `show`, but every file is then as new to cargo as one that was just written.
    pub fn show_anew(&self, tree: Oid) -> Result<Vec<PathBuf>> {
        self.show(tree)?;
        let (files, now) = (Trees::open(&self.repository)?.files(tree)?, SystemTime::now());
        let touch = |path: &PathBuf| {
            let file = self.root.join(path);
            file.is_symlink()
                || fs::File::open(file).and_then(|file| file.set_modified(now)).is_ok()
        };
        // Without namespaces, the code of another checkout can take away our right to open one.
        if !files.iter().all(touch) {
            self.forget()?;
            self.show(tree)?;
        }
        Ok(files)
    }

    /// Writes the `missing` files of an exposed worktree again.
    pub fn restore(&self, missing: &[PathBuf]) -> Result<()> {
        if missing.is_empty() {
            return Ok(());
        }
        let trees = Trees::open(&self.repository)?;
        let tree = fs::read_to_string(self.exposed_file())?.parse()?;
        let tracked =
            missing.iter().filter_map(|path| Some((path.clone(), Some(trees.entry(tree, path)?))));
        self.write(&trees, tree, &tracked.collect())?;
        let git = StandInGit::of(&self.root);
        // Git rewrites the index even to answer a question, and `show` makes that alone again.
        if missing.iter().any(|path| path.starts_with(".git") && path != Path::new(".git/index")) {
            git.create()?;
        }
        git.show(&trees, tree)
    }

    /// Writes the files that `updates` sets, which are files of `tree`.
    fn write(&self, trees: &Trees, tree: Oid, updates: &Updates) -> Result<()> {
        // libgit2 would load each file whole, so it gets a tree without the large ones.
        let mut large = Vec::new();
        for (path, entry) in updates {
            if let Some(entry) = *entry
                && trees.is_large(entry)?
            {
                large.push((path, entry));
            }
        }
        let removals: Updates = large.iter().map(|&(path, _)| (path.clone(), None)).collect();
        if !updates.is_empty() {
            self.check_out(trees.update(tree, &removals)?, updates).with_context(|| {
                format!("could not write the project's copy in {}", self.root.display())
            })?;
        }
        for (path, entry) in large {
            trees.write_out(entry, &self.root, path)?;
        }
        self.note_sizes(&Vec::from_iter(updates.keys().cloned()))
    }

    fn check_out(&self, tree: Oid, updates: &Updates) -> Result<()> {
        let handle = Repository::open(self.git_folder())?;
        let mut options = CheckoutBuilder::new();
        options
            .force()
            .disable_filters(true)
            .update_index(false)
            .refresh(false)
            .disable_pathspec_match(true);
        for path in updates.keys() {
            options.path(path)?;
        }
        Ok(handle.checkout_tree(handle.find_tree(tree)?.as_object(), Some(&mut options))?)
    }

    /// Makes the worktree anew, and gives the empty tree that it then shows.
    fn create(&self, trees: &Trees) -> Result<Oid> {
        let branch = format!("refs/heads/{}", self.name);
        for stale in [
            self.root.clone(),
            self.git_folder(),
            self.repository.join(&branch),
            self.repository.join(format!("{branch}.lock")),
        ] {
            remove_all(&stale)?;
        }
        fs::create_dir_all(self.root.parent().unwrap_or(&self.root))?;
        let reference =
            trees.repository.reference(&branch, empty_commit(&trees.repository)?, true, "")?;
        trees.repository.worktree(
            &self.name,
            &self.root,
            Some(WorktreeAddOptions::new().reference(Some(&reference))),
        )?;
        StandInGit::of(&self.root).create()?;
        Inventory::default().write(&self.sizes_file())?;
        trees.empty()
    }
}
