//! What a report says, in words that Markdown, HTML and JUnit share.

use serde::Serialize;

use crate::record::{
    BenchmarkResult, CandidateSummary, CheckResult, CheckStatus, ConstraintResult, Evaluation,
    Exit, Flag, GuardAction, GuardFinding, Method, Pipeline, RunResult, Sides, Status, StopReason,
    Unit, Unmeasured, Usage, Verdict, Why,
};
use crate::text::{one_line, shorten};
use crate::units::{self, counted, percent, quantity};

const TEST_NAMES_SHOWN: usize = 20;

/// How a piece of evidence bears on the change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Bad,
    Caution,
    Good,
    #[default]
    Neutral,
}

impl Tone {
    pub fn of_verdict(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Improved => Self::Good,
            Verdict::Unchanged => Self::Neutral,
            Verdict::Inconclusive => Self::Caution,
            Verdict::Regressed | Verdict::Mixed | Verdict::Rejected => Self::Bad,
        }
    }

    pub fn of_run(result: &RunResult) -> Self {
        match (result.status, result.header.pipeline) {
            (Status::Finished, _) if result.exit == Exit::GateFailed => Self::Bad,
            (Status::Finished, Pipeline::Check) if is_partial_gain(result) => Self::Caution,
            (Status::Finished, Pipeline::Check) => Self::of_verdict(result.verdict),
            (Status::Finished, Pipeline::Optimize | Pipeline::Verify) if result.accepted => {
                Self::Good
            }
            (Status::Finished, _) if result.stop_reason.is_some_and(StopReason::is_early) => {
                Self::Caution
            }
            (Status::Finished | Status::Running, _) => Self::Neutral,
            (Status::Failed | Status::Interrupted, _) => Self::Caution,
        }
    }
}

/// Whether the run found a gain, though a test or a benchmark could not vouch for the change.
fn is_partial_gain(result: &RunResult) -> bool {
    let has_gap = |evaluation: &Evaluation| {
        evaluation.checks.iter().any(|it| check(it).tone != Tone::Good)
            || evaluation.unmeasured.iter().any(|it| it.why == Why::BrokenOnBaseline)
    };
    result.verdict == Verdict::Improved && result.final_validation.as_ref().is_some_and(has_gap)
}

/// One statement. Only `label` is ours alone; each format must escape the rest.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Item {
    pub tone: Tone,
    pub label: &'static str,
    /// A name, a path or a command.
    pub subject: String,
    pub text: String,
    /// Quoted output, of several lines.
    pub excerpt: String,
}

impl Item {
    fn new(tone: Tone, label: &'static str, subject: &str, text: impl Into<String>) -> Self {
        Self { tone, label, subject: subject.to_owned(), text: text.into(), excerpt: String::new() }
    }

    fn fact(label: &'static str, text: impl Into<String>) -> Self {
        Self::new(Tone::Neutral, label, "", text)
    }

    fn name(label: &'static str, subject: &str) -> Self {
        Self::new(Tone::Neutral, label, subject, "")
    }

    /// A message whose first line sums it up.
    pub(super) fn message(tone: Tone, label: &'static str, message: &str) -> Self {
        let (summary, rest) = message.split_once('\n').unwrap_or((message, ""));
        Self { excerpt: rest.to_owned(), ..Self::new(tone, label, "", summary) }
    }
}

#[derive(Debug, Serialize)]
pub struct Section {
    pub title: &'static str,
    pub items: Vec<Item>,
}

/// One benchmark's figures.
#[derive(Debug, Serialize)]
pub struct Figures {
    pub id: String,
    pub target: String,
    pub verdict: Verdict,
    pub tone: Tone,
    pub before: String,
    pub after: String,
    pub change: String,
    pub interval: String,
    pub cpu_time: String,
    pub peak_memory: String,
    pub remarks: Vec<String>,
}

