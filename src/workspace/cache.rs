//! The folder that keeps trees and builds warm between runs.

use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::{Trees, digest, remove_all};
use crate::failure::Failure;
use crate::process::folder_bytes;

const FOLDER_VARIABLE: &str = "STEP_ENGINEER_CACHE_DIR";
const LIMIT_VARIABLE: &str = "STEP_ENGINEER_CACHE_MIB";
const DEFAULT_LIMIT_MIB: u64 = 20 << 10;
/// Sizing a lane walks it, so a recent figure is reused.
const SIZE_LIFETIME: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    limit_bytes: u64,
}

/// One run's own part of the cache. A second run on the same project gets another.
pub struct Lane {
    cache: Cache,
    folder: PathBuf,
    lock: File,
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
        let made = fs::DirBuilder::new()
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

    /// Takes the first free lane of the project at `root`.
    pub fn lane(&self, root: &Path) -> Result<Lane> {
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
                let lane = Lane { cache: self.clone(), folder, lock };
                remove_all(&lane.scratch())?;
                fs::create_dir_all(lane.scratch())
                    .with_context(|| format!("could not make {}", lane.scratch().display()))?;
                return Ok(lane);
            }
            number += 1;
        }
    }

    /// Removes the lanes of the project at `root`, or of every project, except those in use.
    /// Gives the bytes that were freed.
    pub fn clean(&self, root: Option<&Path>) -> Result<u64> {
        let prefix = root.map(project_key).unwrap_or_default();
        let mut freed = 0;
        for lane in self.lanes().filter(|lane| {
            lane.file_name().is_some_and(|name| name.as_bytes().starts_with(prefix.as_bytes()))
        }) {
            let bytes = folder_bytes(&lane);
            freed += if remove_lane(&lane)? { bytes } else { 0 };
        }
        Ok(freed)
    }

    fn lanes(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.is_dir())
    }

    /// Removes the lanes that were used longest ago, until the rest fit.
    fn evict(&self) -> Result<()> {
        let last_use = |lane: &PathBuf| {
            fs::metadata(lane.with_extension("lock")).and_then(|lock| lock.modified()).ok()
        };
        let mut lanes: Vec<_> =
            self.lanes().map(|lane| (last_use(&lane), size(&lane), lane)).collect();
        lanes.sort();
        let mut total: u64 = lanes.iter().map(|(_, bytes, _)| bytes).sum();
        for (_, bytes, lane) in lanes {
            if total > self.limit_bytes && remove_lane(&lane)? {
                total -= bytes;
            }
        }
        Ok(())
    }
}

impl Lane {
    /// The project's private repository.
    pub fn trees(&self) -> Result<Trees> {
        Trees::open(&self.folder.join("trees"))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A folder that lasts for this run alone.
    pub fn scratch(&self) -> PathBuf {
        self.folder.join("run")
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        let _ = remove_all(&self.scratch());
        let size_file = self.folder.join("size");
        let age = fs::metadata(&size_file)
            .and_then(|size| size.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        if age.is_none_or(|age| age > SIZE_LIFETIME) {
            let _ = fs::write(size_file, folder_bytes(&self.folder).to_string());
        }
        let _ = self.lock.unlock();
        if let Err(error) = self.cache.evict() {
            tracing::warn!("could not trim the cache: {error:#}");
        }
    }
}

fn project_key(root: &Path) -> String {
    digest(root.as_os_str().as_bytes())[..10].to_owned()
}

fn size(lane: &Path) -> u64 {
    fs::read_to_string(lane.join("size"))
        .ok()
        .and_then(|text| text.parse().ok())
        .unwrap_or_else(|| folder_bytes(lane))
}

/// The lock is beside the lane, so that removing the lane does not remove it.
fn try_lock(lane: &Path) -> Result<Option<File>> {
    let path = lane.with_extension("lock");
    let file = File::options()
        .append(true)
        .create(true)
        .open(&path)
        .with_context(|| format!("could not open {}", path.display()))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(fs::TryLockError::WouldBlock) => Ok(None),
        Err(fs::TryLockError::Error(error)) => {
            Err(error).with_context(|| format!("could not lock {}", path.display()))
        }
    }
}

fn remove_lane(lane: &Path) -> Result<bool> {
    let Some(_lock) = try_lock(lane)? else { return Ok(false) };
    // A crash must not leave half a lane under the real name.
    let doomed = lane.with_extension("doomed");
    if doomed != lane {
        remove_all(&doomed)?;
        fs::rename(lane, &doomed)?;
    }
    remove_all(&doomed).map(|()| true)
}
