//! Runs as a program sees them: in a list, in detail, and in a pause.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::evidence::Envelope;
use super::history::{StageAttempt, StageStatus};
use crate::record::{
    Event, Exchange, Pipeline, Prompt, PromptKind, RunResult, RunState, Stage, StopReason, Usage,
    Verdict,
};
use crate::report::headline;
use crate::service::{JobService, Refusal, RunFilter};
use crate::store::{BEST_PATCH, RunSummary};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RunRow {
    pub run_id: String,
    pub pipeline_id: Pipeline,
    pub task_id: String,
    pub status: RunState,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    pub verdict: Verdict,
    /// Whether `accepted.patch` holds a patch to apply.
    pub accepted: bool,
    /// 0.1 is a gain of 10%.
    pub relative_improvement: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_kind: Option<PromptKind>,
}

impl From<RunSummary> for RunRow {
    fn from(run: RunSummary) -> Self {
        Self {
            run_id: run.run_id,
            pipeline_id: run.pipeline,
            task_id: run.job,
            status: run.state,
            created_at: run.started_at,
            verdict: run.verdict,
            accepted: run.accepted,
            relative_improvement: run.relative_improvement,
            waiting_kind: run.waiting.map(|prompt| prompt.kind),
        }
    }
}

/// A run without its events.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RunView {
    #[serde(flatten)]
    pub row: RunRow,
    /// Pipelines are built in, so this equals `pipeline_id`.
    pub pipeline_path: Pipeline,
    /// Absent if the job came inline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_path: Option<String>,
    /// The verdict in one line.
    pub headline: String,
    pub stages: Vec<StageView>,
    pub waiting_stage_ids: Vec<Stage>,
    #[serde(flatten)]
    pub gate: Option<GateView>,
    /// The stall that waits for `decide_feedback_loop`.
    pub active_feedback_loop: Option<Prompt>,
    /// The stalls that were decided.
    pub feedback_loops: Vec<Exchange>,
    pub stop_reason: Option<StopReason>,
    pub error: Option<String>,
    /// Without the time at gates.
    pub elapsed_seconds: f64,
    /// How many candidates met the withheld checks. Each one makes them a little less independent.
    pub holdout_attempts: u32,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct StageView {
    pub stage_id: Stage,
    pub status: StageStatus,
    pub attempts: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub envelope: Option<Envelope>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_prompt: Option<Prompt>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GateView {
    pub waiting_summary: String,
    pub waiting_prompt_id: String,
    pub pending_prompt: Prompt,
    /// The files to read before answering.
    pub waiting_artifacts: Vec<&'static str>,
    pub waiting_questions: Vec<String>,
    pub feedback_loop_id: Option<String>,
    /// The stage that `extend` goes back to.
    pub deferred_target: Option<Stage>,
}

impl From<Prompt> for GateView {
    fn from(prompt: Prompt) -> Self {
        let mut view = Self {
            waiting_summary: prompt.message.clone(),
            waiting_prompt_id: prompt.id.clone(),
            pending_prompt: prompt.clone(),
            waiting_artifacts: Vec::new(),
            waiting_questions: Vec::new(),
            feedback_loop_id: None,
            deferred_target: None,
        };
        match prompt.kind {
            PromptKind::Question => view.waiting_questions.push(prompt.message),
            PromptKind::Review => view.waiting_artifacts.push(BEST_PATCH),
            PromptKind::Stall => {
                view.feedback_loop_id = Some(prompt.id);
                view.deferred_target = Some(Stage::Search);
            }
        }
        view
    }
}

/// A stage that waits for an answer.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Waiting {
    #[serde(rename = "runId")]
    pub run_id: String,
    #[serde(rename = "stageId")]
    pub stage_id: Stage,
    pub waiting_kind: PromptKind,
    #[serde(flatten)]
    pub gate: GateView,
}

impl JobService {
    /// Newest first.
    pub fn runs(&self, filter: &RunFilter) -> Vec<RunRow> {
        self.summaries(None, filter).into_iter().map(RunRow::from).collect()
    }

    /// The prompts that wait, in run `id` or in every run.
    pub fn waiting(&self, id: Option<&str>) -> Result<Vec<Waiting>, Refusal> {
        let runs = match id {
            Some(id) => vec![RunSummary::of(&self.result(id)?)],
            None => self.paused_runs(),
        };
        let waiting = |run: RunSummary| {
            let prompt = run.waiting?;
            let kind = prompt.kind;
            Some(Waiting {
                run_id: run.run_id,
                stage_id: kind.stage(),
                waiting_kind: kind,
                gate: prompt.into(),
            })
        };
        Ok(runs.into_iter().filter_map(waiting).collect())
    }

    pub fn run(&self, id: &str) -> Result<RunView, Refusal> {
        Ok(self.run_in_full(id)?.0)
    }

    /// The view, the result and the events of the latest stage, from one reading of the log.
    pub(crate) fn run_in_full(
        &self,
        id: &str,
    ) -> Result<(RunView, RunResult, Vec<Event>), Refusal> {
        let (result, mut attempts) = self.history(id)?;
        let view = RunView::of(&result, &attempts, self.task_path(id));
        Ok((view, result, attempts.pop().map(|latest| latest.events).unwrap_or_default()))
    }
}

impl RunView {
    fn of(result: &RunResult, attempts: &[StageAttempt], task_path: Option<String>) -> Self {
        let stage_view = |&stage: &Stage| {
            let last = attempts.iter().rfind(|attempt| attempt.stage == stage);
            let current = last.filter(|attempt| attempt.round == result.reopened);
            let is_past = result.state().is_terminal() || result.stage > Some(stage);
            let not_begun = if is_past { StageStatus::Skipped } else { StageStatus::Pending };
            StageView {
                stage_id: stage,
                status: current.map_or(not_begun, |attempt| attempt.status),
                attempts: last.map_or(0, |attempt| attempt.number),
                envelope: current.and_then(|attempt| Envelope::of(attempt, result)),
                pending_prompt: result
                    .waiting
                    .clone()
                    .filter(|prompt| prompt.kind.stage() == stage),
            }
        };
        let is_stall = |prompt: &Prompt| prompt.kind == PromptKind::Stall;
        Self {
            row: RunSummary::of(result).into(),
            pipeline_path: result.header.pipeline,
            task_path,
            headline: headline(result),
            stages: result.header.pipeline.stages().iter().map(stage_view).collect(),
            waiting_stage_ids: result.waiting.iter().map(|prompt| prompt.kind.stage()).collect(),
            gate: result.waiting.clone().map(GateView::from),
            active_feedback_loop: result.waiting.clone().filter(is_stall),
            feedback_loops: result
                .gates
                .iter()
                .filter(|pause| is_stall(&pause.prompt))
                .cloned()
                .collect(),
            stop_reason: result.stop_reason,
            error: result.error.clone(),
            elapsed_seconds: result.elapsed_seconds,
            holdout_attempts: result.holdout_attempts,
            usage: result.usage,
        }
    }
}
