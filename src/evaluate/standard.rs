//! What a candidate is held to. It is chosen once, for a baseline.

use crate::guard::Author;
use crate::job::{Benchmark, Job};
use crate::record::Shard;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standard {
    /// A person's change. It may edit tests and benchmarks, and its base may have failing tests.
    Gate(Gate),
    /// A proposer's candidate, with the checks and the benchmark that the proposer may see.
    Search,
    /// A finalist, with the final checks and the final benchmark. Their output is not kept.
    Holdout,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Gate {
    pub shard: Option<Shard>,
    /// Times identical executables all the same.
    pub measures_noise: bool,
    /// The change may bring benchmarks, so the base need not have any that build.
    pub may_edit_benchmarks: bool,
}

impl Standard {
    /// Whether what a person would only be told of rejects the candidate.
    pub fn is_strict(self) -> bool {
        !matches!(self, Self::Gate(_))
    }

    pub(super) fn author(self) -> Author {
        if self.is_strict() { Author::Proposer } else { Author::Person }
    }

    pub(super) fn shard(self) -> Option<Shard> {
        if let Self::Gate(gate) = self { gate.shard } else { None }
    }

    /// Whether this run does the work that shards share.
    pub(super) fn is_first_shard(self) -> bool {
        self.shard().is_none_or(|shard| shard.index == 1)
    }

    pub(super) fn measures_noise(self) -> bool {
        matches!(self, Self::Gate(Gate { measures_noise: true, .. }))
    }

    pub fn may_edit_benchmarks(self) -> bool {
        matches!(self, Self::Gate(Gate { may_edit_benchmarks: true, .. }))
    }

    pub(super) fn benchmark(self, job: &Job) -> Option<&Benchmark> {
        if self == Self::Holdout { job.final_benchmark.as_ref() } else { Some(&job.benchmark) }
    }
}
