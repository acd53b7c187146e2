//! A run's result, which is a fold of its events.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Answer, BenchmarkResult, Evaluation, Event, EventKind, Exchange, Prompt, ReviewDecision, Stage,
    Usage, Verdict,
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
    /// Null for `check`.
    pub stop_reason: Option<StopReason>,
    pub independently_checked: bool,
    /// The evaluation that decided the run. Null if the run never came to one.
    pub final_validation: Option<Evaluation>,
    pub relative_improvement: f64,
    /// Those of `final_validation`, without their pairs.
    pub benchmarks: Vec<BenchmarkResult>,
    pub baseline: Vec<BaselineFigure>,
    pub proposer: Option<String>,
    /// The proposer's own account. Nothing has verified it.
    pub summary: Option<String>,
    pub attempts: Vec<Attempt>,
    /// How many times a candidate met the withheld checks.
    pub holdout_attempts: u32,
    /// The patch from the baseline to the saved best. It is approved only if `accepted` is true.
    pub best_patch: String,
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
}

impl Pipeline {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Check => "check",
            Self::Optimize => "optimize",
        }
    }

    pub fn stages(self) -> &'static [Stage] {
        use Stage::{Baseline, Prepare, Report, Review, Search, Validate};
        match self {
            Self::Check => &[Prepare, Baseline, Validate, Report],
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
    pub unit: String,
    pub value: f64,
}

