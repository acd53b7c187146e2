//! The lasting folder of one role: a worktree, its builds, and what we know of them.

mod cleaning;

use std::collections::BTreeSet;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::{Context, Result};
use fs_err as fs;
use git2::Oid;
use serde::{Deserialize, Serialize};

use self::cleaning::Cleaning;
pub use self::cleaning::Visit;
use super::generated::Generated;
use super::mirror::Mirror;
use super::{Access, Setup, target_folder};
use crate::files::{Stamp, digest, remove_all, write_atomically};
use crate::workspace::{Soundness, Worktree};

/// What a folder is for. It shows one tree at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The others start from its builds.
    Baseline,
    /// Stays warm from one candidate to the next.
    Candidate,
    /// Final validation. It trusts no earlier build of a candidate.
    Finalist,
    /// The baseline with the withheld files.
    Holdout,
    /// The baseline with coverage counters. In its own folder they would replace the binaries that
    /// its benchmarks start.
    CountedBaseline,
    CountedHoldout,
    /// The baseline with the change's benchmarks.
    BaselineVariant,
    /// The change with the baseline's benchmarks.
    CandidateVariant,
    /// The baseline with benchmarks whose constants the compiler cannot see.
    OpaqueBaseline,
    OpaqueCandidate,
}

impl Role {
    /// The names have one length, because paths end up in executables.
    fn folder_name(self) -> &'static str {
        match self {
            Self::Baseline => "a",
            Self::Candidate => "b",
            Self::Finalist => "c",
            Self::Holdout => "d",
            Self::CountedBaseline => "e",
            Self::CountedHoldout => "f",
            Self::BaselineVariant => "v",
            Self::CandidateVariant => "w",
            Self::OpaqueBaseline => "x",
            Self::OpaqueCandidate => "y",
        }
    }
}

/// What is known of a folder's builds. It lies where project code cannot write.
#[derive(Default, Serialize, Deserialize)]
struct State {
    /// `None` if the builds cannot be trusted.
    generation: Option<Generation>,
    /// The files that the project's build scripts were compiled from.
    script_sources: BTreeSet<PathBuf>,
    /// The one tree that may use the builds, since its own build scripts ran here.
    only_for: Option<String>,
}

/// One set of the baseline's compiled dependencies.
#[derive(PartialEq, Serialize, Deserialize)]
struct Generation {
    /// That of the environment which built them.
    signature: String,
    number: u64,
}

/// A moment that must survive a crash. It is kept as the change time of a file.
#[derive(Clone, Copy, Debug)]
enum Moment {
    Built,
    /// The builds were copied from the baseline's.
    Copied,
    Shown,
    /// Project code was first let write to the builds.
    BuildsExposed,
    /// The last census of the tree was taken.
    Counted,
}

/// The files that cargo has not seen before a moment, or that went then.
pub struct Written {
    pub files: Vec<PathBuf>,
    pub at: Stamp,
}

pub struct BuildDir {
    pub role: Role,
    pub mirror: Mirror,
    pub soundness: Arc<Soundness>,
    folder: PathBuf,
    /// From the slot's name on. It tells this folder's paths from those of another role.
    name: String,
    worktree: Worktree,
    /// Lasts for this run alone.
    pub run_folder: PathBuf,
    cleaning: Mutex<Cleaning>,
}

impl BuildDir {
    pub fn open(setup: &Setup, role: Role) -> Result<Self> {
        // Builds are kept apart by what they were not allowed to see.
        let withheld = if setup.withholds {
            digest(format!("{:?}{:?}", setup.folder, setup.job.final_only_files))[..12].to_owned()
        } else {
            "all".to_owned()
        };
        let slot = setup.slot.folder();
        let folder = slot.join(&withheld).join(role.folder_name());
        let slot_name = slot.file_name().unwrap_or_default().display();
        let name = format!("/{slot_name}/{withheld}/{}/", role.folder_name());
        let mirror = Mirror::new(folder.join("m"), &setup.source.root);
        let worktree =
            Worktree::new(&setup.slot.trees()?, digest(&name)[..12].to_owned(), mirror.root());
        let soundness = setup.slot.soundness.clone();
        let (run_folder, cleaning) = (setup.slot.scratch(), Mutex::default());
        let dir = Self { role, mirror, soundness, folder, name, worktree, run_folder, cleaning };
        if !dir.soundness.has_opened(&dir.folder) {
            dir.mend(setup)?;
        }
        fs::create_dir_all(dir.record(""))?;
        dir.mirror.link_settings(setup.folder)?;
        // A run that was killed has not cleaned up.
        dir.sweep_builds()?;
        Ok(dir)
    }

    /// Throws away what was damaged since the last run.
    fn mend(&self, setup: &Setup) -> Result<()> {
        let lock_files = setup.folder.ancestors().map(|it| self.root().join(it).join("Cargo.lock"));
        let covered = [
            self.target(),
            self.folder.join("records"),
            self.root().join(".git"),
            self.generated().folder,
        ];
        let lost_builds =
            self.soundness.mend_builds(&self.folder, lock_files.chain(covered).collect())?;
        if lost_builds {
            self.worktree.forget()?;
            self.soundness.tell_of_mending(setup.events);
        }
        self.soundness.watch(self.worktree.clone());
        Ok(())
    }

