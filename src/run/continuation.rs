//! More work under a run's own id: after a failure, or after a pause that outlived its process.
//!
//! Each way copies the project and measures the baseline again, and ends in a new final validation.

use std::time::Duration;

use super::pause::require_short;
use super::{Run, resume, settings};
use crate::job::Budget;
use crate::record::{
    Answer, Event, EventKind, EventSink, Pipeline, RunResult, Stage, StallDecision, Status,
    StopReason, Usage,
};
use crate::refusal::Cause;
use crate::report::fenced;
use crate::request::{Located, Request, locate};
use crate::search::{Halt, Proposer, Session};
use crate::store::{Observer, RunStore};

const MAX_QUOTED_PATCH_BYTES: usize = 16 << 10;

/// Work that is planned and not yet recorded, so that dropping it leaves the run as it was.
pub struct Continuation {
    store: RunStore,
    /// The run as the plan found it.
    before: RunResult,
    request: Request,
    located: Located,
    answer: Option<Answer>,
    guidance: Option<String>,
}

impl Continuation {
    /// Another attempt at a run that could not complete `stage`, with a fresh budget.
    pub fn retry(store: &RunStore, id: &str, stage: Stage) -> Result<Self, Cause> {
        let before = store.load(id)?;
        if before.waiting.is_some() {
            return Err(Cause::RetryWhilePaused);
        }
        if before.failed_validation() {
            return Err(Cause::RetryOfFailedValidation);
        }
        if !matches!(before.status, Status::Failed | Status::Interrupted)
            || before.stage.unwrap_or(Stage::Prepare) != stage
        {
            return Err(Cause::NothingToRetry(stage));
        }
        Self::plan(store, id, before)
    }

    /// Another search after a failed validation, with a fresh budget. The model learns the verdict
    /// and nothing else of that validation.
    pub fn recover(store: &RunStore, id: &str, guidance: Option<String>) -> Result<Self, Cause> {
        require_short(guidance.as_deref())?;
        let before = store.load(id)?;
        require_recoverable(&before)?;
        let patch = &before.best_patch;
        let patch = fenced("diff", &patch[..patch.floor_char_boundary(MAX_QUOTED_PATCH_BYTES)]);
        let mut plan = Self::plan(store, id, before)?;
        // As the saved best, the failed patch would shut out a correct one that is a little slower.
        plan.request.briefing.start.clear();
        plan.request.briefing.guidance = Some(format!(
            "This patch failed final validation, and is not applied:\n{patch}\n{}",
            guidance.as_deref().unwrap_or_default()
        ));
        Ok(Self { guidance, ..plan })
    }

    /// Goes on with a parked search, on what is left of its budget.
    pub fn after_pause(store: &RunStore, id: &str, answer: Answer) -> Result<Self, Cause> {
        let before = store.load(id)?;
        let prompt = before.waiting.clone().filter(|prompt| prompt.kind == answer.kind());
        let prompt = prompt.ok_or(Cause::RunChanged)?;
        let mut plan = Self::plan(store, id, before)?;
        let events = store.events(id)?;
        let (earlier, on_this_budget) = events.split_at(last_retry(&events));
        let at_retry = RunResult::from_events(earlier);
        deduct(&mut plan.located.job.budget, at_retry.usage, plan.before.usage);
        plan.request.briefing.spent_time = time_searching(at_retry, on_this_budget);
        if let Answer::Question { text } = &answer {
            plan.request.briefing.guidance =
                Some(format!("You asked: {}\nThe answer: {text}", prompt.message));
        }
        Ok(Self { answer: Some(answer), ..plan })
    }

    fn plan(store: &RunStore, id: &str, before: RunResult) -> Result<Self, Cause> {
        let mut request = match before.header.pipeline {
            Pipeline::Check | Pipeline::Verify => Request::read(&store.folder().join(id))?,
            Pipeline::Optimize => resume(&store.without_parking(), id)?,
        };
        request.runs_dir = Some(store.folder().to_owned());
        request.briefing.spent = before.usage;
        // The run goes on under its own id, and its log already says where it came from.
        request.briefing.origin = None;
        let located = locate(&request)?;
        Ok(Self { store: store.clone(), before, request, located, answer: None, guidance: None })
    }

