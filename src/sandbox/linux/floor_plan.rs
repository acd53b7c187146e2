//! The file system that a room shows, and the tasks that build it.
//!
//! A read-only mount does not stop a connection to a socket in it, so only what is granted is
//! mounted at all, each at its own path. What lies beside a grant is shown as an empty entry with
//! no permissions. A program that tries it then hears "Permission denied", which names the sandbox
//! as the cause, and not "No such file", which would look like the project's own fault.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use fs_err as fs;

use super::keeper::Task;
use super::{DEVICES, Policy};

pub const TEMPORARY_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", SHARED_MEMORY];
const SHARED_MEMORY: &str = "/dev/shm";
/// Each is a new file system in a room.
pub const KERNEL_FOLDERS: [&str; 2] = ["/proc", "/dev/pts"];
/// A command leads a session of its own, so this is never the user's terminal.
pub const TERMINAL: &str = "/dev/tty";

/// Past this many entries of one folder, the rest are simply absent.
const MAX_REFUSED: usize = 1000;
/// As in the kernel.
const MAX_LINKS: u32 = 40;

// While a room is built, its root holds the machine's root, the room's, and a place to work in.
const OLD: &str = "/old";
const NEW: &str = "/new";
const STAGE: &str = "/stage";

enum Entry {
    /// A folder on the way to a grant. It cannot be listed.
    Passage,
    Link(PathBuf),
    Refused {
        is_folder: bool,
    },
    Granted {
        is_folder: bool,
        is_writable: bool,
    },
}

/// A folder that the room has in place of the machine's.
pub struct TemporaryFolder {
    pub path: PathBuf,
    /// Its entries that lead to grants.
    pub fixtures: Vec<PathBuf>,
}

/// Paths have no links in them, and a folder comes before what it holds.
pub struct FloorPlan(BTreeMap<PathBuf, Entry>);

impl FloorPlan {
    pub fn new(policy: &Policy) -> Self {
        let mut plan = Self(BTreeMap::new());
        let devices = DEVICES.iter().chain([&TERMINAL]).map(Path::new);
        for path in policy.readable().filter(|path| !path.starts_with("/proc")).chain(devices) {
            plan.grant(path, false);
        }
        for path in &policy.write {
            plan.grant(path, true);
        }
        for folder in TEMPORARY_FOLDERS.iter().chain(&KERNEL_FOLDERS) {
            if let Some(real) = plan.trace(Path::new(folder), MAX_LINKS) {
                plan.add_passages(&real);
            }
        }
        plan.0.insert("/dev/ptmx".into(), Entry::Link("pts/ptmx".into()));
        plan.refuse_the_rest();
        plan
    }

    fn grant(&mut self, path: &Path, is_writable: bool) {
        if let Some(real) = self.trace(path, MAX_LINKS) {
            self.add_passages(&real);
            self.0.insert(real.clone(), Entry::Granted { is_folder: real.is_dir(), is_writable });
        }
    }

    fn add_passages(&mut self, path: &Path) {
        for folder in path.ancestors() {
            self.0.entry(folder.to_owned()).or_insert(Entry::Passage);
        }
    }

