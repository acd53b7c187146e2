//! Writes a first job from a project's real targets.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use cargo_metadata::Metadata;

use crate::failure::Failure;
use crate::process::anonymous_command;

/// The text of a step.toml for the package or workspace in `folder`.
pub fn starter_job(folder: &Path) -> Result<String> {
    let metadata = metadata(folder)?;
    let targets: Vec<_> = metadata
        .workspace_packages()
        .into_iter()
        .flat_map(|package| &package.targets)
        .filter(|target| target.src_path.as_std_path().starts_with(folder))
        .collect();
    let relative =
        |path: &Path| path.strip_prefix(folder).unwrap_or(path).to_string_lossy().into_owned();
    let code = targets.iter().filter(|target| {
        !(target.is_bench() || target.is_test() || target.is_example() || target.is_custom_build())
    });
    let sources: BTreeSet<String> = code
        .map(|target| relative(&target.src_path.as_std_path().with_file_name("**/*.rs")))
        .collect();
    let benches: Vec<_> = targets.iter().filter(|target| target.is_bench()).collect();
    let features: BTreeSet<&String> =
        benches.iter().flat_map(|target| &target.required_features).collect();
    let holdout = targets.iter().find(|target| target.is_test());
    // A JSON string or list of strings is also valid TOML.
    let quoted = |value: serde_json::Value| value.to_string().replace("\",\"", "\", \"");
    let values = minijinja::context! {
        sources => quoted(serde_json::to_value(sources)?),
        features => (!features.is_empty()).then(|| quoted(serde_json::json!(features))),
        benches => benches.iter().map(|target| quoted(target.name.as_str().into())).collect::<Vec<_>>(),
        holdout_file => quoted(holdout.map_or("tests/holdout.rs".to_owned(), |target| relative(target.src_path.as_std_path())).into()),
        holdout_name => quoted(holdout.map_or("holdout", |target| &target.name).into()),
    };
    Ok(minijinja::Environment::new()
        .render_str(include_str!("../../templates/step.toml.jinja"), values)?
        + "\n")
}

/// Without dependencies, cargo writes no lock file, runs no compiler and needs no credential.
fn metadata(folder: &Path) -> Result<Metadata> {
    let output = anonymous_command(std::env::var_os("CARGO").unwrap_or("cargo".into()))
        .args(["metadata", "--format-version=1", "--no-deps"])
        .current_dir(folder)
        .output()
        .context("could not run `cargo`; install Rust and put it on PATH")?;
    if !output.status.success() {
        let cause = String::from_utf8_lossy(&output.stderr);
        return Err(Failure::usage(format!(
            "cargo cannot read {}\n{}",
            folder.display(),
            cause.trim_end()
        )));
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}
