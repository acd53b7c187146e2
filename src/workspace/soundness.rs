//! Notices damage to a cache slot, so that it never becomes a verdict.
//!
//! A power cut, a cleaner or a CI cache can cut a file short or remove it. Cargo trusts what it
//! built, and libgit2 what it stored, so the failure would look like the project's. Each part of
//! a slot therefore has an [`Inventory`], and a part that differs from it is made again:
//!
//! - The private repository and the tools only grow. A run adds their new files when it ends.
//! - A worktree lists each file as it writes it. A large one takes long to look through, so that
//!   is done once, before a verdict, which also finds damage from the middle of the run.
//! - Builds change all the time. They are listed when a run ends, so after a run that was killed
//!   nobody vouches for them. They are used all the same, until a build or a check fails.
//!
//! What is found once the work has begun is [`Damaged`], and the run starts over in an empty slot.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use flate2::read::ZlibDecoder;
use fs_err as fs;
use git2::ErrorClass;

use super::Worktree;
use super::inventory::Inventory;
use crate::files::remove_all;
use crate::record::EventSink;

const GROWING_PARTS: [&str; 2] = ["trees", "tools"];
/// What is rewritten in those parts. Its readers notice damage themselves.
const REWRITTEN: &[&str] =
    &["shown", "exposed", "sizes", "logs", ".rustc_info.json", "partial", "libtest.part"];
const BUILDS_INVENTORY: &str = "inventory";
/// Stands in for the inventory while a run may change the builds.
const IN_USE: &str = "in-use";
/// It lasts as long as the run, unless someone empties the slot.
const WITNESS: &str = "run/witness";

#[derive(Debug, thiserror::Error)]
#[error("the cache in {} is damaged", .0.display())]
pub struct Damaged(pub(super) PathBuf);

/// What one run knows of its slot's state.
pub struct Soundness {
    slot: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    growing: BTreeMap<&'static str, Inventory>,
    /// The build dirs that this run has opened, each with the paths that its inventory covers.
    builds: BTreeMap<PathBuf, Vec<PathBuf>>,
    worktrees: Vec<Worktree>,
    has_unlisted_builds: bool,
    is_condemned: bool,
    has_told: bool,
}

