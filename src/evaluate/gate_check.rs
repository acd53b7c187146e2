//! Judges one check of a person's change, whose base may have failing or flaky tests.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};

use super::Baseline;
use super::baseline::Reference;
use super::blame::Blame;
use super::checks::{self, Checked, PlannedCheck};
use super::test_log::{TestLog, bare_name};
use crate::cargo::CargoCommand;
use crate::checkout::Checkout;
use crate::note::Note;
use crate::record::{CheckResult, CheckStatus, Sides};
use crate::text::first_names;

/// Enough for ten tests that each fail one time in five to be blamed in under 1% of runs.
const MAX_RERUNS: usize = 5;
/// No further rerun starts once both sides' reruns have taken about this long.
const RERUN_SECONDS: f64 = 120.0;
const MAX_SKIPPED_TESTS: usize = 20;

pub enum Ruling {
    Judged(CheckResult),
    /// The check shows neither that the change is right nor that it is wrong.
    Blind(anyhow::Error),
}

/// `first` is the first run of `check` on `candidate`.
pub fn judge(
    baseline: &Baseline,
    reference: &Reference,
    candidate: &Checkout,
    check: &PlannedCheck,
    first: Checked,
) -> Result<Ruling> {
    let events = baseline.setup.events;
    if first.log.has_passed() {
        if let Some(error) = checks::missed_tests(candidate, check, &first.log) {
            return Ok(Ruling::Blind(error));
        }
        let lost = first.log.lost_since(&reference.log);
        if !lost.is_empty() {
            Note::LostTests(lost).tell(events);
        }
        return Ok(Ruling::Judged(first.result));
    }
    let (results, runs) = rerun(baseline, reference, candidate, check, first)?;
    let blame = Blame::of(&runs);
    // The output must show what the verdict is about, which a flaky first run may not.
    let telling =
        runs.candidate.iter().position(|run| run.failures().any(|it| blame.new.contains(it)));
    let shown = &results[telling.unwrap_or(0)];
    let is_complete = runs.candidate.iter().any(TestLog::is_complete);
    if blame.new.is_empty() && (blame.has_lasting_failure || !is_complete) {
        let blindness = Blindness { baseline, check, runs: &runs, output: &shown.output };
        if let Some(error) = blindness.error(&blame, is_complete)? {
            return Ok(Ruling::Blind(error));
        }
    }
    let status = match (&blame.new[..], &blame.old[..]) {
        ([_, ..], _) => CheckStatus::Failed,
        ([], [_, ..]) => CheckStatus::AlreadyFailing,
        ([], []) => CheckStatus::Passed,
    };
    let retried = runs.candidate.iter().flat_map(|run| &run.retried);
    let retried = retried.filter(|name| !blame.new.contains(name));
    let flaky_tests = BTreeSet::from_iter(blame.flaky.iter().chain(retried).cloned());
    Ok(Ruling::Judged(CheckResult {
        status,
        seconds: results.iter().map(|result| result.seconds).sum(),
        failed_tests: tests_among(&blame.new, &runs.candidate),
        already_failing: tests_among(&blame.old, &runs.candidate),
        flaky_tests: Vec::from_iter(flaky_tests),
        ..shown.clone()
    }))
}

/// Runs the check on both sides until the blame is settled, or the reruns are used up. Gives the
/// candidate's results and each side's logs. A rerun is of the whole check, since a test that
/// fails only beside the others would pass alone.
fn rerun(
    baseline: &Baseline,
    reference: &Reference,
    candidate: &Checkout,
    check: &PlannedCheck,
    first: Checked,
) -> Result<(Vec<CheckResult>, Sides<Vec<TestLog>>)> {
    // A change is blamed only for what the baseline does now.
    let before = match reference.is_remembered {
        true => baseline.run_again(&reference.check)?,
        false => reference.log.clone(),
    };
    let affordable = (RERUN_SECONDS / (2.0 * first.result.seconds)) as usize;
    let has_timed_out = first.result.seconds >= check.timeout.as_secs_f64();
    let reruns = if has_timed_out { 1 } else { affordable.clamp(1, MAX_RERUNS) };
    let (mut results, mut runs) = (vec![first.result], Sides::new(vec![before], vec![first.log]));
    while results.len() <= reruns && !Blame::of(&runs).is_settled {
        let what = format!("{} again, in case it failed by chance", check.name);
        baseline.setup.events.status("Checking", &what);
        let again = checks::run_anew(&baseline.setup, candidate, check)?;
        results.push(again.result);
        runs.candidate.push(again.log);
        runs.baseline.push(baseline.run_again(&reference.check)?);
    }
    Ok((results, runs))
}

/// `failures` without the breakdowns.
fn tests_among(failures: &[String], runs: &[TestLog]) -> Vec<String> {
    let is_test = |name: &&String| runs.iter().any(|run| run.failed.contains(*name));
    failures.iter().filter(is_test).cloned().collect()
}

/// A check that fails on both sides.
struct Blindness<'a> {
    baseline: &'a Baseline<'a>,
    check: &'a PlannedCheck,
    runs: &'a Sides<Vec<TestLog>>,
    output: &'a str,
}

impl Blindness<'_> {
    /// Why its failures cannot be excused, if they cannot.
    fn error(&self, blame: &Blame, is_complete: bool) -> Result<Option<anyhow::Error>> {
        let Self { baseline, check, runs, output } = self;
        let name = &check.name;
        // The baseline counts too: the change may break a test before the line that is refused.
        let mut logs = runs.candidate.iter().chain(&runs.baseline);
        if let Some(help) = logs.find_map(|run| run.hindrance.as_ref()) {
            let output = output.strip_suffix(&format!("\nhelp: {help}")).unwrap_or(output);
            let tests = tests_among(&blame.old, &runs.candidate);
            let which = match &tests[..] {
                [] => String::new(),
                tests => format!(" ({})", first_names(tests)),
            };
            return Ok(Some(anyhow!(
                "the check `{name}` fails in the sandbox with and without the change{which}, so \
                 the change was not tested\n{output}\nhelp: {help}{}",
                self.how_to_skip(&tests)
            )));
        }
        if is_complete {
            return Ok(None);
        }
        let what = format!(
            "the check `{name}` fails with and without the change, in a way that could hide a new failure"
        );
        let output = format!(
            "{output}\nhelp: only named tests of `cargo test` or `cargo nextest run` are excused for \
             failing on the base. Make this check pass, or leave the failing part out of `checks` in step.toml"
        );
        Ok(Some(baseline.setup.broken(&what, &check.command()?, &output)))
    }

    /// A line of help with the setting that leaves `tests` out.
    fn how_to_skip(&self, tests: &[String]) -> String {
        let names = Vec::from_iter(tests.iter().map(|name| bare_name(name)));
        let command = CargoCommand::parse(&self.check.argv).and_then(|it| it.skipping(&names));
        let (Some(command), 1..=MAX_SKIPPED_TESTS) = (command, names.len()) else {
            return String::new();
        };
        let argv = toml::Value::from(command.argv());
        let setting = match self.baseline.setup.job.checks {
            Some(_) => format!("this check's `argv = {argv}`"),
            None => format!(
                "`checks = [{{ name = \"tests\", argv = {argv}, timeout_seconds = {} }}]`",
                self.check.timeout.as_secs()
            ),
        };
        format!("\nhelp: or, to go without those tests, set {setting} in step.toml")
    }
}
