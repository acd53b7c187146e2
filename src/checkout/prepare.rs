//! Puts a tree in a role's folder, and finds its packages.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use fs_err as fs;
use git2::Oid;

use super::build_dir::BuildDir;
use super::resolve::resolve;
use super::{
    Checkout, Environment, Flavour, Role, Setup, companions, hooks, secrets, stand_in, vendored,
};
use crate::cargo::Project;
use crate::failure::{Failure, Fault};
use crate::files::remove_all;
use crate::workspace::Trees;

/// Files that decide what cargo compiles and runs, beside those that its settings include.
const BUILD_SETTINGS: &[&str] =
    &["Cargo.toml", "Cargo.lock", ".cargo/config", ".cargo/config.toml"];

/// The baseline's tree is trusted: it sets the environment of the whole run. Nothing is built yet.
/// `changing` holds the files that a candidate changes, or may.
pub fn check_out_baseline(setup: &Setup, tree: Oid, changing: &[PathBuf]) -> Result<Checkout> {
    let dir = BuildDir::open(setup, Role::Baseline)?;
    let written = dir.show(tree)?;
    let folder: PathBuf = dir.root().join(setup.folder).components().collect();
    if !folder.is_dir() {
        let folder = setup.folder.display();
        let message = format!("the base has no folder {folder}; pass a later `--base`");
        return Err(Failure::BrokenBaseline(message).into());
    }
    let trees = setup.slot.trees()?;
    let files = trees.files(tree)?;
    let environment = Environment::new(setup, dir.root(), tree, &files)?;
    dir.require_signature(&environment.signature)?;
    for path in &environment.linked {
        dir.mirror.link(path)?;
    }
    let checkout = Checkout {
        tree,
        environment: Arc::new(environment),
        project: None,
        deadline: None,
        cancel: setup.cancel.clone(),
        flavour: Flavour::Plain,
        dir: Arc::new(dir),
        written: Arc::new(written),
    };
    if !folder.join("Cargo.toml").exists() {
        return Ok(checkout);
    }
    let project = resolve(setup, &checkout, &folder).map_err(|fault| {
        fault.or_error(|why| setup.broken("cargo cannot read the baseline", "cargo metadata", &why))
    })?;
    let project = companions::find(setup, &checkout, project, &files, changing)?;
    let environment = Arc::new(checkout.environment.for_project(&project));
    with_project(&trees, Checkout { environment, ..checkout }, project)
}

/// Shows `tree` on top of the baseline's builds. It is the project's fault if cargo cannot read it.
pub fn check_out(
    setup: &Setup,
    baseline: &Checkout,
    role: Role,
    tree: Oid,
) -> Result<Checkout, Fault> {
    let dir = BuildDir::open(setup, role)?;
    if role == Role::Finalist {
        dir.distrust()?;
    }
    for path in &baseline.environment.linked {
        dir.mirror.link(path)?;
    }
    show(setup, baseline, Arc::new(dir), tree)
}

impl Checkout {
    /// Shows `tree` in this checkout's place, and keeps its builds.
    pub fn replace(self, setup: &Setup, baseline: &Self, tree: Oid) -> Result<Self, Fault> {
        show(setup, baseline, self.dir, tree)
    }

    /// A lock file is written there from outside the sandbox, so no link may lead out of the copy.
    pub(super) fn has_manifest_in(&self, folder: &Path) -> bool {
        let folder = self.root().join(folder);
        folder.join("Cargo.toml").exists()
            && fs::canonicalize(folder).is_ok_and(|real| real.starts_with(self.root()))
    }
}

fn show(
    setup: &Setup,
    baseline: &Checkout,
    dir: Arc<BuildDir>,
    tree: Oid,
) -> Result<Checkout, Fault> {
    let written = Arc::new(dir.show_on(&baseline.dir, tree)?);
    let trees = setup.slot.trees()?;
    let changed = trees.changed(baseline.tree, tree)?;
    let new_credentials = secrets::in_tree(&trees, tree, &changed)?;
    let environment = Arc::new(Environment {
        credentials: baseline.environment.credentials.with(&new_credentials)?,
        ..Environment::clone(&baseline.environment)
    });
    let checkout = Checkout { tree, environment, project: None, dir, written, ..baseline.clone() };
    let Some(known) = &baseline.project else { return Ok(checkout) };
    if runs_while_building(baseline, known, &changed) {
        // That code can write anywhere in the build folder, so no later build may use the folder.
        match checkout.dir.role {
            // It stays the same tree while the change's library is edited.
            Role::BaselineVariant => checkout.dir.reserve_for(tree)?,
            _ => checkout.dir.distrust()?,
        }
    }
    if !fs::canonicalize(checkout.job_folder()).is_ok_and(|it| it.starts_with(checkout.root())) {
        let folder = setup.folder.display();
        return Err(Fault::Project(format!("the change removes the job's folder, {folder}")));
    }
    share_lock_files(&trees, baseline, &checkout)?;

    let is_plain_file = |tree, path| trees.entry(tree, path).is_some_and(|entry| !entry.is_link());
    let has_same_packages = known.outside_folders.is_empty()
        && changed.iter().all(|path| {
            is_plain_file(baseline.tree, path)
                && is_plain_file(tree, path)
                && !is_build_setting(baseline, path)
        });
    let project = if has_same_packages {
        known.moved(baseline.dir.name(), checkout.dir.name())?
    } else {
        let project = resolve(setup, &checkout, &baseline.job_folder())?;
        companions::follow(setup, baseline, &checkout, project)?
    };
    Ok(with_project(&trees, checkout, project)?)
}

/// Also makes what the project's builds will need.
fn with_project(trees: &Trees, checkout: Checkout, project: Project) -> Result<Checkout> {
    vendored::forget_stale_builds(trees, &checkout, &project)?;
    hooks::copy_harnesses(&project, &checkout.environment.tools)?;
    if !project.bench_targets.is_empty() {
        stand_in::build(&checkout)?;
    }
    Ok(Checkout { project: Some(Arc::new(project)), ..checkout })
}

/// Unless the change has a lock file of its own, both sides get the same versions.
fn share_lock_files(trees: &Trees, baseline: &Checkout, other: &Checkout) -> Result<()> {
    let project = baseline.cargo()?;
    project
        .relative(&project.metadata.workspace_root)
        .context("the workspace is outside the project")?;
    for workspace in project.workspace_roots.iter().filter(|folder| other.has_manifest_in(folder)) {
        let lock = workspace.join("Cargo.lock");
        if trees.entry(other.tree, &lock) == trees.entry(baseline.tree, &lock) {
            remove_all(&other.root().join(&lock))?;
            fs::write(other.root().join(&lock), fs::read(baseline.root().join(&lock))?)?;
        }
    }
    Ok(())
}

/// Whether any of the `changed` files decides what runs during a build.
fn runs_while_building(baseline: &Checkout, project: &Project, changed: &[PathBuf]) -> bool {
    let (compile_time, script_sources) =
        (project.compile_time_paths(), baseline.dir.script_sources());
    changed.iter().any(|path| {
        is_build_setting(baseline, path)
            || compile_time.iter().any(|prefix| path.starts_with(prefix))
            || script_sources.contains(path)
    })
}

fn is_build_setting(baseline: &Checkout, path: &Path) -> bool {
    BUILD_SETTINGS.iter().any(|name| path.ends_with(name))
        || baseline.environment.settings.contains(path)
}