    /// Resolves `path`, if it exists, and adds each link on the way.
    fn trace(&mut self, path: &Path, links_left: u32) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        for part in std::path::absolute(path).ok()?.components() {
            if part == Component::ParentDir {
                self.add_passages(&real);
                real.pop();
                continue;
            }
            let next = real.join(part);
            if fs::symlink_metadata(&next).ok()?.is_symlink() {
                let target = fs::read_link(&next).ok()?;
                self.add_passages(&real);
                real = self.trace(&real.join(&target), links_left.checked_sub(1)?)?;
                self.0.insert(next, Entry::Link(target));
            } else {
                real = next;
            }
        }
        Some(real)
    }

    fn refuse_the_rest(&mut self) {
        let private = self.temporary_folders();
        let is_replaced = |folder: &Path| {
            KERNEL_FOLDERS.iter().any(|it| folder == Path::new(it))
                || private.iter().any(|it| it.path == folder)
        };
        let passages = self.0.keys().filter(|it| self.rights_in(it).is_none() && !is_replaced(it));
        let passages = passages.filter(|path| matches!(self.0[*path], Entry::Passage));
        let listed =
            |folder| fs::read_dir(folder).into_iter().flatten().flatten().take(MAX_REFUSED);
        for found in Vec::from_iter(passages.flat_map(listed)) {
            let Ok(kind) = found.file_type() else { continue };
            let target = if kind.is_symlink() { fs::read_link(found.path()).ok() } else { None };
            let entry = target.map_or(Entry::Refused { is_folder: kind.is_dir() }, Entry::Link);
            self.0.entry(found.path()).or_insert(entry);
        }
    }

    /// If a grant covers `path`, whether one lets it be written.
    fn rights_in(&self, path: &Path) -> Option<bool> {
        let writable = |above| match self.0.get(above)? {
            Entry::Granted { is_writable, .. } => Some(*is_writable),
            _ => None,
        };
        path.ancestors().filter_map(writable).max()
    }

    /// One that is granted whole stays the machine's.
    pub fn temporary_folders(&self) -> Vec<TemporaryFolder> {
        let mut paths = Vec::from_iter(TEMPORARY_FOLDERS.iter().flat_map(fs::canonicalize));
        paths.dedup();
        paths.retain(|path| !matches!(self.0.get(path), Some(Entry::Granted { .. })));
        paths.retain(|path| self.rights_in(path).is_none());
        let with_fixtures = |path: PathBuf| {
            let fixtures = self.0.keys().filter(|entry| entry.parent() == Some(&path));
            TemporaryFolder { fixtures: fixtures.cloned().collect(), path }
        };
        paths.into_iter().map(with_fixtures).collect()
    }

    /// Temporary files go into `storage`, or without one into memory.
    pub fn tasks(&self, storage: Option<&Path>) -> Result<Vec<Task>> {
        let (old, new) = (text(OLD)?, text(NEW)?);
        // Any folder will do for the first mount, since it is uncovered again at once.
        let mut tasks = vec![
            Task::mount(c"none", c"/", libc::MS_REC | libc::MS_PRIVATE, c""),
            Task::mount(c"tmpfs", c"/dev", 0, c""),
            Task::Folder(beneath("/dev", OLD)?, 0o700),
            Task::Pivot { root: c"/dev".into(), old: beneath("/dev", OLD)? },
            Task::Folder(text(STAGE)?, 0o700),
            Task::Folder(new.clone(), 0o700),
            Task::mount(c"tmpfs", &new, 0, c"mode=111"),
        ];
        for (path, entry) in &self.0 {
            tasks.extend(self.tasks_for(path, entry)?);
        }
        tasks.extend([
            Task::ReadOnly { path: new.clone(), with_inner_mounts: false },
            // Root needs no capability to write the machine's settings here.
            Task::mount(c"proc", &beneath(NEW, "/proc")?, PROC_FLAGS, c"hidepid=ptraceable"),
            Task::mount(c"devpts", &beneath(NEW, "/dev/pts")?, 0, c"ptmxmode=666,mode=620"),
        ]);
        for (number, folder) in self.temporary_folders().iter().enumerate() {
            let storage = storage.filter(|_| folder.path != Path::new(SHARED_MEMORY));
            let storage = storage.map(|storage| storage.join(number.to_string()));
            tasks.extend(self.tasks_to_replace(folder, storage.as_deref())?);
        }
        tasks.extend([Task::Detach(old), Task::Enter(new)]);
        Ok(tasks)
    }

    fn tasks_for(&self, path: &Path, entry: &Entry) -> Result<Vec<Task>> {
        let place = beneath(NEW, path)?;
        let inherited = path.parent().and_then(|parent| self.rights_in(parent));
        let mut tasks = Vec::new();
        if inherited.is_none() && path.parent().is_some() {
            tasks.push(entry.creation(place.clone())?);
        }
        // Each mount is a border that no file can be renamed across, so none is made in vain.
        if let Entry::Granted { is_writable, .. } = *entry
            && Some(is_writable) > inherited
        {
            tasks.push(Task::Grant { from: beneath(OLD, path)?, to: place, is_writable });
        }
        Ok(tasks)
    }

    fn tasks_to_replace(
        &self,
        folder: &TemporaryFolder,
        storage: Option<&Path>,
    ) -> Result<Vec<Task>> {
        let stage = text(STAGE)?;
        let mut tasks = Vec::new();
        if let Some(storage) = storage {
            fs::create_dir(storage)?;
            let from = beneath(OLD, fs::canonicalize(storage)?)?;
            tasks.push(Task::Bind { from, to: stage.clone() });
        } else {
            tasks.push(Task::mount(c"tmpfs", &stage, libc::MS_NOSUID | libc::MS_NODEV, c""));
        }
        // As mounts, the fixtures can be neither changed nor removed.
        for path in &folder.fixtures {
            let to = beneath(STAGE, path.strip_prefix(&folder.path)?)?;
            tasks.push(self.0[path].creation(to.clone())?);
            if !matches!(self.0[path], Entry::Link(_)) {
                tasks.push(Task::Bind { from: beneath(NEW, path)?, to });
            }
        }
        tasks.push(Task::Bind { from: stage.clone(), to: beneath(NEW, &folder.path)? });
        tasks.push(Task::Detach(stage));
        Ok(tasks)
    }
}

const PROC_FLAGS: libc::c_ulong =
    libc::MS_RDONLY | libc::MS_NOSUID | libc::MS_NODEV | libc::MS_NOEXEC;

impl Entry {
    fn creation(&self, place: CString) -> Result<Task> {
        Ok(match self {
            Self::Passage => Task::Folder(place, 0o111),
            Self::Link(target) => Task::Link { place, target: text(target)? },
            Self::Refused { is_folder } | Self::Granted { is_folder, .. } => {
                if *is_folder {
                    Task::Folder(place, 0)
                } else {
                    Task::File(place)
                }
            }
        })
    }
}

fn text(path: impl AsRef<Path>) -> Result<CString> {
    Ok(CString::new(path.as_ref().as_os_str().as_bytes())?)
}

fn beneath(folder: &str, path: impl AsRef<Path>) -> Result<CString> {
    let path = path.as_ref();
    text(Path::new(folder).join(path.strip_prefix("/").unwrap_or(path)))
}
