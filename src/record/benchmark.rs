//! The evidence about one benchmark.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Unit, Verdict};

/// Stands for every benchmark of a target.
const WHOLE_TARGET: &str = "*";

/// One side of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Baseline,
    Candidate,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Baseline, Self::Candidate];

    pub fn other(self) -> Self {
        if self == Self::Baseline { Self::Candidate } else { Self::Baseline }
    }
}

/// One value for each side of a comparison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sides<T> {
    pub baseline: T,
    pub candidate: T,
}

impl<T> Sides<T> {
    pub fn new(baseline: T, candidate: T) -> Self {
        Self { baseline, candidate }
    }

    pub fn of(mut value: impl FnMut(Side) -> T) -> Self {
        Self::new(value(Side::Baseline), value(Side::Candidate))
    }

    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Sides<U> {
        Sides::new(convert(self.baseline), convert(self.candidate))
    }

    pub fn as_ref(&self) -> Sides<&T> {
        Sides::new(&self.baseline, &self.candidate)
    }

    pub fn on(&self, side: Side) -> &T {
        if side == Side::Baseline { &self.baseline } else { &self.candidate }
    }

    pub fn on_mut(&mut self, side: Side) -> &mut T {
        if side == Side::Baseline { &mut self.baseline } else { &mut self.candidate }
    }
}

/// Names one benchmark of a project. Two targets may use the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BenchmarkId<'a> {
    pub target: &'a str,
    pub id: &'a str,
}

impl BenchmarkId<'_> {
    /// A name that is unique among benchmarks of `targets`.
    pub fn label<'t>(self, targets: impl IntoIterator<Item = &'t String>) -> String {
        let is_alone = targets.into_iter().all(|target| target == self.target);
        if is_alone { self.id.to_owned() } else { format!("{} {}", self.target, self.id) }
    }
}

/// One benchmark, compared between the baseline and a candidate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BenchmarkResult {
    /// The harness's own id. It is unique within `target`.
    pub id: String,
    /// `package/bench-target`, or the name of an argv benchmark.
    pub target: String,
    /// `ns`, `s`, `instructions`, or the name of a custom unit or metric.
    #[schemars(with = "String")]
    pub unit: Unit,
    pub higher_is_better: bool,
    pub baseline: f64,
    pub candidate: f64,
    /// `(candidate - baseline) / |baseline|`.
    pub change: f64,
    /// The 95% confidence interval of `change`.
    pub interval: [f64; 2],
    pub verdict: Verdict,
    pub method: Method,
    /// How many code layouts of each side were timed.
    pub layouts: usize,
    pub pairs: Vec<Pair>,
    pub resources: Sides<Resources>,
    pub flags: Vec<Flag>,
}

impl BenchmarkResult {
    pub fn key(&self) -> BenchmarkId<'_> {
        BenchmarkId { target: &self.target, id: &self.id }
    }

    /// Its id, after its target if `all` have several.
    pub fn label(&self, all: &[Self]) -> String {
        self.key().label(all.iter().map(|it| &it.target))
    }

    pub(crate) fn without_pairs(&self) -> Self {
        Self { pairs: Vec::new(), ..self.clone() }
    }

    /// The change, signed so that positive is better.
    pub fn gain(&self) -> f64 {
        if self.higher_is_better { self.change } else { -self.change }
    }

    /// How far the interval reaches on each side of its middle.
    pub fn half_width(&self) -> f64 {
        (self.interval[1] - self.interval[0]) / 2.0
    }
}

/// How a benchmark's verdict was reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// Interleaved process pairs.
    #[default]
    Paired,
    /// The two executables load the same bytes, so one run gave both figures.
    Identical,
    /// It uses no code or data that changed, so one run gave both figures.
    NotReached,
}

/// The figures of two processes that took turns.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pair {
    pub baseline: f64,
    pub candidate: f64,
    /// Pairs with the same number ran in the same code layouts.
    pub layout: usize,
}

/// What a benchmark's processes used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resources {
    /// CPU time for each iteration, over all threads. For an argv benchmark, for the whole command.
    pub cpu_seconds: f64,
    pub peak_memory_bytes: u64,
    /// Set-up and warm-up, which the figure for an iteration leaves out.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub one_time_seconds: f64,
}

fn is_zero(seconds: &f64) -> bool {
    *seconds == 0.0
}

/// Something that a reader must know to trust a benchmark's figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Flag {
    ChangedInput,
    ConstantFolding,
    ConstantInput,
    FixedLayout,
    /// Only in runs that an earlier release stored.
    OccasionalWork,
    FewIterations,
    Final,
    MayBeSlower,
    Unsettled,
    OneTimeCost,
    Unrelated,
}

impl Flag {
    /// One sentence for a report.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Unrelated => "it runs no editable code, so it is left out of the gain",
            Self::ChangedInput => {
                "the benchmark's source or input changed, so it cannot count as a win"
            }
            Self::ConstantFolding => {
                "the compiler folded the benchmark's constant input, which is no gain; these figures \
                 are with that input behind `black_box`"
            }
            Self::ConstantInput => {
                "the benchmark's input is a constant, and it could not be told whether the gain is \
                 only constant folding"
            }
            Self::FixedLayout => {
                "only one code layout was timed, so a change must be larger by 10% to count"
            }
            Self::OccasionalWork => {
                "some iterations are far slower than the rest, so totals over long runs were compared"
            }
            Self::FewIterations => {
                "iterations are too slow to look for work that happens once in ten"
            }
            Self::MayBeSlower => "it may be slower",
            Self::Unsettled => {
                "one side was still filling memory when time ran out, so its speed may yet change"
            }
            Self::OneTimeCost => "its set-up and warm-up, which the figure leaves out, changed",
            Self::Final => "only final validation runs it, and it is not part of the gain",
        }
    }
}

/// A benchmark that got no verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Unmeasured {
    /// A benchmark's id, or `*` for a whole target.
    pub id: String,
    pub target: String,
    pub why: Why,
    pub detail: String,
}

impl Unmeasured {
    pub(crate) fn new(target: &str, id: &str, why: Why, detail: &str) -> Self {
        Self { id: id.to_owned(), target: target.to_owned(), why, detail: detail.to_owned() }
    }

    pub(crate) fn whole_target(target: &str, why: Why, detail: &str) -> Self {
        Self::new(target, WHOLE_TARGET, why, detail)
    }

    /// Whether the baseline listed this benchmark, and then failed to run it.
    pub(crate) fn failed_on_baseline(&self) -> bool {
        self.why == Why::BrokenOnBaseline && self.id != WHOLE_TARGET
    }
}

/// Why a benchmark got no verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    /// Only the candidate has it.
    Added,
    /// Only the baseline has it.
    Removed,
    /// It fails on the baseline, so the change is not to blame.
    BrokenOnBaseline,
    /// It needs features that are off.
    Skipped,
    /// Its harness can be neither paced nor read.
    UnknownHarness,
}
