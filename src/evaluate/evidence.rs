//! How the parts of an evaluation join, and how one ends early.

use crate::checkout::Built;
use crate::failure::Fault;
use crate::record::{
    BenchmarkResult, Evaluation, Flag, Rejection, RejectionKind, Timings, Verdict,
};
use crate::stats::summarize;

/// Why an evaluation goes no further.
pub enum Stop {
    /// With all the evidence so far.
    Rejected(Box<Evaluation>),
    Error(anyhow::Error),
}

impl<E: Into<anyhow::Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

impl Stop {
    /// For a fault in the candidate's checkout. `summary` goes before the project's output.
    pub fn unbuilt(summary: &str, fault: Fault) -> Self {
        match fault {
            Fault::Project(output) => {
                let message = format!("{summary}\n{output}");
                Self::Rejected(Evaluation::rejected(RejectionKind::Build, message).into())
            }
            Fault::Tool(error) => Self::Error(error),
        }
    }

    /// The evaluation, whether or not it ended early.
    pub fn settle(outcome: Result<Evaluation, Self>) -> anyhow::Result<Evaluation> {
        match outcome {
            Ok(evaluation) => Ok(evaluation),
            Err(Self::Rejected(evaluation)) => Ok(*evaluation),
            Err(Self::Error(error)) => Err(error),
        }
    }
}

impl Evaluation {
    #[doc(hidden)]
    pub fn rejected(kind: RejectionKind, message: impl Into<String>) -> Self {
        let rejection = Some(Rejection { kind, message: message.into() });
        Self { verdict: Verdict::Rejected, rejection, ..Self::default() }
    }

    #[doc(hidden)]
    pub fn measured(benchmarks: Vec<BenchmarkResult>) -> Self {
        Self::default().join(Self { benchmarks, ..Self::default() })
    }

    pub(super) fn of_build(built: &Built) -> Self {
        Self {
            recompiled: Vec::from_iter(built.recompiled.clone()),
            timings: Timings { build_seconds: built.seconds, ..Timings::default() },
            ..Self::default()
        }
    }

    /// This evidence with `later`'s, and the verdict and gain that follow. The first rejection stands.
    #[doc(hidden)]
    pub fn join(mut self, later: Self) -> Self {
        self.rejection = self.rejection.or(later.rejection);
        self.guards.extend(later.guards);
        self.checks.extend(later.checks);
        self.behaviour = later.behaviour.or(self.behaviour);
        self.constraints.extend(later.constraints);
        self.unmeasured.extend(later.unmeasured);
        self.benchmarks.extend(later.benchmarks);
        self.benchmarks.sort_by_key(|benchmark| match benchmark.verdict {
            Verdict::Regressed => 0,
            Verdict::Improved => 1,
            Verdict::Inconclusive => 2,
            _ => 3,
        });
        self.recompiled.extend(later.recompiled);
        self.recompiled.sort();
        self.recompiled.dedup();
        self.timings.build_seconds += later.timings.build_seconds;
        self.timings.check_seconds += later.timings.check_seconds;
        self.timings.behaviour_seconds += later.timings.behaviour_seconds;
        self.timings.measure_seconds += later.timings.measure_seconds;

        let visible = self.benchmarks.iter().filter(|it| !it.flags.contains(&Flag::Final));
        let summary = summarize(&Vec::from_iter(visible));
        Self {
            verdict: if self.rejection.is_some() { Verdict::Rejected } else { summary.verdict },
            relative_improvement: summary.gain,
            uncertainty: summary.uncertainty,
            ..self
        }
    }

    /// Joins the next part, and stops if that rejects the candidate.
    pub(super) fn then(self, next: Result<Self, Stop>) -> Result<Self, Stop> {
        let joined = self.join(Stop::settle(next)?);
        if joined.rejection.is_some() { Err(Stop::Rejected(joined.into())) } else { Ok(joined) }
    }

    /// What a step made. If it rejected the candidate, this evidence goes with the rejection.
    pub(super) fn needs<T>(&self, made: Result<T, Stop>) -> Result<T, Stop> {
        made.map_err(|stop| match stop {
            Stop::Rejected(later) => Stop::Rejected(self.clone().join(*later).into()),
            error => error,
        })
    }
}
