//! One tree in one role's folder, and how a command runs there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use git2::Oid;
use tokio_util::sync::CancellationToken;

use super::build_dir::{BuildDir, Visit, Written};
use super::census::Census;
use super::full_disk::ran_out_of_disk;
use super::{Access, Environment, Flavour, Step};
use crate::cargo::Project;
use crate::failure::Failure;
use crate::process::{self, Ending, Finished, Limits};
use crate::sandbox::{self, Policy};

/// The search's deadline passed in the middle of a command.
#[derive(Debug, thiserror::Error)]
#[error("the time budget ran out")]
pub struct OutOfTime;

/// A tree that is ready to build and run. It is good until its role's folder shows another.
#[derive(Clone)]
pub struct Checkout {
    pub tree: Oid,
    pub environment: Arc<Environment>,
    /// `None` for a job whose folder has no Cargo.toml.
    pub project: Option<Arc<Project>>,
    /// Commands stop with [`OutOfTime`] at this moment.
    pub deadline: Option<Instant>,
    pub(super) cancel: CancellationToken,
    pub(super) flavour: Flavour,
    pub(super) dir: Arc<BuildDir>,
    pub(super) written: Arc<Written>,
}

impl Checkout {
    /// The same files, with builds of another flavour.
    pub fn with_flavour(&self, flavour: Flavour) -> Self {
        Self { flavour, ..self.clone() }
    }

    /// The same files, with another deadline.
    pub fn until(&self, deadline: Option<Instant>) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// The same files, and a token that kills only the commands that run through the new value.
    pub fn with_own_cancellation(&self) -> (Self, CancellationToken) {
        let cancel = self.cancel.child_token();
        (Self { cancel: cancel.clone(), ..self.clone() }, cancel)
    }

    pub fn cargo(&self) -> Result<&Project> {
        self.project.as_deref().ok_or_else(|| {
            Failure::usage(
                "the job's folder has no Cargo.toml; pass `--manifest-path`, or give the job `checks` and a benchmark with `argv`",
            )
        })
    }

    /// The root of the project's copy.
    pub fn root(&self) -> &Path {
        self.dir.root()
    }

    /// Where its builds are.
    pub fn target_folder(&self) -> PathBuf {
        self.dir.target()
    }

    /// The part of its paths that tells them from those of another copy.
    pub fn own_path_part(&self) -> &str {
        self.dir.name()
    }

    /// The job's folder in the copy.
    pub fn job_folder(&self) -> PathBuf {
        self.root().join(&self.environment.job_folder).components().collect()
    }

    /// A file that lasts as long as the builds do, and that project code cannot reach.
    pub fn record(&self, name: &str) -> PathBuf {
        self.dir.record(name)
    }

    /// Replaces `{python}`, `{workspace}` and `{scratch}`.
    pub fn expand(&self, argv: &[String]) -> Vec<String> {
        let values = [
            ("{python}", self.environment.python.clone().unwrap_or_default()),
            ("{workspace}", self.job_folder()),
            ("{scratch}", self.dir.scratch()),
        ];
        let expand = |(index, word): (usize, &String)| {
            // Many systems have only `python3`.
            let word = if index == 0 && word == "python" { "{python}" } else { word };
            values.iter().fold(word.to_owned(), |word, (name, value)| {
                word.replace(name, &value.to_string_lossy())
            })
        };
        argv.iter().enumerate().map(expand).collect()
    }

    /// Runs `step` in the sandbox, and then removes what it left behind.
    pub fn run(&self, step: &Step) -> Result<Finished> {
        self.run_watched(step, &|_| {})
    }

    pub(super) fn run_watched(&self, step: &Step, on_stdout: &dyn Fn(&[u8])) -> Result<Finished> {
        let policy = self.writing_policy(step)?;
        let finished =
            self.dir.keeping_clean(&self.visit(step), || self.confine(step, &policy, on_stdout))?;
        self.vouched_for(finished, step)
    }