impl Figures {
    pub fn of(benchmark: &BenchmarkResult) -> Self {
        let both = |sides: Sides<f64>, unit| match sides {
            Sides { baseline: 0.0, candidate: 0.0 } => "–".to_owned(),
            _ => {
                format!("{} → {}", quantity(sides.baseline, unit), quantity(sides.candidate, unit))
            }
        };
        let mut remarks: Vec<_> =
            benchmark.flags.iter().map(|flag| flag.explanation().to_owned()).collect();
        if benchmark.flags.contains(&Flag::OneTimeCost) {
            remarks
                .push(both(benchmark.resources.map(|used| used.one_time_seconds), &Unit::Seconds));
        }
        match benchmark.method {
            Method::Identical => remarks.push("the executables are identical".to_owned()),
            Method::NotReached => {
                remarks.push("not reached by the change, so not timed".to_owned())
            }
            Method::Paired => {}
        }
        if benchmark.higher_is_better {
            remarks.push("higher is better".to_owned());
        }
        Self {
            id: benchmark.id.clone(),
            target: benchmark.target.clone(),
            verdict: benchmark.verdict,
            tone: Tone::of_verdict(benchmark.verdict),
            before: quantity(benchmark.baseline, &benchmark.unit),
            after: quantity(benchmark.candidate, &benchmark.unit),
            change: percent(benchmark.change),
            interval: units::interval(benchmark.interval),
            cpu_time: both(benchmark.resources.map(|used| used.cpu_seconds), &Unit::Seconds),
            peak_memory: both(
                benchmark.resources.map(|used| used.peak_memory_bytes as f64),
                &Unit::Bytes,
            ),
            remarks,
        }
    }
}

/// A benchmark's figures in one line of plain text.
pub fn comparison(benchmark: &BenchmarkResult) -> String {
    let Figures { before, after, change, interval, .. } = Figures::of(benchmark);
    format!("{before} → {after}, {change} (interval {interval})")
}

/// The benchmarks that decided the run, with their pairs.
pub fn benchmarks(result: &RunResult) -> &[BenchmarkResult] {
    result.final_validation.as_ref().map_or(&[], |evaluation| &evaluation.benchmarks)
}

/// Why the run failed, or why its candidate was rejected.
pub fn problems(result: &RunResult) -> Vec<Item> {
    let error = result.error.iter().map(|error| Item::message(Tone::Bad, "Error", error));
    let rejection = result.final_validation.iter().flat_map(|evaluation| &evaluation.rejection);
    error.chain(rejection.map(|why| Item::message(Tone::Bad, "Reason", &why.message))).collect()
}

/// Everything between the benchmarks and the patch. Within a section, the worst comes first.
pub fn sections(result: &RunResult) -> Vec<Section> {
    let nothing = Evaluation::default();
    let evaluation = result.final_validation.as_ref().unwrap_or(&nothing);
    let checks = evaluation.checks.iter().map(check);
    let notes = result.notes.iter().map(|note| Item::message(Tone::Neutral, "", note));
    [
        ("Checks", checks.chain(evaluation.constraints.iter().map(constraint)).collect()),
        ("Behaviour", evaluation.behaviour.iter().flat_map(super::behaviour::items).collect()),
        ("Guards", evaluation.guards.iter().map(guard).collect()),
        ("Not measured", evaluation.unmeasured.iter().map(unmeasured).collect()),
        ("Notes", notes.collect()),
        ("Search", search(result)),
    ]
    .into_iter()
    .filter(|(_, items)| !items.is_empty())
    .map(|(title, mut items)| {
        items.sort_by_key(|item| item.tone);
        Section { title, items }
    })
    .collect()
}