    /// The job that will run, read again from its file.
    pub fn located(&self) -> &Located {
        &self.located
    }

    /// Records that the run goes on. [`Run::execute`] then does the work. `complete` adds to the
    /// request what is never stored, such as the model's settings.
    pub fn start(
        self,
        complete: impl FnOnce(Request) -> Request,
        observer: Observer,
    ) -> Result<Run, Cause> {
        let Self { store, before, request, located, answer, guidance } = self;
        let request = complete(request);
        let settings = settings(&request)?;
        let progress = |run: &RunResult| (run.reopened, run.waiting.clone(), run.recovery_stopped);
        let recorder = store
            .reopen(&before.header.run_id, observer)?
            .filter(|recorder| progress(&recorder.result()) == progress(&before))
            .ok_or(Cause::RunChanged)?;
        let is_search_over =
            matches!(answer, Some(Answer::Stall { decision: StallDecision::Continue, .. }));
        if let Some(answer) = answer {
            recorder.emit(EventKind::Answered { answer });
        }
        recorder.emit(EventKind::RunReopened { guidance });
        let run = Run { request, located, settings, recorder, proposer: None };
        let name = before.proposer.unwrap_or_default();
        Ok(if is_search_over {
            run.with_proposer(Stalled { name, stop_reason: StopReason::NoImprovement })
        } else {
            run
        })
    }
}

/// Stands in for the proposer of a search that was told to go on to validation.
pub(super) struct Stalled {
    pub name: String,
    pub stop_reason: StopReason,
}

impl Proposer for Stalled {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn propose(&self, _: &mut Session) -> Result<StopReason, Halt> {
        Ok(self.stop_reason)
    }
}

/// Leaves a failed validation as it is, for good.
pub fn stop_recovery(store: &RunStore, id: &str) -> Result<(), Cause> {
    require_recoverable(&store.load(id)?)?;
    let recorder = store.reopen(id, Box::new(|_| {}))?.ok_or(Cause::RunChanged)?;
    require_recoverable(&recorder.result())?;
    recorder.emit(EventKind::RecoveryStopped);
    drop(recorder);
    Ok(store.render(id, &store.folder().join(id))?)
}

fn require_recoverable(result: &RunResult) -> Result<(), Cause> {
    if result.recovery_stopped {
        return Err(Cause::RecoveryStopped);
    }
    if result.status == Status::Running || !result.failed_validation() {
        return Err(Cause::NothingToRecover);
    }
    Ok(())
}

/// How many events came before the run last got a fresh budget.
fn last_retry(events: &[Event]) -> usize {
    let retry = events.windows(2).rposition(|pair| {
        matches!(pair[1].kind, EventKind::RunReopened { .. })
            && !matches!(pair[0].kind, EventKind::Answered { .. })
    });
    retry.map_or(0, |at| at + 1)
}

/// The time on the run's clock that `events`, which follow `run`, took in the search stage.
pub(super) fn time_searching(mut run: RunResult, events: &[Event]) -> Duration {
    let mut seconds = 0.0;
    for event in events {
        let (stage, before) = (run.stage, run.elapsed_seconds);
        run.apply(event);
        if stage == Some(Stage::Search) {
            seconds += run.elapsed_seconds - before;
        }
    }
    // The wall clock may have been set back.
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

/// Takes from `budget` what the run used between `old` and `new`.
pub(super) fn deduct(budget: &mut Budget, old: Usage, new: Usage) {
    let cost = new.estimated_cost_usd.unwrap_or(0.0) - old.estimated_cost_usd.unwrap_or(0.0);
    budget.max_model_turns =
        budget.max_model_turns.saturating_sub(new.model_turns.saturating_sub(old.model_turns));
    budget.max_tool_calls =
        budget.max_tool_calls.saturating_sub(new.tool_calls.saturating_sub(old.tool_calls));
    budget.max_total_tokens =
        budget.max_total_tokens.saturating_sub(new.total_tokens.saturating_sub(old.total_tokens));
    budget.max_estimated_cost_usd = (budget.max_estimated_cost_usd - cost).max(0.0);
}
