//! The stage that tries the finalists in turn, until one is accepted.

use anyhow::Result;

use super::context::Context;
use super::search::Finalist;
use super::series;
use crate::evaluate::{Baseline, Holdout, validate};
use crate::note::Note;
use crate::record::{Evaluation, EventKind, EventSink, Stage, Verdict};
use crate::search::benchmark_rows;

pub fn run(
    context: &Context,
    baseline: &Baseline,
    holdout: Option<&Holdout>,
    finalists: &[Finalist],
) -> Result<()> {
    if finalists.is_empty() {
        return Ok(());
    }
    context.begin(Stage::Validate);
    let (recorder, trees) = (context.recorder, context.slot.trees()?);
    // The run's patch is always that of the finalist whose evidence it shows.
    let save = |finalist: &Finalist| {
        let patch = trees.patch(baseline.checkout.tree, finalist.tree)?;
        if patch != recorder.result().best_patch {
            recorder.emit(EventKind::BestSaved { tree: finalist.tree.to_string(), patch });
        }
        anyhow::Ok(())
    };
    let passed_holdout =
        |evaluation: &Evaluation| holdout.is_some_and(|it| it.was_passed_in(evaluation));

    let mut tried = Vec::new();
    for finalist in finalists {
        save(finalist)?;
        let evaluation = validate(baseline, holdout, finalist.tree)?;
        context.slot.soundness.require()?;
        tried.push((finalist, evaluation.clone()));
        if evaluation.is_trade_off() && recorder.result().trade_off_patch.is_empty() {
            let patch = trees.patch(baseline.checkout.tree, finalist.tree)?;
            recorder.emit(EventKind::TradeOffOffered { patch });
            Note::TradeOff(benchmark_rows(&evaluation.benchmarks, true)).tell(recorder);
        }
        if evaluation.verdict == Verdict::Improved || finalists.len() == 1 {
            break;
        }
        if tried.len() < finalists.len() {
            Note::FinalistNotAccepted { gain: finalist.gain, why: why_not(&evaluation) }
                .tell(recorder);
        }
        let independently_checked = passed_holdout(&evaluation);
        recorder.emit(EventKind::FinalistRejected {
            evaluation: evaluation.into(),
            independently_checked,
        });
    }

    // With none accepted, the run tells of the fastest that may yet be right.
    let rank = |verdict| (verdict != Verdict::Improved, verdict == Verdict::Rejected);
    let (finalist, evaluation) = tried
        .into_iter()
        .min_by_key(|(_, evaluation)| rank(evaluation.verdict))
        .expect("one was tried");
    save(finalist)?;
    let attempts = recorder.result().attempts;
    if evaluation.verdict == Verdict::Improved && !attempts.is_empty() {
        let series = series::mails(&trees, baseline.checkout.tree, finalist.tree, &attempts)?;
        recorder.emit(EventKind::SeriesMade { series });
    }
    recorder.emit(EventKind::Judged {
        accepted: evaluation.verdict == Verdict::Improved,
        independently_checked: passed_holdout(&evaluation),
        evaluation: evaluation.into(),
    });
    Ok(())
}

fn why_not(evaluation: &Evaluation) -> String {
    match &evaluation.rejection {
        Some(rejection) => rejection.summary().to_owned(),
        None => format!("it is {}", evaluation.verdict.as_str()),
    }
}
