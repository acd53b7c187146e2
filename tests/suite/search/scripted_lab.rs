//! A lab that reads a candidate's speed from its text, so that rules can be tested without timing.
//!
//! The number after `COST: u32 = ` in `src/lib.rs` is the true figure of the first benchmark, and
//! that after `COST_7: f64 = ` of benchmark 7. All start at 100. The real schedule measures them,
//! on a seeded fake machine with noise.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use step_engineer::Fault;
use step_engineer::files::digest;
use step_engineer::job::Job;
use step_engineer::measure::Plan;
use step_engineer::record::{
    BaselineFigure, BenchmarkResult, CheckResult, Evaluation, EventKind, RejectionKind, Sides, Unit,
};
use step_engineer::search::{
    Briefing, Edits, Fix, Lab, ModelProposer, Operator, Outcome, Patch, Profile, Proposer, Search,
};
use step_engineer::stats::Thresholds;
use tokio_util::sync::CancellationToken;

use crate::fake_machine::{Conditions, FakeMachine, Work, default_plan};
use crate::provider::scripted::{Received, ScriptedServer, Turn};

pub(crate) const LIB: &str = "src/lib.rs";

pub(crate) fn source(cost: u32) -> String {
    format!("pub const COST: u32 = {cost};\n")
}

/// A reply that tries the candidate with this cost.
pub(crate) fn propose(cost: u32) -> Turn {
    Turn::write_and_evaluate(LIB, &source(cost))
}

/// A search's inputs, and what it did with them.
pub(crate) struct ScriptedLab {
    pub(crate) job: Job,
    pub(crate) files: Edits,
    pub(crate) profile: Option<Profile>,
    /// What clippy suggests for the baseline.
    pub(crate) fixes: Vec<Fix>,
    pub(crate) briefing: Briefing,
    pub(crate) attempts: usize,
    pub(crate) benchmarks: usize,
    pub(crate) machine: Conditions,
    pub(crate) time: Duration,
    pub(crate) operator: Option<Box<dyn Operator>>,
    pub(crate) cancel: CancellationToken,
    pub(crate) evaluated: Mutex<Vec<Edits>>,
    pub(crate) events: Mutex<Vec<EventKind>>,
}

impl ScriptedLab {
    pub(crate) fn new() -> Self {
        let lab = Self {
            job: Job::default(),
            files: Edits::new(),
            profile: None,
            fixes: Vec::new(),
            briefing: Briefing::default(),
            attempts: 1,
            benchmarks: 12,
            machine: Conditions { noise: 0.005, seed: 1, ..Conditions::default() },
            time: Duration::from_secs(600),
            operator: None,
            cancel: CancellationToken::new(),
            evaluated: Mutex::default(),
            events: Mutex::default(),
        };
        lab.with_file(LIB, &source(100)).with_file("benches/speed.rs", "fn the_benchmark() {}\n")
    }

    pub(crate) fn with_file(mut self, path: &str, text: &str) -> Self {
        self.files.insert(path.to_owned(), text.into());
        self
    }

    pub(crate) fn search(&self, proposer: &dyn Proposer) -> Result<Outcome> {
        let search = Search {
            job: &self.job,
            lab: self,
            events: &|event| self.events.lock().unwrap().push(event),
            cancel: &self.cancel,
            deadline: Instant::now() + self.time,
            attempts: self.attempts,
            operator: self.operator.as_deref(),
            briefing: self.briefing.clone(),
        };
        search.run(proposer)
    }

    pub(crate) fn talk_to(&self, server: &ScriptedServer) -> Result<Outcome> {
        self.search(&ModelProposer::new(&server.endpoint(&[]))?)
    }

    pub(crate) fn replay(&self, turns: impl IntoIterator<Item = Turn>) -> (Outcome, Vec<Received>) {
        let server = ScriptedServer::start(turns);
        (self.talk_to(&server).unwrap(), server.requests())
    }

    pub(crate) fn evaluated(&self) -> Vec<Edits> {
        self.evaluated.lock().unwrap().clone()
    }

    /// The cost of each candidate that was saved as the best.
    pub(crate) fn saved(&self) -> Vec<f64> {
        let events = self.events.lock().unwrap();
        let cost = |event: &EventKind| match event {
            EventKind::BestSaved { patch, .. } => number_after(patch, "COST: u32 = "),
            _ => None,
        };
        events.iter().filter_map(cost).collect()
    }

