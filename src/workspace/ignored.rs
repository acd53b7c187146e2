//! Picks the ignored files that a build or a benchmark may need.
//!
//! Generated sources and downloaded inputs are ignored, and so are build folders, installed
//! packages and keys. No list says which a build reads. So all are copied, but for what is known
//! to be of the second kind, and what is large and named nowhere in the project.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;

use super::listing::{is_not_source, walk_unignored};
use super::{Source, git, is_credential};

/// For one ignored file or folder that no tracked file names.
const UNNAMED: Size = Size { files: 2_000, bytes: 8 << 20 };
const NAMED: Size = Size { files: 2_000, bytes: 256 << 20 };
const IN_ALL: Size = Size { files: 10_000, bytes: 512 << 20 };

const TOOLS_FOLDERS: &[&str] = &["node_modules", "__pycache__", "target", "mutants.out"];
/// Each marks the folder that holds it as a tool's, or as another checkout.
const MARKERS: &[&str] = &[".git", "pyvenv.cfg", "CMakeCache.txt"];
const LEFTOVERS: &[&str] = &["~", ".bak", ".orig", ".rej", ".swp", ".profraw", ".pyc"];

/// Paths start from the source's root.
#[derive(Default)]
pub struct Ignored {
    pub copied: BTreeSet<PathBuf>,
    /// Files, and whole folders.
    pub left_out: Vec<PathBuf>,
}

#[derive(Clone, Copy, Default)]
struct Size {
    files: usize,
    bytes: u64,
}

impl Size {
    fn plus(self, other: Self) -> Self {
        Self { files: self.files + other.files, bytes: self.bytes + other.bytes }
    }

    fn is_within(self, limit: Self) -> bool {
        self.files <= limit.files && self.bytes <= limit.bytes
    }
}

/// One ignored file or folder. It is copied whole or not at all, since half of a benchmark's
/// inputs would give a figure for other work.
struct Entry {
    path: PathBuf,
    size: Size,
    contents: Ignored,
}

impl Ignored {
    pub fn survey(source: &Source) -> Result<Self> {
        let paths = if source.has_git {
            in_repository(&source.root, Path::new(""))?
        } else {
            in_folder(&source.root)?
        };
        let mut entries = Vec::from_iter(paths.into_iter().map(|it| Entry::read(source, it)));
        entries.sort_by_key(|entry| entry.size.bytes);
        let (mut ignored, mut total) = (Self::default(), Size::default());
        for Entry { path, size, contents } in entries {
            let fits = size.is_within(NAMED) && total.plus(size).is_within(IN_ALL);
            if fits && (size.is_within(UNNAMED) || is_named(source, &path)) {
                total = total.plus(size);
                ignored.copied.extend(contents.copied);
                ignored.left_out.extend(contents.left_out);
            } else {
                ignored.left_out.push(path);
            }
        }
        Ok(ignored)
    }
}

impl Entry {
    /// Stops as soon as the entry is too large to copy.
    fn read(source: &Source, path: PathBuf) -> Self {
        let (mut size, mut contents) = (Size::default(), Ignored::default());
        let walk = walkdir::WalkDir::new(source.root.join(&path)).follow_root_links(false);
        let mut walk = walk.into_iter();
        while size.is_within(NAMED)
            && let Some(found) = walk.next()
        {
            let Ok(found) = found else { continue };
            let Ok(inner) = found.path().strip_prefix(&source.root) else { continue };
            let kind = found.file_type();
            let is_readable =
                || kind.is_symlink() || (kind.is_file() && fs::File::open(found.path()).is_ok());
            if is_unwanted(&source.root, inner) {
                contents.left_out.push(inner.to_owned());
                if kind.is_dir() {
                    walk.skip_current_dir();
                }
            } else if is_readable() {
                size =
                    size.plus(Size { files: 1, bytes: found.metadata().map_or(0, |it| it.len()) });
                contents.copied.insert(inner.to_owned());
            }
        }
        Self { path, size, contents }
    }
}

fn is_unwanted(root: &Path, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.')
        || TOOLS_FOLDERS.contains(&&*name)
        || LEFTOVERS.iter().any(|ending| name.ends_with(ending))
        || is_credential(&path.to_string_lossy())
        || crate::files::check_path(path).is_err()
        || is_not_source(root, path)
        || MARKERS.iter().any(|marker| root.join(path).join(marker).exists())
}

/// Whether a tracked source, manifest or script has the name of `path` in it.
fn is_named(source: &Source, path: &Path) -> bool {
    let mut grep = git::command(&source.root);
    grep.args(["grep", "-qIF", "-e"]).arg(path.file_name().unwrap_or_default());
    grep.args(["--", "*.rs", "*.toml", "*.sh", "*.py"]);
    !source.has_git || git::output(&mut grep).is_ok()
}

/// The outermost ignored paths of the repository at `prefix`, and of its submodules.
fn in_repository(root: &Path, prefix: &Path) -> Result<Vec<PathBuf>> {
    let folder = root.join(prefix);
    let arguments =
        ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let listed = git::output(git::command(&folder).args(arguments))?;
    let spelled = |name| prefix.join(git::path(name)).components().collect::<PathBuf>();
    let mut paths = Vec::from_iter(git::fields(&listed).map(spelled));
    // Git lists a folder whose files are all ignored, and those files too.
    paths.sort();
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    if folder.join(".gitmodules").exists() {
        let staged = git::output(git::command(&folder).args(["ls-files", "-z", "--stage"]))?;
        for record in git::fields(&staged).filter(|record| record.starts_with(b"160000")) {
            let module = spelled(record.splitn(2, |&byte| byte == b'\t').last().unwrap_or(record));
            if root.join(&module).join(".git").exists() {
                paths.extend(in_repository(root, &module)?);
            }
        }
    }
    Ok(paths)
}

/// The same without git, by the project's `.gitignore` files.
fn in_folder(root: &Path) -> Result<Vec<PathBuf>> {
    let (mut seen, mut inside) = (BTreeSet::new(), BTreeSet::new());
    for entry in walk_unignored(root) {
        let entry = entry?;
        if entry.file_type().is_some_and(|kind| kind.is_dir()) {
            inside.extend(fs::read_dir(entry.path())?.flatten().map(|child| child.path()));
        }
        seen.insert(entry.into_path());
    }
    inside.difference(&seen).map(|path| Ok(path.strip_prefix(root)?.to_owned())).collect()
}
