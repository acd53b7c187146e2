//! The gate: one change against its base.

use anyhow::{Result, anyhow};

use super::context::Context;
use super::prepare::{self, Copied};
use crate::cargo::toolchains_of_sides;
use crate::evaluate::{Gate, Standard, evaluate_change, may_edit_benchmarks, require_measured};
use crate::failure::Failure;
use crate::job::DAY;
use crate::note::Note;
use crate::record::{
    BenchmarkResult, Evaluation, EventKind, EventSink, Flag, Shard, Side, Sides, Stage,
};
use crate::store::SourceManifest;

pub fn run(context: &Context) -> Result<()> {
    judge(context).map_err(|error| with_job_advice(error, &context.located.notes))
}

/// Advice to edit the job is of no use by itself, on a branch whose job is ignored.
fn with_job_advice(error: anyhow::Error, notes: &[Note]) -> anyhow::Error {
    let ignored = notes.iter().find(|note| matches!(note, Note::JobChanged { .. }));
    let message = format!("{error:#}");
    let (Some(note), true) = (ignored, message.contains("step.toml")) else { return error };
    let message = format!("{message}\nnote: {note}");
    match error.downcast_ref() {
        Some(Failure::BrokenBaseline(_)) => Failure::BrokenBaseline(message).into(),
        Some(_) => error,
        None => anyhow!(message),
    }
}

fn judge(context: &Context) -> Result<()> {
    let Context { request, located, recorder, .. } = context;
    let copied = prepare::copy(context)?;
    let Copied { trees, base, .. } = &copied;
    let candidate = copied.change(request)?;
    if *base == candidate && !request.against_itself {
        Note::NothingDiffers.tell(*recorder);
    }
    let changed = trees.changed(*base, candidate)?;
    SourceManifest::new(&located.source.root, trees, candidate, &changed)
        .write(recorder.folder())?;
    let sides = Sides::new(*base, candidate);
    let toolchains = toolchains_of_sides(trees, sides, &located.source.root, &located.folder)?;
    if let Some(toolchains) = &toolchains {
        Note::Toolchains(toolchains.as_ref().map(|it| it.name().to_owned())).tell(*recorder);
    }
    let toolchain = |side| toolchains.as_ref().map(|both| both.on(side));
    let standard = Standard::Gate(Gate {
        shard: request.shard,
        measures_noise: request.against_itself,
        may_edit_benchmarks: may_edit_benchmarks(trees, sides)?,
    });
    let mut baseline = prepare::baseline_with(
        context,
        &copied,
        *base,
        &changed,
        standard,
        toolchain(Side::Baseline),
    )?;

    context.begin(Stage::Validate);
    let evaluation = evaluate_change(&mut baseline, candidate, toolchain(Side::Candidate))?;
    context.slot.soundness.require()?;
    if request.against_itself {
        noise_floor(&evaluation).tell(*recorder);
    }
    if evaluation.benchmarks.iter().any(|it| it.flags.contains(&Flag::MayBeSlower)) {
        Note::MayBeSlower { command: settling_command(context)? }.tell(*recorder);
    }
    // The report keeps what was measured, even if that is too little for a verdict.
    let outcome = require_measured(&baseline, &evaluation);
    recorder.emit(EventKind::Judged {
        evaluation: Box::new(evaluation),
        accepted: false,
        independently_checked: false,
    });
    outcome
}

/// The run's own command, with more time. A filter would take away what earlier benchmarks leave behind.
fn settling_command(context: &Context) -> Result<String> {
    const MORE_TIME: f64 = 10.0;
    let seconds = (MORE_TIME * context.located.job.benchmark.max_seconds).min(DAY);
    let added = ["--max-seconds".to_owned(), seconds.to_string()];
    let command = Shard::removed_from(&context.request.command);
    Ok(shlex::try_join(command.iter().chain(&added).map(String::as_str))?)
}

fn noise_floor(evaluation: &Evaluation) -> Note {
    let largest =
        |of: fn(&BenchmarkResult) -> f64| evaluation.benchmarks.iter().map(of).fold(0.0, f64::max);
    Note::NoiseFloor {
        reach: largest(|result| result.interval[0].abs().max(result.interval[1].abs())),
        largest_estimate: largest(|result| result.change.abs()),
    }
}
