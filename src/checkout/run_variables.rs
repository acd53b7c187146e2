//! The variables that cargo gives a program when it runs one. We run benchmarks without cargo.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use cargo_metadata::Package;

use super::{Artifact, Built, Checkout};
use crate::cargo::Config;

const LIBRARY_PATH: &str =
    if cfg!(target_os = "macos") { "DYLD_FALLBACK_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };

/// For the executable of `artifact`, which is among those `built` in `checkout`.
pub fn run_variables(
    checkout: &Checkout,
    built: &Built,
    artifact: &Artifact,
) -> Result<BTreeMap<String, OsString>> {
    let (environment, project) = (&checkout.environment, checkout.cargo()?);
    let (package, policy) = (&project.metadata[&artifact.package], checkout.running_policy()?);
    let cargo_home = &environment.rust()?.cargo_home;
    let config = Config::read(&checkout.job_folder(), cargo_home, |path| policy.can_read(path));
    let mut variables =
        BTreeMap::from_iter(config.variables(|name| environment.policy.env.contains_key(name)));
    for script in built.scripts.iter().filter(|script| script.package_id == package.id) {
        variables.extend(script.env.iter().map(|(name, value)| (name.clone(), value.into())));
        variables.insert("OUT_DIR".to_owned(), script.out_dir.clone().into());
    }
    let own = built.artifacts.iter().filter(|other| other.package == package.id);
    for binary in own.filter(|other| other.target.is_bin() && !other.is_test) {
        let name = format!("CARGO_BIN_EXE_{}", binary.target.name);
        variables.extend(binary.executable.clone().map(|path| (name, path.into())));
    }
    variables.extend(of_package(package));
    variables.extend([
        ("GUNGRAUN_WORKSPACE_ROOT".to_owned(), project.metadata.workspace_root.clone().into()),
        (LIBRARY_PATH.to_owned(), std::env::join_paths(library_path(checkout, built)?)?),
    ]);
    Ok(variables)
}

fn library_path(checkout: &Checkout, built: &Built) -> Result<Vec<PathBuf>> {
    let linked = built.scripts.iter().flat_map(|script| &script.linked_paths).map(|path| {
        PathBuf::from(path.as_str().split_once('=').map_or(path.as_str(), |(_, folder)| folder))
    });
    let (target, environment) = (checkout.dir.target(), &checkout.environment);
    let mut folders: Vec<_> = linked.filter(|folder| folder.starts_with(&target)).collect();
    folders.extend(built.shared_library_folders.iter().cloned());
    folders.push(
        environment.rust()?.sysroot.join("lib/rustlib").join(environment.triple()?).join("lib"),
    );
    if cfg!(target_os = "macos") {
        // Setting the variable hides its defaults.
        folders.extend(["/usr/local/lib", "/usr/lib"].map(PathBuf::from));
    }
    Ok(folders)
}

fn of_package(package: &Package) -> impl Iterator<Item = (String, OsString)> {
    fn text(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    let version = &package.version;
    [
        ("MANIFEST_DIR", text(package.manifest_path.parent())),
        ("MANIFEST_PATH", package.manifest_path.to_string()),
        ("PKG_NAME", package.name.to_string()),
        ("PKG_VERSION", version.to_string()),
        ("PKG_VERSION_MAJOR", version.major.to_string()),
        ("PKG_VERSION_MINOR", version.minor.to_string()),
        ("PKG_VERSION_PATCH", version.patch.to_string()),
        ("PKG_VERSION_PRE", version.pre.to_string()),
        ("PKG_AUTHORS", package.authors.join(":")),
        ("PKG_DESCRIPTION", text(package.description.as_ref())),
        ("PKG_HOMEPAGE", text(package.homepage.as_ref())),
        ("PKG_REPOSITORY", text(package.repository.as_ref())),
        ("PKG_LICENSE", text(package.license.as_ref())),
        ("PKG_LICENSE_FILE", text(package.license_file.as_ref())),
        ("PKG_README", text(package.readme.as_ref())),
        ("PKG_RUST_VERSION", text(package.rust_version.as_ref())),
    ]
    .into_iter()
    .map(|(name, value)| (format!("CARGO_{name}"), value.into()))
}
