//! The folder that keeps trees and builds warm between runs.

use std::fs::{DirBuilder, TryLockError};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use fs_err::{self as fs, File};

use super::{Soundness, Trees};
use crate::failure::Failure;
use crate::files::{digest, remove_all};
use crate::process::folder_bytes;

const FOLDER_VARIABLE: &str = "STEP_ENGINEER_CACHE_DIR";
const LIMIT_VARIABLE: &str = "STEP_ENGINEER_CACHE_MIB";
const SCRATCH: &str = "run";
const DEFAULT_LIMIT_MIB: u64 = 20 << 10;
/// Sizing a slot walks it, so a recent figure is reused.
const SIZE_LIFETIME: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    limit_bytes: u64,
}

/// One run's own part of the cache. A second run on the same project gets another.
pub struct CacheSlot {
    cache: Cache,
    folder: PathBuf,
    lock: File,
    pub soundness: Arc<Soundness>,
    /// Whether the private repository or the tools were damaged, and are made again.
    pub was_mended: bool,
}

impl Cache {
    pub fn from_environment() -> Result<Self> {
        let chosen = std::env::var_os(FOLDER_VARIABLE)
            .filter(|folder| !folder.is_empty())
            .map(PathBuf::from);
        let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("step-engineer")));
        let folder = folder
            .ok_or_else(|| Failure::usage(format!("found no cache folder; set {FOLDER_VARIABLE}")))?
            .join("projects");
        let limit_mib =
            std::env::var(LIMIT_VARIABLE).map_or(Ok(DEFAULT_LIMIT_MIB), |text| text.trim().parse());
        let limit_mib = limit_mib.map_err(|_| {
            Failure::usage(format!("{LIMIT_VARIABLE} must be a whole number of MiB"))
        })?;
        let made = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .and_then(|()| folder.canonicalize());
        let folder = made.with_context(|| {
            format!(
                "could not make {}; set {FOLDER_VARIABLE} to a folder that you can write",
                folder.display()
            )
        })?;
        Ok(Self { folder, limit_bytes: limit_mib.saturating_mul(1 << 20) })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Takes the first free slot of the project at `root`.
    pub fn slot(&self, root: &Path) -> Result<CacheSlot> {
        if self.folder.starts_with(root) {
            return Err(Failure::usage(format!(
                "the cache, {}, is inside the project, where cargo would read its settings twice; set {FOLDER_VARIABLE} to a folder outside it",
                self.folder.display()
            )));
        }
        let mut number = 0;
        loop {
            let folder = self.folder.join(format!("{}-{number}", project_key(root)));
            if let Some(lock) = try_lock(&folder)? {
                lock.set_modified(SystemTime::now())?;
                return CacheSlot::open(self.clone(), folder, lock);
            }
            number += 1;
        }
    }

    /// Removes the slots of the project at `root`, or of every project, except those in use.
    /// Gives the bytes that were freed.
    pub fn clean(&self, root: Option<&Path>) -> Result<u64> {
        let prefix = root.map(project_key).unwrap_or_default();
        let mut freed = 0;
        for slot in self.slots().filter(|slot| {
            slot.file_name().is_some_and(|name| name.as_bytes().starts_with(prefix.as_bytes()))
        }) {
            let bytes = folder_bytes(&slot);
            freed += if remove_slot(&slot)? { bytes } else { 0 };
        }
        Ok(freed)
    }

    fn slots(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.is_dir())
    }

    /// Removes the slots that were used longest ago, until the rest fit. A slot in use stays.
    fn evict(&self) -> Result<()> {
        let last_use = |slot: &PathBuf| {
            fs::metadata(slot.with_extension("lock")).and_then(|lock| lock.modified()).ok()
        };
        let mut slots: Vec<_> =
            self.slots().map(|slot| (last_use(&slot), size(&slot), slot)).collect();
        slots.sort();
        let mut total: u64 = slots.iter().map(|(_, bytes, _)| bytes).sum();
        for (_, bytes, slot) in slots {
            if total > self.limit_bytes && remove_slot(&slot)? {
                total -= bytes;
            }
        }
        Ok(())
    }
}

impl CacheSlot {
    fn open(cache: Cache, folder: PathBuf, lock: File) -> Result<Self> {
        let scratch = folder.join(SCRATCH);
        let was_killed = scratch.exists();
        remove_all(&scratch)?;
        fs::create_dir_all(scratch)?;
        let soundness = Arc::new(Soundness::new(&folder)?);
        let was_mended = soundness.mend_growing_parts(was_killed)?;
        Ok(Self { cache, folder, lock, soundness, was_mended })
    }

    /// The project's private repository.
    pub fn trees(&self) -> Result<Trees> {
        Trees::open(&self.folder.join("trees"))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A folder that lasts for this run alone.
    pub fn scratch(&self) -> PathBuf {
        self.folder.join(SCRATCH)
    }

    /// What to tell the user at the end of a run, if this slot alone is over the cache's limit.
    pub fn size_warning(&self) -> Option<String> {
        let bytes = self.refresh_size();
        (bytes > self.cache.limit_bytes).then(|| {
            format!(
                "This project's copies and builds take {} MiB, and the cache may hold {} MiB. They are kept, but a run on another project will remove them. Raise {LIMIT_VARIABLE}, or free the space with `cargo step-engineer clean`.",
                bytes.div_ceil(1 << 20),
                self.cache.limit_bytes >> 20
            )
        })
    }

    fn refresh_size(&self) -> u64 {
        let size_file = self.folder.join("size");
        let age = fs::metadata(&size_file)
            .and_then(|size| size.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        if age.is_none_or(|age| age > SIZE_LIFETIME) {
            let _ = fs::write(size_file, folder_bytes(&self.folder).to_string());
        }
        size(&self.folder)
    }
}

impl Drop for CacheSlot {
    fn drop(&mut self) {
        if let Err(error) = self.soundness.close() {
            tracing::warn!("could not list the cache's files: {error:#}");
        }
        let _ = remove_all(&self.scratch());
        self.refresh_size();
        // The lock is still held, so a run never evicts its own slot.
        if let Err(error) = self.cache.evict() {
            tracing::warn!("could not trim the cache: {error:#}");
        }
        let _ = self.lock.unlock();
    }
}

fn project_key(root: &Path) -> String {
    digest(root.as_os_str().as_bytes())[..10].to_owned()
}

fn size(slot: &Path) -> u64 {
    fs::read_to_string(slot.join("size"))
        .ok()
        .and_then(|text| text.parse().ok())
        .unwrap_or_else(|| folder_bytes(slot))
}

/// The lock is beside the slot, so that removing the slot does not remove it.
fn try_lock(slot: &Path) -> Result<Option<File>> {
    let path = slot.with_extension("lock");
    let file = File::options().append(true).create(true).open(&path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("could not lock {}", path.display()))
        }
    }
}

fn remove_slot(slot: &Path) -> Result<bool> {
    let Some(_lock) = try_lock(slot)? else { return Ok(false) };
    // A crash must not leave half a slot under the real name.
    let doomed = slot.with_extension("doomed");
    if doomed != slot {
        remove_all(&doomed)?;
        fs::rename(slot, &doomed)?;
    }
    remove_all(&doomed).map(|()| true)
}
