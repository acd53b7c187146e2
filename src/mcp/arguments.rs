//! The tools' arguments and results. Their doc comments reach the model.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::views::{Envelope, PipelineListing, RunRow, Waiting};
use crate::job::Job;
use crate::record::{Answer, Event, RunResult, RunState, Stage, StallDecision};
use crate::service::{InlineTask, TaskListing, Until};

/// A misspelt argument must not be dropped in silence.
macro_rules! inputs {
    ($($item:item)*) => { $(#[derive(Deserialize, JsonSchema)] #[serde(deny_unknown_fields)] $item)* };
}

macro_rules! outputs {
    ($($item:item)*) => { $(#[derive(Serialize, JsonSchema)] $item)* };
}

inputs! {
    pub struct Nothing {}

    pub struct Submit {
        /// `source_dir` must be absolute. In a Cargo project every other field has a default.
        pub job: Job,
    }

    pub struct Optimization {
        pub run_id: String,
    }

    pub struct OfPipeline {
        /// `optimize` or `check`.
        pub pipeline: String,
    }

    pub struct Validate {
        pub pipeline: Option<String>,
        /// A task's path.
        pub task: Option<String>,
        /// Whether a warning makes `ok` false.
        #[serde(default)]
        pub strict: bool,
    }

    pub struct Start {
        /// `optimize` or `check`.
        pub pipeline: String,
        /// A path from `list_tasks`, any job file as `FILE` or `FILE#NAME`, or a project's folder.
        pub task_path: Option<String>,
        /// In place of `task_path`: a project's job with your own goal.
        pub task: Option<InlineTask>,
    }

    #[serde(rename_all = "camelCase")]
    pub struct OfRun {
        pub run_id: String,
    }

    #[serde(rename_all = "camelCase")]
    pub struct OfAnyRun {
        pub run_id: Option<String>,
    }

    pub struct Wait {
        #[serde(rename = "runId")]
        pub run_id: String,
        /// From 1 to 240000. Default: 60000. Keep it below your client's own timeout.
        pub timeout_ms: Option<u64>,
        #[serde(default)]
        pub until: Until,
    }

    #[serde(rename_all = "camelCase")]
    pub struct OfStage {
        pub run_id: String,
        pub stage_id: String,
    }

    #[serde(rename_all = "camelCase")]
    pub struct OfAttempt {
        pub run_id: String,
        pub stage_id: String,
        /// From 1. Default: every attempt.
        pub attempt: Option<usize>,
    }

    #[serde(rename_all = "camelCase")]
    pub struct OfArtifact {
        pub run_id: String,
        /// Such as `accepted.patch`, `best-development.patch`, `report.md` or `result.json`.
        pub path: String,
    }

    #[serde(rename_all = "camelCase")]
    pub struct AnswerGate {
        pub run_id: String,
        pub stage_id: String,
        pub answer: AddressedAnswer,
    }

    #[serde(rename_all = "camelCase")]
    pub struct Decide {
        pub run_id: String,
        pub stage_id: String,
        pub decision: StallDecision,
        pub loop_id: Option<String>,
        pub reason: Option<String>,
    }

    #[serde(rename_all = "camelCase")]
    pub struct Recover {
        pub run_id: String,
        /// `validate`.
        pub stage_id: String,
        /// Words for the model, 4000 characters at most. Do not quote the withheld checks.
        pub guidance: Option<String>,
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AddressedAnswer {
    /// The `id` of the pending prompt, whose `kind` this answer must have.
    pub prompt_id: String,
    #[serde(flatten)]
    pub answer: Answer,
}

outputs! {
    pub struct Submitted {
        pub run_id: String,
        pub status: RunState,
    }

    pub struct Outcome {
        #[serde(flatten)]
        pub result: RunResult,
        /// The path of each file in the run's folder.
        pub artifacts: BTreeMap<String, PathBuf>,
    }

    pub struct Pipelines {
        pub pipelines: Vec<PipelineListing>,
    }

    pub struct Tasks {
        pub tasks: Vec<TaskListing>,
    }

    pub struct Runs {
        pub runs: Vec<RunRow>,
    }

    pub struct Pauses {
        pub waiting: Vec<Waiting>,
    }

    #[serde(rename_all = "camelCase")]
    pub struct Started {
        pub run_id: String,
    }

    #[serde(rename_all = "camelCase")]
    pub struct StageEvents {
        pub run_id: String,
        pub stage_id: Stage,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub attempt: Option<usize>,
        pub events: Vec<Event>,
    }

    #[serde(rename_all = "camelCase")]
    pub struct StageEnvelope {
        pub run_id: String,
        pub stage_id: Stage,
        pub envelope: Envelope,
    }

    #[serde(rename_all = "camelCase")]
    pub struct Artifact {
        pub run_id: String,
        pub path: String,
        pub content: String,
    }

    pub struct Done {
        pub ok: bool,
    }

    #[serde(rename_all = "camelCase")]
    pub struct Decided {
        pub ok: bool,
        /// `extended`, `continued` or `abandoned`.
        pub effect: &'static str,
        pub loop_id: String,
    }

    #[serde(rename_all = "camelCase")]
    pub struct Retried {
        pub run_id: String,
        pub stage_id: Stage,
        pub attempt_index: usize,
    }

    #[serde(rename_all = "camelCase")]
    pub struct Stopped {
        pub ok: bool,
        pub run_id: String,
        pub stage_id: Stage,
    }
}
