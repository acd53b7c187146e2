//! A package that a run needs and that cargo would not pick. It gets cargo commands of its own.

use std::path::{Path, PathBuf};

use cargo_metadata::Package;

use super::Project;
use crate::job::paths::from_job;

#[derive(Clone, Debug)]
pub struct Companion {
    pub name: String,
    /// Relative to the copy's root.
    pub folder: PathBuf,
    /// What gives cargo this package and its features, in the job's folder.
    pub arguments: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Companions {
    pub measured: Vec<Companion>,
    pub tested: Vec<Companion>,
}

impl Project {
    pub fn companion(&self, package: &Package, job_folder: &Path) -> Companion {
        let folder = self.folder_of(package).unwrap_or_default();
        let manifest = from_job(job_folder, &folder.join("Cargo.toml"));
        let mut arguments = vec![format!("--manifest-path={manifest}")];
        // The root of a workspace would stand for its default members.
        if self.workspace_roots.contains(&folder) && self.has_unique_name(package) {
            arguments.push(format!("--package={}", package.name));
        }
        let features = self.scope.features.iter().flat_map(|it| self.spellings(it, package));
        arguments.extend(self.scope.feature_arguments(features));
        Companion { name: package.name.to_string(), folder, arguments }
    }

    /// Whether `feature` means something to a companion and nothing to the selected packages.
    /// Cargo refuses a feature that none of a command's packages has.
    pub(super) fn is_only_for_companions(&self, feature: &str) -> bool {
        let has = |package: &Package| !self.spellings(feature, package).is_empty();
        self.companion_packages().any(has) && !self.selected().any(has)
    }

    /// How a command for `package` alone asks for `feature`: as its own, or as that of a selected
    /// package which it uses.
    fn spellings(&self, feature: &str, package: &Package) -> Vec<String> {
        let (owner, name) = feature.split_once('/').unwrap_or(("", feature));
        let mut spellings = Vec::new();
        if (owner.is_empty() || owner == package.name.as_str())
            && package.features.contains_key(name)
        {
            spellings.push(name.to_owned());
        }
        for dependency in &package.dependencies {
            let key = dependency.rename.as_ref().unwrap_or(&dependency.name);
            let is_its_feature = |selected: &Package| {
                selected.name.as_str() == dependency.name && selected.features.contains_key(name)
            };
            let is_meant = if owner.is_empty() {
                !dependency.optional && self.selected().any(is_its_feature)
            } else {
                owner == key || owner == dependency.name
            };
            if is_meant {
                spellings.push(format!("{key}/{name}"));
            }
        }
        spellings
    }
}
