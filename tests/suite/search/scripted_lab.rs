//! A lab that reads a candidate's score from its text, so that rules can be tested without timing.
//!
//! The number after `COST: u32 = ` in `src/lib.rs` is the benchmark's figure. It starts at 100.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use step_engineer::job::Job;
use step_engineer::record::{
    BaselineFigure, BenchmarkResult, CheckResult, Evaluation, EventKind, RejectionKind, Verdict,
};
use step_engineer::search::{
    Briefing, Edits, Fix, Lab, ModelProposer, Operator, Outcome, Profile, Proposer, Search,
};
use tokio_util::sync::CancellationToken;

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
    pub(crate) time: Duration,
    pub(crate) operator: Option<Box<dyn Operator>>,
    pub(crate) cancel: CancellationToken,
    pub(crate) evaluated: Mutex<Vec<Edits>>,
    pub(crate) saved: Mutex<Vec<f64>>,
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
            time: Duration::from_secs(600),
            operator: None,
            cancel: CancellationToken::new(),
            evaluated: Mutex::default(),
            saved: Mutex::default(),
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
        self.saved.lock().unwrap().clone()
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
        let (id, target, unit) = ("speed".to_owned(), "lab/speed".to_owned(), "ns".to_owned());
        vec![BaselineFigure { id, target, unit, value: 100.0 }]
    }

    fn benchmark_sources(&self) -> Vec<String> {
        vec!["benches/speed.rs".to_owned()]
    }

    fn evaluate(&self, edits: &Edits, _: Instant) -> Result<Option<Evaluation>> {
        let text = String::from_utf8_lossy(edits.get(LIB).unwrap_or(&self.files[LIB]));
        anyhow::ensure!(!text.contains("BREAK_THE_LAB"), "the disk is full");
        if text.contains("OUTLAST_THE_DEADLINE") {
            return Ok(None);
        }
        let mut evaluated = self.evaluated.lock().unwrap();
        evaluated.push(edits.clone());
        let mut evaluation = Evaluation { tree: evaluated.len().to_string(), ..Default::default() };
        let digits = text.split_once("COST: u32 = ").and_then(|(_, rest)| rest.split_once(';'));
        let Some(cost) = digits.and_then(|(digits, _)| digits.parse::<f64>().ok()) else {
            evaluation.reject(RejectionKind::Build, "it does not build\nerror[E0425]: no COST");
            return Ok(Some(evaluation));
        };
        if cost == 0.0 {
            let output =
                "test fine ... ok\n".repeat(900) + "thread 'sums' panicked at a.rs:1:\nleft: 0";
            evaluation.checks.push(CheckResult { output, ..Default::default() });
            evaluation.reject(RejectionKind::Check, "check `tests` failed");
        }
        let change = cost / 100.0 - 1.0;
        evaluation.set_benchmarks(vec![BenchmarkResult {
            id: "speed".to_owned(),
            unit: "ns".to_owned(),
            baseline: 100.0,
            candidate: cost,
            change,
            interval: [change - 0.01, change + 0.01],
            verdict: match cost {
                ..97.0 => Verdict::Improved,
                103.0.. => Verdict::Regressed,
                _ => Verdict::Unchanged,
            },
            ..Default::default()
        }]);
        Ok(Some(evaluation))
    }

    fn save_best(&self, _: &Edits, evaluation: &Evaluation) -> Result<()> {
        self.saved.lock().unwrap().push(evaluation.benchmarks[0].candidate);
        Ok(())
    }

    fn lint(&self, edits: &Edits, _: &[&str], _: Instant) -> Result<Result<Vec<Fix>, String>> {
        Ok(Ok(if edits.is_empty() { self.fixes.clone() } else { Vec::new() }))
    }

    fn root_manifest(&self) -> Option<(String, String)> {
        Some(("Cargo.toml".to_owned(), "[workspace]\n".to_owned()))
    }

    fn profile(&self, _: &Edits, _: Option<&str>, _: Instant) -> Result<Result<Profile, String>> {
        Ok(self.profile.clone().ok_or("no profiler is installed".to_owned()))
    }
}
