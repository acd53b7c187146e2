//! Which of a package's targets hold benchmarks, and which features they lack.

use std::collections::BTreeSet;

use cargo_metadata::{Package, Target};

use super::Scope;
use super::bench_functions::BenchFunctions;

/// A bench target, or a library or binary with `#[bench]` functions.
pub struct BenchTarget {
    pub package: String,
    pub name: String,
    /// What picks it on cargo's command line.
    pub flag: String,
    /// As results spell it.
    pub label: String,
    /// The features that it requires and that are off.
    pub missing_features: Vec<String>,
    /// The arguments that pick its package, if that is a companion.
    pub companion_arguments: Option<Vec<String>>,
}

/// What results call the benchmarks of `target`.
pub fn label(package: &Package, target: &Target) -> String {
    if target.is_bench() {
        format!("{}/{}", package.name, target.name)
    } else if target.is_bin() {
        format!("{}/(bin {})", package.name, target.name)
    } else {
        format!("{}/(lib)", package.name)
    }
}

pub(super) fn bench_targets(package: &Package, enabled: &BTreeSet<&str>) -> Vec<BenchTarget> {
    let describe = |target: &Target| {
        let flag = if target.is_bench() {
            format!("--bench={}", target.name)
        } else if target.is_bin() {
            format!("--bin={}", target.name)
        } else if is_library(target) {
            "--lib".to_owned()
        } else {
            return None;
        };
        let BenchFunctions { mut conditions, mains } =
            BenchFunctions::of(target.src_path.as_std_path());
        if target.is_bench() {
            conditions.extend(mains);
        } else if conditions.is_empty() {
            return None;
        }
        // One benchmark that is compiled is reason enough to build the target.
        let lacking = conditions.iter().map(|condition| condition.missing_features(enabled));
        let mut missing = lacking.min_by_key(BTreeSet::len).unwrap_or_default();
        let required = target.required_features.iter();
        missing.extend(required.filter(|it| !enabled.contains(it.as_str())).cloned());
        Some(BenchTarget {
            package: package.name.to_string(),
            name: target.name.clone(),
            flag,
            label: label(package, target),
            missing_features: missing.into_iter().collect(),
            companion_arguments: None,
        })
    };
    package.targets.iter().filter_map(describe).collect()
}

/// The features of `package` that are on, by the word of `scope` or of the `dependents`.
pub(super) fn enabled_features<'a>(
    package: &'a Package,
    scope: &'a Scope,
    dependents: impl Iterator<Item = &'a Package>,
) -> BTreeSet<&'a str> {
    let own_prefix = format!("{}/", package.name);
    let own = |feature: &'a String| feature.strip_prefix(&own_prefix).unwrap_or(feature);
    let mut pending: Vec<&str> = scope.features.iter().map(own).collect();
    if scope.all_features {
        let required = package.targets.iter().flat_map(|target| &target.required_features);
        pending.extend(package.features.keys().chain(required).map(String::as_str));
    }
    if !scope.no_default_features {
        pending.push("default");
    }
    let uses = dependents.flat_map(|dependent| &dependent.dependencies);
    let uses = uses.filter(|it| it.path.as_deref() == package.manifest_path.parent());
    pending.extend(uses.filter(|it| !it.optional).flat_map(|it| &it.features).map(String::as_str));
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

pub(crate) fn is_library(target: &Target) -> bool {
    target.is_lib()
        || target.is_rlib()
        || target.is_dylib()
        || target.is_cdylib()
        || target.is_staticlib()
        || target.is_proc_macro()
}
