//! Reads a run's folder that came from somewhere else, such as a fork's artifact.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::failure::Failure;
use crate::record::{FORMAT_VERSION, RunResult, Status};
use crate::text::one_line;

const LARGEST_RESULT: u64 = 64 << 20;

#[derive(Deserialize)]
struct Versioned {
    format_version: u32,
}

/// Reads the `result.json` of a run that has ended. No other file in `dir` is opened, so a
/// ready-made report can never be passed off as ours.
pub fn read_result(dir: &Path) -> Result<RunResult> {
    let path = dir.join("result.json");
    read(&path).map_err(|error| {
        Failure::usage(one_line(&format!("cannot use {}: {error:#}", path.display())))
    })
}

fn read(path: &Path) -> Result<RunResult> {
    let metadata = fs::symlink_metadata(path).context("name a folder that `--out` wrote")?;
    ensure!(metadata.is_file(), "it is not a regular file");
    ensure!(metadata.len() <= LARGEST_RESULT, "it is larger than {} MiB", LARGEST_RESULT >> 20);
    let json = fs::read(path)?;
    let Versioned { format_version } = serde_json::from_slice(&json)?;
    ensure!(
        format_version == FORMAT_VERSION,
        "it has format {format_version} and this release reads format {FORMAT_VERSION}; \
         use the release that wrote it"
    );
    let result: RunResult = serde_json::from_slice(&json)?;
    ensure!(result.status != Status::Running, "the run has not ended");
    Ok(result)
}
