//! Turns the working tree into a git tree, and reads again only the files that changed.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use fs_err as fs;
use git2::Oid;
use serde::{Deserialize, Serialize};

use super::listing::{self, Listing};
use super::{CacheSlot, Selection, Source, Trees, Updates, git};
use crate::files::write_atomically;

/// The working tree, byte for byte: no line ending or LFS filter is undone.
pub struct Snapshot {
    pub tree: Oid,
    pub(super) listing: Listing,
}

/// The last snapshot, and how each of its files looked on disk.
#[derive(Default, Serialize, Deserialize)]
struct Memory<'a> {
    tree: &'a str,
    #[serde(borrow)]
    files: Vec<(&'a [u8], Look)>,
}

/// Inode, size, and the change time, which no program can set.
type Look = (u64, u64, i64, i64);
const UNTRUSTED: Look = (0, 0, 0, 0);

impl Snapshot {
    pub fn take(
        source: &Source,
        selection: &Selection,
        slot: &CacheSlot,
        trees: &Trees,
    ) -> Result<Self> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs_f64();
        let memory_path = slot.folder().join("snapshot");
        let stored = fs::read(&memory_path).unwrap_or_default();
        let memory: Memory = postcard::from_bytes(&stored).unwrap_or_default();
        let old_tree = memory
            .tree
            .parse()
            .ok()
            .filter(|tree| !memory.tree.is_empty() && trees.contains(*tree));
        let remembered = if old_tree.is_some() { &memory.files[..] } else { &[] };

        // Most files are as they were, and checking that takes as long as git's listing, so the two overlap.
        let (listing, mut known) = std::thread::scope(|scope| {
            let listing = scope.spawn(|| listing::list(source, selection));
            let unchanged = |(path, old): &(&[u8], Look)| {
                look_at(&source.root.join(git::path(path))).is_some_and(|(_, look)| look == *old)
            };
            let known: HashMap<&[u8], Option<Look>> =
                remembered.iter().map(|file| (file.0, unchanged(file).then_some(file.1))).collect();
            (listing.join().expect("listing does not panic"), known)
        });
        let listing = listing?;

        let (mut files, mut updates) = (Vec::with_capacity(listing.len()), Updates::new());
        for (path, _) in &listing {
            let name = path.as_os_str().as_bytes();
            let before = known.remove(name);
            if let Some(Some(look)) = before {
                files.push((name, look));
                continue;
            }
            let full = source.root.join(path);
            let Some((metadata, look)) = look_at(&full) else {
                updates.extend(before.map(|_| (path.clone(), None)));
                continue;
            };
            updates.insert(path.clone(), trees.store_from(&full, &metadata)?);
            // A file that changed within the clock's last tick could change again unseen.
            let tick = if look.3 == 0 { 2.0 } else { 0.05 };
            files.push((
                name,
                if look.2 as f64 + look.3 as f64 / 1e9 + tick < now { look } else { UNTRUSTED },
            ));
        }
        updates.extend(known.into_keys().map(|gone| (git::path(gone), None)));

        let tree = trees.update(old_tree.map_or_else(|| trees.empty(), Ok)?, &updates)?;
        if !updates.is_empty() {
            write_atomically(
                &memory_path,
                postcard::to_vec(&Memory { tree: &tree.to_string(), files })?,
            )?;
        }
        Ok(Self { tree, listing })
    }

    /// The files that git does not track and would.
    pub(super) fn new_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.listing
            .iter()
            .filter(|(_, standing)| *standing == listing::Standing::New)
            .map(|(path, _)| path)
    }
}

fn look_at(path: &Path) -> Option<(std::fs::Metadata, Look)> {
    let metadata = fs::symlink_metadata(path)
        .ok()
        .filter(|metadata| metadata.is_file() || metadata.is_symlink())?;
    let look = (metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec());
    Some((metadata, look))
}
