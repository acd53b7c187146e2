//! The stages of a search, in order.

use anyhow::{Context as _, Result};
use git2::Oid;

use super::context::Context;
use super::prepare::{self, Copied};
use super::{search, validate};
use crate::evaluate::{
    Holdout, NoBenchmarks, Standard, require_hidden_holdout, warn_of_unchecked_code,
};
use crate::job::Globs;
use crate::lab::{benchmarked_package, job_with_benchmarks, patch_of, write_benchmarks};
use crate::note::Note;
use crate::record::{EventKind, EventSink};
use crate::request::Located;
use crate::search::{Account, Line, Origin, Proposal, Proposer};
use crate::store::SourceManifest;
use crate::workspace::Trees;

pub fn run(context: &Context) -> Result<()> {
    let proposer = match context.proposer {
        Some(own) => own,
        None => &*search::proposer(context)?,
    };
    let (copied, account) = (prepare::copy(context)?, context.account());
    let (trees, own) = (&copied.trees, copied.base);
    let visible = copied.without(&copied.withheld_files(context.located)?, own)?;
    SourceManifest::new(&context.located.source.root, trees, visible, trees.files(visible)?)
        .write(context.recorder.folder())?;
    let lack = match search_in(context, &copied, &account, proposer) {
        Err(error) if error.is::<NoBenchmarks>() => error,
        outcome => return outcome,
    };
    let Some(patch) = benchmarks_patch(context, &copied, visible, &account)? else {
        return Err(lack);
    };
    let base = trees.apply(own, patch.as_bytes())?;
    let (changed, located) = (trees.changed(own, base)?, context.located);
    let package = benchmarked_package(&changed).context("benchmarks.patch changes no manifest")?;
    context.recorder.emit(EventKind::BenchmarksWritten { patch });
    Note::WrittenBenchmarks.tell(context.recorder);
    let job = job_with_benchmarks(&located.job, &located.folder, package);
    let context = Context { located: &Located { job, ..located.clone() }, ..*context };
    search_in(&context, &copied.with_base(base), &account, proposer)
}

/// That of the run before, or else a new one. `None` without a model.
fn benchmarks_patch(
    context: &Context,
    copied: &Copied,
    visible: Oid,
    account: &Account,
) -> Result<Option<String>> {
    let earlier =
        [context.recorder.result().benchmarks_patch, context.request.benchmarks_patch.clone()];
    if let Some(patch) = earlier.into_iter().find(|patch| !patch.is_empty()) {
        return Ok(Some(patch));
    }
    let Some(client) = &context.client()? else { return Ok(None) };
    let setup = prepare::setup(context, visible != copied.base, None);
    let full = write_benchmarks(&setup, visible, Line { client, account, cancel: context.cancel })?;
    copied.trees.patch(visible, full).map(Some)
}

fn search_in(
    context: &Context,
    copied: &Copied,
    account: &Account,
    proposer: &dyn Proposer,
) -> Result<()> {
    let (trees, withheld) = (&copied.trees, copied.withheld_files(context.located)?);
    let tree = copied.without(&withheld, copied.base)?;
    record_briefing(context, trees, tree)?;

    let editable = Globs::new(&context.located.folder, &context.located.job.editable_files)?;
    let changing = Vec::from_iter(trees.files(tree)?.into_iter().filter(|it| editable.matches(it)));
    let baseline = prepare::baseline(context, copied, tree, &changing, Standard::Search)?;
    require_hidden_holdout(&baseline)?;
    let holdout = Holdout::prepare(&baseline, withheld)?;
    warn_of_unchecked_code(&baseline)?;

    let writer = prepare::probe_writer(context, account, &baseline)?;
    let baseline = baseline.with_probe_writer(writer.as_ref().map(|it| it as _));
    let finalists = search::run(context, &baseline, account, proposer)?;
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