/// One evaluation of the search, in brief. `evaluations.json` holds it whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub tree: String,
    pub elapsed_seconds: f64,
    /// The cost of the run up to this evaluation.
    pub estimated_cost_usd: Option<f64>,
    pub verdict: Verdict,
    pub relative_improvement: f64,
    /// The first line of the rejection, if there was one.
    pub rejection: Option<String>,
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
    pub fn from_events<'a>(events: impl IntoIterator<Item = &'a Event>) -> Self {
        let mut result = Self::default();
        events.into_iter().for_each(|event| result.apply(event));
        result
    }

    /// The contents of `accepted.patch`.
    pub fn accepted_patch(&self) -> &str {
        if self.accepted { &self.best_patch } else { "" }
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

    /// Folds in the next event.
    pub fn apply(&mut self, event: &Event) {
        if matches!(event.kind, EventKind::RunStarted { .. }) {
            self.started_at = event.at;
        }
        let age = event.at.duration_since(self.started_at).as_secs_f64();
        if self.waiting.is_some()
            || matches!(event.kind, EventKind::RunReopened { .. } | EventKind::RecoveryStopped)
        {
            self.waited_seconds = age - self.elapsed_seconds;
        } else {
            self.elapsed_seconds = age - self.waited_seconds;
        }
        match &event.kind {
            EventKind::RunStarted { format_version, header } => {
                self.format_version = *format_version;
                self.header = header.clone();
            }
            EventKind::StageStarted { stage } => self.stage = Some(*stage),
            EventKind::Prepared {
                job,
                objective,
                improvement_threshold,
                regression_threshold,
                provenance,
            } => {
                self.job = job.clone();
                self.objective = objective.clone();
                self.improvement_threshold = *improvement_threshold;
                self.regression_threshold = *regression_threshold;
                self.provenance = provenance.clone();
            }
            EventKind::Note { message } if !self.notes.contains(message) => {
                self.notes.push(message.clone())
            }
            EventKind::BaselineMeasured { figures } => self.baseline = figures.clone(),
            EventKind::SearchStarted { proposer } => self.proposer = Some(proposer.clone()),
            EventKind::UsageChanged { usage } => self.usage = *usage,
            EventKind::CandidateEvaluated { evaluation } => self.add_attempt(evaluation),
            EventKind::BestSaved { tree, patch } => {
                self.best_patch = patch.clone();
                if let Some(attempt) =
                    self.attempts.iter_mut().rfind(|attempt| attempt.tree == *tree)
                {
                    attempt.became_best = true;
                }
            }
            EventKind::SearchStopped { stop_reason, summary } => {
                self.stop_reason = Some(*stop_reason);
                self.summary = summary.clone();
                self.verdict = self.verdict_without_a_best();
            }
            EventKind::Judged { evaluation, accepted, independently_checked } => {
                self.accepted = *accepted;
                self.independently_checked = *independently_checked;
                self.holdout_attempts += u32::from(*independently_checked);
                self.judge(evaluation);
            }
            EventKind::GateOpened { prompt } => {
                // A patch under review is not accepted yet.
                self.accepted = false;
                self.waiting = Some(prompt.clone());
            }
            EventKind::GateAnswered { answer } => self.take_answer(answer),
            EventKind::RunReopened { .. } => self.reopen(),
            EventKind::RecoveryStopped => self.recovery_stopped = true,
            EventKind::RunFinished { failure, error } => self.finish(*failure, error.clone()),
            EventKind::Note { .. }
            | EventKind::Status { .. }
            | EventKind::Progress { .. }
            | EventKind::ToolCalled { .. } => {}
        }
    }

    /// Takes `evaluation` as the one that decides the run.
    pub fn judge(&mut self, evaluation: &Evaluation) {
        self.verdict = evaluation.verdict;
        self.relative_improvement = evaluation.relative_improvement;
        self.benchmarks = evaluation
            .benchmarks
            .iter()
            .map(|benchmark| BenchmarkResult { pairs: Vec::new(), ..benchmark.clone() })
            .collect();
        self.final_validation = Some(evaluation.clone());
    }

    /// Ends the run, and settles its status and exit code.
    pub fn finish(&mut self, failure: Option<Exit>, error: Option<String>) {
        self.error = error;
        self.waiting = None;
        let Some(exit) = failure else {
            self.status = Status::Finished;
            self.exit = if self.fails_gate() { Exit::GateFailed } else { Exit::Success };
            return;
        };
        self.exit = exit;
        self.accepted = false;
        self.verdict = Verdict::Inconclusive;
        let (status, stop_reason) = match exit {
            Exit::Interrupted => (Status::Interrupted, StopReason::Cancelled),
            Exit::BrokenBaseline => (Status::Failed, StopReason::BaselineFailed),
            _ => (Status::Failed, StopReason::Error),
        };
        self.status = status;
        if self.header.pipeline == Pipeline::Optimize {
            self.stop_reason.get_or_insert(stop_reason);
        }
    }

    fn take_answer(&mut self, answer: &Answer) {
        let Some(prompt) = self.waiting.take() else { return };
        if let Answer::ArtifactBacked { decision, text } = answer {
            let is_approved = *decision == ReviewDecision::Accept;
            self.accepted =
                is_approved && self.final_validation.is_some() && !self.failed_validation();
            let verb = if is_approved { "accepted" } else { "rejected" };
            let remark = text.as_ref().map_or_else(|| ".".to_owned(), |text| format!(": {text}"));
            self.notes.push(format!("The patch was {verb} in review{remark}"));
        }
        self.gates.push(Exchange { prompt, answer: answer.clone() });
    }

    /// Forgets the verdict. What was spent and tried, on the holdout too, still counts.
    fn reopen(&mut self) {
        *self = Self {
            status: Status::Running,
            stage: None,
            reopened: self.reopened + 1,
            verdict: Verdict::default(),
            accepted: false,
            stop_reason: None,
            independently_checked: false,
            final_validation: None,
            relative_improvement: 0.0,
            benchmarks: Vec::new(),
            error: None,
            exit: Exit::default(),
            ..std::mem::take(self)
        };
    }

    fn fails_gate(&self) -> bool {
        match (self.header.pipeline, self.verdict) {
            (Pipeline::Optimize, _) => self.header.strict && !self.accepted,
            (Pipeline::Check, Verdict::Regressed | Verdict::Mixed | Verdict::Rejected) => true,
            (Pipeline::Check, _) => {
                self.header.strict
                    && self
                        .benchmarks
                        .iter()
                        .any(|benchmark| benchmark.verdict == Verdict::Inconclusive)
            }
        }
    }

    fn add_attempt(&mut self, evaluation: &Evaluation) {
        let rejection =
            evaluation.rejection.as_ref().and_then(|rejection| rejection.message.lines().next());
        self.attempts.push(Attempt {
            tree: evaluation.tree.clone(),
            elapsed_seconds: self.elapsed_seconds,
            estimated_cost_usd: self.usage.estimated_cost_usd,
            verdict: evaluation.verdict,
            relative_improvement: evaluation.relative_improvement,
            rejection: rejection.map(str::to_owned),
            became_best: false,
        });
    }

    /// A search with nothing to validate takes its last candidate's verdict. Only final validation
    /// can say "improved".
    fn verdict_without_a_best(&self) -> Verdict {
        match self.attempts.last().map(|attempt| attempt.verdict) {
            None => Verdict::Unchanged,
            Some(Verdict::Improved) => Verdict::Inconclusive,
            Some(verdict) => verdict,
        }
    }
}
