//! One site's build folder, and the rules that keep it free of what project code left there.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};

use crate::files::{Stamp, remove_all};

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
        self.forget_records()?;
        remove_all(&self.path)?;
        Ok(fs::create_dir_all(&self.path)?)
    }

    /// Replaces the contents with those of `other`. Times are kept, so dependencies stay built.
    pub fn copy_from(&self, other: &Self) -> Result<()> {
        let last_copy = Stamp::read(&self.record("copied"));
        self.forget_records()?;
        copy_builds(&other.path, &self.path, 1, last_copy)
            .with_context(|| format!("could not write {}", self.path.display()))?;
        Stamp::mark(&self.record("copied")).map(drop)
    }

    fn forget_records(&self) -> Result<()> {
        remove_all(&self.records)?;
        Ok(fs::create_dir_all(&self.records)?)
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

/// Makes the folder `to` like `from`. A file stays if `from` still has it, and nothing has changed it since `last_copy`.
fn copy_builds(from: &Path, to: &Path, depth: usize, last_copy: Option<Stamp>) -> Result<()> {
    if !fs::symlink_metadata(to).is_ok_and(|folder| folder.is_dir()) {
        remove_all(to)?;
        fs::create_dir(to)?;
    }
    fs::set_permissions(to, fs::Permissions::from_mode(0o755))?;
    let mut others: HashSet<_> =
        fs::read_dir(to)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let name = entry.file_name();
        if name.to_string_lossy().contains(".rcgu.") || (depth <= 3 && name == "incremental") {
            continue;
        }
        let (original, copy) = (entry.metadata()?, to.join(name));
        others.remove(&copy);
        let is_intact = |old: fs::Metadata| {
            last_copy.is_some_and(|stamp| Stamp::of(&old) < stamp)
                && (old.len(), old.modified().ok()) == (original.len(), original.modified().ok())
        };
        if original.is_dir() {
            copy_builds(&entry.path(), &copy, depth + 1, last_copy)?;
        } else if !fs::symlink_metadata(&copy).is_ok_and(is_intact) {
            remove_all(&copy)?;
            if original.is_symlink() {
                symlink(fs::read_link(entry.path())?, &copy)?;
            } else {
                reflink_copy::reflink_or_copy(entry.path(), &copy)?;
                fs::File::open(&copy)?.set_modified(original.modified()?)?;
            }
        }
    }
    others.iter().try_for_each(|path| remove_all(path))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn a_second_copy_keeps_what_is_intact_and_undoes_every_change() {
        let home = tempfile::tempdir().unwrap();
        let [first, second] = ["a", "b"].map(|name| TargetFolder::new(&home.path().join(name)));
        first.empty().unwrap();
        for name in ["intact", "forged", "rebuilt"] {
            fs::write(first.path.join(name), "old").unwrap();
        }
        second.copy_from(&first).unwrap();
        let look = |name| fs::metadata(second.path.join(name)).unwrap();
        let (intact, time) = (look("intact"), look("forged").modified().unwrap());
        fs::write(second.path.join("forged"), "bad").unwrap();
        fs::File::open(second.path.join("forged")).unwrap().set_modified(time).unwrap();
        fs::create_dir_all(second.path.join("planted/deep")).unwrap();
        fs::write(first.path.join("rebuilt"), "new").unwrap();

        second.copy_from(&first).unwrap();
        let read = |name| fs::read_to_string(second.path.join(name)).unwrap();
        assert_eq!([read("forged"), read("rebuilt")], ["old", "new"]);
        assert!(!second.path.join("planted").exists());
        assert_eq!(look("intact").ctime_nsec(), intact.ctime_nsec());
    }
}
