//! What the comparison of old and new behaviour found.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::shorten;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Behaviour {
    pub verdict: BehaviourVerdict,
    /// The inputs that reached changed code, and on which both sides gave the same.
    pub inputs: usize,
    /// The changed lines that they ran.
    pub lines_reached: usize,
    pub lines_not_reached: Vec<Lines>,
    /// The changed functions that none of them ran, and the constants, macros and files that none used.
    pub functions_not_reached: Vec<ChangedFunction>,
    /// For each changed library that could not be compared, its name and the reason.
    pub not_probed: Vec<String>,
    /// On some input the old code panics, and the new code does not.
    pub answers_where_baseline_panics: bool,
    /// Present exactly when the verdict is `differs`.
    pub counterexample: Option<Counterexample>,
    /// How many of the probes a model wrote.
    #[serde(default)]
    pub written_probes: usize,
    /// Generated inputs on which the new code was measured to be much slower. The worst is first.
    #[serde(default)]
    pub slower_inputs: Vec<SlowerInput>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SlowerInput {
    /// The name of the function that it calls.
    pub call: String,
    /// The bytes of its texts, and the number of its other values.
    pub size: usize,
    /// The statements that were timed.
    pub code: String,
    /// Nanoseconds.
    pub baseline: f64,
    pub candidate: f64,
    pub change: f64,
    pub interval: [f64; 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BehaviourVerdict {
    /// Generated inputs ran every changed function, and showed no difference.
    Same,
    Differs,
    /// No difference was seen, but some changed code was not compared.
    #[default]
    Unchecked,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counterexample {
    /// What each side does, in one line.
    pub summary: String,
    /// A Rust test that passes on the old code. Empty if the public API itself has changed, or if
    /// a benchmark shows the difference.
    pub test: String,
}

/// Some lines of the candidate, counted from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Lines {
    /// Relative to the repository's root.
    pub path: String,
    pub first: usize,
    pub last: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ChangedFunction {
    pub name: String,
    pub lines: Lines,
}

impl SlowerInput {
    /// Its last statements, with the middle of long ones left out.
    pub fn excerpt(&self) -> String {
        let lines = Vec::from_iter(self.code.lines().map(|line| shorten(line, 200)));
        lines[lines.len().saturating_sub(12)..].join("\n")
    }
}

impl fmt::Display for Lines {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { path, first, last } = self;
        if first == last {
            write!(formatter, "{path}:{first}")
        } else {
            write!(formatter, "{path}:{first}-{last}")
        }
    }
}

impl fmt::Display for ChangedFunction {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "`{}` ({})", self.name, self.lines)
    }
}
