//! Tells damage in cargo's own downloads from a fault of the project.
//!
//! Cargo unpacks a crate once, and never looks at it again. The files are the user's, so we only
//! compare them with what they came from, and name the cure.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use cargo_metadata::Package;
use flate2::read::GzDecoder;
use fs_err as fs;
use git2::{Repository, Status};

use super::Checkout;

/// Fails if a downloaded package that the compiler's `errors` name is not as it was downloaded.
pub fn require_whole(checkout: &Checkout, errors: &str) -> Result<()> {
    let errors = errors.replace('-', "_");
    let packages = checkout.cargo()?.metadata.packages.iter();
    let mut named = packages.filter(|package| errors.contains(&package.name.replace('-', "_")));
    let Some(folder) = named.find_map(damaged_folder) else { return Ok(()) };
    // Cargo would keep what it compiled from these files, even after the cure.
    checkout.dir.soundness.condemn();
    bail!(
        "cargo's copy of a dependency is damaged; remove {}, and run again to have cargo restore it",
        folder.display()
    )
}

fn damaged_folder(package: &Package) -> Option<PathBuf> {
    let folder = package.manifest_path.parent()?.as_std_path();
    if package.source.as_ref()?.repr.starts_with("git+") {
        damaged_git_checkout(folder)
    } else {
        differs_from_archive(folder)?.then(|| folder.to_owned())
    }
}

/// `registry/src/INDEX/NAME` is unpacked from `registry/cache/INDEX/NAME.crate`.
fn differs_from_archive(folder: &Path) -> Option<bool> {
    let (index, registry) = (folder.parent()?, folder.ancestors().nth(3)?);
    let archive = registry.join("cache").join(index.file_name()?).join(folder.file_name()?);
    let archive = fs::File::open(archive.with_added_extension("crate")).ok()?;
    let mut archive = tar::Archive::new(GzDecoder::new(archive));
    for entry in archive.entries().ok()? {
        let entry = entry.ok()?;
        let path = index.join(entry.path().ok()?);
        // Cargo writes a marker of its own under this name.
        let is_unpacked = entry.header().entry_type().is_file() && !path.ends_with(".cargo-ok");
        if is_unpacked && !fs::metadata(path).is_ok_and(|file| file.len() == entry.size()) {
            return Some(true);
        }
    }
    Some(false)
}

/// A vendored package has a git source too, but lies outside `git/checkouts/NAME/REVISION`.
fn damaged_git_checkout(folder: &Path) -> Option<PathBuf> {
    let is_root =
        |path: &&Path| path.ancestors().nth(2).is_some_and(|it| it.ends_with("git/checkouts"));
    let root = folder.ancestors().find(is_root)?;
    let repository = Repository::open(root).ok()?;
    let statuses = repository.statuses(None).ok()?;
    let damage = Status::WT_DELETED | Status::WT_MODIFIED;
    statuses.iter().any(|file| file.status().intersects(damage)).then(|| root.to_owned())
}
