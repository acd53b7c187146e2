//! The request that takes up an earlier search.

use anyhow::Result;

use crate::failure::Failure;
use crate::job::paths::from_job;
use crate::record::{Event, Pipeline, RunResult, Status};
use crate::request::{Located, Request, locate};
use crate::search::{Briefing, Edits, History, Origin, Proposal, Proposed};
use crate::store::RunStore;
use crate::workspace::{Drift, patched_files};

/// The request for a new run that continues run `id`: the same job, read again, with a fresh budget,
/// the saved best, the candidates that were cut short and a digest of what was tried.
///
/// The model's settings are never stored, so the caller sets `provider`, and `runs_dir` and `out`.
pub fn resume(store: &RunStore, id: &str) -> Result<Request> {
    let (result, events) = store.load_with_events(id)?;
    if result.header.pipeline != Pipeline::Optimize {
        return Err(Failure::usage(format!(
            "run {id} is a `{}`; name a run of `optimize`",
            result.header.pipeline.as_str()
        )));
    }
    if result.status == Status::Running {
        return Err(Failure::usage(format!(
            "run {id} is still running; wait for it, or cancel it"
        )));
    }
    let request = Request::read(&store.folder().join(id))?;
    let briefing = briefing_from(&locate(&request)?, &result, &events)?;
    Ok(Request { briefing, benchmarks_patch: result.benchmarks_patch, ..request })
}

/// What the search with this `result` and these `events` leaves for the next one.
pub(super) fn briefing_from(
    located: &Located,
    result: &RunResult,
    events: &[Event],
) -> Result<Briefing> {
    let id = &result.header.run_id;
    let History { mut tried, unevaluated, earlier_holdout_attempts } = History::from_events(events);
    let start = still_to_apply(located, &result.best_patch).map_err(|error| match error.downcast() {
        Ok(Drift(path)) => Failure::usage(format!(
            "{} has changed since run {id}, whose saved best changes it too; undo that, or run `optimize` afresh",
            path.display()
        )),
        Err(error) => error,
    })?;
    let mut proposals = Vec::new();
    for Proposed { idea, patch, .. } in unevaluated {
        match still_to_apply(located, &patch) {
            Ok(edits) => proposals.push(Proposal { edits, idea }),
            Err(error) if error.is::<Drift>() => {
                tried.push(format!("{idea} -> never evaluated: {error}"))
            }
            Err(error) => return Err(error),
        }
    }
    let holdout_attempts = earlier_holdout_attempts + result.holdout_attempts;
    let origin = Some(Origin { run_id: id.to_owned(), holdout_attempts });
    Ok(Briefing { start, unevaluated: proposals, tried, origin, ..Briefing::default() })
}

/// `patch` as edits of the project, without the files that already have it.
fn still_to_apply(located: &Located, patch: &str) -> Result<Edits> {
    let files = patched_files(&located.source.root, patch)?;
    Ok(files.into_iter().map(|(path, bytes)| (from_job(&located.folder, &path), bytes)).collect())
}
