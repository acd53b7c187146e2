//! Which packages and features a run covers.

use anyhow::Result;
use cargo_metadata::{Metadata, Package, PackageId};

use crate::failure::Failure;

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

impl Scope {
    pub(super) fn select(&self, metadata: &Metadata) -> Result<Vec<PackageId>> {
        let (asked, excluded) = (named(&self.packages, metadata)?, named(&self.exclude, metadata)?);
        let mut selected = match (self.workspace, asked.is_empty()) {
            (false, false) => asked,
            (false, true) if metadata.workspace_default_members.is_available() => {
                metadata.workspace_default_members.to_vec()
            }
            _ => metadata.workspace_members.clone(),
        };
        selected.retain(|id| !excluded.contains(id));
        Ok(selected)
    }

    pub fn excludes(&self, package: &Package) -> bool {
        self.exclude.iter().any(|spec| is_named(package, spec))
    }

    /// Cargo's arguments for `features`, and for this scope's choice of all or no default ones.
    pub(super) fn feature_arguments(&self, features: impl Iterator<Item = String>) -> Vec<String> {
        let mut arguments = Vec::from_iter(features.map(|it| format!("--features={it}")));
        if self.all_features {
            arguments.push("--all-features".to_owned());
        }
        if self.no_default_features {
            arguments.push("--no-default-features".to_owned());
        }
        arguments
    }
}

/// As for cargo, `spec` is a name, `name@version`, a package id or a glob of names.
fn is_named(package: &Package, spec: &str) -> bool {
    globset::Glob::new(spec).is_ok_and(|it| it.compile_matcher().is_match(package.name.as_str()))
        || spec == format!("{}@{}", package.name, package.version)
        || spec == package.id.repr
}

fn named(specs: &[String], metadata: &Metadata) -> Result<Vec<PackageId>> {
    let (members, mut found) = (metadata.workspace_packages(), Vec::new());
    for spec in specs {
        let matching = members.iter().filter(|package| is_named(package, spec));
        let before = found.len();
        found.extend(matching.map(|package| package.id.clone()));
        if found.len() == before {
            let names: Vec<&str> = members.iter().map(|package| package.name.as_str()).collect();
            return Err(Failure::usage(format!(
                "the workspace has no package `{spec}`; it has {}",
                names.join(", ")
            )));
        }
    }
    Ok(found)
}