pub fn check(check: &CheckResult) -> Item {
    let (tone, outcome) = match check.status {
        CheckStatus::Passed if !check.flaky_tests.is_empty() => (Tone::Caution, "flaky"),
        CheckStatus::Passed => (Tone::Good, "passed"),
        CheckStatus::Failed => (Tone::Bad, "failed"),
        CheckStatus::AlreadyFailing => (Tone::Caution, "fails on the baseline too"),
    };
    let mut text = format!("{outcome} ({})", quantity(check.seconds, &Unit::Seconds));
    if check.passed_tests > 0 {
        text += &format!("; {} passed", counted(check.passed_tests, "test"));
    }
    for (what, tests) in [
        ("failing", &check.failed_tests),
        ("already failing", &check.already_failing),
        ("flaky", &check.flaky_tests),
    ] {
        if !tests.is_empty() {
            let names: Vec<_> = tests.iter().take(TEST_NAMES_SHOWN).map(String::as_str).collect();
            let rest = if tests.len() > names.len() { ", …" } else { "" };
            text += &format!("; {} {what}: {}{rest}", tests.len(), names.join(", "));
        }
    }
    let label = if check.is_final { "Final check" } else { "" };
    Item { excerpt: check.output.clone(), ..Item::new(tone, label, &check.name, text) }
}

pub fn constraint(constraint: &ConstraintResult) -> Item {
    let (tone, outcome) =
        if constraint.satisfied { (Tone::Good, "held") } else { (Tone::Bad, "broken") };
    let text = format!("{outcome}; the worst value was {}", constraint.worst);
    Item::new(tone, "Constraint", &constraint.description, text)
}

pub fn guard(finding: &GuardFinding) -> Item {
    let (tone, label) = match finding.action {
        GuardAction::Blocked => (Tone::Bad, "Blocked"),
        GuardAction::Allowed => (Tone::Caution, "Allowed by the job"),
        GuardAction::Noted => (Tone::Caution, "For review"),
    };
    let text = format!("{} (rule {})", finding.message, finding.rule);
    Item::new(tone, label, &finding.place(), text)
}

pub fn unmeasured(benchmark: &Unmeasured) -> Item {
    let (tone, label) = match benchmark.why {
        Why::Added => (Tone::Neutral, "Added"),
        Why::Removed => (Tone::Caution, "Removed"),
        Why::BrokenOnBaseline => (Tone::Caution, "Broken on the baseline"),
        Why::Skipped => (Tone::Neutral, "Skipped"),
        Why::UnknownHarness => (Tone::Caution, "Unknown harness"),
    };
    let subject = format!("{} {}", benchmark.target, benchmark.id);
    Item { subject, ..Item::message(tone, label, &benchmark.detail) }
}

fn search(result: &RunResult) -> Vec<Item> {
    let Some(proposer) = &result.proposer else {
        return Vec::from_iter((result.usage.model_turns > 0).then(|| cost(result.usage)));
    };
    let withheld = if result.holdout_attempts > 0 {
        format!("run on {}", counted(result.holdout_attempts as usize, "holdout attempt"))
    } else {
        "none ran, so nothing was checked independently of the proposer".to_owned()
    };
    let mut items =
        vec![Item::fact("Objective", &result.objective), Item::name("Proposer", proposer)];
    items.extend(result.stop_reason.map(|reason| Item::fact("Stopped", stop_reason(reason))));
    items.push(Item::fact("Withheld checks", withheld));
    items.push(cost(result.usage));
    items.retain(|item| !item.text.is_empty() || !item.subject.is_empty());
    items
}

fn cost(usage: Usage) -> Item {
    let doubt = if usage.usage_uncertain { "; a request may have gone uncounted" } else { "" };
    Item::fact(
        "Estimated cost",
        format!(
            "{} for {}, {} and {} ({} cached){doubt}",
            units::cost(usage.estimated_cost_usd),
            counted(usage.model_turns as usize, "model turn"),
            counted(usage.tool_calls as usize, "tool call"),
            counted(usage.total_tokens as usize, "token"),
            usage.cached_tokens,
        ),
    )
}

