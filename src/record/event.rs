//! The one stream that feeds the terminal, the JSON output, the store and the servers.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Answer, BaselineFigure, BenchmarkResult, Evaluation, Exit, Prompt, Provenance, RunHeader,
    StopReason, Usage,
};

/// One line of `events.jsonl`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    #[schemars(with = "String")]
    pub at: Timestamp,
    #[serde(flatten)]
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub enum EventKind {
    RunStarted {
        format_version: u32,
        header: RunHeader,
    },
    StageStarted {
        stage: Stage,
    },
    /// The job is frozen and both sides are known.
    Prepared {
        job: String,
        objective: String,
        improvement_threshold: f64,
        regression_threshold: f64,
        provenance: Provenance,
    },
    /// A cargo-style status line.
    Status {
        verb: String,
        message: String,
    },
    /// How far a long step has come. It is shown and never stored.
    Progress {
        task: String,
        done: u64,
        total: u64,
    },
    /// Something that the report must tell its reader.
    Note {
        message: String,
    },
    /// A model wrote the benchmarks. `patch` adds them to the project.
    BenchmarksWritten {
        patch: String,
    },
    BaselineMeasured {
        figures: Vec<BaselineFigure>,
    },
    /// The search goes on from run `run_id`. `tried` has a line for each candidate of the runs before.
    SearchResumed {
        run_id: String,
        holdout_attempts: u32,
        tried: Vec<String>,
    },
    /// `proposer` names a model or the built-in proposer. A scripted one says "scripted".
    SearchStarted {
        proposer: String,
    },
    /// The totals so far.
    UsageChanged {
        usage: Usage,
    },
    /// `detail` is a short account, such as a path. It never holds reasoning text.
    ToolCalled {
        name: String,
        ok: bool,
        detail: String,
    },
    /// A candidate waits for its evaluation. `patch` leads to it from the baseline, and changes `paths`.
    CandidateProposed {
        tree: String,
        idea: String,
        paths: Vec<String>,
        patch: String,
    },
    CandidateEvaluated {
        evaluation: Box<Evaluation>,
    },
    /// The candidate with this tree is now the best. `patch` leads to it from the baseline.
    BestSaved {
        tree: String,
        patch: String,
    },
    /// `summary` is the proposer's own, unverified account.
    SearchStopped {
        stop_reason: StopReason,
        summary: Option<String>,
    },
    /// One benchmark of the evaluation that will decide the run, without its pairs.
    BenchmarkMeasured {
        benchmark: Box<BenchmarkResult>,
    },
    /// A finalist is about to meet what the job withholds.
    HoldoutMet,
    /// Final validation did not accept one of several finalists.
    FinalistRejected {
        evaluation: Box<Evaluation>,
        independently_checked: bool,
    },
    /// A large gain with a small loss has passed the rest of final validation.
    TradeOffOffered {
        patch: String,
    },
    /// The steps to the saved best, as mails.
    SeriesMade {
        series: String,
    },
    /// The evaluation that decides the run: the gate's, or the final validation of the saved best.
    Judged {
        evaluation: Box<Evaluation>,
        accepted: bool,
        independently_checked: bool,
    },
    /// The run waits, and its clock stops.
    #[serde(rename = "gate-opened")]
    Paused {
        prompt: Prompt,
    },
    #[serde(rename = "gate-answered")]
    Answered {
        answer: Answer,
    },
    /// A run that failed, or that outlived its process at a gate, goes through its stages again.
    RunReopened {
        guidance: Option<String>,
    },
    /// The operator leaves a failed validation as it is.
    RecoveryStopped,
    /// `failure` is set when the run could not complete.
    RunFinished {
        failure: Option<Exit>,
        error: Option<String>,
    },
}

/// The steps of a pipeline, in order.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Prepare,
    Baseline,
    Search,
    Validate,
    Review,
    Report,
}

impl Stage {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Prepare => "prepare",
            Self::Baseline => "baseline",
            Self::Search => "search",
            Self::Validate => "validate",
            Self::Review => "review",
            Self::Report => "report",
        }
    }
}

/// Where the library sends its events.
pub trait EventSink: Send + Sync {
    fn emit(&self, kind: EventKind);

    /// What another run calls this one, while it waits for it.
    fn owner(&self) -> String {
        "another run".to_owned()
    }

    fn status(&self, verb: &str, message: &str) {
        self.emit(EventKind::Status { verb: verb.to_owned(), message: message.to_owned() });
    }

    fn note(&self, message: &str) {
        self.emit(EventKind::Note { message: message.to_owned() });
    }
}

impl<F: Fn(EventKind) + Send + Sync> EventSink for F {
    fn emit(&self, kind: EventKind) {
        self(kind);
    }
}
