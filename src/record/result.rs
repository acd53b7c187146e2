//! A run's result.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Behaviour, BenchmarkId, BenchmarkResult, Evaluation, Exchange, Prompt, Stage, Unit, Usage,
    Verdict,
};

/// The contents of `result.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunResult {
    pub format_version: u32,
    #[serde(flatten)]
    pub header: RunHeader,
    pub status: Status,
    /// The latest stage that started.
    pub stage: Option<Stage>,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    /// Without `waited_seconds`.
    pub elapsed_seconds: f64,
    /// The time spent at gates, and between a failure and its retry.
    #[serde(default)]
    pub waited_seconds: f64,
    /// The prompt that the run waits at.
    pub waiting: Option<Prompt>,
    /// The gates that were answered.
    #[serde(default)]
    pub gates: Vec<Exchange>,
    /// How many times the run went through its stages again.
    #[serde(default)]
    pub reopened: u32,
    /// Whether the operator ruled out another attempt after a failed validation.
    #[serde(default)]
    pub recovery_stopped: bool,
    /// The job's name.
    pub job: String,
    pub objective: String,
    pub improvement_threshold: f64,
    pub regression_threshold: f64,
    pub provenance: Provenance,
    pub verdict: Verdict,
    pub accepted: bool,
    /// Null without a search.
    pub stop_reason: Option<StopReason>,
    /// Whether withheld checks ran in `final_validation`, and all passed.
    pub independently_checked: bool,
    /// The evaluation that decided the run. Null if the run never came to one.
    pub final_validation: Option<Evaluation>,
    /// That of `final_validation`.
    pub behaviour: Option<Behaviour>,
    pub relative_improvement: f64,
    /// Those of `final_validation`, without their pairs. Until there is one, those that it has finished.
    pub benchmarks: Vec<BenchmarkResult>,
    pub baseline: Vec<BaselineFigure>,
    pub proposer: Option<String>,
    /// The proposer's own account. Nothing has verified it.
    pub summary: Option<String>,
    /// The candidates that the search evaluated.
    pub attempts: Vec<CandidateSummary>,
    /// How many times a candidate met withheld files, a final check or the final benchmark.
    pub holdout_attempts: u32,
    /// The patch from the baseline to the saved best. It is approved only if `accepted` is true.
    pub best_patch: String,
    /// The steps that led to `best_patch`, for `git am`.
    #[serde(default)]
    pub series: String,
    /// A patch that passed all but the rule that no benchmark may get worse. A person must weigh it.
    #[serde(default)]
    pub trade_off_patch: String,
    /// Benchmarks that a model wrote for the run, as a patch.
    #[serde(default)]
    pub benchmarks_patch: String,
    #[serde(flatten)]
    pub usage: Usage,
    pub notes: Vec<String>,
    /// Why the run could not complete.
    pub error: Option<String>,
    pub exit: Exit,
}

/// What is known about a run before it does anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunHeader {
    pub run_id: String,
    pub pipeline: Pipeline,
    pub tool_version: String,
    /// Whether an inconclusive verdict, or a search that accepts nothing, fails the run.
    pub strict: bool,
    pub shard: Option<Shard>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pipeline {
    #[default]
    Check,
    Optimize,
    Verify,
}

impl Pipeline {
    pub const ALL: [Self; 3] = [Self::Optimize, Self::Check, Self::Verify];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Check => "check",
            Self::Optimize => "optimize",
            Self::Verify => "verify",
        }
    }

    pub fn stages(self) -> &'static [Stage] {
        use Stage::{Baseline, Prepare, Report, Review, Search, Validate};
        match self {
            Self::Check | Self::Verify => &[Prepare, Baseline, Validate, Report],
            Self::Optimize => &[Prepare, Baseline, Search, Validate, Review, Report],
        }
    }
}

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Shard {
    /// `command` as it runs the whole check on one machine.
    pub(crate) fn removed_from(command: &[String]) -> Vec<String> {
        let mut words = command.iter();
        let mut kept = Vec::new();
        while let Some(word) = words.next() {
            if word == "--shard" {
                words.next();
            } else if !word.starts_with("--shard=") {
                kept.push(word.clone());
            }
        }
        kept
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Running,
    /// It came to a verdict, whether good or bad.
    Finished,
    /// It could not complete.
    Failed,
    /// It was cancelled or killed.
    Interrupted,
}

/// A run's standing, for a program that drives it. `succeeded` does not mean that a patch was accepted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunState {
    #[default]
    Created,
    /// A run that waits at a gate is still running.
    Running,
    Succeeded,
    /// It could not complete, or validation or review said no.
    Failed,
}

