//! The verdict in one line.

use super::evidence::stop_reason;
use crate::record::{
    BehaviourVerdict, CheckResult, CheckStatus, Evaluation, Exit, Flag, Method, Pipeline,
    Rejection, RunResult, Status, Verdict, Why,
};
use crate::text::{one_line, shorten};
use crate::units::{counted, percent};

/// The run's verdict as one line of plain text, such as `Regressed: 1 of 4 benchmarks got worse`.
pub fn headline(result: &RunResult) -> String {
    let (verdict, reason) = verdict_and_reason(result);
    format!("{verdict}: {reason}")
}

pub(super) fn verdict_and_reason(result: &RunResult) -> (&'static str, String) {
    let (verdict, mut reason) = outcome(result);
    if result.status != Status::Finished {
        return (verdict, reason);
    }
    if !result.benchmarks_patch.is_empty() {
        reason += "; a model wrote the benchmarks";
    }
    if !result.trade_off_patch.is_empty() {
        reason += "; trade-off.patch is offered for review";
    }
    if let Some(stop) = result.stop_reason.filter(|stop| stop.is_early()) {
        let tried = counted(result.attempts.len(), "candidate");
        reason += &format!("; the search was cut short after {tried}: {}", stop_reason(stop));
    }
    (verdict, reason)
}

fn outcome(result: &RunResult) -> (&'static str, String) {
    match (result.status, result.header.pipeline, &result.final_validation) {
        (Status::Running, ..) => ("Running", "there is no verdict yet".to_owned()),
        (Status::Interrupted, ..) if !result.benchmarks.is_empty() => {
            let finished = counted(result.benchmarks.len(), "benchmark");
            (
                "Interrupted",
                format!(
                    "the run stopped before a verdict; result.json has the {finished} that it finished"
                ),
            )
        }
        (Status::Interrupted, ..) => ("Interrupted", "the run stopped before a verdict".to_owned()),
        (Status::Failed, ..) if result.exit == Exit::BrokenBaseline => {
            ("No verdict", "the baseline itself is broken".to_owned())
        }
        (Status::Failed, Pipeline::Check, Some(evaluation)) => {
            ("No verdict", format!("the run could not complete{}", gaps(evaluation)))
        }
        (Status::Failed, ..) => ("No verdict", "the run could not complete".to_owned()),
        (_, Pipeline::Check | Pipeline::Verify, None) => {
            ("No verdict", "nothing was measured".to_owned())
        }
        (_, Pipeline::Check, Some(evaluation)) => {
            let (verdict, reason) = judgement(evaluation);
            (verdict, reason + &gaps(evaluation))
        }
        (_, Pipeline::Optimize, None) => ("No patch accepted", fruitless_search(result)),
        (_, Pipeline::Optimize | Pipeline::Verify, Some(evaluation)) if result.accepted => {
            let reason = judgement(evaluation).1 + &gaps(evaluation);
            ("Patch accepted", format!("{reason}; {}{}", checks(evaluation), behaviour(evaluation)))
        }
        (_, Pipeline::Verify, Some(evaluation)) => ("Not accepted", judgement(evaluation).1),
        (_, Pipeline::Optimize, Some(evaluation)) if evaluation.verdict == Verdict::Improved => {
            let reason = judgement(evaluation).1;
            ("No patch accepted", format!("it was turned down in review, though {reason}"))
        }
        (_, Pipeline::Optimize, Some(evaluation)) => {
            ("No patch accepted", format!("in final validation, {}", judgement(evaluation).1))
        }
    }
}

/// What a good verdict does not cover.
fn gaps(evaluation: &Evaluation) -> String {
    let undecided = evaluation.benchmarks.iter().filter(|found| {
        found.verdict == Verdict::Inconclusive && evaluation.verdict != Verdict::Inconclusive
    });
    let broken = evaluation.unmeasured.iter().filter(|it| it.why == Why::BrokenOnBaseline).count();
    let tests = |of: fn(&CheckResult) -> usize| evaluation.checks.iter().map(of).sum::<usize>();
    let (old, flaky) = (tests(|it| it.already_failing.len()), tests(|it| it.flaky_tests.len()));
    let (undecided, left_out) = (undecided.count(), evaluation.unmeasured.len() - broken);
    [
        (undecided, format!("{undecided} undecided")),
        (left_out, format!("{left_out} not measured")),
        (broken, format!("{} could not run", counted(broken, "benchmark"))),
        (old, format!("{} already failing", counted(old, "test"))),
        (flaky, counted(flaky, "flaky test")),
    ]
    .into_iter()
    .filter(|(count, _)| *count > 0)
    .map(|(_, gap)| format!("; {gap}"))
    .collect()
}

