//! The job's schema. The doc comments here become the descriptions in `schema`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What to improve or guard, and what counts as success. In a Cargo project every field has a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Job {
    /// The folder that the job's paths and commands start from, relative to the job's file.
    pub source_dir: Option<PathBuf>,
    /// Copy only these files. By default, every file that git tracks or would track is copied.
    pub files: Vec<String>,
    /// Globs of git-ignored files that the build or the tests need.
    pub include: Vec<String>,
    /// Globs of the files that a proposer may change. Default: the library and binary sources.
    pub editable_files: Vec<String>,
    /// Globs of the files that are absent until final validation.
    pub final_only_files: Vec<String>,
    /// The required behaviour, the target and the prohibited trade-offs, for the model.
    pub objective: String,
    /// The packages to test and benchmark. Default: those that cargo would pick.
    pub packages: Vec<String>,
    /// Cargo features to turn on.
    pub features: Vec<String>,
    /// Turn on every Cargo feature.
    pub all_features: bool,
    /// Turn off the default Cargo features.
    pub no_default_features: bool,
    /// Commands that must succeed. Default: `cargo test`.
    pub checks: Option<Vec<Check>>,
    /// What a faster version must keep. Default: `same`, but `checks` for a custom metric or without Cargo.
    pub behaviour: Option<Preserved>,
    /// The share by which floats may differ and count as the same. For those below 1, the amount.
    pub float_tolerance: f64,
    /// What to measure. Default: every bench target.
    pub benchmark: Benchmark,
    /// Commands that run only in final validation.
    pub final_checks: Vec<Check>,
    /// A benchmark on withheld inputs, which must confirm the gain.
    pub final_benchmark: Option<Benchmark>,
    /// The figure that an argv benchmark is judged on.
    pub metric: String,
    /// Whether a lower or a higher `metric` is better.
    pub direction: Direction,
    /// Limits that every repetition must meet.
    pub constraints: Vec<Constraint>,
    /// The least number of times that an argv benchmark runs on each side.
    pub repetitions: u32,
    /// The gain that counts as `improved`: 0.03 is 3%.
    pub minimum_relative_improvement: f64,
    /// The loss that counts as `regressed`: 0.03 is 3%.
    pub regression_threshold: f64,
    /// How hard the model thinks.
    pub reasoning_effort: ReasoningEffort,
    /// The guard rules that a proposer may break. The report shows each use.
    pub allow: Vec<super::Rule>,
    /// Limits on the search.
    pub budget: Budget,
    /// What project code may do beyond the sandbox's defaults.
    pub sandbox: Grants,
    /// The points at which a run waits for a person or a parent agent.
    pub gates: Vec<Gate>,
}

/// The metric that the harness itself takes of every argv benchmark.
pub const ELAPSED_SECONDS: &str = "elapsed_seconds";
/// The CPU time of a benchmark, over all its threads.
pub const CPU_SECONDS: &str = "cpu_seconds";
/// The peak resident memory of a benchmark's process.
pub const PEAK_MEMORY_BYTES: &str = "peak_memory_bytes";

impl Job {
    /// The argv of every check and benchmark.
    pub(crate) fn commands(&self) -> impl Iterator<Item = &Vec<String>> {
        let checks =
            self.checks.iter().flatten().chain(&self.final_checks).map(|check| &check.argv);
        let benchmarks = [&self.benchmark].into_iter().chain(&self.final_benchmark);
        checks.chain(benchmarks.map(|benchmark| &benchmark.argv))
    }
}

