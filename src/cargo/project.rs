//! What cargo knows of one copy of the project: packages, targets and dependencies.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use cargo_metadata::{DependencyKind, Metadata, Package, PackageId, Target};
use fs_err as fs;

use super::{Scope, cargo_home};

/// A bench target, or a library with `#[bench]` functions.
pub struct BenchTarget {
    pub package: String,
    pub name: String,
    pub is_library: bool,
    /// The features that it requires and that are off.
    pub missing_features: Vec<String>,
}

pub struct Project {
    pub metadata: Metadata,
    /// Those of the selected packages.
    pub bench_targets: Vec<BenchTarget>,
    /// The real folders of the packages that are neither in the project nor in cargo's home.
    pub outside_folders: BTreeSet<PathBuf>,
    /// The root of the copy.
    root: PathBuf,
    selected: Vec<PackageId>,
    scope: Scope,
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
        let bench_targets = metadata
            .packages
            .iter()
            .filter(|package| selected.contains(&package.id))
            .flat_map(|package| bench_targets(package, scope))
            .collect();
        let (root, scope) = (root.to_owned(), scope.clone());
        Ok(Self { metadata, bench_targets, outside_folders, root, selected, scope })
    }

    /// What cargo would say of a copy with the same packages, whose paths hold `to` in place of
    /// `from`. Neither may hold a character that JSON or a URL escapes.
    pub fn moved(&self, from: &str, to: &str) -> Result<Self> {
        let moved = serde_json::to_string(&(&self.metadata, &self.root))?.replace(from, to);
        let (metadata, root): (Metadata, PathBuf) = serde_json::from_str(&moved)?;
        Self::new(metadata, &root, &self.scope)
    }

    pub fn package(&self, id: &PackageId) -> Option<&Package> {
        self.metadata.packages.iter().find(|package| package.id == *id)
    }

    pub fn selected(&self) -> impl Iterator<Item = &Package> {
        self.metadata.packages.iter().filter(|package| self.selected.contains(&package.id))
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
                // A crate may depend on another copy of itself, through its benchmark harness.
                let is_unique = self
                    .metadata
                    .packages
                    .iter()
                    .filter(|other| other.name == package.name)
                    .count()
                    == 1;
                arguments.push(format!(
                    "--package={}",
                    if is_unique { package.name.as_str() } else { &package.id.repr }
                ));
            }
        }
        arguments.extend(self.scope.features.iter().map(|feature| format!("--features={feature}")));
        if self.scope.all_features {
            arguments.push("--all-features".to_owned());
        }
        if self.scope.no_default_features {
            arguments.push("--no-default-features".to_owned());
        }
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
        let nodes: BTreeMap<_, _> = self
            .metadata
            .resolve
            .iter()
            .flat_map(|resolve| &resolve.nodes)
            .map(|node| (&node.id, node))
            .collect();
        let targets = || {
            self.metadata
                .packages
                .iter()
                .flat_map(|package| package.targets.iter().map(move |target| (package, target)))
        };
        let macros =
            targets().filter(|(_, target)| target.is_proc_macro()).map(|(package, _)| &package.id);
        let for_building = nodes
            .values()
            .flat_map(|node| &node.deps)
            .filter(|edge| edge.dep_kinds.iter().any(|info| info.kind == DependencyKind::Build));
        let mut pending: Vec<&PackageId> =
            macros.chain(for_building.map(|edge| &edge.pkg)).collect();
        let mut reached = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if reached.insert(id) {
                let edges = nodes.get(id).into_iter().flat_map(|node| &node.deps);
                pending.extend(
                    edges
                        .filter(|edge| {
                            edge.dep_kinds
                                .iter()
                                .any(|info| info.kind != DependencyKind::Development)
                        })
                        .map(|edge| &edge.pkg),
                );
            }
        }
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

fn bench_targets(package: &Package, scope: &Scope) -> Vec<BenchTarget> {
    let enabled = enabled_features(package, scope);
    let is_missing = |feature: &&String| !scope.all_features && !enabled.contains(feature.as_str());
    let has_benchmarks =
        |target: &&Target| target.is_bench() || (is_library(target) && has_inline_benches(target));
    let describe = |target: &Target| BenchTarget {
        package: package.name.to_string(),
        name: target.name.clone(),
        is_library: !target.is_bench(),
        missing_features: target.required_features.iter().filter(is_missing).cloned().collect(),
    };
    package.targets.iter().filter(has_benchmarks).map(describe).collect()
}

fn enabled_features<'a>(package: &'a Package, scope: &'a Scope) -> BTreeSet<&'a str> {
    let own_prefix = format!("{}/", package.name);
    let own = |feature: &'a String| feature.strip_prefix(&own_prefix).unwrap_or(feature);
    let mut pending: Vec<&str> = scope.features.iter().map(own).collect();
    if !scope.no_default_features {
        pending.push("default");
    }
    let mut enabled = BTreeSet::new();
    while let Some(feature) = pending.pop() {
        if enabled.insert(feature) {
            pending.extend(package.features.get(feature).into_iter().flatten().map(String::as_str));
            // `other/feature` turns on an optional `other` too.
            pending.extend(feature.split_once('/').map(|(dependency, _)| dependency));
        }
    }
    enabled
}

fn is_library(target: &Target) -> bool {
    target.is_lib()
        || target.is_rlib()
        || target.is_dylib()
        || target.is_cdylib()
        || target.is_staticlib()
        || target.is_proc_macro()
}

fn has_inline_benches(target: &Target) -> bool {
    let walk = walkdir::WalkDir::new(target.src_path.with_file_name("")).into_iter();
    let files = walk.filter_entry(|entry| entry.file_name() != "benches").flatten();
    let mut sources =
        files.filter(|entry| entry.path().extension().is_some_and(|extension| extension == "rs"));
    sources.any(|entry| {
        fs::read_to_string(entry.path())
            .is_ok_and(|text| text.lines().any(|line| line.trim() == "#[bench]"))
    })
}
