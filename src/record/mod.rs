//! What happened in a run: versioned events, and the result that they fold into.

mod behaviour;
mod benchmark;
mod evaluation;
mod event;
mod fold;
mod pause;
mod result;
mod unit;
mod usage;

pub use behaviour::{
    Behaviour, BehaviourVerdict, ChangedFunction, Counterexample, Lines, SlowerInput,
};
pub use benchmark::{
    BenchmarkId, BenchmarkResult, Flag, Method, Pair, Resources, Side, Sides, Unmeasured, Why,
};
pub use evaluation::{
    CheckResult, CheckStatus, ConstraintResult, Evaluation, GuardAction, GuardFinding, Rejection,
    RejectionKind, Timings, Verdict,
};
pub use event::{Event, EventKind, EventSink, Stage};
pub use pause::{Answer, Exchange, Prompt, PromptKind, ReviewDecision, StallDecision};
pub use result::{
    BaselineFigure, CandidateSummary, Exit, Pipeline, Provenance, RunHeader, RunResult, RunState,
    Shard, Status, StopReason,
};
pub use unit::Unit;
pub use usage::Usage;

/// The version of `events.jsonl` and `result.json` that this release writes.
pub const FORMAT_VERSION: u32 = 1;
