//! The stage in which a proposer tries candidates.

use std::time::{Duration, Instant};

use anyhow::Result;
use git2::Oid;

use super::context::Context;
use crate::demo;
use crate::evaluate::Baseline;
use crate::failure::Failure;
use crate::lab::ProjectLab;
use crate::note::Note;
use crate::record::{EventKind, EventSink, Stage};
use crate::search::{
    Account, BuiltinProposer, ModelProposer, Proposer, ScriptedProposer, Search, Win,
};

/// The most of the time budget that is kept back for final validation.
const MAX_RESERVE: f64 = 0.4;

/// A candidate that goes on to final validation.
pub struct Finalist {
    pub tree: Oid,
    /// As the search measured it.
    pub gain: f64,
}

/// Measures the baseline, searches, and gives the finalists in the order of trying.
pub fn run(
    context: &Context,
    baseline: &Baseline,
    account: &Account,
    proposer: &dyn Proposer,
) -> Result<Vec<Finalist>> {
    let (request, job, started) = (context.request, &context.located.job, Instant::now());
    let figures = baseline.figures()?;
    context.recorder.emit(EventKind::BaselineMeasured { figures: figures.clone() });
    // Validation costs about two builds and one comparison, which is some twenty times what the baseline took.
    let reserve =
        (30.0 + 20.0 * started.elapsed().as_secs_f64()).min(MAX_RESERVE * job.budget.max_seconds);
    let lab = ProjectLab::new(baseline, figures)?;
    for proposal in request.briefing.proposals() {
        lab.admit(&proposal.edits)?;
    }

    context.begin(Stage::Search);
    let search = Search {
        job,
        lab: &lab,
        events: context.recorder,
        cancel: &context.cancel.child_token(),
        deadline: started + Duration::from_secs_f64(job.budget.max_seconds - reserve),
        attempts: request.attempts,
        operator: context.operator,
        briefing: request.briefing.clone(),
    };
    let finalist = |win: &Win| {
        Ok(Finalist { tree: lab.tree_of(&win.edits)?, gain: win.evaluation.relative_improvement })
    };
    search.run_on(account, proposer)?.finalists.iter().map(finalist).collect()
}

/// The one that the request and the settings call for.
pub fn proposer(context: &Context) -> Result<Box<dyn Proposer>> {
    let folder = context.located.source.root.join(&context.located.folder);
    if context.request.offline_demo {
        let candidates = vec![demo::scripted_solution(&folder, &context.located.job)?];
        return Ok(Box::new(ScriptedProposer { candidates }));
    }
    match context.settings.endpoint() {
        Some(endpoint) => Ok(Box::new(ModelProposer::new(endpoint)?)),
        None if folder.join("Cargo.toml").exists() => {
            Note::NoModel.tell(context.recorder);
            Ok(Box::new(BuiltinProposer))
        }
        None => Err(Failure::usage(
            "no model is configured, and the built-in proposer needs a Cargo project; set STEP_API_KEY",
        )),
    }
}