fn checks(evaluation: &Evaluation) -> &'static str {
    match evaluation.checks.iter().find(|check| check.status != CheckStatus::Passed) {
        _ if evaluation.checks.is_empty() => "no check ran",
        Some(_) => "no check newly failed",
        None => "checks passed",
    }
}

fn behaviour(evaluation: &Evaluation) -> String {
    let Some(found) = &evaluation.behaviour else { return String::new() };
    let results = match found.verdict {
        BehaviourVerdict::Same => format!("; same results on {}", counted(found.inputs, "input")),
        _ => "; generated inputs missed some changed code".to_owned(),
    };
    match found.slower_inputs.first() {
        Some(worst) => format!("{results}; slower on another input ({})", percent(worst.change)),
        None => results,
    }
}

fn fruitless_search(result: &RunResult) -> String {
    match result.attempts.len() {
        0 => "no candidate was evaluated".to_owned(),
        count => format!("{} evaluated, and no gain was confirmed", counted(count, "candidate")),
    }
}

fn lack_of_change(evaluation: &Evaluation) -> String {
    let all = evaluation.benchmarks.len();
    let timed = evaluation.benchmarks.iter().filter(|it| it.method == Method::Paired).count();
    let steady = format!("{} stayed within the threshold", counted(timed, "benchmark"));
    match all - timed {
        0 => steady,
        _ if timed == 0 => format!("no benchmark reaches the change ({all} not timed)"),
        spared => format!("{steady}; {spared} not reached"),
    }
}

fn judgement(evaluation: &Evaluation) -> (&'static str, String) {
    let having =
        |verdict| evaluation.benchmarks.iter().filter(move |found| found.verdict == verdict);
    let all = counted(evaluation.benchmarks.len(), "benchmark");
    let share = |verdict| format!("{} of {all}", having(verdict).count());
    let extent = |verdict| {
        let changes = having(verdict).map(|benchmark| benchmark.change);
        let largest = changes.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or_default();
        let bound = if having(verdict).count() > 1 { "up to " } else { "" };
        format!("({bound}{})", percent(largest))
    };
    let (better, worse) = (Verdict::Improved, Verdict::Regressed);
    let doubtful =
        evaluation.benchmarks.iter().filter(|it| it.flags.contains(&Flag::MayBeSlower)).count();
    match evaluation.verdict {
        Verdict::Improved => {
            ("Improved", format!("{} got better {}", share(better), extent(better)))
        }
        Verdict::Regressed => {
            ("Regressed", format!("{} got worse {}", share(worse), extent(worse)))
        }
        Verdict::Mixed => {
            let gains = format!("{} got better {}", having(better).count(), extent(better));
            ("Mixed", format!("{} got worse {} and {gains}", share(worse), extent(worse)))
        }
        Verdict::Unchanged => ("Unchanged", lack_of_change(evaluation)),
        Verdict::Inconclusive if evaluation.benchmarks.is_empty() => {
            ("Inconclusive", "no benchmark was measured".to_owned())
        }
        Verdict::Inconclusive if doubtful > 0 => {
            let gains = match having(better).count() {
                0 => String::new(),
                count => format!(", and {count} got better {}", extent(better)),
            };
            ("Inconclusive", format!("{doubtful} of {all} may be slower{gains}"))
        }
        Verdict::Inconclusive if having(better).count() > 0 => {
            let net = percent(evaluation.relative_improvement);
            (
                "Inconclusive",
                format!(
                    "{} got better, but the others outweigh that: the gain is {net}",
                    share(better)
                ),
            )
        }
        Verdict::Inconclusive => {
            ("Inconclusive", format!("{} could not be decided", share(Verdict::Inconclusive)))
        }
        Verdict::Rejected => {
            let why = evaluation.rejection.as_ref().map(Rejection::summary);
            ("Rejected", shorten(&one_line(why.unwrap_or("no reason was recorded")), 200))
        }
    }
}
