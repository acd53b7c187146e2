//! A run's events, cut into the attempts of its stages.

use schemars::JsonSchema;
use serde::Serialize;

use crate::mcp::refusal::ANSWER_FIRST;
use crate::record::{
    Answer, Evaluation, Event, EventKind, ReviewDecision, RunResult, RunState, Stage, Status,
};
use crate::service::{JobService, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StageStatus {
    Pending,
    Running,
    WaitingForInput,
    Succeeded,
    Failed,
    /// Its process ended at a gate, and a later attempt took over.
    Interrupted,
    Skipped,
}

pub(super) struct StageAttempt {
    pub stage: Stage,
    /// From 1, for each stage.
    pub number: usize,
    /// How often the run had been reopened by then.
    pub round: u32,
    pub status: StageStatus,
    pub events: Vec<Event>,
}

impl StageAttempt {
    /// The candidates that it judged.
    pub fn evaluations(&self) -> impl Iterator<Item = &Evaluation> {
        self.events.iter().filter_map(|event| match &event.kind {
            EventKind::CandidateEvaluated { evaluation }
            | EventKind::FinalistRejected { evaluation, .. }
            | EventKind::Judged { evaluation, .. } => Some(&**evaluation),
            _ => None,
        })
    }
}

impl JobService {
    /// The stage called `name` in the pipeline of run `id`.
    pub fn stage(&self, id: &str, name: &str) -> Result<Stage, Refusal> {
        let stages = self.summary(id)?.pipeline.stages();
        stages.iter().copied().find(|stage| stage.as_str() == name).ok_or_else(|| {
            let names: Vec<&str> = stages.iter().map(|stage| stage.as_str()).collect();
            Refusal::not_found(format!(
                "run {id} has no stage `{name}`; name one of: {}",
                names.join(", ")
            ))
        })
    }

    /// Cancels a run, provided that it is at work in `stage`.
    pub fn abandon(&self, id: &str, stage: Stage) -> Result<(), Refusal> {
        let run = self.summary(id)?;
        if run.waiting.is_some() {
            return Err(Refusal::conflict("stage_waiting", ANSWER_FIRST));
        }
        if run.status != Status::Running || run.stage != Some(stage) {
            let message = format!("`{}` is not running", stage.as_str());
            return Err(Refusal::conflict("stage_not_running", message));
        }
        self.cancel(id)
    }

    pub(super) fn history(&self, id: &str) -> Result<(RunResult, Vec<StageAttempt>), Refusal> {
        let (result, events) = self.result_with_events(id)?;
        let attempts = attempts(events, &result);
        Ok((result, attempts))
    }
}

/// `result` is what `events` came to. It alone knows whether the run was killed.
fn attempts(events: Vec<Event>, result: &RunResult) -> Vec<StageAttempt> {
    let mut attempts: Vec<StageAttempt> = Vec::new();
    let mut so_far = RunResult::default();
    for event in events {
        let was_answered = attempts.last().and_then(|last| last.events.last());
        let was_answered =
            was_answered.is_some_and(|last| matches!(last.kind, EventKind::Answered { .. }));
        so_far.apply(&event);
        let ending = match &event.kind {
            EventKind::Judged { .. } if is_turned_down(&so_far) => Some(StageStatus::Failed),
            EventKind::Answered {
                answer: Answer::Review { decision: ReviewDecision::Reject, .. },
            }
            | EventKind::RunFinished { failure: Some(_), .. } => Some(StageStatus::Failed),
            EventKind::RunReopened { .. } if was_answered => Some(StageStatus::Interrupted),
            EventKind::RunReopened { .. } => Some(StageStatus::Failed),
            EventKind::StageStarted { .. } | EventKind::RunFinished { .. } => {
                Some(StageStatus::Succeeded)
            }
            _ => None,
        };
        end_last(&mut attempts, ending);
        if let EventKind::StageStarted { stage } = event.kind {
            attempts.push(StageAttempt {
                stage,
                number: attempts.iter().filter(|earlier| earlier.stage == stage).count() + 1,
                round: so_far.reopened,
                status: StageStatus::Running,
                events: Vec::new(),
            });
        }
        if let Some(current) = attempts.last_mut() {
            current.events.push(event);
        }
    }
    let standing = match result.status {
        Status::Running => result.waiting.as_ref().map(|_| StageStatus::WaitingForInput),
        _ => Some(StageStatus::Failed),
    };
    end_last(&mut attempts, standing);
    attempts
}

fn end_last(attempts: &mut [StageAttempt], status: Option<StageStatus>) {
    if let Some(last) = attempts.last_mut().filter(|last| last.status == StageStatus::Running) {
        last.status = status.unwrap_or(last.status);
    }
}

/// Whether the run would fail if it ended on the verdict that it has.
fn is_turned_down(so_far: &RunResult) -> bool {
    let mut ended = so_far.clone();
    ended.finish(None, None);
    ended.state() == RunState::Failed
}
