//! The gate: one change against its base.

use anyhow::Result;

use super::Context;
use crate::failure::Failure;
use crate::record::{Evaluation, EventKind, EventSink, Stage};
use crate::store::SourceManifest;

const MAX_PATCH_BYTES: u64 = 256 << 20;

pub fn run(context: &Context) -> Result<()> {
    let Context { request, located, recorder, .. } = context;
    let (trees, snapshot) = context.snapshot()?;
    let baseline = match &located.base_commit {
        Some(commit) => {
            snapshot.at_commit(commit, &located.source, &context.selection, context.slot, &trees)?
        }
        None => snapshot.tree,
    };
    let candidate = match &request.patch {
        Some(path) => trees.apply(baseline, &read_patch(path)?)?,
        None if request.against_itself => baseline,
        None => snapshot.tree,
    };
    if baseline == candidate && !request.against_itself {
        recorder
            .note("Nothing differs from the base. To judge the last commit, pass `--base HEAD~1`.");
    }
    SourceManifest::new(
        &located.source.root,
        &trees,
        candidate,
        trees.changed(baseline, candidate)?,
    )
    .write(recorder.folder())?;
    let mut evaluator = context.evaluator(trees, &snapshot, baseline)?;

    recorder.emit(EventKind::StageStarted { stage: Stage::Validate });
    let evaluation = evaluator.evaluate(candidate, None)?;
    if request.against_itself {
        recorder.note(&noise_floor(&evaluation));
    }
    recorder.emit(EventKind::Judged {
        evaluation: Box::new(evaluation),
        accepted: false,
        independently_checked: false,
    });
    Ok(())
}

fn read_patch(path: &std::path::Path) -> Result<Vec<u8>> {
    if path.metadata().is_ok_and(|file| file.len() > MAX_PATCH_BYTES) {
        return Err(Failure::usage(format!(
            "{} is larger than 256 MiB; apply it, and check the working tree",
            path.display()
        )));
    }
    std::fs::read(path).map_err(|error| {
        Failure::usage(format!("cannot read the patch {}: {error}", path.display()))
    })
}

fn noise_floor(evaluation: &Evaluation) -> String {
    let largest = |of: &dyn Fn(&crate::record::BenchmarkResult) -> f64| {
        100.0 * evaluation.benchmarks.iter().map(of).fold(0.0, f64::max)
    };
    let (error, reach) = (
        largest(&|result| result.change.abs()),
        largest(&|result| result.interval[0].abs().max(result.interval[1].abs())),
    );
    format!(
        "This machine's noise floor is {reach:.1}%: with the same code on both sides, no interval reached further. The largest estimate was {error:.1}%."
    )
}
