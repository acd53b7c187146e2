//! A worktree with its own build and scratch folders. All project code runs through a site.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use git2::Oid;
use tokio_util::sync::CancellationToken;

use super::Environment;
use super::full_disk::ran_out_of_disk;
use super::mirror::Mirror;
use super::target_folder::TargetFolder;
use crate::failure::Failure;
use crate::files::{Stamp, digest, remove_all};
use crate::process::{self, Ending, Finished, Limits};
use crate::sandbox::{self, Policy};
use crate::workspace::{Trees, Worktree};

/// The search's deadline passed in the middle of a command.
#[derive(Debug, thiserror::Error)]
#[error("the time budget ran out")]
pub struct OutOfTime;

/// What a command may write, beside its scratch folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The build folder, to keep. Only compilers and build scripts run this way.
    Build,
    /// The build folder, which is swept afterwards.
    Check,
    /// Nothing.
    Run,
}

/// One command to run at a site.
#[derive(Clone, Debug)]
pub struct Step {
    pub argv: Vec<OsString>,
    /// The working folder, relative to the copy's root. By default, the job's folder.
    pub folder: Option<PathBuf>,
    pub env: BTreeMap<String, OsString>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub access: Access,
    pub timeout: Duration,
    pub merge_output: bool,
}

impl Step {
    pub fn new(argv: impl IntoIterator<Item = impl Into<OsString>>, access: Access) -> Self {
        // A limit derived from the baseline's build time would be flaky.
        const BUILD_TIMEOUT: Duration = Duration::from_secs(3600);
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            folder: None,
            env: BTreeMap::new(),
            read: Vec::new(),
            write: Vec::new(),
            access,
            timeout: BUILD_TIMEOUT,
            merge_output: false,
        }
    }
}

pub struct Site {
    folder: PathBuf,
    pub(super) mirror: Mirror,
    worktree: Worktree,
    pub(super) target: TargetFolder,
    job_folder: PathBuf,
    environment: Option<Arc<Environment>>,
    /// Whether other sites copy this one's builds.
    leads: bool,
    pub(super) cancel: CancellationToken,
    /// Commands stop with [`OutOfTime`] at this moment.
    pub deadline: Option<Instant>,
    /// The files that the last `show` wrote or removed, and when.
    pub(super) written: (Vec<PathBuf>, Option<Stamp>),
}

impl Site {
    /// Sites that are compared need folders with names of one length, since paths end up in executables.
    pub fn open(
        folder: PathBuf,
        trees: &Trees,
        source_root: &Path,
        job_folder: &Path,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let mirror = Mirror::new(folder.join("m"), source_root);
        let name = digest(folder.as_os_str().as_encoded_bytes())[..12].to_owned();
        let site = Self {
            worktree: Worktree::new(trees, name, mirror.root()),
            target: TargetFolder::new(&folder),
            folder,
            mirror,
            job_folder: job_folder.to_owned(),
            environment: None,
            leads: false,
            cancel: cancel.clone(),
            deadline: None,
            written: (Vec::new(), None),
        };
        fs::create_dir_all(site.target.record(""))?;
        site.mirror.link_settings(job_folder)?;
        // A run that was killed may have left either of these.
        site.sweep()?;
        site.restore_tree()?;
        Ok(site)
    }

    pub fn set_environment(&mut self, environment: Arc<Environment>) -> Result<()> {
        environment.linked.iter().try_for_each(|path| self.mirror.link(path))?;
        self.environment = Some(environment);
        Ok(())
    }

    pub fn environment(&self) -> &Environment {
        self.environment.as_ref().expect("a site is given its environment before it runs anything")
    }

    /// The root of the project's copy.
    pub fn root(&self) -> &Path {
        self.worktree.root()
    }

    /// The job's folder in the copy.
    pub fn job_folder(&self) -> PathBuf {
        self.root().join(&self.job_folder).components().collect()
    }

    pub fn target_folder(&self) -> &Path {
        self.target.path()
    }

    /// Is emptied after every command.
    pub fn scratch(&self) -> PathBuf {
        self.target.path().join("tmp")
    }

    /// A file that lasts as long as the builds do, and that project code cannot reach.
    pub fn record(&self, name: &str) -> PathBuf {
        self.target.record(name)
    }

