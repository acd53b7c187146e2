//! What one run of a check says of each test.

mod libtest;
mod nextest;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::process::Ending;

/// What a check's command is, as far as its output goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    CargoTest,
    Nextest,
    /// It may run either of those, and anything before or after.
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestLog {
    pub succeeded: bool,
    pub passed: BTreeSet<String>,
    /// The sum of the summary lines. Unlike names, it survives `--quiet`.
    pub passed_count: usize,
    pub failed: BTreeSet<String>,
    /// Tests that failed, and passed when nextest tried them again.
    pub retried: BTreeSet<String>,
    /// Failures that are no one test's, such as a crash or a limit. Each may hide any number of tests.
    pub breakdowns: BTreeSet<String>,
    /// Whether a test program ended before its summary.
    pub ended_early: bool,
    /// Whether a program ran that reports no tests, as one with `harness = false` may.
    pub has_own_harness: bool,
    /// If the sandbox may have caused a failure: how, and the cure.
    pub hindrance: Option<String>,
}

impl TestLog {
    /// Reads the merged output of a command.
    pub fn read(runner: Runner, output: &str, ending: &Ending) -> Self {
        let output = anstream::adapter::strip_str(output).to_string();
        let lines = Vec::from_iter(output.lines());
        let mut log = match runner {
            Runner::CargoTest => libtest::read(&lines),
            Runner::Nextest => nextest::read(&lines).unwrap_or_default(),
            Runner::Other => nextest::read(&lines).unwrap_or_else(|| libtest::read(&lines)),
        };
        log.succeeded = *ending == Ending::Exited(0);
        // A script may have stopped at its first failure, or failed for a second reason too.
        let is_explained =
            runner != Runner::Other && !(log.failed.is_empty() && log.breakdowns.is_empty());
        if log.has_passed() {
            // A passing check may print a failing run of its own.
            log.failed.clear();
            log.breakdowns.clear();
        } else if !matches!(ending, Ending::Exited(_)) {
            // Where a limit strikes is chance, so it is one breakdown whichever program it ends.
            log.breakdowns = [format!("the command {ending}")].into();
        } else if !log.succeeded && !is_explained {
            log.breakdowns.insert("the command failed as a whole".to_owned());
        }
        log
    }

    pub fn has_passed(&self) -> bool {
        self.succeeded && !self.ended_early
    }

    /// Whether every test had its turn, and every failure has a name.
    pub fn is_complete(&self) -> bool {
        self.breakdowns.is_empty()
    }

    /// The failed tests, and the breakdowns.
    pub fn failures(&self) -> impl Iterator<Item = &String> {
        self.failed.iter().chain(&self.breakdowns)
    }

    /// What passed in `baseline` and was not seen to pass here.
    pub fn lost_since(&self, baseline: &Self) -> Vec<String> {
        let lost: Vec<String> = baseline.passed.difference(&self.passed).cloned().collect();
        // A test's own output can break another's line, and then the count shows that no name is really gone.
        let unnamed = self.passed_count.saturating_sub(self.passed.len());
        match baseline.passed_count.checked_sub(self.passed_count) {
            Some(fewer @ 1..) if lost.is_empty() => {
                vec![format!("{fewer} of the baseline's tests")]
            }
            Some(1..) => lost,
            _ if lost.len() > unnamed => lost,
            _ => Vec::new(),
        }
    }
}

/// Tells apart tests of one name, such as the doctests of one function, by their order.
#[derive(Default)]
struct Numbering(HashMap<String, usize>);

impl Numbering {
    fn next(&mut self, name: String) -> String {
        let count = self.0.entry(name.clone()).or_default();
        *count += 1;
        if *count == 1 { name } else { format!("{name} #{count}") }
    }
}

/// A test's name in a log, without its program and its number.
pub fn bare_name(name: &str) -> &str {
    let name = name.split_once(": ").map_or(name, |(_, name)| name);
    name.rsplit_once(" #").map_or(name, |(name, _)| name)
}
