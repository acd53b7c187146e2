//! What every command of a run shares: the toolchain, the sandbox's grants and the limits.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::grants::Grants;
use super::{Setup, hooks, shim, stand_in};
use crate::cargo::{Config, Toolchain};
use crate::failure::Failure;
use crate::files::digest;
use crate::job::expand_home;
use crate::process::physical_memory;
use crate::sandbox::Policy;

#[derive(Clone)]
pub struct Environment {
    pub toolchain: Option<Toolchain>,
    /// The target that builds are for, if it is not the host.
    pub(super) target: Option<String>,
    /// The files of cargo's settings, as the baseline's copy finds them.
    pub(super) settings: Vec<PathBuf>,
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
    /// `folder` is the job's folder in the baseline's copy, whose settings are the trusted ones.
    pub(super) fn new(setup: &Setup, folder: &Path) -> Result<Self> {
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
        Ok(Self {
            toolchain,
            target: config.as_ref().and_then(Config::target),
            settings: config.iter().flat_map(Config::paths).collect(),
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

    /// The same, with the right to read the packages in `folders`.
    pub(super) fn reading(&self, folders: &BTreeSet<PathBuf>) -> Self {
        let mut wider = self.clone();
        for folder in folders {
            // Cargo reads the manifests above a package, to find its workspace.
            wider.policy.read.extend(folder.ancestors().map(|above| above.join("Cargo.toml")));
            wider.policy.read.push(folder.clone());
        }
        wider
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