    /// Runs `step` with other contents in the `planted` files of the tree. Also gives each file that it
    /// wrote in the tree or in its scratch folder.
    pub fn run_keeping_writes(
        &self,
        step: &Step,
        planted: &[(&Path, &[u8])],
    ) -> Result<(Finished, BTreeMap<String, Vec<u8>>)> {
        self.between_cleanings(step, || {
            let root = fs_err::canonicalize(self.root())?;
            for (path, contents) in planted {
                // We write from outside the sandbox, so no link may lead elsewhere.
                let path = root.join(path);
                if path.canonicalize().is_ok_and(|real| real == path) {
                    fs_err::write(path, contents)?;
                }
            }
            let folders = [("", root), ("{scratch}/", self.dir.scratch())];
            let before = folders.each_ref().map(|(_, folder)| Census::take(folder));
            let (finished, mut written) = (self.run(step)?, BTreeMap::new());
            for ((prefix, folder), census) in folders.iter().zip(before) {
                for (path, bytes) in census.written_files(folder)? {
                    written.insert(format!("{prefix}{}", path.display()), bytes);
                }
            }
            Ok((finished, written))
        })
    }

    /// Does `work`, which runs `step`, with the copy's cleaning wholly before and after it.
    pub fn between_cleanings<T>(&self, step: &Step, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.dir.keeping_clean(&self.visit(step), work)
    }

    /// Runs `step` with no cleaning before or after, and so with no right to write in the copy.
    pub(super) fn run_beside_others(
        &self,
        step: &Step,
        on_stdout: &dyn Fn(&[u8]),
    ) -> Result<Finished> {
        self.vouched_for(self.confine(step, &self.policy(step)?, on_stdout)?, step)
    }

    fn vouched_for(&self, finished: Finished, step: &Step) -> Result<Finished> {
        if !finished.succeeded() {
            self.dir.require_sound(step.access)?;
        }
        Ok(finished)
    }

    fn confine(&self, step: &Step, policy: &Policy, on_stdout: &dyn Fn(&[u8])) -> Result<Finished> {
        let environment = &self.environment;
        let folder = match &step.folder {
            Some(folder) => self.root().join(folder),
            None => self.job_folder(),
        };
        let Ok(program) = which::which_in(&step.argv[0], policy.env.get("PATH"), &folder) else {
            let name = step.argv[0].display();
            return Err(Failure::usage(format!(
                "found no program `{name}` that the sandbox can run; install it, make it executable, or correct `argv`"
            )));
        };
        let mut command = policy.command(&program)?;
        command.args(step.argv.get(1));
        // The tests would inherit the variable, and a cargo that they start would not build where they look.
        if step.argv.starts_with(&["cargo".into(), "test".into()]) && step.access == Access::Check {
            let folder = toml::Value::from(self.dir.target().to_string_lossy().as_ref());
            command
                .env_remove("CARGO_TARGET_DIR")
                .arg(format!("--config=build.target-dir={folder}"));
        }
        command.args(step.argv.iter().skip(2)).current_dir(folder);
        if let Some(input) = &step.input {
            command.stdin(input.try_clone()?);
        }
        let time_left = self
            .deadline
            .map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
        let limits = Limits {
            timeout: step.timeout.min(time_left),
            memory_bytes: match step.access {
                Access::Build => process::physical_memory(),
                Access::Check | Access::Run => environment.memory_bytes,
            },
            scratch: policy.max_file_bytes.map(|bytes| (self.dir.scratch(), bytes)),
            merge_output: step.merge_output,
        };
        let finished = process::run(command, &limits, &self.cancel, on_stdout)?;
        tracing::trace!(command_seconds = finished.wall.as_secs_f64(), "ran");
        if matches!(finished.ending, Ending::TimedOut(_)) && time_left < step.timeout {
            return Err(OutOfTime.into());
        }
        // A full disk is the machine's fault, and must not become a verdict on the project.
        anyhow::ensure!(
            !ran_out_of_disk(&finished, self.root()),
            "the disk that holds {} is full; free some space, or run `cargo step-engineer clean`",
            self.dir.target().display()
        );
        let redact = |text: String| {
            environment.secrets.iter().fold(text, |text, secret| text.replace(secret, "[redacted]"))
        };
        Ok(Finished {
            stdout: redact(finished.stdout),
            stderr: redact(finished.stderr),
            ..finished
        })
    }

