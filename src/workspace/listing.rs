//! Decides which of the project's files are copied.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Ignored, STATE_FOLDER, Source, git, is_credential};
use crate::failure::Failure;
use crate::job::Globs;
use crate::job::paths::in_tree;

const MAX_FILES: usize = 1_000_000;
/// Files that a build needs and that projects often ignore.
const BESIDE_A_MANIFEST: &[&str] = &["Cargo.lock", ".cargo/config.toml"];

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The job's folder, relative to the root. The two lists start from it.
    pub folder: PathBuf,
    /// If not empty, only these files are copied.
    pub files: Vec<String>,
    /// Ignored files to copy, beside those that are copied anyway.
    pub include: Vec<String>,
    /// Paths never to copy, relative to the root: the env file and our own output.
    pub exclude: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Tracked,
    /// Part of the change, so the base lacks it.
    New,
    /// Outside git's view, so both sides get the same file.
    Shared,
}

/// Paths relative to the root, sorted by their bytes. One may no longer exist.
pub type Listing = Vec<(PathBuf, Standing)>;

pub fn list(source: &Source, selection: &Selection) -> Result<Listing> {
    let mut listing = Listing::new();
    if source.has_git {
        list_repository(&source.root, Path::new(""), &mut listing)?;
    } else if selection.files.is_empty() {
        list_folder(&source.root, &mut listing)?;
    }
    if selection.files.is_empty() {
        let ignored = Ignored::survey(source)?.copied;
        listing.extend(ignored.into_iter().map(|path| (path, Standing::Shared)));
    }
    let manifests =
        listing.iter().filter(|(path, _)| path.as_os_str().as_bytes().ends_with(b"Cargo.toml"));
    let companions: Listing = manifests
        .flat_map(|(manifest, _)| {
            BESIDE_A_MANIFEST.iter().map(|name| (manifest.with_file_name(name), Standing::Shared))
        })
        .collect();
    listing.extend(companions);
    let named = find(&source.root, &selection.folder, &selection.files)?;
    if !selection.files.is_empty() {
        let only = Globs::new(&selection.folder, &selection.files)?;
        if let Some(pattern) = only.unmatched(named.iter().map(|(path, _)| path)) {
            return Err(Failure::usage(format!(
                "`files` lists {pattern:?}, which is not in {}",
                source.root.join(&selection.folder).display()
            )));
        }
        listing.retain(|(path, _)| only.matches(path));
    }
    listing.extend(named);
    // A wildcard must not sweep up a credential that nobody thought of.
    let is_meant = |path: &Path| {
        !is_credential(&path.to_string_lossy())
            || selection.include.iter().any(|name| in_tree(&selection.folder, name.trim()) == path)
    };
    let included = find(&source.root, &selection.folder, &selection.include)?;
    listing.extend(included.into_iter().filter(|(path, _)| is_meant(path)));
    listing
        .retain(|(path, _)| !selection.exclude.iter().any(|excluded| path.starts_with(excluded)));
    listing.sort_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
    listing.dedup_by(|a, b| a.0.as_os_str() == b.0.as_os_str());
    within_limit(&listing, &source.root)?;
    Ok(listing)
}

fn within_limit(listing: &Listing, root: &Path) -> Result<()> {
    if listing.len() > MAX_FILES {
        return Err(Failure::usage(format!(
            "{} holds more than {MAX_FILES} files; list the ones to copy under `files`",
            root.display()
        )));
    }
    Ok(())
}

fn list_repository(root: &Path, prefix: &Path, listing: &mut Listing) -> Result<()> {
    let folder = root.join(prefix);
    let tracked = git::output(git::command(&folder).args([
        "ls-files",
        "-z",
        "--stage",
        "--others",
        "--exclude-standard",
        "-t",
    ]))?;
    let mut build_folder: Option<PathBuf> = None;
    for record in git::fields(&tracked) {
        let (name, standing, is_repository) = match record.strip_prefix(b"? ") {
            Some(name) => (name, Standing::New, name.ends_with(b"/")),
            None => (
                record.splitn(2, |&byte| byte == b'\t').last().unwrap_or(record),
                Standing::Tracked,
                record[2..].starts_with(b"160000"),
            ),
        };
        let path = if prefix.as_os_str().is_empty() {
            git::path(name)
        } else {
            prefix.join(git::path(name))
        };
        if standing == Standing::New {
            if build_folder.as_ref().is_some_and(|folder| path.starts_with(folder)) {
                continue;
            }
            build_folder = path
                .ancestors()
                .skip(1)
                .find(|folder| is_not_source(root, folder))
                .map(Path::to_owned);
            if build_folder.is_some() || is_local_secret(&path) {
                continue;
            }
        }
        if !is_repository {
            let is_lock = standing == Standing::New && path.ends_with("Cargo.lock");
            listing.push((path, if is_lock { Standing::Shared } else { standing }));
        } else if root.join(&path).join(".git").exists() {
            list_repository(root, &path, listing)?;
        }
    }
    Ok(())
}

/// The files and folders of a project without git.
pub(super) fn walk_unignored(root: &Path) -> ignore::Walk {
    let owned_root = root.to_owned();
    let mut walk = ignore::WalkBuilder::new(root);
    // Only the project's own .gitignore counts. Other ignore files are known to drop needed files.
    walk.standard_filters(false).git_ignore(true).require_git(false);
    walk.filter_entry(move |entry| {
        !entry.path().strip_prefix(&owned_root).is_ok_and(|path| is_not_source(&owned_root, path))
    });
    walk.build()
}

fn list_folder(root: &Path, listing: &mut Listing) -> Result<()> {
    for entry in walk_unignored(root) {
        let entry = entry?;
        if entry.file_type().is_some_and(|kind| !kind.is_dir()) && !is_local_secret(entry.path()) {
            listing.push((entry.path().strip_prefix(root)?.to_owned(), Standing::Shared));
            within_limit(listing, root)?;
        }
    }
    Ok(())
}

/// The files that match `patterns`, ignored or not.
fn find(root: &Path, folder: &Path, patterns: &[String]) -> Result<Listing> {
    let globs = Globs::new(folder, patterns)?;
    let before_wildcards = |pattern: &String| {
        let parts = pattern.trim().split('/').filter(|part| *part != ".");
        parts.take_while(|part| !part.contains(['*', '?', '[', '{'])).collect()
    };
    // Patterns that start alike share one walk.
    let starts: BTreeSet<PathBuf> = patterns.iter().map(before_wildcards).collect();
    let entries = starts.iter().flat_map(|start| {
        let walk = walkdir::WalkDir::new(root.join(folder).join(start)).follow_root_links(false);
        walk.into_iter()
            .filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != STATE_FOLDER)
            .flatten()
    });
    let paths = entries
        .filter(|entry| !entry.file_type().is_dir())
        .filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_owned()));
    Ok(paths.filter(|path| globs.matches(path)).map(|path| (path, Standing::Shared)).collect())
}

/// Whether `folder` holds build output or tools' state, even though nothing ignores it.
pub(super) fn is_not_source(root: &Path, folder: &Path) -> bool {
    let Some(name) = folder.file_name() else { return false };
    let folder = root.join(folder);
    name == ".git"
        || name == STATE_FOLDER
        || folder.join("CACHEDIR.TAG").exists()
        || (name == "target" && folder.with_file_name("Cargo.toml").exists())
}

/// An env file that nobody committed usually holds keys. `include` copies it all the same.
fn is_local_secret(path: &Path) -> bool {
    path.file_name()
        .map(OsStrExt::as_bytes)
        .is_some_and(|name| name.starts_with(b".env") || name.ends_with(b".env"))
}
