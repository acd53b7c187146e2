//! The evidence about one candidate.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Behaviour, BehaviourVerdict, BenchmarkResult, Flag, Unmeasured};

/// The harness's word on a benchmark, a candidate or a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Improved,
    Regressed,
    Unchanged,
    /// Time ran out first, nothing was measured, or small losses outweigh a gain.
    #[default]
    Inconclusive,
    /// Some benchmarks improved and some regressed.
    Mixed,
    /// It did not build, failed a check or a constraint, or broke a guard.
    Rejected,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Improved => "improved",
            Self::Regressed => "regressed",
            Self::Unchanged => "unchanged",
            Self::Inconclusive => "inconclusive",
            Self::Mixed => "mixed",
            Self::Rejected => "rejected",
        }
    }
}

/// One candidate, built, checked and measured against the baseline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evaluation {
    /// The id of the candidate's git tree.
    pub tree: String,
    /// The proposer's own words for it.
    #[serde(default)]
    pub idea: String,
    pub verdict: Verdict,
    /// Present exactly when the verdict is `rejected`.
    pub rejection: Option<Rejection>,
    pub guards: Vec<GuardFinding>,
    pub checks: Vec<CheckResult>,
    /// Null if the job, or the pipeline, does not compare behaviour, or if it never came to that.
    pub behaviour: Option<Behaviour>,
    pub constraints: Vec<ConstraintResult>,
    /// Regressions first.
    pub benchmarks: Vec<BenchmarkResult>,
    pub unmeasured: Vec<Unmeasured>,
    /// The gain over all benchmarks, as a geometric mean. Positive is better. A change that noise
    /// could explain counts as none.
    pub relative_improvement: f64,
    /// The half-width of the interval around `relative_improvement`.
    pub uncertainty: f64,
    /// The packages that cargo compiled for this candidate.
    pub recompiled: Vec<String>,
    pub timings: Timings,
}

/// The least gain, and the greatest loss, of a trade-off. The gain must also be thrice the loss.
const TRADE_OFF_GAIN: f64 = 0.15;
const TRADE_OFF_LOSS: f64 = 0.15;

impl Evaluation {
    /// The benchmark that got worst, among those that are slower or may be.
    pub fn worst_loss(&self) -> Option<&BenchmarkResult> {
        let is_loss = |it: &&BenchmarkResult| {
            it.verdict == Verdict::Regressed || it.flags.contains(&Flag::MayBeSlower)
        };
        self.benchmarks.iter().filter(is_loss).min_by(|a, b| a.gain().total_cmp(&b.gain()))
    }

    /// Whether only a small loss keeps a large gain from being a win.
    pub fn is_trade_off(&self) -> bool {
        let wins = self.benchmarks.iter().filter(|it| it.verdict == Verdict::Improved);
        let gain = wins.map(BenchmarkResult::gain).fold(0.0, f64::max);
        let is_small = |it: &BenchmarkResult| -it.gain() <= TRADE_OFF_LOSS.min(gain / 3.0);
        self.rejection.is_none()
            && self.relative_improvement > 0.0
            && gain >= TRADE_OFF_GAIN
            && self.worst_loss().is_some_and(is_small)
    }

    pub(crate) fn has_unchecked_behaviour(&self) -> bool {
        self.behaviour.as_ref().is_some_and(|it| it.verdict == BehaviourVerdict::Unchecked)
    }
}

/// Why a candidate was rejected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rejection {
    pub kind: RejectionKind,
    /// The first line sums it up. Later lines may quote the project's output, such as compiler errors.
    pub message: String,
}

impl Rejection {
    /// The first line of the message.
    pub fn summary(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    /// The lines after the first.
    pub fn detail(&self) -> &str {
        self.message.split_once('\n').map_or("", |(_, rest)| rest)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RejectionKind {
    Guard,
    Build,
    Check,
    /// The old and the new code differ on an input.
    Behaviour,
    /// Nothing but the proposer's own checks and the benchmarks has run some changed code.
    Unchecked,
    /// A benchmark failed, or gave a missing, non-finite or implausible figure.
    Measurement,
    Constraint,
}

/// One use of something that a guard rule looks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GuardFinding {
    /// The rule's name, as a job's `allow` list spells it.
    pub rule: String,
    /// Relative to the repository's root. Empty for a finding about the whole candidate.
    pub path: String,
    pub line: Option<usize>,
    pub message: String,
    pub action: GuardAction,
}

impl GuardFinding {
    /// Such as `src/lib.rs:12`.
    pub fn place(&self) -> String {
        self.line.map_or_else(|| self.path.clone(), |line| format!("{}:{line}", self.path))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GuardAction {
    /// It rejects the candidate.
    Blocked,
    /// The job allows this rule by name.
    Allowed,
    /// A note for the reviewer: a person wrote the change, or the evidence is incomplete.
    Noted,
}

/// One correctness command, run on a candidate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CheckResult {
    pub name: String,
    pub argv: Vec<String>,
    /// Whether it is one of the job's `final_checks`.
    pub is_final: bool,
    pub status: CheckStatus,
    pub seconds: f64,
    pub passed_tests: usize,
    /// Tests that the change broke, or that passed on the baseline and were not seen to pass.
    pub failed_tests: Vec<String>,
    /// Tests that fail on the baseline too.
    pub already_failing: Vec<String>,
    /// Tests that both failed and passed with the same code. A crash or a limit that came and went is here too.
    #[serde(default)]
    pub flaky_tests: Vec<String>,
    /// An excerpt of at most 16 KiB, if a run of it failed. Always empty for a final check of `optimize`,
    /// because it could quote a withheld file.
    pub output: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Passed,
    #[default]
    Failed,
    /// It fails on the baseline in the same way, so it does not count against the change.
    AlreadyFailing,
}

/// One of the job's limits, held against every repetition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConstraintResult {
    /// As a person would write it, such as `recall >= 0.95`.
    pub description: String,
    /// The value closest to breaking the limit, or furthest past it.
    pub worst: f64,
    pub satisfied: bool,
}

/// Where an evaluation's time went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timings {
    pub build_seconds: f64,
    pub check_seconds: f64,
    /// Building the probes included.
    #[serde(default)]
    pub behaviour_seconds: f64,
    /// Relinking included.
    pub measure_seconds: f64,
}