    fn writing_policy(&self, step: &Step) -> Result<Policy> {
        let mut policy = self.policy(step)?;
        // Scratch lies in the build folder, which is the grant that no command can replace.
        policy.write.retain(|folder| *folder != self.dir.scratch());
        policy.write.extend([self.root().to_owned(), self.dir.target()]);
        Ok(policy)
    }

    fn policy(&self, step: &Step) -> Result<Policy> {
        let (target, scratch) = (self.dir.target(), self.dir.scratch());
        let mut policy = self.flavour.policy(&self.environment)?;
        policy.read.extend([self.dir.mirror.folder().to_owned(), target.clone()]);
        policy.read.extend_from_slice(&step.read);
        policy.write.extend_from_slice(&step.write);
        policy.write.push(scratch.clone());
        policy.temporary = Some(self.dir.run_folder.clone());
        if step.access != Access::Run {
            policy.env.insert("STEP_ENGINEER_BENCH_TARGETS".to_owned(), self.bench_crates().into());
        }
        if step.access != Access::Build {
            policy.max_file_bytes = Some(self.environment.scratch_bytes);
        }
        policy.env.insert("CARGO_TARGET_DIR".to_owned(), target.clone().into());
        // Otherwise it is left out: a cargo that a build script starts would wait for the same lock.
        if self.environment.moves_builds {
            policy.env.insert("CARGO_BUILD_BUILD_DIR".to_owned(), target.into());
        }
        for name in ["HOME", "CRITERION_HOME", "IAI_CALLGRIND_HOME", "GUNGRAUN_HOME"] {
            policy.env.insert(name.to_owned(), scratch.clone().into());
        }
        // A socket's path has room for about 100 bytes, so the short name is the better one.
        let has_own_tmp = sandbox::has_namespaces()
            && !policy.read.iter().any(|it| Path::new("/tmp").starts_with(it));
        policy
            .env
            .insert("TMPDIR".to_owned(), if has_own_tmp { "/tmp".into() } else { scratch.into() });
        policy.env.extend(step.env.clone());
        Ok(policy)
    }

    fn visit(&self, step: &Step) -> Visit {
        let (environment, project) = (&self.environment, self.project.as_deref());
        let workspaces = Vec::from_iter(project.iter().flat_map(|it| &it.workspace_roots).cloned());
        let manifests = project.iter().flat_map(|project| {
            project.metadata.packages.iter().filter_map(|it| project.relative(&it.manifest_path))
        });
        let mut protected = vec![environment.job_folder.join("Cargo.toml")];
        if step.access == Access::Build {
            protected.extend(manifests);
            protected.extend(
                workspaces.iter().flat_map(|it| {
                    ["Cargo.toml", "Cargo.lock", "target"].map(|name| it.join(name))
                }),
            );
            protected.extend(environment.settings.iter().cloned());
        }
        Visit {
            access: step.access,
            writes_elsewhere: !step.write.is_empty()
                || matches!(self.flavour, Flavour::Coverage(_)),
            folders: environment
                .writable
                .iter()
                .map(|it| environment.job_folder.join(it))
                .collect(),
            workspaces,
            protected,
        }
    }

    /// The crates that the shim lets use `#[bench]`, each as `package.crate`.
    fn bench_crates(&self) -> String {
        let targets = self.project.iter().flat_map(|project| &project.bench_targets);
        let names = targets.map(|it| format!("{}.{}", it.package, it.name.replace('-', "_")));
        Vec::from_iter(names).join(" ")
    }

    /// What project code may do when it runs.
    pub(super) fn running_policy(&self) -> Result<Policy> {
        self.policy(&Step::new([""], Access::Run))
    }

    /// `output` with the copy's paths made relative, and with help if the sandbox caused the failure.
    pub fn explain(&self, output: &str) -> String {
        let advice = self.running_policy().ok().and_then(|policy| sandbox::advice(output, &policy));
        let output = output.replace(&format!("{}/", self.root().display()), "");
        let output = process::excerpt(&self.environment.credentials.redact(&output));
        match advice {
            Some(advice) => format!("{output}\nhelp: {advice}"),
            None => output,
        }
    }
}
