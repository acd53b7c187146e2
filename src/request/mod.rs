//! Everything that a front end can ask of a run.

mod command;
mod locate;
mod roots;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::locate::{Located, find_jobs, locate, project_at};
pub use self::roots::Roots;
use crate::cargo::Scope;
use crate::files::{read_json, write_atomically};
use crate::job::Job;
use crate::provider::ProviderOptions;
use crate::record::{Pipeline, Shard};
use crate::search::Briefing;

const FILE_NAME: &str = "request.json";

/// It is stored with its run as `request.json`, so that the run can be made again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Request {
    pub pipeline: Pipeline,
    /// The folder to start from: the current one, or that of `--manifest-path`.
    pub start: PathBuf,
    /// Whether the user named `start`, so that it wins over a job file's own folder.
    pub start_is_named: bool,
    pub job: JobChoice,
    /// Adds to the job's packages and features.
    pub scope: Scope,
    /// Replaces the job's `benchmark.bench`.
    pub bench: Option<String>,
    /// Replaces the job's benchmark with this command, whose output must stay the same.
    pub measured_command: Vec<String>,
    /// Replaces the job's `benchmark.filter`.
    pub filter: Option<String>,
    /// Replaces the job's `benchmark.max_seconds`.
    pub max_seconds: Option<f64>,
    pub offline: bool,
    pub strict: bool,
    /// For `check` and `verify`: the revision to compare with.
    pub base: Option<String>,
    /// For `check` and `verify`: a patch to judge.
    pub patch: Option<PathBuf>,
    /// For `check`: compare the baseline with itself.
    pub against_itself: bool,
    pub shard: Option<Shard>,
    /// For `optimize`: replay the scripted solution in the job's folder.
    pub offline_demo: bool,
    /// For `optimize`: how many searches run side by side.
    pub attempts: usize,
    /// The argv that reports give for reproducing the run.
    pub command: Vec<String>,
    /// Never stored, so that no file can redirect a key.
    #[serde(skip)]
    pub provider: ProviderOptions,
    #[serde(skip)]
    pub briefing: Briefing,
    /// The patch with which an earlier run added benchmarks.
    #[doc(hidden)]
    #[serde(skip)]
    pub benchmarks_patch: String,
    #[serde(skip)]
    pub runs_dir: Option<PathBuf>,
    /// For `optimize`: nobody can answer, so the run must not pause.
    #[serde(skip)]
    pub unattended: bool,
    /// A service's allowed folders, for the inputs that only the copied project shows.
    #[doc(hidden)]
    #[serde(skip)]
    pub roots: Option<Roots>,
    /// A second folder for the artifacts.
    #[serde(skip)]
    pub out: Option<PathBuf>,
}

impl Request {
    /// The request that the run in `run_folder` started from.
    pub fn read(run_folder: &Path) -> Result<Self> {
        read_json(&run_folder.join(FILE_NAME))
    }

    pub(crate) fn write(&self, run_folder: &Path) -> Result<()> {
        write_atomically(&run_folder.join(FILE_NAME), serde_json::to_vec_pretty(self)?)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobChoice {
    /// From the project's step.toml or Cargo metadata. Without either, the defaults.
    InProject {
        name: Option<String>,
    },
    InFile {
        path: PathBuf,
        name: Option<String>,
    },
    Inline {
        name: String,
        job: Box<Job>,
    },
}

impl Default for JobChoice {
    fn default() -> Self {
        Self::InProject { name: None }
    }
}
