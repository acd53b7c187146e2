//! One site's build folder, and the rules that keep it free of what project code left there.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use crate::workspace::{Stamp, remove_all};

/// Its records lie beside it, where the sandbox cannot write.
pub struct TargetFolder {
    path: PathBuf,
    records: PathBuf,
}

impl TargetFolder {
    pub fn new(site: &Path) -> Self {
        Self { path: site.join("target"), records: site.join("records") }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn record(&self, name: &str) -> PathBuf {
        self.records.join(name)
    }

    /// Names what the folder was built with. Empty if it cannot be trusted.
    pub fn label(&self) -> String {
        // After the clock has gone back, cargo would take old builds for new ones.
        let is_future = |name| {
            fs::metadata(self.record(name))
                .and_then(|file| file.modified())
                .is_ok_and(|time| time > SystemTime::now())
        };
        fs::read_to_string(self.record("label"))
            .ok()
            .filter(|_| self.path.exists() && !is_future("built"))
            .unwrap_or_default()
    }

    pub fn set_label(&self, label: &str) -> Result<()> {
        Ok(fs::write(self.record("label"), label)?)
    }

    pub fn empty(&self) -> Result<()> {
        remove_all(&self.records)?;
        remove_all(&self.path)?;
        fs::create_dir_all(&self.records)?;
        Ok(fs::create_dir_all(&self.path)?)
    }

    /// Replaces the contents with those of `other`. Times are kept, so dependencies stay built.
    pub fn copy_from(&self, other: &Self) -> Result<()> {
        self.empty()?;
        let is_reusable = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            !(name.contains(".rcgu.") || (entry.depth() <= 3 && name == "incremental"))
        };
        for entry in
            walkdir::WalkDir::new(&other.path).min_depth(1).into_iter().filter_entry(is_reusable)
        {
            let entry = entry?;
            let copy = self.path.join(entry.path().strip_prefix(&other.path)?);
            let copied = if entry.file_type().is_dir() {
                fs::create_dir(&copy)
            } else if entry.file_type().is_symlink() {
                fs::read_link(entry.path()).and_then(|destination| symlink(destination, &copy))
            } else {
                reflink_copy::reflink_or_copy(entry.path(), &copy).and_then(|_| {
                    fs::File::open(&copy)?.set_modified(fs::metadata(entry.path())?.modified()?)
                })
            };
            copied.with_context(|| format!("could not write {}", copy.display()))?;
        }
        Ok(())
    }

    /// Removes all that was written since `stamp`. Cargo builds again whatever it then misses.
    pub fn sweep(&self, stamp: Stamp) -> Result<()> {
        for (path, is_folder) in stamp.changed_under(&self.path) {
            // Cargo does not notice that a build script's output is gone, unless the script's record goes too.
            let unit = path
                .ancestors()
                .take_while(|above| *above != self.path)
                .filter(|above| above.parent().is_some_and(|parent| parent.ends_with("build")))
                .last();
            if let Some(unit) = unit {
                remove_all(
                    &unit
                        .parent()
                        .unwrap_or(unit)
                        .with_file_name(".fingerprint")
                        .join(unit.file_name().unwrap_or_default()),
                )?;
                remove_all(unit)?;
            } else if !is_folder {
                remove_all(&path)?;
            }
        }
        Ok(())
    }
}
