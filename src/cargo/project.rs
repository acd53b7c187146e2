//! What cargo knows of one copy of the project: packages, targets and dependencies.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use cargo_metadata::{DependencyKind, Metadata, Package, PackageId, Target};

use super::Site;
use crate::failure::Failure;
use crate::process::{self, Finished, Limits};

const FETCH_TIMEOUT: Duration = Duration::from_secs(1800);

/// Which packages and features a run covers.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Scope {
    pub packages: Vec<String>,
    pub workspace: bool,
    pub exclude: Vec<String>,
    pub features: Vec<String>,
    pub all_features: bool,
    pub no_default_features: bool,
}

/// A target that holds benchmarks.
pub struct BenchTarget<'a> {
    pub package: &'a Package,
    pub target: &'a Target,
    /// The features that it requires and that are off.
    pub missing_features: Vec<String>,
}

pub struct Project {
    pub metadata: Metadata,
    /// The root of the copy.
    root: PathBuf,
    selected: Vec<PackageId>,
    scope: Scope,
}

impl Project {
    /// Resolves and downloads the dependencies of the tree at `site`. This needs the network, so
    /// it is the one cargo command outside the sandbox. It runs no project code, and takes cargo's
    /// settings from the baseline's copy in `trusted_folder`.
    ///
    /// The inner error is cargo's complaint about the tree.
    pub fn resolve(
        site: &Site,
        trusted_folder: &Path,
        scope: &Scope,
    ) -> Result<Result<Self, String>> {
        let mut finished = metadata(site, trusted_folder)?;
        if !finished.succeeded() && finished.stderr.contains("No such file or directory") {
            site.mirror.link_neighbours()?;
            finished = metadata(site, trusted_folder)?;
        }
        if !finished.succeeded() {
            let is_network =
                ["failed to download", "failed to update", "failed to fetch", "--offline"]
                    .iter()
                    .any(|sign| finished.stderr.contains(sign));
            anyhow::ensure!(
                !is_network,
                "could not download the dependencies; run `cargo fetch` with a network\n{}",
                site.explain(&finished.stderr)
            );
            return Ok(Err(site.explain(&finished.account())));
        }
        let metadata: Metadata =
            serde_json::from_str(&finished.stdout).context("could not read `cargo metadata`")?;
        Ok(Ok(Self {
            selected: select(&metadata, scope)?,
            metadata,
            root: site.root().to_owned(),
            scope: scope.clone(),
        }))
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

    /// The real folders of the packages that are neither in the project nor in cargo's home.
    pub fn outside_folders(&self, cargo_home: &Path) -> BTreeSet<PathBuf> {
        let outside = self.metadata.packages.iter().filter(|package| {
            self.folder_of(package).is_none()
                && !package.manifest_path.as_std_path().starts_with(cargo_home)
        });
        outside.filter_map(|package| package.manifest_path.parent()?.canonicalize().ok()).collect()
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
        arguments.extend(self.scope.all_features.then(|| "--all-features".to_owned()));
        arguments
            .extend(self.scope.no_default_features.then(|| "--no-default-features".to_owned()));
        arguments
    }

    /// The bench targets of the selected packages, and each library with `#[bench]` functions.
    pub fn bench_targets(&self) -> Vec<BenchTarget<'_>> {
        let mut found = Vec::new();
        for package in self.selected() {
            let enabled = self.enabled_features(package);
            for target in package.targets.iter().filter(|target| {
                target.is_bench() || (is_library(target) && has_inline_benches(target))
            }) {
                let missing = target.required_features.iter().filter(|feature| {
                    !self.scope.all_features && !enabled.contains(feature.as_str())
                });
                found.push(BenchTarget {
                    package,
                    target,
                    missing_features: missing.cloned().collect(),
                });
            }
        }
        found
    }

