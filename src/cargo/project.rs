//! What cargo knows of one copy of the project: packages, targets and dependencies.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use cargo_metadata::{DependencyKind, Metadata, Node, Package, PackageId};
use fs_err as fs;

use super::bench_functions::asks_for_test_feature;
use super::targets::{bench_targets, enabled_features, is_library};
use super::{BenchTarget, Companions, Scope, cargo_home};

pub struct Project {
    /// That of the job's workspace, with the packages of those that were joined to it.
    pub metadata: Metadata,
    /// The folders of all these workspaces, relative to the copy's root.
    pub workspace_roots: BTreeSet<PathBuf>,
    /// Likewise, the folders of their members.
    pub members: BTreeSet<PathBuf>,
    pub companions: Companions,
    /// Those of the selected packages and the measured companions.
    pub bench_targets: Vec<BenchTarget>,
    /// The real folders of the packages that are neither in the project nor in cargo's home.
    pub outside_folders: BTreeSet<PathBuf>,
    /// The root of the copy.
    root: PathBuf,
    selected: Vec<PackageId>,
    pub(super) scope: Scope,
}

impl Project {
    pub fn new(metadata: Metadata, root: &Path, scope: &Scope) -> Result<Self> {
        let selected = scope.select(&metadata)?;
        let cargo_home = std::path::absolute(cargo_home().unwrap_or_else(|| root.to_owned()))?;
        let outside_folders = metadata
            .packages
            .iter()
            .filter_map(|package| package.manifest_path.as_std_path().parent())
            .filter(|folder| !folder.starts_with(root) && !folder.starts_with(&cargo_home))
            .filter_map(|folder| fs::canonicalize(folder).ok())
            .collect();
        let relative = |path: &Path| Some(path.strip_prefix(root).ok()?.to_owned());
        let members = metadata.workspace_packages().into_iter();
        let members = members.filter_map(|it| relative(it.manifest_path.as_std_path().parent()?));
        let project = Self {
            workspace_roots: relative(metadata.workspace_root.as_ref()).into_iter().collect(),
            members: members.collect(),
            metadata,
            companions: Companions::default(),
            bench_targets: Vec::new(),
            outside_folders,
            root: root.to_owned(),
            selected,
            scope: scope.clone(),
        };
        let bench_targets = project.selected().flat_map(|it| project.benchmarks_of(it)).collect();
        Ok(Self { bench_targets, ..project })
    }

    /// Adds the packages of another workspace in the same copy.
    pub fn join(&mut self, other: Self) {
        self.workspace_roots.extend(other.workspace_roots);
        self.members.extend(other.members);
        self.outside_folders.extend(other.outside_folders);
        for package in other.metadata.packages {
            if self.package(&package.id).is_none() {
                self.metadata.packages.push(package);
            }
        }
        // A package that both have gets two nodes, since each workspace resolves it in its own way.
        if let (Some(own), Some(other)) = (&mut self.metadata.resolve, other.metadata.resolve) {
            own.nodes.extend(other.nodes);
        }
    }

    pub fn with_companions(self, companions: Companions) -> Self {
        let mut project = Self { companions, ..self };
        if project.companions.measured.is_empty() {
            return project;
        }
        let mut targets =
            Vec::from_iter(project.selected().flat_map(|it| project.benchmarks_of(it)));
        for companion in &project.companions.measured {
            let package = project.package_in(&companion.folder);
            let Some(package) = package.filter(|it| !project.is_selected(it)) else { continue };
            targets.extend(project.benchmarks_of(package).into_iter().map(|target| BenchTarget {
                companion_arguments: Some(companion.arguments.clone()),
                ..target
            }));
        }
        project.bench_targets = targets;
        project
    }

    /// What cargo would say of a copy with the same packages, whose paths hold `to` in place of
    /// `from`. Neither may hold a character that JSON or a URL escapes.
    pub fn moved(&self, from: &str, to: &str) -> Result<Self> {
        let moved = serde_json::to_string(&(&self.metadata, &self.root))?.replace(from, to);
        let (metadata, root): (Metadata, PathBuf) = serde_json::from_str(&moved)?;
        let project = Self {
            workspace_roots: self.workspace_roots.clone(),
            members: self.members.clone(),
            ..Self::new(metadata, &root, &self.scope)?
        };
        Ok(project.with_companions(self.companions.clone()))
    }

    pub fn package(&self, id: &PackageId) -> Option<&Package> {
        self.metadata.packages.iter().find(|package| package.id == *id)
    }

    pub fn selected(&self) -> impl Iterator<Item = &Package> {
        self.metadata.packages.iter().filter(|package| self.is_selected(package))
    }

    pub fn is_selected(&self, package: &Package) -> bool {
        self.selected.contains(&package.id)
    }

    /// The packages in the copy, but for vendored ones.
    pub fn own_packages(&self) -> impl Iterator<Item = &Package> {
        let packages = self.metadata.packages.iter();
        packages.filter(|package| package.source.is_none() && self.folder_of(package).is_some())
    }

    /// `folder` is relative to the copy's root.
    pub fn package_in(&self, folder: &Path) -> Option<&Package> {
        let manifest = self.root.join(folder).join("Cargo.toml");
        self.metadata.packages.iter().find(|package| package.manifest_path == manifest)
    }