    /// Makes sure that the cache is not why a command with this `access` failed.
    pub fn require_sound(&self, access: Access) -> Result<()> {
        match access {
            Access::Build | Access::Check => self.soundness.require_for_blame(),
            Access::Run => self.soundness.require(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn root(&self) -> &Path {
        self.worktree.root()
    }

    pub fn target(&self) -> PathBuf {
        self.folder.join("target")
    }

    pub fn scratch(&self) -> PathBuf {
        self.target().join("tmp")
    }

    /// A file that lasts as long as the builds do, and that project code cannot reach.
    pub fn record(&self, name: &str) -> PathBuf {
        self.folder.join("records").join(name)
    }

    fn file_of(&self, moment: Moment) -> PathBuf {
        self.folder.join(format!("{moment:?}"))
    }

    fn state(&self) -> State {
        // After the clock has gone back, cargo would take old builds for new ones.
        let built = fs::metadata(self.file_of(Moment::Built)).and_then(|file| file.modified());
        if built.is_ok_and(|time| time > SystemTime::now()) || !self.target().exists() {
            return State::default();
        }
        let stored = fs::read(self.record("state.json")).unwrap_or_default();
        serde_json::from_slice(&stored).unwrap_or_default()
    }

    fn save(&self, state: &State) -> Result<()> {
        write_atomically(&self.record("state.json"), serde_json::to_vec(state)?)
    }

    fn forget_builds(&self) -> Result<()> {
        remove_all(&self.file_of(Moment::Built))?;
        remove_all(&self.record(""))?;
        Ok(fs::create_dir_all(self.record(""))?)
    }

    fn generated(&self) -> Generated {
        Generated { folder: self.folder.join("generated") }
    }

    /// If builds wrote into the tree, has it written anew. Cargo then runs its build scripts again.
    fn forget_generated(&self) -> Result<()> {
        let folder = self.generated().folder;
        if folder.exists() {
            self.worktree.forget()?;
        }
        remove_all(&folder)
    }

    /// Shows `tree` on this folder's own builds.
    pub fn show(&self, tree: Oid) -> Result<Written> {
        self.forget_census();
        if self.worktree.shown() != Some(tree) {
            self.forget_generated()?;
        }
        // Cargo sees a change only if the file is newer than the last build.
        let at = Stamp::mark(&self.file_of(Moment::Shown))?;
        Ok(Written { files: self.worktree.show(tree)?, at })
    }

    /// Shows `tree` on the builds of `baseline`. They are copied, unless a clean, current copy is here.
    pub fn show_on(&self, baseline: &Self, tree: Oid) -> Result<Written> {
        let generation = baseline.state().generation;
        let own = self.state();
        let is_clean = own.only_for.is_none_or(|only| only == tree.to_string());
        if generation.is_some() && generation == own.generation && is_clean {
            return self.show(tree);
        }
        self.forget_census();
        self.forget_generated()?;
        self.forget_builds()?;
        let copied = self.file_of(Moment::Copied);
        let last_copy = Stamp::read(&copied);
        remove_all(&copied)?;
        target_folder::copy(&baseline.target(), &self.target(), last_copy)?;
        Stamp::mark(&copied)?;
        let at = Stamp::mark(&self.file_of(Moment::Shown))?;
        // The project's own packages must be built again, since they may hold the baseline's paths.
        let files = self.worktree.show_anew(tree)?;
        self.save(&State { generation, ..State::default() })?;
        Ok(Written { files, at })
    }

    /// Empties the baseline's builds, unless the environment with this signature made them.
    pub fn require_signature(&self, signature: &str) -> Result<()> {
        if self.state().generation.is_some_and(|known| known.signature == signature) {
            return Ok(());
        }
        self.forget_builds()?;
        remove_all(&self.target())?;
        fs::create_dir_all(self.target())?;
        let generation = Generation { signature: signature.to_owned(), number: fastrand::u64(..) };
        self.save(&State { generation: Some(generation), ..State::default() })
    }

    /// Takes note of a build. New dependencies of the baseline make the other folders copy again.
    pub fn note_build(
        &self,
        has_new_dependencies: bool,
        script_sources: BTreeSet<PathBuf>,
    ) -> Result<()> {
        if self.role != Role::Baseline {
            return Ok(());
        }
        let mut state = self.state();
        state.script_sources.extend(script_sources);
        if has_new_dependencies && let Some(generation) = &mut state.generation {
            generation.number = fastrand::u64(..);
        }
        self.save(&state)
    }

    pub fn script_sources(&self) -> BTreeSet<PathBuf> {
        self.state().script_sources
    }

    /// Makes the next tree that is shown here start over, with none of this folder's own builds.
    pub fn distrust(&self) -> Result<()> {
        self.save(&State::default())
    }

    /// Likewise for any tree but `tree`.
    pub fn reserve_for(&self, tree: Oid) -> Result<()> {
        self.save(&State { only_for: Some(tree.to_string()), ..self.state() })
    }

    /// Empties the folder. It stays itself where it can, since a grant is bound to it.
    pub fn reset_scratch(&self) -> Result<()> {
        const PRIVATE_FOLDER: u32 = 0o040_700;
        let scratch = self.scratch();
        if fs::symlink_metadata(&scratch).is_ok_and(|folder| folder.mode() == PRIVATE_FOLDER) {
            return fs::read_dir(&scratch)?.try_for_each(|entry| remove_all(&entry?.path()));
        }
        remove_all(&scratch)?;
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&scratch);
        made.with_context(|| format!("could not make {}", scratch.display()))
    }

    fn sweep_builds(&self) -> Result<()> {
        let file = self.file_of(Moment::BuildsExposed);
        let Some(stamp) = Stamp::read(&file) else { return Ok(()) };
        target_folder::sweep(&self.target(), stamp)?;
        remove_all(&file)
    }
}
