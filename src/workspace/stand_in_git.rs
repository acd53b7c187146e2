//! The `.git` of a worktree, as project code sees it.
//!
//! Tests ask git for the tracked files, and build scripts for a version. The private repository
//! holds withheld files, so they get a repository of their own, with only what the worktree shows.
//! A commit id that differed between the sides would make equal programs differ. So `HEAD` is
//! always the same empty commit, and a replacement (`git replace`) gives it the tree's files.

use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use fs_err as fs;
use git2::{Index, ObjectType, Oid, Repository, RepositoryInitOptions, Signature, Time};

use super::Trees;
use crate::files::remove_all;

// Past these, git knows a file's name and hash, and cannot show its contents.
const MAX_COPIED_FILES: usize = 5000;
const MAX_COPIED_BYTES: u64 = 1 << 20;

/// What we put into a worktree, beside the tree.
const EXCLUDED: &str = "target\nCargo.lock\n";

pub struct StandInGit {
    root: PathBuf,
}

impl StandInGit {
    pub fn of(root: &Path) -> Self {
        Self { root: root.to_owned() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.join(".git").join(name)
    }

    /// Makes it anew, with no files.
    pub fn create(&self) -> Result<()> {
        remove_all(&self.root.join(".git"))?;
        let repository = Repository::init_opts(
            &self.root,
            RepositoryInitOptions::new().external_template(false).initial_head("main")?,
        )?;
        let head = empty_commit(&repository)?;
        repository.reference("refs/heads/main", head, true, "")?;
        repository.tag("v0.0.0", &repository.find_object(head, None)?, &signature()?, "", true)?;
        fs::create_dir_all(self.path("info"))?;
        Ok(fs::write(self.path("info/exclude"), EXCLUDED)?)
    }

    /// Makes `tree` what is committed and staged.
    pub fn show(&self, trees: &Trees, tree: Oid) -> Result<()> {
        let shown = self.path("shown");
        if self.path("index").exists()
            && fs::read_to_string(&shown).is_ok_and(|id| id == tree.to_string())
        {
            return Ok(());
        }
        remove_all(&self.path("index"))?;
        let mut index = Index::open(&self.path("index"))?;
        index.read_tree(&trees.repository.find_tree(tree)?)?;
        index.write()?;
        // Build scripts ask to be run again when the index is newer than their last run.
        fs::File::open(self.path("index"))?.set_modified(UNIX_EPOCH + Duration::from_secs(1))?;

        self.copy_folder(trees, tree, index.len() <= MAX_COPIED_FILES)?;
        let repository = Repository::open(&self.root)?;
        let replacement = format!("refs/replace/{}", empty_commit(&repository)?);
        repository.reference(&replacement, commit(&repository, tree)?, true, "")?;
        Ok(fs::write(shown, tree.to_string())?)
    }

    /// A folder is copied after all that it holds, so one that is here needs no second look.
    fn copy_folder(&self, trees: &Trees, folder: Oid, with_files: bool) -> Result<()> {
        if self.path(&object_path(folder)).exists() {
            return Ok(());
        }
        for entry in &trees.repository.find_tree(folder)? {
            if entry.kind() == Some(ObjectType::Tree) {
                self.copy_folder(trees, entry.id(), with_files)?;
            } else if with_files
                && fs::metadata(source_of(trees, entry.id()))?.len() <= MAX_COPIED_BYTES
            {
                self.copy_object(trees, entry.id())?;
            }
        }
        self.copy_object(trees, folder)
    }

    /// Through a hard link, project code could write to the private repository.
    fn copy_object(&self, trees: &Trees, id: Oid) -> Result<()> {
        let copy = self.path(&object_path(id));
        if !copy.exists() {
            fs::create_dir_all(copy.with_file_name(""))?;
            fs::copy(source_of(trees, id), copy)?;
        }
        Ok(())
    }
}

/// The private repository is never packed.
fn object_path(id: Oid) -> String {
    let id = id.to_string();
    format!("objects/{}/{}", &id[..2], &id[2..])
}

fn source_of(trees: &Trees, id: Oid) -> PathBuf {
    trees.repository.path().join(object_path(id))
}

fn signature() -> Result<Signature<'static>> {
    Ok(Signature::new("step-engineer", "step-engineer@localhost", &Time::new(0, 0))?)
}

pub fn empty_commit(repository: &Repository) -> Result<Oid> {
    commit(repository, repository.treebuilder(None)?.write()?)
}

fn commit(repository: &Repository, tree: Oid) -> Result<Oid> {
    let (author, message) = (signature()?, "A copy made by cargo step-engineer");
    Ok(repository.commit(None, &author, &author, message, &repository.find_tree(tree)?, &[])?)
}
