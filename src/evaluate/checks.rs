//! Runs the job's correctness commands, and holds each against its run on the baseline.

use std::time::Duration;

use anyhow::{Result, anyhow};

use super::evidence::Stop;
use super::gate_check::{self, Ruling};
use super::hindrance::hindrance;
use super::test_log::{Runner, TestLog};
use super::{Baseline, Standard, Suite};
use crate::cargo::{CargoCommand, Subcommand, file_with_a_test};
use crate::checkout::{Access, Built, Checkout, Setup, Step, build};
use crate::failure::Fault;
use crate::files::write_atomically;
use crate::job::{Check, default_timeout};
use crate::note::Note;
use crate::record::{CheckResult, CheckStatus, Evaluation, RejectionKind, Timings};
use crate::text::first_names;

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

    /// As a shell would take it.
    pub fn command(&self) -> Result<String> {
        Ok(shlex::try_join(self.argv.iter().map(String::as_str))?)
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

/// The job's checks, or `cargo test` on the selected packages and on each tested companion.
fn visible(setup: &Setup, checkout: &Checkout) -> Result<Vec<Check>> {
    if let Some(checks) = &setup.job.checks {
        return Ok(checks.clone());
    }
    let test = |name: String, arguments: &[String]| {
        let argv = CargoCommand::new(Subcommand::Test, arguments).argv();
        // A suite that nobody gave a limit may be a long one.
        Check { name, argv, timeout_seconds: 4.0 * default_timeout() }
    };
    let project = checkout.cargo()?;
    let mut checks = vec![test("tests".to_owned(), &project.arguments())];
    for companion in &project.companions.tested {
        checks.push(test(format!("tests of {}", companion.name), &companion.arguments));
    }
    Ok(checks)
}

/// Compiles what `check` will run.
pub fn compile(setup: &Setup, checkout: &Checkout, check: &PlannedCheck) -> Result<Built, Fault> {
    match CargoCommand::parse(&checkout.expand(&check.argv)).and_then(|it| it.compiling()) {
        Some(command) if checkout.project.is_some() => build(checkout, &command, setup.events),
        _ => Ok(Built::default()),
    }
}

/// Compiles what the search's checks will run in `candidate`, or with none, its benchmarks.
pub fn compile_checks(baseline: &Baseline, candidate: &Checkout) -> Result<(), Fault> {
    let (setup, mut has_compiled) = (&baseline.setup, false);
    for check in planned(setup, Standard::Search, candidate)? {
        has_compiled |= !compile(setup, candidate, &check)?.artifacts.is_empty();
    }
    if !has_compiled {
        Suite::build(setup, candidate, &setup.job.benchmark)?;
    }
    Ok(())
}

/// Runs `check`, which has been compiled.
pub fn run(setup: &Setup, checkout: &Checkout, check: &PlannedCheck) -> Result<Checked> {
    let (runner, step) = step(checkout, checkout.expand(&check.argv))?;
    let finished = checkout.run(&Step { timeout: check.timeout, merge_output: true, ..step })?;
    let log = TestLog::read(runner, &finished.stdout, &finished.ending);
    let result = CheckResult {
        seconds: finished.wall.as_secs_f64(),
        passed_tests: log.passed_count,
        failed_tests: log.failed.iter().cloned().collect(),
        flaky_tests: log.retried.iter().cloned().collect(),
        ..check.failed()
    };
    if log.has_passed() {
        return Ok(Checked { result: CheckResult { status: CheckStatus::Passed, ..result }, log });
    }
    let early = if log.ended_early { ", and a test program ended before its summary" } else { "" };
    let output = format!("{}{early}\n{}", finished.ending, without_passes(&finished.stdout));
    let log = TestLog { hindrance: hindrance(setup, checkout, &output), ..log };
    Ok(Checked { result: CheckResult { output: checkout.explain(&output), ..result }, log })
}

/// Runs `check` once more. Compiling restores what its build scripts wrote in the tree.
pub fn run_anew(setup: &Setup, checkout: &Checkout, check: &PlannedCheck) -> Result<Checked> {
    compile(setup, checkout, check).map_err(|fault| {
        fault.or_error(|why| anyhow!("the check `{}` built once, and not again\n{why}", check.name))
    })?;
    run(setup, checkout, check)
}

fn step(checkout: &Checkout, argv: Vec<String>) -> Result<(Runner, Step)> {
    let Some(command) = CargoCommand::parse(&argv) else {
        return Ok((Runner::Other, Step::new(argv, Access::Check)));
    };
    let command = command.reporting_every_test();
    Ok(match command.subcommand {
        Subcommand::Test => (Runner::CargoTest, Step::new(command.argv(), Access::Check)),
        Subcommand::Nextest => (Runner::Nextest, nextest_step(checkout, command)?),
        other if other.only_compiles() => (Runner::Other, Step::new(argv, Access::Build)),
        _ => (Runner::Other, Step::new(argv, Access::Check)),
    })
}

/// nextest keeps its store in the workspace's `target/`, whatever `CARGO_TARGET_DIR` says.
fn nextest_step(checkout: &Checkout, mut command: CargoCommand) -> Result<Step> {
    let store = toml::Value::from(checkout.expand(&["{scratch}/nextest".to_owned()]).concat());
    let settings = checkout.record("nextest.toml");
    write_atomically(&settings, format!("store.dir = {store}\n"))?;
    command.options.insert(0, format!("--tool-config-file=step-engineer:{}", settings.display()));
    Ok(Step { read: vec![settings], ..Step::new(command.argv(), Access::Check) })
}

/// A long list of passing tests would crowd the failure out of the excerpt.
fn without_passes(output: &str) -> String {
    let is_pass = |line: &str| {
        (line.starts_with("test ") && line.ends_with(" ... ok"))
            || ["PASS [", "SKIP ["].iter().any(|status| line.trim_start().starts_with(status))
    };
    Vec::from_iter(output.lines().filter(|line| !is_pass(line))).join("\n")
}

/// The error for a check that passed with `log` and ran no test, though the project has some.
pub fn missed_tests(
    checkout: &Checkout,
    check: &PlannedCheck,
    log: &TestLog,
) -> Option<anyhow::Error> {
    let runs_tests = CargoCommand::parse(&check.argv)?.runs_tests();
    if !runs_tests || log.passed_count > 0 || log.has_own_harness {
        return None;
    }
    let project = checkout.project.as_ref()?;
    let file = project.relative(file_with_a_test(project, &check.argv)?)?;
    Some(anyhow!(
        "the check `{}` ran no test, though {} has some\nhelp: select them with `--workspace`, \
         `-p` or `--features`, or give step.toml `checks` that run them",
        check.name,
        file.display()
    ))
}

/// Runs the baseline's checks on `candidate`. A person is told of every one that fails.
pub fn judge_all(baseline: &Baseline, candidate: &Checkout) -> Result<Evaluation, Stop> {
    let (setup, standard) = (&baseline.setup, baseline.standard);
    let (mut found, mut blindness) = (Evaluation::default(), None);
    for (check, reference) in planned(setup, standard, candidate)?.iter().zip(&baseline.references)
    {
        let built = compile(setup, candidate, check);
        let built =
            found.needs(built.map_err(|fault| Stop::unbuilt("it does not build", fault)))?;
        let stage = if check.kind == CheckKind::Final { " (final)" } else { "" };
        setup.events.status("Checking", &format!("{}{stage}", check.name));
        let checked = run(setup, candidate, check)?;
        found = found.join(Evaluation::of_build(&built));
        if standard.is_strict() {
            found = found.then(Ok(judge(baseline, checked, Some(&reference.log))))?;
            continue;
        }
        match gate_check::judge(baseline, reference, candidate, check, checked)? {
            Ruling::Judged(result) => found = found.join(evidence(result)),
            Ruling::Blind(error) => blindness = blindness.or(Some(error)),
        }
    }
    // What another check has proved against the change stands.
    let found = Evaluation::default().then(Ok(found))?;
    blindness.map_or(Ok(found), |error| Err(error.into()))
}

/// Rejects a proposer's candidate for what it breaks. `before` is the same check on the baseline.
/// It gets no second run, since a fault that shows only at times would then be accepted.
pub fn judge(baseline: &Baseline, checked: Checked, before: Option<&TestLog>) -> Evaluation {
    let Checked { result, log } = checked;
    if !log.retried.is_empty() {
        let output =
            format!("These tests passed only on a retry: {}", first_names(&result.flaky_tests));
        return evidence(CheckResult { status: CheckStatus::Failed, output, ..result });
    }
    evidence(match before {
        Some(before) => against(baseline, result, &log, before),
        None => result,
    })
}

fn evidence(result: CheckResult) -> Evaluation {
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

/// A search's baseline passes its checks, so `before` can fail only in the audit's profile.
fn against(
    baseline: &Baseline,
    result: CheckResult,
    log: &TestLog,
    before: &TestLog,
) -> CheckResult {
    if log.has_passed() {
        let lost = log.lost_since(before);
        if lost.is_empty() {
            return result;
        }
        let output = Note::LostTests(lost.clone()).to_string();
        return CheckResult { status: CheckStatus::Failed, failed_tests: lost, output, ..result };
    }
    let (already_failing, failed_tests): (Vec<_>, Vec<_>) =
        log.failed.iter().cloned().partition(|name| before.failed.contains(name));
    let result = CheckResult { already_failing, failed_tests, ..result };
    let is_old = result.failed_tests.is_empty() && log.breakdowns.is_subset(&before.breakdowns);
    if before.has_passed() || !is_old {
        return result;
    }
    Note::AlreadyFailing { check: result.name.clone() }.tell(baseline.setup.events);
    CheckResult { status: CheckStatus::AlreadyFailing, ..result }
}