pub(super) fn stop_reason(reason: StopReason) -> &'static str {
    match reason {
        StopReason::ModelFinished => "the proposer finished",
        StopReason::ProposalsExhausted => "the proposer tried everything it has",
        StopReason::TurnBudget => "the budget of model turns ran out",
        StopReason::ToolBudget => "the budget of tool calls ran out",
        StopReason::TimeBudget => "the time budget ran out",
        StopReason::TokenBudget => "the token budget ran out",
        StopReason::CostBudget => "the cost budget ran out",
        StopReason::NoImprovement => "too many candidates in a row brought no gain",
        StopReason::OutputLimit => "replies kept reaching the output limit",
        StopReason::NoToolCalls => "replies kept coming without a usable tool call",
        StopReason::ProviderError => "the model's provider failed",
        StopReason::BaselineFailed => "the baseline is broken",
        StopReason::Cancelled => "the run was cancelled",
        StopReason::Error => "an error ended the run",
    }
}

/// One evaluation of the search.
#[derive(Debug, Serialize)]
pub struct AttemptRow {
    pub number: usize,
    pub idea: String,
    pub tone: Tone,
    pub outcome: String,
    pub gain: String,
    pub elapsed: String,
    pub cost: String,
}

pub fn attempts(result: &RunResult) -> Vec<AttemptRow> {
    let row = |(attempt, number): (&CandidateSummary, usize)| AttemptRow {
        number,
        idea: shorten(&one_line(&attempt.idea), 300),
        tone: Tone::of_verdict(attempt.verdict),
        outcome: match (&attempt.rejection, attempt.became_best) {
            (Some(why), _) => format!("rejected: {why}"),
            (None, true) => format!("{}, saved as the best", attempt.verdict.as_str()),
            (None, false) => match (&attempt.loss, attempt.verdict) {
                (Some((id, change)), verdict) => {
                    format!("{}: {id} changed by {}", verdict.as_str(), percent(*change))
                }
                (None, Verdict::Improved) => "improved, but did not beat the best".to_owned(),
                (None, verdict) => verdict.as_str().to_owned(),
            },
        },
        gain: match attempt.verdict {
            Verdict::Rejected => "–".to_owned(),
            _ => percent(attempt.relative_improvement),
        },
        elapsed: quantity(attempt.elapsed_seconds, &Unit::Seconds),
        cost: units::cost(attempt.estimated_cost_usd),
    };
    result.attempts.iter().zip(1..).map(row).collect()
}

/// What was compared, where, and how to do it again.
pub fn reproduction(result: &RunResult) -> Vec<Item> {
    let (header, provenance) = (&result.header, &result.provenance);
    let words: Vec<_> = provenance.command.iter().map(|word| one_line(word)).collect();
    let command = shlex::try_join(words.iter().map(String::as_str)).expect("NUL is spelled out");
    let head = provenance.head_commit.as_deref().unwrap_or_default();
    let dirty = if provenance.uncommitted_changes { "with uncommitted changes" } else { "" };
    let shard = header.shard.map(|shard| format!("{}/{}", shard.index, shard.count));
    let mut items = vec![
        Item::name("Command", &command),
        Item::name("Job", &result.job),
        Item::name("Shard", &shard.unwrap_or_default()),
        Item::name("Base", provenance.base_commit.as_deref().unwrap_or_default()),
        Item::new(Tone::Neutral, "Head", head, dirty),
        Item::name("Toolchain", &provenance.toolchain),
        Item::name("Machine", &provenance.machine),
        Item::name("Tool version", &header.tool_version),
        Item::new(
            Tone::Neutral,
            "Run",
            &header.run_id,
            format!("took {}", quantity(result.elapsed_seconds, &Unit::Seconds)),
        ),
    ];
    items.retain(|item| !item.subject.is_empty());
    if !result.job.is_empty() {
        let [gain, loss] = [result.improvement_threshold, result.regression_threshold]
            .map(|threshold| percent(threshold).replace('+', ""));
        items.push(Item::fact("Thresholds", format!("{gain} to improve, {loss} to regress")));
    }
    items
}
