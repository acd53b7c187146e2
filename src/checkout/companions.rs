//! Finds the packages that a run needs, beside those that cargo would pick.
//!
//! Many libraries keep their benchmarks in a crate of their own, often outside the workspace, and
//! some do the same with their tests. Cargo's own choice then measures nothing when it starts in
//! the library, and tests nothing when it starts in the benchmarks. The baseline decides on the
//! companions, so that both sides run the same commands.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cargo_metadata::Package;

use super::resolve::resolve;
use super::{Checkout, Environment, Setup};
use crate::cargo::{Companions, Project, Scope, has_a_test, looks_like_bench_crate};
use crate::failure::Fault;
use crate::note::Note;

/// Each is a workspace to resolve and to build, on both sides.
const MAX_OUTSIDE_BENCH_CRATES: usize = 16;

/// The baseline's `project` with its companions. `changing` holds the files that a candidate changes, or may.
pub fn find(
    setup: &Setup,
    baseline: &Checkout,
    project: Project,
    files: &[PathBuf],
    changing: &[PathBuf],
) -> Result<Project> {
    let manifests = files.iter().filter(|path| path.ends_with("Cargo.toml"));
    let package_folders = manifests.filter_map(|path| path.parent()).collect();
    let mut search = Search { setup, baseline, project, package_folders };
    let measured =
        if setup.job.benchmark.argv.is_empty() { search.measured()? } else { Vec::new() };
    let tested =
        if setup.job.checks.is_none() { search.tested(changing, &measured)? } else { Vec::new() };
    let project = search.project;
    let describe = |folders: Vec<PathBuf>| {
        let packages = folders.iter().filter_map(|folder| project.package_in(folder));
        let packages = packages.filter(|it| !project.is_selected(it) && !setup.scope.excludes(it));
        packages.map(|package| project.companion(package, setup.folder)).collect()
    };
    let companions = Companions { measured: describe(measured), tested: describe(tested) };
    Ok(project.with_companions(companions))
}

/// A candidate's `project`, with the companions of the baseline.
pub fn follow(
    setup: &Setup,
    baseline: &Checkout,
    candidate: &Checkout,
    mut project: Project,
) -> Result<Project, Fault> {
    let companions = &baseline.cargo()?.companions;
    for companion in companions.measured.iter().chain(&companions.tested) {
        if !project.is_member(&companion.folder) && candidate.has_manifest_in(&companion.folder) {
            project.join(workspace_at(setup, baseline, candidate, &companion.folder)?);
        }
    }
    Ok(project.with_companions(companions.clone()))
}

/// What cargo says of the package in `folder`, under the settings of the job's folder.
fn workspace_at(
    setup: &Setup,
    baseline: &Checkout,
    checkout: &Checkout,
    folder: &Path,
) -> Result<Project, Fault> {
    let environment =
        Environment { job_folder: folder.to_owned(), ..Environment::clone(&checkout.environment) };
    let there = Checkout { environment: environment.into(), ..checkout.clone() };
    resolve(&Setup { scope: &Scope::default(), ..*setup }, &there, &baseline.job_folder())
}

/// Folders here start from the root of the tree.
struct Search<'a> {
    setup: &'a Setup<'a>,
    baseline: &'a Checkout,
    project: Project,
    /// Every folder of the baseline that has a manifest.
    package_folders: BTreeSet<&'a Path>,
}