impl Soundness {
    pub(super) fn new(slot: &Path) -> Result<Self> {
        fs::write(slot.join(WITNESS), "")?;
        Ok(Self { slot: slot.to_owned(), state: Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn inventory_file(&self, part: &str) -> PathBuf {
        self.slot.join(part).with_extension("inventory")
    }

    /// Removes the repository or the tools if they are damaged, and says whether it did.
    pub(super) fn mend_growing_parts(&self, was_killed: bool) -> Result<bool> {
        let mut was_damaged = false;
        for part in GROWING_PARTS {
            let (folder, file) = (self.slot.join(part), self.inventory_file(part));
            let is_whole = |known: &Inventory| {
                known.holds(&folder) && (!was_killed || has_whole_new_objects(known, &folder))
            };
            let inventory = match Inventory::read(&file).filter(is_whole) {
                Some(inventory) => inventory,
                None => {
                    was_damaged |= folder.exists() || file.exists();
                    remove_all(&folder)?;
                    Inventory::default().write(&file)?;
                    Inventory::default()
                }
            };
            self.state().growing.insert(part, inventory);
        }
        Ok(was_damaged)
    }

    /// Says that something is made again, once in a run.
    pub fn tell_of_mending(&self, events: &dyn EventSink) {
        if !std::mem::replace(&mut self.state().has_told, true) {
            events.status("Rebuilding", "what was damaged in the cache");
        }
    }

    pub fn has_opened(&self, build_dir: &Path) -> bool {
        self.state().builds.contains_key(build_dir)
    }

    /// Removes `build_dir` if it is damaged, and says whether it did. When the run ends, the files
    /// at or under `covered` are listed.
    pub fn mend_builds(&self, build_dir: &Path, covered: Vec<PathBuf>) -> Result<bool> {
        let (file, in_use) = (build_dir.join(BUILDS_INVENTORY), build_dir.join(IN_USE));
        let is_unlisted = in_use.exists();
        let is_damaged = build_dir.exists()
            && !is_unlisted
            && !Inventory::read(&file).is_some_and(|known| known.holds(build_dir));
        if is_damaged {
            remove_all(build_dir)?;
        }
        fs::create_dir_all(build_dir)?;
        fs::write(in_use, "")?;
        let mut state = self.state();
        state.has_unlisted_builds |= is_unlisted;
        state.builds.insert(build_dir.to_owned(), covered);
        Ok(is_damaged)
    }

    /// Has [`Self::require`] look at `worktree` too.
    pub fn watch(&self, worktree: Worktree) {
        self.state().worktrees.push(worktree);
    }

    /// Fails with [`Damaged`] if the slot or a worktree has lost a file, or part of one.
    pub fn require(&self) -> Result<()> {
        let worktrees = self.state().worktrees.clone();
        let is_whole = self.slot.join(WITNESS).exists() && worktrees.iter().all(Worktree::is_whole);
        if is_whole { Ok(()) } else { Err(self.condemn().into()) }
    }

    /// Like [`Self::require`], before a failed build or check is held against the project.
    pub fn require_for_blame(&self) -> Result<()> {
        if self.state().has_unlisted_builds || !self.has_whole_part("tools") {
            return Err(self.condemn().into());
        }
        self.require()
    }

    /// Whether damage to the slot may be the cause of `error`. If so, the slot is condemned.
    pub fn explains(&self, error: &anyhow::Error) -> bool {
        let lacks_object =
            error.downcast_ref::<git2::Error>().is_some_and(|git| git.class() == ErrorClass::Odb);
        let is_damaged = error.is::<Damaged>()
            || lacks_object
            || self.require().is_err()
            || !GROWING_PARTS.iter().all(|part| self.has_whole_part(part));
        self.state().is_condemned |= is_damaged;
        is_damaged
    }

    fn has_whole_part(&self, part: &str) -> bool {
        self.state().growing.get(part).is_none_or(|known| known.holds(&self.slot.join(part)))
    }

    /// Has the slot emptied when the run lets go of it.
    pub fn condemn(&self) -> Damaged {
        self.state().is_condemned = true;
        Damaged(self.slot.clone())
    }

    /// Lists what the run leaves for the next one.
    pub(super) fn close(&self) -> Result<()> {
        let state = std::mem::take(&mut *self.state());
        if state.is_condemned || !self.slot.join(WITNESS).exists() {
            return remove_all(&self.slot);
        }
        for (part, mut inventory) in state.growing {
            let folder = self.slot.join(part);
            let new = inventory.unlisted(&folder, &folder, REWRITTEN);
            if !new.is_empty() {
                new.iter().for_each(|path| inventory.note(&folder, path));
                inventory.write(&self.inventory_file(part))?;
            }
        }
        for (build_dir, covered) in state.builds {
            let mut inventory = Inventory::default();
            for start in covered {
                let files = inventory.unlisted(&build_dir, &start, &[]);
                files.iter().for_each(|path| inventory.note(&build_dir, path));
            }
            inventory.write(&build_dir.join(BUILDS_INVENTORY))?;
            remove_all(&build_dir.join(IN_USE))?;
        }
        Ok(())
    }
}

/// Whether the git objects that a killed run added to `folder` can be read to their ends.
fn has_whole_new_objects(known: &Inventory, folder: &Path) -> bool {
    let is_whole = |path: &PathBuf| {
        let Ok(file) = fs::File::open(folder.join(path)) else { return false };
        io::copy(&mut ZlibDecoder::new(file), &mut io::sink()).is_ok_and(|bytes| bytes > 0)
    };
    // An object is `objects/12/3456...`. A shorter path is one that was still being written.
    let new = known.unlisted(folder, &folder.join("objects"), &[]);
    new.iter().filter(|path| path.iter().count() == 3).all(is_whole)
}
