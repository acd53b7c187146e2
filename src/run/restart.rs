//! What a run takes over from itself, when damage to the cache makes it start its stages again.

use anyhow::Result;

use super::Run;
use super::continuation::{Stalled, deduct, time_searching};
use super::resume::briefing_from;
use crate::record::{EventKind, RunResult};
use crate::request::{Located, Request};
use crate::search::Briefing;
use crate::store::RunStore;

pub struct Restart {
    pub request: Request,
    pub located: Located,
    /// Set if the search was over, so that it is not paid for twice.
    pub proposer: Option<Stalled>,
}

impl Restart {
    /// `at_start` is the run's result before its stages began.
    pub fn of(run: &Run, at_start: RunResult) -> Result<Self> {
        let (mut request, mut located) = (run.request.clone(), run.located.clone());
        let events =
            RunStore::new(&located.source.root, request.runs_dir.as_deref()).events(&run.id())?;
        let reopened =
            events.iter().rposition(|it| matches!(it.kind, EventKind::RunReopened { .. }));
        let own = &events[reopened.map_or(0, |at| at + 1)..];
        if !own.iter().any(|event| matches!(event.kind, EventKind::SearchStarted { .. })) {
            return Ok(Self { request, located, proposer: None });
        }

        let now = run.recorder.result();
        let found = briefing_from(&located, &now, &events)?;
        let has_own_best =
            own.iter().any(|event| matches!(event.kind, EventKind::BestSaved { .. }));
        deduct(&mut located.job.budget, at_start.usage, now.usage);
        request.briefing = Briefing {
            guidance: request.briefing.guidance,
            start: if has_own_best { found.start } else { request.briefing.start },
            spent: now.usage,
            spent_time: request.briefing.spent_time + time_searching(at_start, own),
            origin: None,
            ..found
        };
        let proposer = now
            .stop_reason
            .map(|stop_reason| Stalled { name: now.proposer.unwrap_or_default(), stop_reason });
        Ok(Self { request, located, proposer })
    }
}
