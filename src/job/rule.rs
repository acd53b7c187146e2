//! The names of the guard rules.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A guard rule that a job may allow by name.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    /// Adding, changing or removing inline tests and doctests.
    Tests,
    /// Code that depends on `cfg(test)`, `debug_assertions` or another property of the build.
    BuildConditions,
    /// Shadowing an assertion macro, or changing how a type compares.
    Assertions,
    /// Ending the process, or hooking its panics.
    Exit,
    /// New mutable statics and thread-locals, and new uses of existing ones.
    GlobalState,
    /// Keeping work from one iteration of a benchmark for the next.
    Memoization,
    /// Reaching arguments, the environment, files, sockets, clocks, other programs or the call stack.
    Environment,
    /// Writing to standard output from a file that did not.
    Output,
    /// `include!`, `include_str!`, `include_bytes!` and `#[path]`.
    Include,
    /// Exported symbols, link sections, assembly and the global allocator.
    Symbols,
    /// Starting threads or using a thread pool.
    Threads,
    /// Skipping destructors.
    Leak,
    /// New `unsafe` code.
    Unsafe,
    /// Code that the guards cannot read.
    Unscreened,
    /// New code that the benchmark runs and no check runs.
    BenchmarkOnly,
    /// Changing what the benchmark is given to work on.
    BenchmarkInput,
    /// Changing `lto` and `codegen-units` under `[profile.release]`. Only the built-in proposer does it.
    ReleaseProfile,
}

impl Rule {
    /// The name as a job's `allow` list spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Tests => "tests",
            Self::BuildConditions => "build-conditions",
            Self::Assertions => "assertions",
            Self::Exit => "exit",
            Self::GlobalState => "global-state",
            Self::Memoization => "memoization",
            Self::Environment => "environment",
            Self::Output => "output",
            Self::Include => "include",
            Self::Symbols => "symbols",
            Self::Threads => "threads",
            Self::Leak => "leak",
            Self::Unsafe => "unsafe",
            Self::Unscreened => "unscreened",
            Self::BenchmarkOnly => "benchmark-only",
            Self::BenchmarkInput => "benchmark-input",
            Self::ReleaseProfile => "release-profile",
        }
    }
}
