//! The unchanged project, built and checked.

use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use fs_err as fs;
use git2::Oid;

use super::checks::{self, PlannedCheck};
use super::hindrance::hindrance;
use super::test_log::TestLog;
use super::variant::Part;
use super::{Program, Runner, Standard, Suite, behaviour, constraints, suite};
use crate::behaviour::ProbeWriter;
use crate::checkout::{Checkout, Role, Setup, check_out};
use crate::failure::Fault;
use crate::files::{digest, write_atomically};
use crate::harness::Metrics;
use crate::job::{Benchmark, Job};
use crate::measure::Sample;
use crate::record::{BaselineFigure, CheckStatus, Why};
use crate::stats::median;

pub struct Baseline<'a> {
    pub setup: Setup<'a>,
    pub standard: Standard,
    pub checkout: Checkout,
    /// Every file of its tree.
    pub paths: Vec<String>,
    /// Empty if the standard has no benchmark.
    pub suite: Suite,
    /// One for each of the standard's checks, in their order.
    pub(super) references: Vec<Reference>,
    /// Why the suite is empty. It ends the run, unless the change brings benchmarks that run here.
    pub(super) why_no_suite: Option<anyhow::Error>,
    pub(super) behaviour: behaviour::Memory,
    /// The targets and ids of the benchmarks that are known to run no editable code.
    pub unrelated: OnceLock<Vec<(String, String)>>,
    /// Is asked for the probes that types cannot give.
    pub(super) probe_writer: Option<&'a dyn ProbeWriter>,
}

/// How a check went on the baseline.
pub(super) struct Reference {
    pub check: PlannedCheck,
    pub log: TestLog,
    /// It passed in an earlier run. What lies outside the tree may have broken it since.
    pub is_remembered: bool,
}

impl<'a> Baseline<'a> {
    /// Builds the benchmarks of `checkout`, and runs its checks.
    pub fn prepare(setup: Setup<'a>, standard: Standard, checkout: Checkout) -> Result<Self> {
        let preparing = Preparing { setup: &setup, standard, checkout: &checkout };
        let _building = setup.start_building("Building", preparing.name())?;
        let (suite, why_no_suite) = match standard.benchmark(setup.job) {
            Some(benchmark) => match preparing.suite(benchmark)? {
                Ok(suite) => (suite, None),
                Err(why) if standard.may_edit_benchmarks() => (Suite::default(), Some(why)),
                Err(why) => return Err(why),
            },
            None => (Suite::default(), None),
        };
        let checks = checks::planned(&setup, standard, &checkout)?;
        let references =
            checks.into_iter().map(|it| preparing.reference(it)).collect::<Result<_>>()?;
        let files = setup.slot.trees()?.files(checkout.tree)?;
        let paths = files.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        Ok(Self {
            setup,
            standard,
            checkout,
            paths,
            suite,
            references,
            why_no_suite,
            behaviour: behaviour::Memory::default(),
            probe_writer: None,
            unrelated: OnceLock::new(),
        })
    }

    pub fn with_probe_writer(self, probe_writer: Option<&'a dyn ProbeWriter>) -> Self {
        Self { probe_writer, ..self }
    }

    pub(super) fn part(&self) -> Part<'_> {
        Part { checkout: &self.checkout, suite: &self.suite }
    }

    fn preparing(&self) -> Preparing<'_> {
        Preparing { setup: &self.setup, standard: self.standard, checkout: &self.checkout }
    }

    /// Shows `tree` in the folder of `role`, on top of this baseline's builds.
    pub fn check_out(&self, role: Role, tree: Oid) -> Result<Checkout, Fault> {
        check_out(&self.setup, &self.checkout, role, tree)
    }

    /// Runs `check` on the baseline, whatever is remembered of it.
    pub(super) fn run_again(&self, check: &PlannedCheck) -> Result<TestLog> {
        self.preparing().run(check)
    }

    /// The error for something that failed on this baseline.
    pub(super) fn broken(&self, what: &str, command: &str, output: &str) -> anyhow::Error {
        self.preparing().broken(what, command, output)
    }

    /// Runs each benchmark on the baseline alone, which must meet the job's constraints.
    pub fn figures(&self) -> Result<Vec<BaselineFigure>> {
        let _alone = self.setup.start_measuring(self.preparing().name())?;
        let mut figures = Vec::new();
        for program in self.suite.programs.iter().filter(|program| !program.ids.is_empty()) {
            figures.extend(self.figures_of(program)?);
        }
        Ok(figures)
    }

    fn figures_of(&self, program: &Program) -> Result<Vec<BaselineFigure>> {
        let (job, mut runner) = (self.setup.job, Runner::new(program, &self.checkout));
        let broken = |id: &str, fault: Fault| {
            fault.or_error(|why| {
                let (summary, output) = why.split_once('\n').unwrap_or((&why, ""));
                self.broken(
                    &format!("before any edit, the benchmark `{id}` {summary}"),
                    &self.suite.command,
                    output,
                )
            })
        };
        let mut values = Vec::new();
        runner.start(None, 0).map_err(|fault| broken(&program.target, fault))?;
        for (position, id) in
            program.listed.iter().enumerate().filter(|(_, id)| program.ids.contains(id))
        {
            let samples = runner
                .rough_samples(position, job.repetitions as usize)
                .map_err(|fault| broken(id, fault))?;
            values.push((position, id, median(&Vec::from_iter(samples.iter().map(Sample::rate)))));
        }
        runner.hang_up();
        runner.finish().map_err(|fault| broken(&program.target, fault))?;

        let figure = |(position, id, value): (usize, &String, f64)| {
            let findings = &runner.findings[&position];
            require_constraints(&findings.metrics, job)
                .map_err(|why| broken(id, Fault::Project(why)))?;
            let (target, unit) =
                (program.target.clone(), findings.unit.clone().unwrap_or_default());
            Ok(BaselineFigure { id: id.clone(), target, unit, value })
        };
        values.into_iter().map(figure).collect()
    }
}