impl Search<'_> {
    /// The packages with benchmarks that use a selected one. Members of the job's workspace are
    /// left to `--workspace`, and others to a run without `-p`, unless nothing else has benchmarks.
    fn measured(&mut self) -> Result<Vec<PathBuf>> {
        let has_own = !self.project.bench_targets.is_empty();
        if has_own && !self.setup.scope.packages.is_empty() {
            return Ok(Vec::new());
        }
        let members = self.project.members.clone();
        let mut folders = self.outside_bench_crates()?;
        if !has_own {
            folders.extend(members);
        }
        let (project, selected) = (&self.project, Vec::from_iter(self.project.selected()));
        folders.retain(|folder| {
            project.package_in(folder).is_some_and(|package| {
                project.depends_on(package, &selected) && project.has_benchmarks(package)
            })
        });
        Ok(folders)
    }

    fn outside_bench_crates(&mut self) -> Result<Vec<PathBuf>> {
        let project = &self.project;
        let is_member =
            |path: &Path| project.relative(path).is_some_and(|it| project.is_member(&it));
        let outside = self.package_folders.iter().filter(|folder| !project.is_member(folder));
        let likely = outside
            .filter(|folder| looks_like_bench_crate(&self.baseline.root().join(folder), is_member));
        let likely = Vec::from_iter(likely.map(|folder| folder.to_path_buf()));
        let mut found = Vec::new();
        for (index, folder) in likely.into_iter().enumerate() {
            let outcome = if index < MAX_OUTSIDE_BENCH_CRATES {
                self.add_workspace(&folder)?
            } else {
                Err(format!("only {MAX_OUTSIDE_BENCH_CRATES} crates outside the workspace are"))
            };
            match outcome {
                Ok(()) => found.push(folder),
                Err(why) => Note::UnmeasuredCrate { folder, why }.tell(self.setup.events),
            }
        }
        Ok(found)
    }

    /// The packages that hold the `changing` files, the crates of tests that use them, and the
    /// `measured` ones that have tests.
    fn tested(&mut self, changing: &[PathBuf], measured: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let holding: BTreeSet<&Path> = changing.iter().flat_map(|it| it.ancestors()).collect();
        let owners = |project: &Project| {
            let own: BTreeSet<PathBuf> =
                project.own_packages().filter_map(|it| project.folder_of(it)).collect();
            let owner = |path: &PathBuf| {
                path.ancestors().find(|folder| own.contains(*folder)).map(Path::to_owned)
            };
            BTreeSet::from_iter(changing.iter().filter_map(owner))
        };
        for folder in owners(&self.project) {
            if let Err(why) = self.add_workspace(&folder)? {
                Note::UntestedCrate { folder, why }.tell(self.setup.events);
            }
        }
        let project = &self.project;
        let mut folders = owners(project);
        // A package that the change removes has no tests left to run.
        folders.retain(|folder| project.is_member(folder) && !self.is_removed(folder, changing));
        let is_stranger = |folder: &&Path| {
            let manifest = folder.join("Cargo.toml");
            (self.package_folders.contains(folder) || changing.contains(&manifest))
                && project.package_in(folder).is_none()
                && !project.workspace_roots.contains(*folder)
        };
        let strangers = Vec::from_iter(holding.into_iter().filter(is_stranger));
        if !strangers.is_empty() {
            Note::StrangeCrates(strangers.into_iter().map(Path::to_owned).collect())
                .tell(self.setup.events);
        }

        let changed = folders.iter().filter_map(|folder| project.package_in(folder));
        let changed = Vec::from_iter(changed.chain(project.selected()));
        let test_crates = project.members.iter().filter(|folder| {
            project
                .package_in(folder)
                .is_some_and(|it| is_test_crate(it) && project.depends_on(it, &changed))
        });
        folders.extend(test_crates.cloned());
        let has_tests = |folder: &&PathBuf| project.package_in(folder).is_some_and(has_a_test);
        folders.extend(measured.iter().filter(has_tests).cloned());
        Ok(folders.into_iter().collect())
    }

    fn is_removed(&self, folder: &Path, changing: &[PathBuf]) -> bool {
        let manifest = folder.join("Cargo.toml");
        changing.contains(&manifest) && !self.setup.source.root.join(manifest).exists()
    }

    /// A crate that cargo cannot read is no reason to stop: the user did not ask for it.
    fn add_workspace(&mut self, folder: &Path) -> Result<Result<(), String>> {
        if self.project.is_member(folder) {
            return Ok(Ok(()));
        }
        let found =
            Fault::tolerate(workspace_at(self.setup, self.baseline, self.baseline, folder))?;
        Ok(found.map(|other| self.project.join(other)))
    }
}

/// Such as `snap-test` or `tests-integration`.
fn is_test_crate(package: &Package) -> bool {
    let is_published = package.publish.as_ref().is_none_or(|registries| !registries.is_empty());
    let mut words = package.name.split(['-', '_']);
    !is_published && words.any(|word| ["test", "tests", "testsuite"].contains(&word))
}