    fn enabled_features<'a>(&'a self, package: &'a Package) -> BTreeSet<&'a str> {
        let own = |feature: &'a String| {
            feature
                .strip_prefix(package.name.as_str())
                .and_then(|rest| rest.strip_prefix('/'))
                .unwrap_or(feature)
        };
        let mut pending: Vec<&str> = self
            .scope
            .features
            .iter()
            .map(own)
            .chain((!self.scope.no_default_features).then_some("default"))
            .collect();
        let mut enabled = BTreeSet::new();
        while let Some(feature) = pending.pop() {
            if enabled.insert(feature) {
                pending.extend(
                    package.features.get(feature).into_iter().flatten().map(String::as_str),
                );
            }
        }
        enabled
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

    /// The variables that cargo gives a benchmark when it runs one.
    pub fn run_environment(&self, package: &Package) -> BTreeMap<String, OsString> {
        let version = &package.version;
        let variables = [
            (
                "CARGO_MANIFEST_DIR",
                package.manifest_path.parent().map(ToString::to_string).unwrap_or_default(),
            ),
            ("CARGO_MANIFEST_PATH", package.manifest_path.to_string()),
            ("CARGO_PKG_NAME", package.name.to_string()),
            ("CARGO_PKG_VERSION", version.to_string()),
            ("CARGO_PKG_VERSION_MAJOR", version.major.to_string()),
            ("CARGO_PKG_VERSION_MINOR", version.minor.to_string()),
            ("CARGO_PKG_VERSION_PATCH", version.patch.to_string()),
            ("CARGO_PKG_VERSION_PRE", version.pre.to_string()),
            ("CARGO_PKG_AUTHORS", package.authors.join(":")),
            ("CARGO_PKG_DESCRIPTION", package.description.clone().unwrap_or_default()),
            ("GUNGRAUN_WORKSPACE_ROOT", self.metadata.workspace_root.to_string()),
        ];
        variables.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect()
    }
}

fn metadata(site: &Site, trusted_folder: &Path) -> Result<Finished> {
    let environment = site.environment();
    let toolchain = environment.rust()?;
    let mut command = process::trusted_command(&toolchain.cargo);
    // All features, so that a check may turn on any of them without the network.
    command.args([
        "metadata",
        "--format-version=1",
        "--all-features",
        "--color=never",
        "--filter-platform",
        toolchain.host(),
    ]);
    command.args(environment.target.iter().flat_map(|target| ["--filter-platform", target]));
    command
        .args(environment.offline.then_some("--offline"))
        .arg("--manifest-path")
        .arg(site.job_folder().join("Cargo.toml"));
    command
        .current_dir(trusted_folder)
        .env("RUSTC", &toolchain.rustc)
        .env("RUSTC_WRAPPER", "")
        .env("RUSTC_WORKSPACE_WRAPPER", "");
    command
        .env("CARGO_TARGET_DIR", site.target_folder())
        .env("CARGO_BUILD_BUILD_DIR", site.target_folder());
    // This cache is in a folder that builds can write.
    command.env("CARGO_CACHE_RUSTC_INFO", "0");
    process::run(command, &Limits::timeout(FETCH_TIMEOUT), &site.cancel, &|_| {})
}

fn select(metadata: &Metadata, scope: &Scope) -> Result<Vec<PackageId>> {
    let members = metadata.workspace_packages();
    let named = |name: &String| {
        let found = members.iter().find(|package| {
            package.name == *name || format!("{}@{}", package.name, package.version) == *name
        });
        found.map(|package| package.id.clone()).ok_or_else(|| {
            let names: Vec<&str> = members.iter().map(|package| package.name.as_str()).collect();
            Failure::usage(format!(
                "the workspace has no package `{name}`; it has {}",
                names.join(", ")
            ))
        })
    };
    let asked: Vec<PackageId> = scope.packages.iter().map(named).collect::<Result<_>>()?;
    let excluded: Vec<PackageId> = scope.exclude.iter().map(named).collect::<Result<_>>()?;
    let mut selected = match (scope.workspace, asked.is_empty()) {
        (true, _) => metadata.workspace_members.clone(),
        (false, false) => asked,
        (false, true) if metadata.workspace_default_members.is_available() => {
            metadata.workspace_default_members.to_vec()
        }
        (false, true) => metadata.workspace_members.clone(),
    };
    selected.retain(|id| !excluded.contains(id));
    Ok(selected)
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
