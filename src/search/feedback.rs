//! Short accounts of evaluations, for the model.

use super::Trial;
use super::standings::beats;
use crate::record::{
    BenchmarkResult, CheckStatus, Evaluation, Flag, GuardAction, GuardFinding, Verdict,
};
use crate::text::{first_names, shorten};
use crate::units::{percent, quantity, slower_input};

const MAX_OUTPUT_BYTES: usize = 4096;
const EDITS_STAY: &str = "Your edits stay until you call restore_best.";
/// How many benchmarks, findings or hot spots are listed.
pub(super) const MAX_ROWS: usize = 16;

/// The first `limit` rows, one a line, and a count of the rest.
pub(super) fn rows(rows: impl IntoIterator<Item = String>, limit: usize) -> String {
    let mut rows = rows.into_iter();
    let mut text: String = rows.by_ref().take(limit).map(|row| shorten(&row, 300) + "\n").collect();
    match rows.count() {
        0 => {}
        rest => text += &format!("and {rest} more\n"),
    }
    text
}

fn headline(evaluation: &Evaluation) -> String {
    let detail = match &evaluation.rejection {
        Some(rejection) => shorten(rejection.summary(), 200),
        None => format!("gain {}", percent(evaluation.relative_improvement)),
    };
    format!("{}: {detail}", evaluation.verdict.as_str())
}

/// One line on a candidate, for a model that did not see it being made.
pub(super) fn digest(paths: &[String], idea: &str, evaluation: &Evaluation) -> String {
    let idea = Vec::from_iter(idea.split_whitespace()).join(" ");
    let what = format!("{} ({})", shorten(&idea, 200), shorten(&paths.join(", "), 120));
    format!("{} -> {}", what.trim_start(), headline(evaluation))
}

/// One line on a finalist that was not accepted.
pub(super) fn validation_digest(gain: f64, verdict: Verdict) -> String {
    format!(
        "the candidate with gain {}, in final validation -> {}",
        percent(gain),
        verdict.as_str()
    )
}

/// The result of `evaluate_candidate`.
pub(super) fn trial(trial: &Trial, best: Option<&Evaluation>) -> String {
    let evaluation = &trial.evaluation;
    let mut text = headline(evaluation) + "\n";
    if trial.remembered {
        text += "These exact files were evaluated before, so nothing ran.\n";
    }
    let objections = evaluation.guards.iter().filter(|found| found.action != GuardAction::Allowed);
    let row =
        |found: &GuardFinding| format!("{}: {} [{}]", found.place(), found.message, found.rule);
    text += &rows(objections.map(row), MAX_ROWS);
    text += &failure(evaluation);
    let uncalled = evaluation.behaviour.iter().filter(|_| evaluation.rejection.is_none());
    let uncalled = uncalled.flat_map(|it| &it.functions_not_reached);
    let row = |it| {
        format!("no generated input reaches {it}, so only a withheld check can get it accepted")
    };
    text += &rows(uncalled.map(row), MAX_ROWS);
    for input in evaluation.behaviour.iter().flat_map(|it| &it.slower_inputs) {
        text += &format!(
            "Slower, which the reviewer will be shown: {}\n<output>\n{}\n</output>\n",
            slower_input(input),
            input.excerpt()
        );
    }
    // Unless they sum to a loss, the unchanged ones would only crowd out the rest.
    text += &benchmark_rows(&evaluation.benchmarks, evaluation.verdict == Verdict::Improved);
    let constraints = evaluation.constraints.iter().map(|constraint| {
        let state = if constraint.satisfied { "holds" } else { "BROKEN" };
        format!("{}: {state}, worst {}", constraint.description, constraint.worst)
    });
    text += &rows(constraints, MAX_ROWS);
    text + &match best {
        _ if trial.became_best => "Saved as the best.".to_owned(),
        Some(best) if best.tree == evaluation.tree => "This is the saved best.".to_owned(),
        Some(best) if beats(evaluation, best) => format!(
            "Not saved, since no generated input or visible check runs all of its new code. \
             Final validation will try the fastest such candidate first. {EDITS_STAY}"
        ),
        Some(best) if evaluation.verdict == Verdict::Improved => {
            format!("Not saved: {}. {EDITS_STAY}", why_behind(evaluation, best))
        }
        _ if trial.became_trade_off => format!(
            "Kept as a trade-off, which the reviewer gets if nothing better comes. It cannot be \
             accepted while a benchmark is worse, so build on it and remove that loss. {EDITS_STAY}"
        ),
        _ => format!("Not saved, since it is not improved. {EDITS_STAY}"),
    }
}

/// Two gains are not quoted: the one that looks larger may be so only by noise.
fn why_behind(evaluation: &Evaluation, best: &Evaluation) -> String {
    let lead = |held: &BenchmarkResult| {
        let own = evaluation.benchmarks.iter().find(|it| it.key() == held.key())?;
        let is_clear = held.gain() - own.gain() > held.half_width() + own.half_width();
        is_clear.then(|| format!("{} ({})", held.label(&best.benchmarks), percent(held.change)))
    };
    match &Vec::from_iter(best.benchmarks.iter().filter_map(lead))[..] {
        [] => "it is within noise of the saved best".to_owned(),
        leads => format!("it gives up what the saved best has on {}", first_names(leads)),
    }
}

/// One line for each. With `is_brief`, many unchanged ones are only counted.
pub fn benchmark_rows(all: &[BenchmarkResult], is_brief: bool) -> String {
    let is_idle = |it: &&BenchmarkResult| {
        it.verdict == Verdict::Unchanged && !it.flags.contains(&Flag::ConstantFolding)
    };
    let left_out = Some(all.iter().filter(is_idle).count()).filter(|count| is_brief && *count >= 4);
    let row = |benchmark: &BenchmarkResult| {
        let folding = [Flag::ConstantFolding, Flag::ConstantInput]
            .into_iter()
            .find(|flag| benchmark.flags.contains(flag));
        format!(
            "{}: {} -> {} ({}, {}){}",
            benchmark.label(all),
            quantity(benchmark.baseline, &benchmark.unit),
            quantity(benchmark.candidate, &benchmark.unit),
            percent(benchmark.change),
            benchmark.verdict.as_str(),
            folding.map(|flag| format!("; {}", flag.explanation())).unwrap_or_default(),
        )
    };
    let listed = all.iter().filter(|it| left_out.is_none() || !is_idle(it));
    let rest = left_out.map(|count| format!("{count} others are unchanged\n"));
    rows(listed.map(row), 2 * MAX_ROWS) + &rest.unwrap_or_default()
}

/// The compiler's first errors, or the failing assertion.
fn failure(evaluation: &Evaluation) -> String {
    let Some(rejection) = &evaluation.rejection else { return String::new() };
    let mut text = String::new();
    let failed = evaluation.checks.iter().find(|check| check.status == CheckStatus::Failed);
    let output = match failed.filter(|check| !check.output.is_empty()) {
        Some(check) => {
            text += &rows(check.failed_tests.iter().map(|test| format!("failed: {test}")), 5);
            from_first_failure(&check.output)
        }
        None => rejection.detail(),
    };
    if !output.trim().is_empty() {
        text += &format!("<output>\n{}\n</output>\n", shorten(output.trim(), MAX_OUTPUT_BYTES));
    }
    text
}

/// Output from the line of its first panic. Other test runners put their cause at the end.
fn from_first_failure(output: &str) -> &str {
    let start = match output.find(" panicked at ") {
        Some(at) => output[..at].rfind('\n').map_or(0, |newline| newline + 1),
        None => output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT_BYTES)),
    };
    &output[start..]
}
