//! A built benchmark program, and how to run it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::checkout::{Executable, Step};
use crate::harness::{Harness, Invocation};

pub struct Program {
    /// `package/bench-target`, or the name of an argv benchmark.
    pub target: String,
    pub harness: Harness,
    /// Every benchmark, in the order in which it runs them.
    pub listed: Vec<String>,
    /// Those that the job's filter picks.
    pub ids: Vec<String>,
    /// How to run it. If it has an executable, that goes in front of the argv.
    pub step: Step,
    /// `None` for a command that cargo does not build.
    pub executable: Option<Executable>,
    /// Equal for two programs that load the same bytes. `None` if that cannot be known.
    pub identity: Option<String>,
    /// The benchmark's own code and the files that it includes, relative to the copy's root.
    pub sources: BTreeSet<PathBuf>,
    /// Whether `sources` are a library's, with `#[bench]` functions among its code.
    pub is_inline: bool,
}

impl Program {
    /// The command for `invocation`, in one of the layouts or as cargo linked it.
    pub fn step_for(
        &self,
        invocation: Invocation,
        layout: Option<PathBuf>,
        padding: usize,
    ) -> Step {
        let mut step = self.step.clone();
        if let Some(executable) = &self.executable {
            step.argv.insert(0, layout.unwrap_or_else(|| executable.original()).into());
            step.read.push(executable.folder().to_owned());
        }
        step.argv.extend(invocation.arguments.into_iter().map(Into::into));
        step.env.extend(
            invocation.env.into_iter().map(|(name, value)| (name.to_owned(), value.into())),
        );
        step.env.insert("STEP_ENGINEER_PADDING".to_owned(), "x".repeat(padding).into());
        step
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.listed.iter().position(|listed| listed == id)
    }
}