impl Default for Job {
    fn default() -> Self {
        Self {
            source_dir: None,
            files: Vec::new(),
            include: Vec::new(),
            editable_files: Vec::new(),
            final_only_files: Vec::new(),
            objective: "Make the benchmarks faster. Observable behaviour must stay the same."
                .to_owned(),
            packages: Vec::new(),
            features: Vec::new(),
            all_features: false,
            no_default_features: false,
            checks: None,
            behaviour: None,
            float_tolerance: 0.0,
            benchmark: Benchmark::default(),
            final_checks: Vec::new(),
            final_benchmark: None,
            metric: ELAPSED_SECONDS.to_owned(),
            direction: Direction::Minimize,
            constraints: Vec::new(),
            repetitions: 3,
            minimum_relative_improvement: 0.03,
            regression_threshold: 0.03,
            reasoning_effort: ReasoningEffort::Medium,
            allow: Vec::new(),
            budget: Budget::default(),
            sandbox: Grants::default(),
            gates: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Preserved {
    /// The old and the new code give the same results on generated inputs.
    Same,
    /// The new code passes the checks.
    Checks,
}

/// A correctness command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// A name for reports, unique in the job.
    pub name: String,
    /// The program and its arguments. No shell runs. `{python}`, `{workspace}` and `{scratch}` expand.
    pub argv: Vec<String>,
    /// The time that it may take, compiling aside.
    #[serde(default = "default_timeout")]
    pub timeout_seconds: f64,
}

/// The time that a check or one benchmark process may take.
pub fn default_timeout() -> f64 {
    300.0
}

/// Cargo bench targets, or any program when `argv` is set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Benchmark {
    /// The one bench target to run.
    pub bench: Option<String>,
    /// A regular expression that picks benchmarks by id.
    pub filter: Option<String>,
    /// An argv benchmark's name in reports.
    pub name: Option<String>,
    /// A program to measure. It may print one line of `{"metrics": {...}}`.
    pub argv: Vec<String>,
    /// Whether a faster version must keep the output, exit code and written files of `argv`.
    pub same_output: bool,
    /// The time that one benchmark process may take.
    pub timeout_seconds: f64,
    /// The measuring time after which one benchmark is `inconclusive`.
    pub max_seconds: f64,
}

impl Default for Benchmark {
    fn default() -> Self {
        Self {
            bench: None,
            filter: None,
            name: None,
            argv: Vec::new(),
            same_output: false,
            timeout_seconds: default_timeout(),
            max_seconds: 10.0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Minimize,
    Maximize,
}

/// A hard limit on a metric.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Constraint {
    /// `elapsed_seconds`, `cpu_seconds`, `peak_memory_bytes`, or a metric that the benchmark prints.
    pub metric: String,
    pub op: Comparison,
    pub value: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Comparison {
    #[serde(rename = ">=")]
    AtLeast,
    #[serde(rename = "<=")]
    AtMost,
}

impl Constraint {
    /// How far `value` is inside the limit. Negative means that it breaks the limit.
    pub fn slack(&self, value: f64) -> f64 {
        match self.op {
            Comparison::AtLeast => value - self.value,
            Comparison::AtMost => self.value - value,
        }
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let op = match self.op {
            Comparison::AtLeast => ">=",
            Comparison::AtMost => "<=",
        };
        write!(formatter, "{} {op} {}", self.metric, self.value)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReasoningEffort {
    Low,
    Medium,
    High,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// Requests to the model.
    pub max_model_turns: u32,
    /// Tool calls by the model.
    pub max_tool_calls: u32,
    /// For the search. It leaves out building the baseline, writing benchmarks and waiting for a person.
    /// Up to 40% is kept back for final validation, which may take longer.
    pub max_seconds: f64,
    /// The time that one request may take.
    pub max_request_seconds: f64,
    /// Output tokens in one reply, reasoning included.
    pub max_output_tokens_per_turn: u64,
    /// Input and output tokens over the whole run. If this is not set and the cost is unknown, 250,000.
    pub max_total_tokens: u64,
    /// A local estimate, not a billing guarantee.
    pub max_estimated_cost_usd: f64,
    /// Evaluations in a row that do not improve on the saved best.
    pub max_no_improvement: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            max_model_turns: 250,
            max_tool_calls: 1000,
            max_seconds: 3600.0,
            max_request_seconds: 300.0,
            max_output_tokens_per_turn: 16_384,
            max_total_tokens: 20_000_000,
            max_estimated_cost_usd: 1.0,
            max_no_improvement: 12,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// Files and folders outside the project that may be read.
    pub read: Vec<PathBuf>,
    /// Folders to make in the project's copy, if it lacks them. All of the copy can be written anyway.
    pub write: Vec<String>,
    /// Allow other hosts, and this machine's services. A test's own loopback needs no grant.
    pub network: bool,
    /// Environment variables to set.
    pub env: BTreeMap<String, String>,
    /// The resident memory that one check or benchmark may use. Default: three quarters of the machine's.
    pub max_memory_mib: Option<u64>,
    /// The space that one check or benchmark may fill with temporary files.
    pub max_scratch_mib: u64,
}

impl Default for Grants {
    fn default() -> Self {
        Self {
            read: Vec::new(),
            write: Vec::new(),
            network: false,
            env: BTreeMap::new(),
            max_memory_mib: None,
            max_scratch_mib: 1024,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    /// Wait for approval of a patch that passed final validation.
    Review,
    /// Let the model ask a question.
    Questions,
    /// Ask whether to extend, continue or abandon a search that has stalled.
    Stall,
}
