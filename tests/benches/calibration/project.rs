//! The generated project, and the product run on it as a user would run it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::functions::{self, Suite};
use crate::score::Answer;
use crate::support;

/// Two packages in one workspace, so that criterion is compiled once.
const WORKSPACE: &str = "[workspace]\nmembers = [\"workloads\", \"functions\"]\nresolver = \"2\"\n";
const PACKAGE: &str = r#"version = "0.0.0"
edition = "2021"

[lib]
bench = false

[dev-dependencies]
criterion = { version = "0.8", default-features = false, features = ["cargo_bench_support"] }

[[bench]]
name = "suite"
harness = false
"#;

pub struct Project {
    /// Holds the project, the product's cache and the stored truth.
    pub home: PathBuf,
    pub root: PathBuf,
    /// Changes whenever the workloads' source does.
    pub workloads_digest: String,
}

/// One tool's answers about one change.
pub struct Run {
    pub answers: Vec<Answer>,
    /// By the wall clock, builds included.
    pub seconds: f64,
}

impl Project {
    /// Writes and commits the base. Builds of earlier runs stay.
    pub fn reset() -> Result<Self> {
        let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("calibration");
        let root = home.join("project");
        write(&root.join("Cargo.toml"), WORKSPACE)?;
        write(&root.join(".gitignore"), "/target\n")?;
        for name in ["workloads", "functions"] {
            let manifest = format!("[package]\nname = \"{name}\"\n{PACKAGE}");
            write(&root.join(name).join("Cargo.toml"), &manifest)?;
        }
        let workloads_digest = copy_workloads(&root.join("workloads"))?;
        Suite { size: functions::FULL_SIZE }.write_base(&root)?;
        let project = Self { home, root, workloads_digest };
        project.cargo(&["fetch"])?;
        support::commit(&project.root);
        Ok(project)
    }

    pub fn workloads(&self) -> PathBuf {
        self.root.join("workloads")
    }

    pub fn cargo(&self, arguments: &[&str]) -> Result<String> {
        stdout_of(self.command(env!("CARGO")).args(arguments))
    }

    /// Runs `check` on the uncommitted change, with default settings.
    pub fn check(&self, selection: &[&str]) -> Result<Run> {
        #[derive(Deserialize)]
        struct ResultFile {
            benchmarks: Vec<Answer>,
        }

        let binary = std::env::var("CALIBRATION_BINARY").unwrap_or(support::BINARY.to_owned());
        let out = tempfile::tempdir_in(&self.home)?;
        let mut command = self.command(&binary);
        command.args(["check", "--base", "HEAD"]).args(selection).arg("--out").arg(out.path());
        command.env("STEP_ENGINEER_CACHE_DIR", self.home.join("cache"));
        let started = Instant::now();
        let output = command.output().with_context(|| format!("could not start {binary}"))?;
        let seconds = started.elapsed().as_secs_f64();
        let log = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
        ensure!(matches!(output.status.code(), Some(0 | 100)), "{command:?} failed:\n{log}");
        let result: ResultFile =
            serde_json::from_slice(&fs_err::read(out.path().join("result.json"))?)?;
        ensure!(!result.benchmarks.is_empty(), "{command:?} measured nothing:\n{log}");
        Ok(Run { answers: result.benchmarks, seconds })
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_remove("CARGO_TARGET_DIR");
        command
    }
}

/// Gives the digest of what it copied.
fn copy_workloads(package: &Path) -> Result<String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/benches/calibration/workloads");
    let mut digest = Sha256::new();
    for entry in walkdir::WalkDir::new(&source).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_file() {
            let text = fs_err::read_to_string(entry.path())?;
            write(&package.join(entry.path().strip_prefix(&source)?), &text)?;
            digest.update(text);
        }
    }
    Ok(hex::encode(digest.finalize()))
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    fs_err::create_dir_all(path.parent().context("a file has a folder")?)?;
    Ok(fs_err::write(path, text)?)
}

pub fn stdout_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("could not start {command:?}"))?;
    let log = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed:\n{log}");
    Ok(String::from_utf8(output.stdout)?)
}
