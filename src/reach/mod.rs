//! Finds the benchmarks that a change cannot have touched, so that they need no timing.
//!
//! A benchmark that is wrongly spared is a missed regression, so every doubt here ends in measuring.

mod built_files;
mod open_watch;
mod surroundings;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use self::surroundings::Surroundings;
use crate::checkout::Checkout;
use crate::evaluate::Program;
use crate::record::{Method, Sides};

/// The benchmarks of one target that need no timing, unless its surroundings turn out to differ.
pub struct Sparing {
    /// For each benchmark, why it needs none.
    pub methods: Vec<Option<Method>>,
    pub surroundings: Surroundings,
}

impl Sparing {
    /// `positions` say where each benchmark stands in each side's list, and `changed` are the files
    /// that differ between the trees. The error says why every benchmark must be timed.
    pub fn find(
        programs: Sides<&Program>,
        checkouts: Sides<&Checkout>,
        positions: &[Sides<usize>],
        changed: &[PathBuf],
    ) -> Result<Self> {
        let identities = programs.map(|program| &program.identity);
        ensure!(identities.baseline.is_some(), "what it loads is not known");
        let surroundings = Surroundings::watch(programs, checkouts, changed)?;
        ensure!(identities.baseline == identities.candidate, "the executables differ");
        Ok(Self { methods: vec![Some(Method::Identical); positions.len()], surroundings })
    }
}