fn require_constraints(runs: &[Metrics], job: &Job) -> Result<(), String> {
    match constraints::hold(runs, &job.constraints)?.iter().find(|limit| !limit.satisfied) {
        Some(limit) => Err(format!(
            "breaks the constraint `{}` with {}; the search needs a baseline that meets it",
            limit.description, limit.worst
        )),
        None => Ok(()),
    }
}

/// What a baseline is made from.
struct Preparing<'a> {
    setup: &'a Setup<'a>,
    standard: Standard,
    checkout: &'a Checkout,
}

impl Preparing<'_> {
    fn name(&self) -> &'static str {
        match self.standard {
            Standard::Holdout => "the baseline, for final validation",
            _ => "the baseline",
        }
    }

    fn broken(&self, what: &str, command: &str, output: &str) -> anyhow::Error {
        if self.standard == Standard::Holdout && self.setup.withholds {
            let output = "Its output is not shown, since it could quote a withheld file.";
            return self.setup.broken(what, command, output);
        }
        let error = self.setup.broken(what, command, output);
        match hindrance(self.setup, self.checkout, output) {
            // The base may be sound, so the gate must not call it broken.
            Some(help) if !self.standard.is_strict() && output.contains(&help) => {
                anyhow!("{error}")
            }
            _ => error,
        }
    }

    /// The inner error says why the project has nothing to measure.
    fn suite(&self, benchmark: &Benchmark) -> Result<Result<Suite>> {
        if let Err(why) = suite::require_targets(self.checkout, benchmark) {
            return Ok(Err(why));
        }
        let command = suite::users_command(self.checkout, benchmark)?;
        Ok(match Fault::tolerate(Suite::build(self.setup, self.checkout, benchmark))? {
            Ok(suite) if suite.has_benchmarks() => Ok(suite),
            Ok(suite) => Err(self.why_empty(&suite, benchmark)),
            Err(why) => Err(self.broken("the baseline's benchmarks do not build", &command, &why)),
        })
    }

    fn why_empty(&self, suite: &Suite, benchmark: &Benchmark) -> anyhow::Error {
        if let Some((target, why)) = suite.broken.first() {
            let what = format!("the baseline's bench target {target} fails");
            return self.broken(&what, &suite.command, why);
        }
        if let Some(target) = suite.skipped.iter().find(|it| it.why == Why::UnknownHarness) {
            return anyhow!("nothing to measure: {} {}", target.target, target.detail);
        }
        match &benchmark.filter {
            Some(filter) => {
                anyhow!("nothing to measure: no benchmark id matches the filter `{filter}`")
            }
            None => anyhow!("nothing to measure: the baseline's bench targets list no benchmark"),
        }
    }

    /// A search runs every check anew, since it must not be paid for if one fails.
    fn reference(&self, check: PlannedCheck) -> Result<Reference> {
        let stored = fs::read(self.memory(&check)).unwrap_or_default();
        let remembered = serde_json::from_slice::<(String, TestLog)>(&stored).ok();
        match remembered {
            Some((key, log)) if key == self.key(&check) && !self.standard.is_strict() => {
                Ok(Reference { check, log, is_remembered: true })
            }
            _ => Ok(Reference { log: self.run(&check)?, check, is_remembered: false }),
        }
    }

    fn run(&self, check: &PlannedCheck) -> Result<TestLog> {
        let command = check.command()?;
        self.setup.events.status("Checking", &format!("the baseline: {}", check.name));
        checks::compile(self.setup, self.checkout, check).map_err(|fault| {
            fault.or_error(|why| self.broken("the baseline's tests do not build", &command, &why))
        })?;
        let checked = checks::run(self.setup, self.checkout, check)?;
        let has_passed = checked.result.status == CheckStatus::Passed;
        // Only a pass is remembered, so that one unlucky failure cannot excuse later ones.
        let memory = has_passed.then(|| (self.key(check), &checked.log));
        write_atomically(&self.memory(check), serde_json::to_vec(&memory)?)?;
        if !has_passed && self.standard.is_strict() {
            let what = format!("the check `{}` fails before any edit", check.name);
            return Err(self.broken(&what, &command, &checked.result.output));
        }
        if self.standard.is_strict()
            && let Some(error) = checks::missed_tests(self.checkout, check, &checked.log)
        {
            return Err(error);
        }
        Ok(checked.log)
    }

    fn memory(&self, check: &PlannedCheck) -> std::path::PathBuf {
        self.checkout.record(&format!("check-{}", &digest(&check.name)[..12]))
    }

    fn key(&self, check: &PlannedCheck) -> String {
        let Setup { job, folder, .. } = self.setup;
        digest(format!("{}{check:?}{:?}{folder:?}", self.checkout.tree, job.sandbox))
    }
}