    /// Shows `tree`. With a `leader`, it first copies that site's builds, unless it has a clean,
    /// current copy. It gives the files that are new to cargo, or gone.
    pub fn show(&mut self, tree: Oid, leader: Option<&Self>) -> Result<&[PathBuf]> {
        self.restore_tree()?;
        let leader = leader.filter(|leader| leader.target.label() != self.target.label());
        leader.map_or(Ok(()), |leader| self.target.copy_from(&leader.target))?;
        // Cargo sees a change only if the file is newer than the last build.
        let stamp = Stamp::mark(&self.folder.join("shown"))?;
        let written = match leader {
            Some(leader) => {
                // The project's own packages must be built again, since they may hold the leader's paths.
                let written = self.worktree.show_anew(tree)?;
                self.target.set_label(&leader.target.label())?;
                written
            }
            None => self.worktree.show(tree)?,
        };
        self.written = (written, Some(stamp));
        Ok(&self.written.0)
    }

    /// Makes this the site that others follow. Its builds start afresh, unless they were made in this environment.
    pub fn lead(&mut self) -> Result<()> {
        self.leads = true;
        if !self.target.label().starts_with(&self.environment().signature) {
            self.target.empty()?;
            self.dependencies_changed()?;
        }
        Ok(())
    }

    /// The files that the project's build scripts were compiled from, in any build here.
    pub fn build_script_sources(&self) -> std::collections::BTreeSet<PathBuf> {
        fs::read_to_string(self.record("script-sources"))
            .unwrap_or_default()
            .lines()
            .map(PathBuf::from)
            .collect()
    }

    /// Makes the sites that copied this one's builds copy them again.
    pub(super) fn dependencies_changed(&self) -> Result<()> {
        if !self.leads {
            return Ok(());
        }
        self.target.set_label(&format!("{} {:x}", self.environment().signature, fastrand::u64(..)))
    }

    /// Makes the next `show` start over from the leader's builds, with none of this site's own.
    pub fn distrust(&self) -> Result<()> {
        self.target.set_label("")
    }

    /// Replaces `{python}`, `{workspace}` and `{scratch}`.
    pub fn expand(&self, argv: &[String]) -> Vec<String> {
        let python = self.environment().python.clone().unwrap_or_default();
        let is_python = argv.first().is_some_and(|program| program == "python");
        let values = [
            ("{python}", python),
            ("{workspace}", self.job_folder()),
            ("{scratch}", self.scratch()),
        ];
        argv.iter()
            .enumerate()
            .map(|(index, word)| {
                // Many systems have only `python3`.
                let word = if index == 0 && is_python { "{python}" } else { word };
                values.iter().fold(word.to_owned(), |word, (name, value)| {
                    word.replace(name, &value.to_string_lossy())
                })
            })
            .collect()
    }

    /// Runs `step` in the sandbox, and then removes what it left behind.
    pub fn run(&self, step: &Step) -> Result<Finished> {
        self.run_watched(step, &|_| {})
    }

    pub(super) fn run_watched(&self, step: &Step, on_stdout: &dyn Fn(&[u8])) -> Result<Finished> {
        self.reset_scratch()?;
        let writes_tree = !self.environment().writable.is_empty();
        // What a build writes into the tree is for the commands after it, so the first stamp stands.
        if writes_tree && !self.folder.join("tree-written").exists() {
            Stamp::mark(&self.folder.join("tree-written"))?;
        }
        match step.access {
            Access::Build => fs::write(self.record("built"), b"\n")?,
            Access::Check => drop(Stamp::mark(&self.record("exposed"))?),
            Access::Run => {}
        }
        let finished = self.run_beside_others(step, on_stdout);
        self.reset_scratch()?;
        self.sweep()?;
        if step.access != Access::Build {
            self.restore_tree()?;
        }
        finished
    }

    /// Most commands leave the folder as it was, and then it stays.
    pub(super) fn reset_scratch(&self) -> Result<()> {
        const PRIVATE_FOLDER: u32 = 0o040_700;
        let scratch = self.scratch();
        if fs::symlink_metadata(&scratch).is_ok_and(|folder| folder.mode() == PRIVATE_FOLDER)
            && fs::read_dir(&scratch)?.next().is_none()
        {
            return Ok(());
        }
        remove_all(&scratch)?;
        Ok(fs::DirBuilder::new().recursive(true).mode(0o700).create(scratch)?)
    }

