//! The search: baseline, proposer, final validation.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::Context;
use super::lab::ProjectLab;
use crate::demo;
use crate::failure::Failure;
use crate::job::Globs;
use crate::record::{EventKind, EventSink, Stage, Verdict};
use crate::run::resume::Checkpoint;
use crate::search::{
    Best, BuiltinProposer, Lab, ModelProposer, Proposer, ScriptedProposer, Search,
};
use crate::store::SourceManifest;
use crate::units::{counted, percent};
use crate::workspace::Updates;

/// The most of the time budget that is kept back for final validation.
const MAX_RESERVE: f64 = 0.4;

pub fn run(context: &Context) -> Result<()> {
    let Context { request, located, recorder, .. } = context;
    let job = &located.job;
    let proposer = match context.proposer {
        Some(own) => own,
        None => &*proposer(context)?,
    };
    let (trees, snapshot) = context.snapshot()?;
    let hidden = Globs::new(&located.folder, &job.final_only_files)?;
    let withheld: Updates = trees
        .files(snapshot.tree)?
        .into_iter()
        .filter(|path| hidden.matches(path))
        .map(|path| (path.clone(), trees.entry(snapshot.tree, &path)))
        .collect();
    for pattern in &job.final_only_files {
        let globs = Globs::new(&located.folder, std::slice::from_ref(pattern))?;
        if !withheld.keys().any(|path| globs.matches(path)) {
            return Err(Failure::usage(format!(
                "`final_only_files` has {pattern:?}, which matches no copied file; correct it, or add the file to `include`"
            )));
        }
    }
    let baseline =
        trees.update(snapshot.tree, &withheld.keys().map(|path| (path.clone(), None)).collect())?;
    SourceManifest::new(&located.source.root, &trees, baseline, trees.files(baseline)?)
        .write(recorder.folder())?;
    let checkpoint = Checkpoint::create(recorder.folder(), &request.briefing)?;
    if let Some(origin) = &request.briefing.origin {
        let times = counted(origin.holdout_attempts as usize, "time");
        recorder.note(&format!(
            "this resumes run {}; earlier candidates met the withheld checks {times}",
            origin.run_id
        ));
    }
    let evaluator = context.evaluator(trees, &snapshot, baseline)?;
    evaluator.audit_baseline()?;

    let started = Instant::now();
    let figures = evaluator.measure_baseline()?;
    recorder.emit(EventKind::BaselineMeasured { figures: figures.clone() });
    // Validation costs about two builds and one comparison, which is some twenty times what the baseline took.
    let reserve =
        (30.0 + 20.0 * started.elapsed().as_secs_f64()).min(MAX_RESERVE * job.budget.max_seconds);
    let lab = ProjectLab::new(evaluator, figures, hidden, checkpoint)?;
    lab.admit(&request.briefing.start)?;

    recorder.emit(EventKind::StageStarted { stage: Stage::Search });
    let search = Search {
        job,
        lab: &lab,
        events: *recorder,
        cancel: &context.cancel.child_token(),
        deadline: started + Duration::from_secs_f64(job.budget.max_seconds - reserve),
        attempts: request.attempts,
        operator: context.operator,
        briefing: request.briefing.clone(),
    };
    validate(context, &lab, &search.run(proposer)?.finalists, &withheld)
}

/// Tries each of `finalists` until one is not rejected.
fn validate(
    context: &Context,
    lab: &ProjectLab,
    finalists: &[Best],
    withheld: &Updates,
) -> Result<()> {
    let recorder = context.recorder;
    for (index, finalist) in finalists.iter().enumerate() {
        if index == 0 {
            recorder.emit(EventKind::StageStarted { stage: Stage::Validate });
        }
        let evaluation = Box::new(lab.validate(finalist, withheld)?);
        let independently_checked = !context.located.job.final_checks.is_empty()
            && evaluation.checks.iter().any(|check| check.is_final);
        let Some(rejection) = evaluation.rejection.as_ref().filter(|_| index + 1 < finalists.len())
        else {
            let accepted = evaluation.verdict == Verdict::Improved;
            recorder.emit(EventKind::Judged { evaluation, accepted, independently_checked });
            break;
        };
        let gain = percent(finalist.evaluation.relative_improvement);
        // A search that resumes this one learns the verdict alone, since any detail could reveal a withheld check.
        lab.save_tried(&format!(
            "the candidate with gain {gain}, in final validation -> rejected"
        ))?;
        recorder.note(&format!(
            "Final validation rejected the candidate with a gain of {gain}, and went on to the next: {}. \
             The proposer's summary may describe the rejected one.",
            rejection.summary()
        ));
        recorder.emit(EventKind::FinalistRejected { evaluation, independently_checked });
    }
    Ok(())
}

fn proposer(context: &Context) -> Result<Box<dyn Proposer>> {
    let folder = context.located.source.root.join(&context.located.folder);
    if context.request.offline_demo {
        let candidates = vec![demo::scripted_solution(&folder)?];
        return Ok(Box::new(ScriptedProposer { candidates }));
    }
    match context.settings.endpoint() {
        Some(endpoint) => Ok(Box::new(ModelProposer::new(endpoint)?)),
        None if folder.join("Cargo.toml").exists() => {
            context.recorder.note(
                "no model is configured, so only mechanical fixes are tried; set STEP_API_KEY for a full search",
            );
            Ok(Box::new(BuiltinProposer))
        }
        None => Err(Failure::usage(
            "no model is configured, and the built-in proposer needs a Cargo project; set STEP_API_KEY",
        )),
    }
}
