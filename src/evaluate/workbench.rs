//! A site that shows one tree, with its dependencies resolved.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use git2::Oid;

use super::Setup;
use crate::cargo::{Environment, Project, Site};
use crate::failure::Failure;
use crate::files::{digest, remove_all};
use crate::harness::pacing;
use crate::workspace::Trees;

/// Files that decide what cargo compiles and runs, beside those that its settings include.
const BUILD_SETTINGS: &[&str] =
    &["Cargo.toml", "Cargo.lock", ".cargo/config", ".cargo/config.toml"];

pub struct Workbench {
    pub site: Site,
    pub tree: Oid,
    /// `None` for a job whose folder has no Cargo.toml.
    pub project: Option<Project>,
}

impl Workbench {
    fn open(setup: &Setup, trees: &Trees, letter: char, tree: Oid) -> Result<Self> {
        // Builds are kept apart by what they were not allowed to see.
        let withheld = if setup.withholds() {
            digest(format!("{:?}{:?}", setup.folder, setup.job.final_only_files))
        } else {
            "all".to_owned()
        };
        let folder =
            setup.slot.folder().join(&withheld[..withheld.len().min(12)]).join(letter.to_string());
        Ok(Self {
            site: Site::open(folder, trees, &setup.source.root, setup.folder, setup.cancel)?,
            tree,
            project: None,
        })
    }

    /// The baseline's workbench. Its tree is trusted: it sets the environment of the whole run, and
    /// every other workbench starts from its builds.
    pub fn baseline(setup: &Setup, trees: &Trees, tree: Oid) -> Result<(Self, Arc<Environment>)> {
        let mut bench = Self::open(setup, trees, 'a', tree)?;
        bench.site.show(tree, None)?;
        let folder = bench.site.job_folder();
        if !folder.is_dir() {
            return Err(Failure::BrokenBaseline(format!(
                "the base has no folder {}; pass a later `--base`",
                setup.folder.display()
            ))
            .into());
        }
        let original = setup.source.root.join(setup.folder);
        let mut environment = Environment::new(
            setup.job,
            &folder,
            &original,
            &setup.slot.folder().join("tools"),
            &pacing::recipe(),
        )?;
        (environment.offline, environment.secrets) = (setup.offline, setup.secrets.to_vec());
        bench.site.set_environment(Arc::new(environment.clone()))?;
        bench.site.lead()?;
        if folder.join("Cargo.toml").exists() {
            bench.resolve(setup, &folder)?.map_err(|complaint| {
                setup.broken("cargo cannot read the baseline", "cargo metadata", &complaint)
            })?;
            let outside = bench.cargo()?.outside_folders(&environment.rust()?.cargo_home);
            // Cargo reads the manifests above a package, to find its workspace.
            let manifests = outside
                .iter()
                .flat_map(|folder| folder.ancestors().map(|above| above.join("Cargo.toml")));
            environment.policy.read.extend(manifests.chain(outside.iter().cloned()));
        }
        let environment = Arc::new(environment);
        bench.site.set_environment(environment.clone())?;
        Ok((bench, environment))
    }

    /// A further workbench, named by a letter after `a`. It shows nothing until it is staged.
    pub fn beside(
        setup: &Setup,
        trees: &Trees,
        letter: char,
        environment: &Arc<Environment>,
    ) -> Result<Self> {
        let mut bench = Self::open(setup, trees, letter, trees.empty()?)?;
        bench.site.set_environment(environment.clone())?;
        Ok(bench)
    }

    pub fn cargo(&self) -> Result<&Project> {
        self.project.as_ref().ok_or_else(|| Failure::usage("the job's folder has no Cargo.toml; pass `--manifest-path`, or give the job `checks` and a benchmark with `argv`"))
    }

    /// Shows `tree`, on top of the baseline's builds. The inner error is cargo's complaint about it.
    pub fn stage(
        &mut self,
        setup: &Setup,
        trees: &Trees,
        baseline: &Self,
        tree: Oid,
    ) -> Result<Result<(), String>> {
        let settings_written = self
            .site
            .show(tree, Some(&baseline.site))?
            .iter()
            .any(|path| baseline.is_build_setting(path));
        self.tree = tree;
        let Some(project) = &baseline.project else { return Ok(Ok(())) };
        if baseline.runs_changed_code_while_building(&trees.changed(baseline.tree, tree)?)? {
            // That code can write anywhere in the build folder, so no later build may use the folder.
            self.site.distrust()?;
        }
        if self.project.is_some() && !settings_written {
            return Ok(Ok(()));
        }
        self.project = None;
        if !self
            .site
            .job_folder()
            .canonicalize()
            .is_ok_and(|folder| folder.starts_with(self.site.root()))
        {
            return Ok(Err(format!(
                "the change removes the job's folder, {}",
                setup.folder.display()
            )));
        }
        // Unless the change has a lock file of its own, both sides get the same versions.
        let lock = project
            .relative(project.metadata.workspace_root.join("Cargo.lock"))
            .context("the workspace is outside the project")?;
        if trees.entry(tree, &lock) == trees.entry(baseline.tree, &lock) {
            remove_all(&self.site.root().join(&lock))?;
            fs::write(self.site.root().join(&lock), fs::read(baseline.site.root().join(&lock))?)?;
        }
        self.resolve(setup, &baseline.site.job_folder())
    }

    fn resolve(&mut self, setup: &Setup, trusted_folder: &Path) -> Result<Result<(), String>> {
        let root = self.site.root();
        for lock in self
            .site
            .job_folder()
            .ancestors()
            .take_while(|folder| folder.starts_with(root))
            .map(|folder| folder.join("Cargo.lock"))
        {
            // Cargo writes this file from outside the sandbox, and must not be led out of the copy.
            if lock.is_symlink() && !lock.canonicalize().is_ok_and(|real| real.starts_with(root)) {
                remove_all(&lock)?;
            }
        }
        let project = match Project::resolve(&self.site, trusted_folder, setup.scope)? {
            Ok(project) => project,
            Err(complaint) => return Ok(Err(complaint)),
        };
        let outside = project.outside_folders(&self.site.environment().rust()?.cargo_home);
        if let Some(live) = outside.iter().find(|folder| {
            folder.starts_with(&setup.source.root) || setup.source.root.starts_with(folder)
        }) {
            return Err(Failure::usage(format!(
                "a dependency reaches {} by an absolute path or a link, so both sides would build the same files; name it by a relative path",
                live.display()
            )));
        }
        pacing::prepare(&self.site, &project)?;
        self.project = Some(project);
        Ok(Ok(()))
    }

    fn runs_changed_code_while_building(&self, changed: &[PathBuf]) -> Result<bool> {
        let compile_time = self.cargo()?.compile_time_paths();
        let script_sources = self.site.build_script_sources();
        let is_compile_time = |path: &PathBuf| {
            compile_time.iter().any(|prefix| path.starts_with(prefix))
                || script_sources.contains(path)
        };
        Ok(changed.iter().any(|path| self.is_build_setting(path) || is_compile_time(path)))
    }

    fn is_build_setting(&self, path: &Path) -> bool {
        BUILD_SETTINGS.iter().any(|name| path.ends_with(name))
            || self
                .site
                .environment()
                .settings
                .iter()
                .any(|file| file.strip_prefix(self.site.root()) == Ok(path))
    }
}
