//! Holds a change that someone else wrote to every rule of final validation.

use std::path::PathBuf;

use anyhow::Result;

use super::context::Context;
use super::prepare;
use super::search::Finalist;
use super::validate;
use crate::evaluate::{Holdout, Standard, require_hidden_holdout};
use crate::failure::Failure;
use crate::job::Globs;
use crate::record::{Evaluation, EventKind, EventSink, RejectionKind};
use crate::request::Located;
use crate::store::SourceManifest;
use crate::workspace::Updates;

pub fn run(context: &Context) -> Result<()> {
    let Context { located, recorder, .. } = context;
    let copied = prepare::copy(context)?;
    let (trees, whole) = (&copied.trees, copied.change(context.request)?);
    let changed = trees.changed(copied.base, whole)?;
    if changed.is_empty() {
        return Err(Failure::usage(
            "nothing differs from the base, so there is nothing to verify; make the change, or name another `--base`",
        ));
    }
    let withheld = copied.withheld_files(located)?;
    let (tree, candidate) =
        (copied.without(&withheld, copied.base)?, copied.without(&withheld, whole)?);
    SourceManifest::new(&located.source.root, trees, tree, &changed).write(recorder.folder())?;

    if let Some(why) = forbidden_edit(located, &changed, &withheld)? {
        let evaluation = Evaluation::rejected(RejectionKind::Guard, why).into();
        recorder.emit(EventKind::Judged {
            evaluation,
            accepted: false,
            independently_checked: false,
        });
        return Ok(());
    }
    let baseline = prepare::baseline(context, &copied, tree, &changed, Standard::Search)?;
    require_hidden_holdout(&baseline)?;
    let holdout = Holdout::prepare(&baseline, withheld)?;
    let account = context.account();
    let writer = prepare::probe_writer(context, &account, &baseline)?;
    let baseline = baseline.with_probe_writer(writer.as_ref().map(|it| it as _));
    validate::run(context, &baseline, holdout.as_ref(), &[Finalist { tree: candidate, gain: 0.0 }])
}

/// The guards look for the edits that no job allows. This is what the job itself rules out.
fn forbidden_edit(
    located: &Located,
    changed: &[PathBuf],
    withheld: &Updates,
) -> Result<Option<String>> {
    let patterns = &located.job.editable_files;
    let editable = Globs::new(&located.folder, patterns)?;
    Ok(changed.iter().find_map(|path| {
        let why = if withheld.contains_key(path) {
            "is among the job's `final_only_files`"
        } else if !patterns.is_empty() && !editable.matches(path) {
            "is not among the job's `editable_files`"
        } else {
            return None;
        };
        Some(format!("{} {why}; undo the change to it", path.display()))
    }))
}