    fn measure(
        &self,
        figure: BaselineFigure,
        cost: f64,
        rivals: &[BenchmarkResult],
        mut random: fastrand::Rng,
    ) -> BenchmarkResult {
        let rival = rivals.iter().find(|rival| rival.id == figure.id);
        let plan = Plan {
            thresholds: Thresholds::of(&self.job),
            suite_size: self.benchmarks,
            ..default_plan(random.u64(..))
        };
        let work = Sides::new(100.0, cost).map(|nanoseconds| Work::of(nanoseconds / 1e9));
        let found = FakeMachine::new(work, Conditions { seed: random.u64(..), ..self.machine })
            .compare(&plan, Some(rival.map_or(0.0, BenchmarkResult::gain)));
        BenchmarkResult {
            id: figure.id,
            target: figure.target,
            baseline: found.figures.baseline * 1e9,
            candidate: found.figures.candidate * 1e9,
            change: found.change.estimate,
            interval: found.change.interval,
            verdict: found.verdict,
            ..Default::default()
        }
    }

    pub(crate) fn event_log(&self) -> String {
        serde_json::to_string(&*self.events.lock().unwrap()).unwrap()
    }
}

impl Lab for ScriptedLab {
    fn files(&self) -> Vec<String> {
        self.files.keys().cloned().collect()
    }

    fn read(&self, path: &str) -> Result<Vec<u8>> {
        Ok(self.files[path].clone())
    }

    fn may_edit(&self, path: &str) -> Result<(), String> {
        path.starts_with("src/").then_some(()).ok_or(format!("{path} is not editable"))
    }

    fn baseline(&self) -> Vec<BaselineFigure> {
        let figure = |number| BaselineFigure {
            id: if number == 0 { "speed".to_owned() } else { format!("other {number}") },
            target: "lab/speed".to_owned(),
            unit: Unit::Nanoseconds,
            value: 100.0,
        };
        (0..self.benchmarks).map(figure).collect()
    }

    fn benchmark_sources(&self) -> Vec<String> {
        vec!["benches/speed.rs".to_owned()]
    }

    fn patch(&self, edits: &Edits) -> Result<Patch> {
        let text = edits.values().map(|file| String::from_utf8_lossy(file)).collect();
        Ok(Patch { tree: digest(format!("{edits:?}")), text })
    }

    fn evaluate(
        &self,
        edits: &Edits,
        rivals: &[BenchmarkResult],
        _: Instant,
    ) -> Result<Option<Evaluation>> {
        let text = String::from_utf8_lossy(edits.get(LIB).unwrap_or(&self.files[LIB]));
        anyhow::ensure!(!text.contains("BREAK_THE_LAB"), "the disk is full");
        if text.contains("OUTLAST_THE_DEADLINE") {
            return Ok(None);
        }
        self.evaluated.lock().unwrap().push(edits.clone());
        let tree = self.patch(edits)?.tree;
        let evaluation = match number_after(&text, "COST: u32 = ") {
            None => Evaluation::rejected(
                RejectionKind::Build,
                "it does not build\nerror[E0425]: no COST",
            ),
            Some(0.0) => {
                let output =
                    "test fine ... ok\n".repeat(900) + "thread 'sums' panicked at a.rs:1:\nleft: 0";
                let checks = vec![CheckResult { output, ..Default::default() }];
                Evaluation {
                    checks,
                    ..Evaluation::rejected(RejectionKind::Check, "check `tests` failed")
                }
            }
            Some(first) => {
                let mut random = fastrand::Rng::with_seed(
                    self.machine.seed ^ u64::from_str_radix(&tree[..16], 16)?,
                );
                let measure = |(number, figure)| {
                    let cost =
                        number_after(&text, &format!("COST_{number}: f64 = ")).unwrap_or(100.0);
                    self.measure(
                        figure,
                        if number == 0 { first } else { cost },
                        rivals,
                        random.fork(),
                    )
                };
                Evaluation::measured(self.baseline().into_iter().enumerate().map(measure).collect())
            }
        };
        Ok(Some(Evaluation { tree, ..evaluation }))
    }

    fn lint(&self, edits: &Edits, _: &[&str], _: Instant) -> Result<Vec<Fix>, Fault> {
        Ok(if edits.is_empty() { self.fixes.clone() } else { Vec::new() })
    }

    fn root_manifest(&self) -> Option<(String, String)> {
        Some(("Cargo.toml".to_owned(), "[workspace]\n".to_owned()))
    }

    fn profile(&self, _: &Edits, _: Option<&str>, _: Instant) -> Result<Profile, Fault> {
        self.profile.clone().ok_or(Fault::Project("no profiler is installed".to_owned()))
    }
}

fn number_after(text: &str, start: &str) -> Option<f64> {
    text.split_once(start)?.1.split_once(';')?.0.parse().ok()
}