    pub fn is_member(&self, folder: &Path) -> bool {
        self.members.contains(folder)
    }

    pub(super) fn companion_packages(&self) -> impl Iterator<Item = &Package> {
        let companions = self.companions.measured.iter().chain(&self.companions.tested);
        companions.filter_map(|companion| self.package_in(&companion.folder))
    }

    /// A crate may depend on another copy of itself, through its benchmark harness.
    pub(super) fn has_unique_name(&self, package: &Package) -> bool {
        self.metadata.packages.iter().filter(|other| other.name == package.name).count() == 1
    }

    pub fn has_benchmarks(&self, package: &Package) -> bool {
        !self.benchmarks_of(package).is_empty()
    }

    fn benchmarks_of(&self, package: &Package) -> Vec<BenchTarget> {
        bench_targets(package, &self.features_of(package))
    }

    fn features_of<'a>(&'a self, package: &'a Package) -> BTreeSet<&'a str> {
        enabled_features(package, &self.scope, self.selected().chain(self.companion_packages()))
    }

    /// The crates that ask for `#![feature(test)]` with this run's features, in their test builds
    /// or in their plain ones.
    pub fn crates_with_test_feature(&self, is_test: bool) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for package in self.own_packages() {
            let enabled = self.features_of(package);
            for target in &package.targets {
                let has_such_builds = is_test || is_library(target) || target.is_bin();
                let condition = || asks_for_test_feature(target.src_path.as_std_path());
                if has_such_builds && condition().holds(&enabled, is_test) == Some(true) {
                    names.insert(target.name.replace('-', "_"));
                }
            }
        }
        names
    }

    /// Whether `package`, its tests or its benchmarks use one of `others`, directly or not.
    pub fn depends_on(&self, package: &Package, others: &[&Package]) -> bool {
        let nodes = self.nodes().filter(|node| node.id == package.id);
        let reached = self.reached_from(nodes.flat_map(|node| &node.dependencies).collect());
        others.iter().any(|other| reached.contains(&other.id))
    }

    fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.metadata.resolve.iter().flat_map(|resolve| &resolve.nodes)
    }

    /// `pending`, and all that building them builds.
    fn reached_from<'a>(&'a self, mut pending: Vec<&'a PackageId>) -> BTreeSet<&'a PackageId> {
        let mut edges: BTreeMap<&PackageId, Vec<&PackageId>> = BTreeMap::new();
        for node in self.nodes() {
            let built = node.deps.iter().filter(|edge| {
                edge.dep_kinds.iter().any(|info| info.kind != DependencyKind::Development)
            });
            edges.entry(&node.id).or_default().extend(built.map(|edge| &edge.pkg));
        }
        let mut reached = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if reached.insert(id) {
                pending.extend(edges.get(id).into_iter().flatten());
            }
        }
        reached
    }

    /// `path` relative to the copy's root, if it is inside.
    pub fn relative(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        Some(path.as_ref().strip_prefix(&self.root).ok()?.to_owned())
    }

    /// A package's folder, relative to the copy's root.
    pub fn folder_of(&self, package: &Package) -> Option<PathBuf> {
        self.relative(package.manifest_path.parent()?)
    }

    /// The arguments that give cargo this run's packages and features.
    pub fn arguments(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        if self.scope.workspace || !self.scope.packages.is_empty() || !self.scope.exclude.is_empty()
        {
            for package in self.selected() {
                let is_unique = self.has_unique_name(package);
                arguments.push(format!(
                    "--package={}",
                    if is_unique { package.name.as_str() } else { &package.id.repr }
                ));
            }
        }
        let features = self.scope.features.iter().filter(|it| !self.is_only_for_companions(it));
        arguments.extend(self.scope.feature_arguments(features.cloned()));
        arguments
    }

    /// The folders and files with the selected packages' library and binary sources.
    pub fn source_paths(&self) -> BTreeSet<PathBuf> {
        let targets = self
            .selected()
            .flat_map(|package| &package.targets)
            .filter(|target| is_library(target) || target.is_bin());
        targets.filter_map(|target| self.relative(target.src_path.parent()?)).collect()
    }

    /// The folders of the project's packages whose code runs while others compile, and the build scripts.
    pub fn compile_time_paths(&self) -> Vec<PathBuf> {
        let targets = || {
            self.metadata
                .packages
                .iter()
                .flat_map(|package| package.targets.iter().map(move |target| (package, target)))
        };
        let macros =
            targets().filter(|(_, target)| target.is_proc_macro()).map(|(package, _)| &package.id);
        let for_building = self
            .nodes()
            .flat_map(|node| &node.deps)
            .filter(|edge| edge.dep_kinds.iter().any(|info| info.kind == DependencyKind::Build));
        let reached = self.reached_from(macros.chain(for_building.map(|edge| &edge.pkg)).collect());
        let folders = self
            .metadata
            .packages
            .iter()
            .filter(|package| reached.contains(&package.id))
            .filter_map(|package| self.folder_of(package));
        folders
            .chain(
                targets()
                    .filter(|(_, target)| target.is_custom_build())
                    .filter_map(|(_, target)| self.relative(&target.src_path)),
            )
            .collect()
    }
}