    /// Runs `step` with no cleaning before or after.
    pub(super) fn run_beside_others(
        &self,
        step: &Step,
        on_stdout: &dyn Fn(&[u8]),
    ) -> Result<Finished> {
        let (environment, policy) = (self.environment(), self.policy(step)?);
        let folder = step
            .folder
            .as_ref()
            .map_or_else(|| self.job_folder(), |folder| self.root().join(folder));
        let Ok(program) = which::which_in(&step.argv[0], policy.env.get("PATH"), &folder) else {
            let name = step.argv[0].display();
            return Err(Failure::usage(format!(
                "found no program `{name}` that the sandbox can run; install it, make it executable, or correct `argv`"
            )));
        };
        let mut command = policy.command(&program)?;
        command.args(&step.argv[1..]).current_dir(folder);
        let time_left = self
            .deadline
            .map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
        let limits = Limits {
            timeout: step.timeout.min(time_left),
            memory_bytes: if step.access == Access::Build {
                process::physical_memory()
            } else {
                environment.memory_bytes
            },
            scratch: policy.max_file_bytes.map(|bytes| (self.scratch(), bytes)),
            merge_output: step.merge_output,
        };
        let mut finished = process::run(command, &limits, &self.cancel, on_stdout)?;
        tracing::trace!(command_seconds = finished.wall.as_secs_f64(), "ran");
        if matches!(finished.ending, Ending::TimedOut(_)) && time_left < step.timeout {
            return Err(OutOfTime.into());
        }
        // A full disk is the machine's fault, and must not become a verdict on the project.
        anyhow::ensure!(
            !ran_out_of_disk(&finished, &self.folder),
            "the disk that holds {} is full; free some space, or run `cargo step-engineer clean`",
            self.folder.display()
        );
        for text in [&mut finished.stdout, &mut finished.stderr] {
            for secret in &environment.secrets {
                *text = text.replace(secret, "[redacted]");
            }
        }
        Ok(finished)
    }

    fn policy(&self, step: &Step) -> Result<Policy> {
        let environment = self.environment();
        let mut policy = environment.policy.clone();
        policy.read.extend(
            [self.root().to_owned(), self.target.path().to_owned()]
                .into_iter()
                .chain(step.read.clone()),
        );
        policy.write.push(if step.access == Access::Run {
            self.scratch()
        } else {
            self.target.path().to_owned()
        });
        policy.write.extend(step.write.clone());
        for folder in &environment.writable {
            let folder = self.job_folder().join(folder);
            // A link that a change adds must not carry the grant out of the copy.
            if !folder.ancestors().take_while(|above| *above != self.root()).any(Path::is_symlink) {
                if !folder.exists() {
                    fs::create_dir_all(&folder)?;
                }
                policy.write.push(folder);
            }
        }
        policy.max_file_bytes = (step.access != Access::Build).then_some(environment.scratch_bytes);
        let folders = [
            ("CARGO_TARGET_DIR", self.target.path().to_owned()),
            ("CARGO_BUILD_BUILD_DIR", self.target.path().to_owned()),
        ];
        let scratch = ["HOME", "TMPDIR", "CRITERION_HOME", "GUNGRAUN_HOME"]
            .map(|name| (name, self.scratch()));
        policy.env.extend(
            folders.into_iter().chain(scratch).map(|(name, path)| (name.to_owned(), path.into())),
        );
        policy.env.extend(step.env.clone());
        Ok(policy)
    }

    /// Whether project code may read `path`.
    pub(super) fn can_read(&self, path: &Path) -> bool {
        self.policy(&Step::new([""], Access::Run)).is_ok_and(|policy| policy.can_read(path))
    }

    fn sweep(&self) -> Result<()> {
        let exposed = self.record("exposed");
        Stamp::read(&exposed)
            .map_or(Ok(()), |stamp| self.target.sweep(stamp).and_then(|()| remove_all(&exposed)))
    }

    fn restore_tree(&self) -> Result<()> {
        let written = self.folder.join("tree-written");
        Stamp::read(&written).map_or(Ok(()), |stamp| {
            self.worktree.restore(stamp).and_then(|()| remove_all(&written))
        })
    }

    /// `output` with the copy's paths made relative, and with help if the sandbox caused the failure.
    pub fn explain(&self, output: &str) -> String {
        let advice = self
            .policy(&Step::new([""], Access::Run))
            .ok()
            .and_then(|policy| sandbox::advice(output, &policy));
        let output = process::excerpt(&output.replace(&format!("{}/", self.root().display()), ""));
        advice.map_or_else(|| output.clone(), |advice| format!("{output}\nhelp: {advice}"))
    }
}
