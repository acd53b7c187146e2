//! Runs the job's correctness commands, and holds each against its run on the baseline.

use std::time::Duration;

use anyhow::Result;

use super::evidence::Stop;
use super::test_log::TestLog;
use super::{Baseline, Standard};
use crate::cargo::{CargoCommand, Subcommand};
use crate::checkout::{Access, Built, Checkout, Setup, Step, build};
use crate::failure::Fault;
use crate::job::{Check, default_timeout};
use crate::note::Note;
use crate::process::Ending;
use crate::record::{CheckResult, CheckStatus, Evaluation, RejectionKind, Timings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckKind {
    Visible,
    /// Only final validation runs it.
    Final,
}

/// A check as one checkout will run it.
#[derive(Clone, Debug)]
pub struct PlannedCheck {
    pub name: String,
    pub kind: CheckKind,
    /// Whether `argv` was rewritten for the profile of the benchmarks.
    pub is_optimized: bool,
    pub argv: Vec<String>,
    pub timeout: Duration,
}

/// One check, run.
#[derive(Clone)]
pub struct Checked {
    pub result: CheckResult,
    pub log: TestLog,
}

impl PlannedCheck {
    fn new(check: &Check, kind: CheckKind) -> Self {
        let (name, argv) = (check.name.clone(), check.argv.clone());
        let timeout = Duration::from_secs_f64(check.timeout_seconds);
        Self { name, kind, is_optimized: false, argv, timeout }
    }

    /// Its result, until it has passed.
    pub fn failed(&self) -> CheckResult {
        let profile = if self.is_optimized { " (optimized)" } else { "" };
        CheckResult {
            name: format!("{}{profile}", self.name),
            argv: self.argv.clone(),
            is_final: self.kind == CheckKind::Final,
            ..CheckResult::default()
        }
    }
}

/// The checks that `standard` calls for.
pub fn planned(
    setup: &Setup,
    standard: Standard,
    checkout: &Checkout,
) -> Result<Vec<PlannedCheck>> {
    let finals = &setup.job.final_checks;
    let (checks, kind) = match standard {
        Standard::Search => (visible(setup, checkout)?, CheckKind::Visible),
        Standard::Gate(_) if !standard.is_first_shard() || standard.measures_noise() => {
            return Ok(Vec::new());
        }
        // The gate withholds nothing.
        Standard::Gate(_) => {
            ([visible(setup, checkout)?, finals.clone()].concat(), CheckKind::Visible)
        }
        // Withheld tests that no final check names are still found by the ordinary checks.
        Standard::Holdout if finals.is_empty() && setup.withholds => {
            (visible(setup, checkout)?, CheckKind::Final)
        }
        Standard::Holdout => (finals.clone(), CheckKind::Final),
    };
    Ok(checks.iter().map(|check| PlannedCheck::new(check, kind)).collect())
}

/// The job's checks, or `cargo test` on the selected packages.
fn visible(setup: &Setup, checkout: &Checkout) -> Result<Vec<Check>> {
    if let Some(checks) = &setup.job.checks {
        return Ok(checks.clone());
    }
    let argv = CargoCommand::new(Subcommand::Test, checkout.cargo()?.arguments()).argv();
    // A suite that nobody gave a limit may be a long one.
    Ok(vec![Check { name: "tests".to_owned(), argv, timeout_seconds: 4.0 * default_timeout() }])
}

/// Compiles what `check` will run.
pub fn compile(setup: &Setup, checkout: &Checkout, check: &PlannedCheck) -> Result<Built, Fault> {
    match CargoCommand::parse(&checkout.expand(&check.argv)).and_then(|it| it.compiling()) {
        Some(command) if checkout.project.is_some() => build(checkout, &command, setup.events),
        _ => Ok(Built::default()),
    }
}

/// Runs `check`, which has been compiled.
pub fn run(checkout: &Checkout, check: &PlannedCheck) -> Result<Checked> {
    let argv = checkout.expand(&check.argv);
    let step = match CargoCommand::parse(&argv) {
        Some(command) if command.subcommand.only_compiles() => Step::new(argv, Access::Build),
        Some(command) => Step::new(command.without_fail_fast().argv(), Access::Check),
        None => Step::new(argv, Access::Check),
    };
    let finished = checkout.run(&Step { timeout: check.timeout, merge_output: true, ..step })?;
    let mut log = TestLog::read(&finished.stdout, finished.succeeded());
    if !matches!(finished.ending, Ending::Exited(_)) {
        log.failed.insert(format!("the check {}", finished.ending));
    }
    let result = CheckResult {
        seconds: finished.wall.as_secs_f64(),
        passed_tests: log.passed_count,
        failed_tests: log.failed.iter().cloned().collect(),
        ..check.failed()
    };
    let result = if log.has_passed() {
        CheckResult { status: CheckStatus::Passed, ..result }
    } else {
        let output = format!("{}\n{}", finished.ending, without_passes(&finished.stdout));
        CheckResult { output: checkout.explain(&output), ..result }
    };
    Ok(Checked { result, log })
}

/// A long list of passing tests would crowd the failure out of the excerpt.
fn without_passes(output: &str) -> String {
    let is_pass = |line: &str| line.starts_with("test ") && line.ends_with(" ... ok");
    Vec::from_iter(output.lines().filter(|line| !is_pass(line))).join("\n")
}

/// Runs the baseline's checks on `candidate`. A person is told of every one that fails.
pub fn judge_all(baseline: &Baseline, candidate: &Checkout) -> Result<Evaluation, Stop> {
    let (setup, standard) = (&baseline.setup, baseline.standard);
    let mut found = Evaluation::default();
    for (check, reference) in planned(setup, standard, candidate)?.iter().zip(&baseline.references)
    {
        let built = compile(setup, candidate, check);
        let built =
            found.needs(built.map_err(|fault| Stop::unbuilt("it does not build", fault)))?;
        let stage = if check.kind == CheckKind::Final { " (final)" } else { "" };
        setup.events.status("Checking", &format!("{}{stage}", check.name));
        let checked = run(candidate, check)?;
        // A change is blamed only for what the baseline does now.
        let before = if reference.is_remembered && !checked.log.has_passed() {
            &baseline.run_again(&reference.check)?
        } else {
            &reference.log
        };
        found =
            found.join(Evaluation::of_build(&built)).join(judge(baseline, checked, Some(before)));
        if found.rejection.is_some() && standard.is_strict() {
            break;
        }
    }
    Evaluation::default().then(Ok(found))
}

/// Rejects a candidate for what it newly breaks. `before` is the same check on the baseline.
pub fn judge(baseline: &Baseline, checked: Checked, before: Option<&TestLog>) -> Evaluation {
    let result = match before {
        Some(before) => against(baseline, checked, before),
        None => checked.result,
    };
    let verdict = match result.status {
        CheckStatus::Failed => Evaluation::rejected(
            RejectionKind::Check,
            format!("the check `{}` failed", result.name),
        ),
        _ => Evaluation::default(),
    };
    let timings = Timings { check_seconds: result.seconds, ..Timings::default() };
    Evaluation { checks: vec![result], timings, ..verdict }
}

fn against(baseline: &Baseline, Checked { result, log }: Checked, before: &TestLog) -> CheckResult {
    let events = baseline.setup.events;
    let (already_failing, failed_tests): (Vec<_>, Vec<_>) =
        log.failed.iter().cloned().partition(|name| before.failed.contains(name));
    let result = CheckResult { already_failing, failed_tests, ..result };
    if !log.has_passed() {
        if before.has_passed() || !result.failed_tests.is_empty() {
            return result;
        }
        let help = result.output.lines().last().filter(|line| line.starts_with("help: "));
        let (check, help) = (result.name.clone(), help.unwrap_or_default().to_owned());
        Note::AlreadyFailing { check, help }.tell(events);
        return CheckResult { status: CheckStatus::AlreadyFailing, ..result };
    }
    let lost = log.lost_since(before);
    if lost.is_empty() {
        return result;
    }
    let note = Note::LostTests(lost.clone());
    if baseline.standard.is_strict() {
        let output = note.to_string();
        return CheckResult { status: CheckStatus::Failed, failed_tests: lost, output, ..result };
    }
    note.tell(events);
    result
}
