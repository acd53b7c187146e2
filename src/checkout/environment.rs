//! What every command of a run shares: the toolchain, the sandbox's grants and the limits.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use git2::Oid;

use super::grants::Grants;
use super::{Setup, hooks, secrets, settings, shim, stand_in};
use crate::cargo::{Config, Project, Toolchain};
use crate::failure::Failure;
use crate::files::digest;
use crate::job::expand_home;
use crate::process::physical_memory;
use crate::sandbox::Policy;
use crate::workspace::{Credentials, Ignored};

#[derive(Clone)]
pub struct Environment {
    pub toolchain: Option<Toolchain>,
    /// The target that builds are for, if it is not the host.
    pub(super) target: Option<String>,
    /// The files that cargo's settings consist of or run, relative to the root of a copy.
    pub settings: BTreeSet<PathBuf>,
    pub ignored: Arc<Ignored>,
    /// Blanked in the output that a person or a model is shown. They may be plain words, so
    /// blanking them sooner would spoil what we parse.
    pub credentials: Credentials,
    /// Whether those settings name a `build.build-dir`.
    pub(super) moves_builds: bool,
    /// What every command gets. A checkout adds its own folders.
    pub policy: Policy,
    /// Holds the shim and the paced harnesses.
    pub(super) tools: PathBuf,
    /// Changes with anything that affects a build and that cargo does not track.
    pub(super) signature: String,
    /// Relative to the root of a copy.
    pub(super) job_folder: PathBuf,
    /// The job's own read grants, which relative paths in the copy may point at.
    pub(super) linked: Vec<PathBuf>,
    pub(super) python: Option<PathBuf>,
    pub(super) writable: Vec<String>,
    pub(super) memory_bytes: u64,
    pub(super) scratch_bytes: u64,
    /// Blanked in all output, in case a project file holds one.
    pub(super) secrets: Vec<String>,
}

impl Environment {
    /// `root` is that of the baseline's copy, whose settings are the trusted ones. It shows the
    /// `files` of `tree`.
    pub(super) fn new(setup: &Setup, root: &Path, tree: Oid, files: &[PathBuf]) -> Result<Self> {
        let folder = &root.join(setup.folder).components().collect::<PathBuf>();
        let (job, original) = (setup.job, setup.source.root.join(setup.folder));
        let has_manifest = folder.join("Cargo.toml").exists();
        let toolchain = setup.toolchain.cloned().map_or_else(|| Toolchain::resolve(folder), Ok);
        let toolchain = if has_manifest { Some(toolchain?) } else { toolchain.ok() };
        let config = toolchain.as_ref().map(|it| Config::read(folder, &it.cargo_home, |_| true));
        let linked: Vec<PathBuf> = job
            .sandbox
            .read
            .iter()
            .map(|path| existing(&original.join(expand_home(path))))
            .collect::<Result<_>>()?;

        let mut grants = Grants::new(Policy {
            network: job.sandbox.network,
            read: linked.clone(),
            ..Policy::default()
        });
        if let (Some(toolchain), Some(config)) = (&toolchain, &config) {
            grants.add_toolchain(toolchain, config)?;
        }
        grants.add_apple_tools(folder)?;
        for argv in job.commands() {
            grants.add_command(argv)?;
        }
        for (name, value) in &job.sandbox.env {
            grants.set(name, value);
        }

        let version = toolchain.as_ref().map_or("", |toolchain| &toolchain.version);
        let settings = config.as_ref().map(Config::contents).unwrap_or_default();
        let variables = format!("{:?}", grants.policy.env);
        let recipe =
            [version, &settings, &variables, shim::SOURCE, stand_in::SOURCE, &hooks::recipe()];
        let signature = digest(recipe.concat())[..12].to_owned();
        let tools = setup.slot.folder().join("tools").join(&signature);
        // An empty value still keeps a compiler cache out of the sandbox.
        grants.set("RUSTC_WRAPPER", "");
        if let Some(toolchain) = &toolchain
            && has_manifest
        {
            shim::install(toolchain, &tools)?;
            grants.policy.read.push(tools.clone());
            grants.set("RUSTC_WRAPPER", tools.join(shim::RUSTC_WRAPPER));
        }
        let ignored = Ignored::survey(setup.source)?;
        let credentials = Credentials::default()
            .with(&secrets::in_tree(&setup.slot.trees()?, tree, files)?)?
            .with(&secrets::left_on_disk(setup, &ignored))?;
        Ok(Self {
            toolchain,
            target: config.as_ref().and_then(Config::target),
            settings: settings::find(setup, root, files),
            ignored: Arc::new(ignored),
            credentials,
            moves_builds: settings.contains("build-dir"),
            python: grants.python.clone(),
            policy: grants.into_policy()?,
            tools,
            signature,
            job_folder: setup.folder.to_owned(),
            linked,
            writable: job.sandbox.write.clone(),
            memory_bytes: job
                .sandbox
                .max_memory_mib
                .map_or(physical_memory() / 4 * 3, |mib| mib << 20),
            scratch_bytes: job.sandbox.max_scratch_mib << 20,
            secrets: setup.secrets.to_vec(),
        })
    }

    /// The same, with what the packages of the baseline's `project` need.
    pub(super) fn for_project(&self, project: &Project) -> Self {
        let mut wider = self.clone();
        // Stable Rust refuses `#![feature(test)]`. Only the crates that ask for it on the baseline
        // are let off, so that an edit cannot come to rely on nightly Rust unnoticed.
        let crates = |is_test| Vec::from_iter(project.crates_with_test_feature(is_test)).join(",");
        let (variables, in_every_build) = (&mut wider.policy.env, crates(false));
        variables.insert("STEP_ENGINEER_UNSTABLE_TESTS".to_owned(), crates(true).into());
        if !in_every_build.is_empty() {
            variables.entry("RUSTC_BOOTSTRAP".to_owned()).or_insert(in_every_build.into());
        }
        for folder in &project.outside_folders {
            // Cargo reads the manifests above a package, to find its workspace.
            wider.policy.read.extend(folder.ancestors().map(|above| above.join("Cargo.toml")));
            wider.policy.read.push(folder.clone());
        }
        wider
    }

    /// A folder for what is compiled once with this toolchain.
    pub fn tools(&self) -> &Path {
        &self.tools
    }

    pub fn rust(&self) -> Result<&Toolchain> {
        self.toolchain.as_ref().context("could not run `rustc`; install Rust and put it on PATH")
    }

    /// The target that builds are for.
    pub fn triple(&self) -> Result<&str> {
        Ok(self.target.as_deref().unwrap_or(self.rust()?.host()))
    }
}

fn existing(path: &Path) -> Result<PathBuf> {
    path.canonicalize().map_err(|_| {
        Failure::usage(format!("`sandbox.read` names {}, which does not exist", path.display()))
    })
}