impl RunState {
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

/// What was compared, where, and how to do it again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provenance {
    /// The commit that `check` compared against.
    pub base_commit: Option<String>,
    /// The commit that was checked out. For a pull request this is usually the merge commit.
    pub head_commit: Option<String>,
    /// Whether the working tree differed from `head_commit`.
    pub uncommitted_changes: bool,
    /// A digest of the frozen job. Shards of one run share it.
    pub job_digest: String,
    /// The first line of `rustc -V`. Empty for a job that needs no Rust.
    pub toolchain: String,
    /// Operating system, architecture, processor and core count.
    pub machine: String,
    /// The argv that reproduces the run.
    pub command: Vec<String>,
}

/// One benchmark's figure on the unchanged project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BaselineFigure {
    pub id: String,
    pub target: String,
    #[schemars(with = "String")]
    pub unit: Unit,
    pub value: f64,
}

impl BaselineFigure {
    /// Its id, after its target if `all` have several.
    pub fn label(&self, all: &[Self]) -> String {
        BenchmarkId { target: &self.target, id: &self.id }.label(all.iter().map(|it| &it.target))
    }
}

/// One evaluation of the search, in brief. `evaluations.json` holds it whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CandidateSummary {
    pub tree: String,
    /// The proposer's own words for it.
    #[serde(default)]
    pub idea: String,
    pub elapsed_seconds: f64,
    /// The cost of the run up to this evaluation.
    pub estimated_cost_usd: Option<f64>,
    pub verdict: Verdict,
    pub relative_improvement: f64,
    /// The first line of the rejection, if there was one.
    pub rejection: Option<String>,
    /// The benchmark that got worst, and its change.
    pub loss: Option<(String, f64)>,
    pub became_best: bool,
}

/// Why a search ended. This says nothing about acceptance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    ModelFinished,
    /// The built-in proposer tried everything it has.
    ProposalsExhausted,
    TurnBudget,
    ToolBudget,
    TimeBudget,
    TokenBudget,
    CostBudget,
    NoImprovement,
    /// Replies kept running into the output limit.
    OutputLimit,
    /// Replies kept coming without a usable tool call.
    NoToolCalls,
    ProviderError,
    BaselineFailed,
    Cancelled,
    Error,
}

impl StopReason {
    /// Whether the proposer had more to try.
    pub fn is_early(self) -> bool {
        !matches!(self, Self::ModelFinished | Self::ProposalsExhausted | Self::NoImprovement)
    }
}

/// How the process ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Success,
    Usage,
    GateFailed,
    #[default]
    Incomplete,
    BrokenBaseline,
    Interrupted,
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Usage => 2,
            Self::GateFailed => 100,
            Self::Incomplete => 101,
            Self::BrokenBaseline => 102,
            Self::Interrupted => 130,
        }
    }
}

impl RunResult {
    /// The contents of `accepted.patch`.
    pub fn accepted_patch(&self) -> &str {
        if self.accepted { &self.best_patch } else { "" }
    }

    /// Each patch that the run hands over, with its file's name. An empty one has no file, but for the first two.
    pub fn patches(&self) -> [(&'static str, &str); 5] {
        [
            ("best-development.patch", &self.best_patch),
            ("accepted.patch", self.accepted_patch()),
            ("accepted-series.mbox", if self.accepted { &self.series } else { "" }),
            ("trade-off.patch", &self.trade_off_patch),
            ("benchmarks.patch", &self.benchmarks_patch),
        ]
    }

    pub fn state(&self) -> RunState {
        let was_turned_down = self.header.pipeline == Pipeline::Optimize
            && self.final_validation.is_some()
            && !self.accepted;
        match self.status {
            Status::Running if self.stage.is_none() => RunState::Created,
            Status::Running => RunState::Running,
            Status::Finished if self.exit == Exit::Success && !was_turned_down => {
                RunState::Succeeded
            }
            _ => RunState::Failed,
        }
    }

    /// Whether a search's best candidate came to final validation, and failed it.
    pub fn failed_validation(&self) -> bool {
        self.header.pipeline == Pipeline::Optimize
            && self.final_validation.as_ref().is_some_and(|last| last.verdict != Verdict::Improved)
    }
}
