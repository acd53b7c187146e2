//! The user's project. Nothing here writes to it.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result};
use fs_err as fs;

use super::git;
use crate::failure::Failure;

/// Our own folder at the project's root.
pub const STATE_FOLDER: &str = ".step-engineer";

const DEFAULT_BRANCHES: &[&str] =
    &["origin/HEAD", "origin/main", "origin/master", "main", "master", "trunk"];

#[derive(Clone, Debug)]
pub struct Source {
    /// The repository's root, or without git, the outermost Cargo workspace or the folder itself.
    pub root: PathBuf,
    pub has_git: bool,
}

impl Source {
    /// The project that holds `folder`.
    pub fn discover(folder: &Path) -> Result<Self> {
        let folder = fs::canonicalize(folder).map_err(|error| Failure::usage(error.to_string()))?;
        if std::env::var_os("GIT_DIR").is_some()
            || folder.ancestors().any(|ancestor| ancestor.join(".git").exists())
        {
            let root = fs::canonicalize(git::line(&folder, &["rev-parse", "--show-toplevel"])?)?;
            // A folder that the repository ignores, such as an unpacked crate, is not part of it.
            if root == folder
                || (folder.starts_with(&root)
                    && git::line(&folder, &["check-ignore", "-q", "."]).is_err())
            {
                return Ok(Self { root, has_git: true });
            }
        }
        let is_workspace = |ancestor: &&Path| {
            let manifest = fs::read_to_string(ancestor.join("Cargo.toml")).unwrap_or_default();
            manifest.parse::<toml::Table>().is_ok_and(|manifest| manifest.contains_key("workspace"))
        };
        let root = folder.ancestors().find(is_workspace).unwrap_or(&folder).to_owned();
        Ok(Self { root, has_git: false })
    }

    /// The commit that is checked out, if there is one.
    pub fn head(&self) -> Option<String> {
        self.commit("HEAD")
    }

    fn commit(&self, revision: &str) -> Option<String> {
        let arguments =
            ["rev-parse", "-q", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")];
        self.has_git.then(|| git::line(&self.root, &arguments).ok())?
    }

    /// The commit that `revision` names. By default, the merge base with the default branch.
    pub fn base(&self, revision: Option<&str>) -> Result<String> {
        let head = self.head().ok_or_else(|| {
            let lack = if self.has_git { "has no commits" } else { "is not in a git repository" };
            Failure::usage(format!(
                "{} {lack}, so there is no base to compare with; commit the base first, or judge a patch with `--patch FILE`",
                self.root.display()
            ))
        })?;
        let deepen = "in a shallow clone, run `git fetch --unshallow` first";
        if let Some(revision) = revision {
            return self.commit(revision).ok_or_else(|| {
                Failure::usage(format!("`--base {revision}` names no commit here; {deepen}"))
            });
        }
        let Some(branch) = DEFAULT_BRANCHES.iter().find(|branch| self.commit(branch).is_some())
        else {
            let branches = git::line(
                &self.root,
                &["for-each-ref", "--count=2", "--format=%(HEAD)", "refs/heads", "refs/remotes"],
            )?;
            let is_only_branch = branches == "*";
            return is_only_branch.then_some(head).ok_or_else(|| {
                Failure::usage("found no default branch to compare with; pass `--base REV`, such as `--base HEAD` for uncommitted work")
            });
        };
        git::line(&self.root, &["merge-base", &head, branch]).map_err(|_| {
            Failure::usage(format!(
                "HEAD and {branch} share no history here; pass `--base REV`, or {deepen}"
            ))
        })
    }

    /// The contents of `path`, relative to the root, in `commit`, up to one byte past `limit`.
    pub fn read_at(&self, commit: &str, path: &Path, limit: u64) -> Option<Vec<u8>> {
        let mut name = std::ffi::OsString::from(format!("{commit}:"));
        name.push(path);
        let mut command = git::command(&self.root);
        command.args(["cat-file", "blob"]).arg(name).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut git = command.spawn().ok()?;
        let mut bytes = Vec::new();
        // Closing the pipe ends a git that has more to say.
        let read = git.stdout.take().map(|pipe| pipe.take(limit + 1).read_to_end(&mut bytes));
        let is_found = git.wait().ok()?.success() || bytes.len() as u64 > limit;
        (is_found && read?.is_ok()).then_some(bytes)
    }

    /// Whether git sees `path`, relative to the root, as edited, deleted or new since the last commit.
    pub fn is_uncommitted(&self, path: &Path) -> Result<bool> {
        let arguments = ["--no-optional-locks", "--literal-pathspecs", "status", "--porcelain"];
        let which = ["--untracked-files=all", "--ignored", "--"];
        let status = git::output(git::command(&self.root).args(arguments).args(which).arg(path))?;
        Ok(!status.is_empty())
    }

    /// `path` relative to the root.
    pub fn relative(&self, path: &Path) -> Result<PathBuf> {
        let path = fs::canonicalize(path)?;
        Ok(path
            .strip_prefix(&self.root)
            .with_context(|| format!("{} is outside {}", path.display(), self.root.display()))?
            .to_owned())
    }
}
