//! Copies cargo's build folder, and rids it of what project code left there.

use std::collections::HashSet;
use std::fs::{Metadata, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use fs_err as fs;
use fs_err::os::unix::fs::symlink;

use crate::files::{Stamp, remove_all};

/// Removes all that was written since `stamp`. Cargo builds again whatever it then misses.
pub fn sweep(target: &Path, stamp: Stamp) -> Result<()> {
    let changed = stamp.changed_under(target);
    for (path, is_folder) in &changed {
        let inside = path.ancestors().take_while(|above| *above != target);
        let in_build = inside.filter_map(|unit| Some((unit.parent()?, unit.file_name()?)));
        // Cargo does not notice that a build script's output is gone, unless the script's record goes too.
        if let Some((build, unit)) = in_build.filter(|(parent, _)| parent.ends_with("build")).last()
        {
            remove_all(&build.with_file_name(".fingerprint").join(unit))?;
            remove_all(&build.join(unit))?;
        } else if !is_folder {
            remove_all(path)?;
        }
    }
    // A folder that still holds builds stays.
    for (folder, _) in changed.iter().rev().filter(|(path, _)| *path != target.join("tmp")) {
        let _ = fs::remove_dir(folder);
    }
    Ok(())
}

/// Makes the folder `to` like `from`. Times are kept, so dependencies stay built. A file stays if
/// `from` still has it, and nothing has changed it since `last_copy`.
pub fn copy(from: &Path, to: &Path, last_copy: Option<Stamp>) -> Result<()> {
    copy_builds(from, to, 1, last_copy)
}

fn copy_builds(from: &Path, to: &Path, depth: usize, last_copy: Option<Stamp>) -> Result<()> {
    if !fs::symlink_metadata(to).is_ok_and(|folder| folder.is_dir()) {
        remove_all(to)?;
        fs::create_dir(to)?;
    }
    fs::set_permissions(to, Permissions::from_mode(0o755))?;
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
        let is_intact = |old: Metadata| {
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
                reflink_copy::reflink_or_copy(entry.path(), &copy)
                    .with_context(|| format!("could not write {}", copy.display()))?;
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
        let [first, second] = ["a", "b"].map(|name| home.path().join(name));
        fs::create_dir(&first).unwrap();
        for name in ["intact", "forged", "rebuilt"] {
            fs::write(first.join(name), "old").unwrap();
        }
        copy(&first, &second, None).unwrap();
        let copied = Stamp::mark(&home.path().join("copied")).unwrap();
        let look = |name| fs::metadata(second.join(name)).unwrap();
        let (intact, time) = (look("intact"), look("forged").modified().unwrap());
        fs::write(second.join("forged"), "bad").unwrap();
        fs::File::open(second.join("forged")).unwrap().set_modified(time).unwrap();
        fs::create_dir_all(second.join("planted/deep")).unwrap();
        fs::write(first.join("rebuilt"), "new").unwrap();

        copy(&first, &second, Some(copied)).unwrap();
        let read = |name| fs::read_to_string(second.join(name)).unwrap();
        assert_eq!([read("forged"), read("rebuilt")], ["old", "new"]);
        assert!(!second.join("planted").exists());
        assert_eq!(look("intact").ctime_nsec(), intact.ctime_nsec());
    }
}
