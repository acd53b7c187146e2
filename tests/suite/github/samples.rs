//! Made-up results, for the tests of what is done with a result.

use std::fs;
use std::path::Path;

use step_engineer::record::Unit;
use step_engineer::record::*;

/// Text that means something in Markdown, HTML, XML, a terminal and an Actions log.
pub const AWKWARD: &str = "a|b \\| `c` ``` <script>x</script> </details> @octocat #1 [l](m) **n** \
                           ]]> &lt; ##[error]o \u{1b}[2J\0\u{202e}\u{ffff}\n::error::p\n````\n# q";

pub const SOURCE: &str = "/// ```\n/// a | b <i> @octocat\n/// ```\n::std::todo!();\n\n\tslow();\n";

pub fn patched_source() -> String {
    SOURCE.replace("slow", "fast")
}

pub fn patch(old: &str, new: &str) -> String {
    let hunks = similar::TextDiff::from_lines(old, new).unified_diff().to_string();
    format!("diff --git a/lib.rs b/lib.rs\n--- a/lib.rs\n+++ b/lib.rs\n{hunks}")
}

pub fn benchmark(id: &str, verdict: Verdict) -> BenchmarkResult {
    let change = match verdict {
        Verdict::Improved => -0.61,
        Verdict::Regressed => 0.25,
        _ => 0.004,
    };
    let (baseline, candidate) = (89_500.0, 89_500.0 * (1.0 + change));
    let pair = |index: usize| {
        let wobble = 1.0 + (index * 7 % 5) as f64 / 200.0;
        Pair { baseline: baseline * wobble, candidate: candidate / wobble, layout: index % 4 }
    };
    let used = |nanoseconds: f64| Resources {
        cpu_seconds: nanoseconds / 1e9,
        peak_memory_bytes: 3 << 20,
        ..Resources::default()
    };
    BenchmarkResult {
        id: id.to_owned(),
        target: "codec/encode".to_owned(),
        unit: Unit::Nanoseconds,
        baseline,
        candidate,
        change,
        interval: [change - 0.02, change + 0.02],
        verdict,
        layouts: 4,
        pairs: (0..12).map(pair).collect(),
        resources: Sides::new(baseline, candidate).map(used),
        ..BenchmarkResult::default()
    }
}

pub fn evaluation(verdicts: &[Verdict]) -> Evaluation {
    let tests = CheckResult {
        name: "tests".into(),
        status: CheckStatus::Passed,
        passed_tests: 3,
        ..CheckResult::default()
    };
    let evaluation = Evaluation { checks: vec![tests], ..Evaluation::default() };
    let numbered =
        verdicts.iter().zip(1..).map(|(verdict, n)| benchmark(&format!("case/{n}"), *verdict));
    evaluation.join(Evaluation::measured(numbered.collect()))
}

pub fn rejected(output: &str) -> Evaluation {
    let mut evaluation = evaluation(&[]);
    evaluation.checks[0].status = CheckStatus::Failed;
    evaluation.checks[0].output = output.to_owned();
    evaluation
        .join(Evaluation::rejected(RejectionKind::Check, format!("check `tests` failed\n{output}")))
}

fn started(pipeline: Pipeline) -> RunResult {
    RunResult {
        format_version: FORMAT_VERSION,
        header: RunHeader { run_id: "run-1".into(), pipeline, ..RunHeader::default() },
        job: "default".into(),
        improvement_threshold: 0.03,
        regression_threshold: 0.03,
        ..RunResult::default()
    }
}

pub fn checked(evaluation: &Evaluation) -> RunResult {
    let mut result = started(Pipeline::Check);
    result.judge(evaluation);
    result.finish(None, None);
    result
}

pub fn gate(verdicts: &[Verdict]) -> RunResult {
    checked(&evaluation(verdicts))
}

pub fn strict(mut result: RunResult) -> RunResult {
    result.header.strict = true;
    result.finish(None, None);
    result
}

pub fn failed(exit: Exit, error: &str) -> RunResult {
    let mut result = started(Pipeline::Check);
    result.finish(Some(exit), Some(error.to_owned()));
    result
}

/// A search with one rejected and one improved attempt, and this final validation.
pub fn optimized(validation: Option<&Evaluation>) -> RunResult {
    let mut result = started(Pipeline::Optimize);
    let attempt = |step: f64, verdict, rejection: Option<&str>| CandidateSummary {
        idea: "Use a map".to_owned(),
        loss: None,
        tree: String::new(),
        elapsed_seconds: 20.0 * step,
        estimated_cost_usd: Some(0.004 * step),
        verdict,
        relative_improvement: 0.6,
        rejection: rejection.map(str::to_owned),
        became_best: rejection.is_none(),
    };
    result.proposer = Some("scripted".into());
    result.stop_reason = Some(StopReason::ModelFinished);
    result.attempts = vec![attempt(1.0, Verdict::Rejected, Some("it does not build"))];
    if let Some(validation) = validation {
        result.attempts.push(attempt(2.0, Verdict::Improved, None));
        result.best_patch = patch(SOURCE, &patched_source());
        result.judge(validation);
        result.accepted = validation.verdict == Verdict::Improved;
    }
    result.finish(None, None);
    result
}

