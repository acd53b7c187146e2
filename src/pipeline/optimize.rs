//! The stages of a search, in order.

use anyhow::Result;
use git2::Oid;

use super::context::Context;
use super::{prepare, search, validate};
use crate::evaluate::{Holdout, Standard, require_hidden_holdout, warn_of_unchecked_code};
use crate::job::Globs;
use crate::lab::patch_of;
use crate::note::Note;
use crate::record::{EventKind, EventSink};
use crate::search::{Origin, Proposal};
use crate::store::SourceManifest;
use crate::workspace::Trees;

pub fn run(context: &Context) -> Result<()> {
    let proposer = match context.proposer {
        Some(own) => own,
        None => &*search::proposer(context)?,
    };
    let copied = prepare::copy(context)?;
    let (trees, withheld) = (&copied.trees, copied.withheld_files(context.located)?);
    let tree = copied.without(&withheld, copied.base)?;
    SourceManifest::new(&context.located.source.root, trees, tree, trees.files(tree)?)
        .write(context.recorder.folder())?;
    record_briefing(context, trees, tree)?;

    let editable = Globs::new(&context.located.folder, &context.located.job.editable_files)?;
    let changing = Vec::from_iter(trees.files(tree)?.into_iter().filter(|it| editable.matches(it)));
    let baseline = prepare::baseline(context, &copied, tree, &changing, Standard::Search)?;
    require_hidden_holdout(&baseline)?;
    let holdout = Holdout::prepare(&baseline, withheld)?;
    warn_of_unchecked_code(&baseline)?;

    let account = context.account();
    let writer = prepare::probe_writer(context, &account, &baseline)?;
    let baseline = baseline.with_probe_writer(writer.as_ref().map(|it| it as _));
    let finalists = search::run(context, &baseline, &account, proposer)?;
    validate::run(context, &baseline, holdout.as_ref(), &finalists)
}

/// Records what the run takes over, so that it can be resumed in turn even if it fails early.
fn record_briefing(context: &Context, trees: &Trees, baseline: Oid) -> Result<()> {
    let (briefing, recorder) = (&context.request.briefing, context.recorder);
    if let Some(Origin { run_id, holdout_attempts }) = briefing.origin.clone() {
        Note::Resumed { run_id: run_id.clone(), holdout_meetings: holdout_attempts }.tell(recorder);
        recorder.emit(EventKind::SearchResumed {
            run_id,
            holdout_attempts,
            tried: briefing.tried.clone(),
        });
    }
    for Proposal { edits, idea } in briefing.proposals() {
        recorder.emit(
            patch_of(trees, baseline, &context.located.folder, &edits)?.proposed(&edits, &idea),
        );
    }
    Ok(())
}