pub fn accepted() -> RunResult {
    optimized(Some(&evaluation(&[Verdict::Improved])))
}

/// An accepted run with `text` in every free-text field, and `count` entries in every list.
pub fn saturated(text: &str, count: usize) -> RunResult {
    let own = || text.to_owned();
    let verdicts =
        [Verdict::Regressed, Verdict::Improved, Verdict::Inconclusive, Verdict::Unchanged];
    let measured = verdicts.map(|verdict| BenchmarkResult {
        target: own(),
        unit: own().into(),
        ..benchmark(text, verdict)
    });
    let check = CheckResult {
        name: own(),
        output: own(),
        failed_tests: vec![own()],
        already_failing: vec![own()],
        ..CheckResult::default()
    };
    let mut result = accepted();
    result.judge(&Evaluation {
        verdict: Verdict::Rejected,
        rejection: Some(Rejection { kind: RejectionKind::Check, message: own() }),
        guards: vec![
            GuardFinding {
                rule: own(),
                path: own(),
                line: Some(1),
                message: own(),
                action: GuardAction::Noted
            };
            count
        ],
        checks: vec![check; count],
        constraints: vec![
            ConstraintResult { description: own(), worst: 1.0, satisfied: false };
            count
        ],
        benchmarks: measured.iter().cycle().take(4 * count).cloned().collect(),
        unmeasured: vec![
            Unmeasured { id: own(), target: own(), why: Why::Removed, detail: own() };
            count
        ],
        ..Evaluation::default()
    });
    result.provenance = Provenance {
        base_commit: Some(own()),
        head_commit: Some(own()),
        toolchain: own(),
        machine: own(),
        command: vec![own()],
        ..Provenance::default()
    };
    result.attempts =
        vec![CandidateSummary { rejection: Some(own()), ..result.attempts[0].clone() }; count];
    result.notes = vec![own(); count];
    [result.job, result.objective, result.header.run_id, result.header.tool_version] =
        [(); 4].map(|()| own());
    [result.proposer, result.summary, result.error] = [(); 3].map(|()| Some(own()));
    result
}

/// A run of every ending, with its name and its headline.
pub fn every_ending() -> Vec<(&'static str, RunResult, &'static str)> {
    use Verdict::*;
    let undecided = "Inconclusive: 1 of 2 benchmarks could not be decided";
    let fruitless = "No patch accepted: 1 candidate evaluated, and no gain was confirmed";
    vec![
        (
            "improved",
            gate(&[Improved, Unchanged]),
            "Improved: 1 of 2 benchmarks got better (-61.0%)",
        ),
        (
            "regressed",
            gate(&[Regressed, Regressed]),
            "Regressed: 2 of 2 benchmarks got worse (up to +25.0%)",
        ),
        ("unchanged", gate(&[Unchanged]), "Unchanged: 1 benchmark stayed within the threshold"),
        (
            "mixed",
            gate(&[Improved, Regressed]),
            "Mixed: 1 of 2 benchmarks got worse (+25.0%) and 1 got better (-61.0%)",
        ),
        ("inconclusive", gate(&[Inconclusive, Unchanged]), undecided),
        ("inconclusive-strict", strict(gate(&[Inconclusive, Unchanged])), undecided),
        ("rejected", checked(&rejected(AWKWARD)), "Rejected: check `tests` failed"),
        ("incomplete", failed(Exit::Incomplete, AWKWARD), "No verdict: the run could not complete"),
        (
            "broken-baseline",
            failed(Exit::BrokenBaseline, AWKWARD),
            "No verdict: the baseline itself is broken",
        ),
        (
            "interrupted",
            failed(Exit::Interrupted, "interrupted"),
            "Interrupted: the run stopped before a verdict",
        ),
        (
            "accepted",
            accepted(),
            "Patch accepted: 1 of 1 benchmark got better (-61.0%); checks passed",
        ),
        (
            "failed-validation",
            optimized(Some(&rejected(AWKWARD))),
            "No patch accepted: in final validation, check `tests` failed",
        ),
        ("fruitless", optimized(None), fruitless),
        ("fruitless-strict", strict(optimized(None)), fruitless),
    ]
}

/// Fills a folder as `--out` does, as far as `comment` and `merge` read it.
pub fn write(result: &RunResult, folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("result.json"), serde_json::to_vec(result).unwrap()).unwrap();
}

/// The patch that a reader gets by copying the `diff` block of a comment.
pub fn copied_patch(comment: &str) -> Option<String> {
    let is_opening =
        |line: &str| line.starts_with("```") && line.trim_start_matches('`') == "diff\n";
    let mut lines = comment.split_inclusive('\n').skip_while(|line| !is_opening(line));
    let fence = lines.next()?.trim_end_matches("diff\n");
    Some(lines.take_while(|line| !line.trim_start().starts_with(fence)).collect())
}
