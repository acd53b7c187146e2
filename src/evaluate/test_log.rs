//! What libtest's output says of each test.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestLog {
    pub succeeded: bool,
    pub passed: BTreeSet<String>,
    /// The sum of the summary lines. Unlike names, it survives `--quiet` and a test's own output.
    pub passed_count: usize,
    /// Tests, and test programs that failed or ended before their summary.
    pub failed: BTreeSet<String>,
    /// Whether a test program ended before its summary.
    pub ended_early: bool,
}

impl TestLog {
    /// Reads the merged output of any command. One that is not `cargo test` names no tests.
    pub fn read(output: &str, succeeded: bool) -> Self {
        let mut log = Self { succeeded, ..Self::default() };
        let (mut program, mut is_running) = (String::new(), false);
        for line in output.lines() {
            if let Some(next) = program_started(line) {
                log.close(&program, std::mem::take(&mut is_running));
                program = next;
            } else if line
                .strip_prefix("running ")
                .and_then(|rest| rest.split_once(" test"))
                .is_some_and(|(count, rest)| count.parse::<usize>().is_ok() && rest.len() <= 1)
            {
                is_running = true;
            } else if let Some((_, summary)) = line.split_once("test result: ") {
                log.passed_count +=
                    summary.split(' ').nth(1).and_then(|count| count.parse().ok()).unwrap_or(0);
                is_running = false;
            } else if let Some(target) = line
                .strip_prefix("error: ")
                .and_then(|rest| rest.split_once("test failed, to rerun pass "))
            {
                log.failed.insert(format!("cargo test {}", target.1.trim_matches('`')));
            } else if let Some((name, outcome)) = line
                .strip_prefix("test ")
                .and_then(|rest| rest.rsplit_once(" ... "))
                .or_else(|| line.rsplit_once(" --- "))
            {
                // A doctest's name holds its line, which any edit above it moves.
                let name = format!(
                    "{program}{}",
                    name.split_once(" (line ").map_or(name, |(name, _)| name)
                );
                match outcome {
                    "ok" => insert_numbered(&mut log.passed, name),
                    "FAILED" => insert_numbered(&mut log.failed, name),
                    _ => {}
                }
            }
        }
        log.close(&program, is_running);
        if log.has_passed() {
            // A passing test may print a failing run of its own.
            log.failed.clear();
        }
        log
    }

    pub fn has_passed(&self) -> bool {
        self.succeeded && !self.ended_early
    }

    fn close(&mut self, program: &str, is_running: bool) {
        if is_running {
            self.ended_early = true;
            self.failed.insert(format!("{program}the test program ended early"));
        }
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

/// The prefix for the tests of the program that `line` announces.
fn program_started(line: &str) -> Option<String> {
    if let Some(name) = line.strip_prefix("   Doc-tests ") {
        return Some(format!("{name}: "));
    }
    let executable = line.strip_prefix("     Running ")?.strip_suffix(')')?.rsplit('/').next()?;
    Some(format!("{}: ", executable.rsplit_once('-')?.0))
}

fn insert_numbered(names: &mut BTreeSet<String>, name: String) {
    let taken = names.range(name.clone()..format!("{name} $")).count();
    names.insert(if taken == 0 { name } else { format!("{name} #{}", taken + 1) });
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str =
        "     Running unittests src/lib.rs (/t/debug/deps/demo-0123)\n\nrunning 2 tests\n";

    fn passing() -> TestLog {
        TestLog::read(
            &format!("{HEAD}test a ... ok\ntest b ... ok\n\ntest result: ok. 2 passed; 0 failed\n"),
            true,
        )
    }

    #[test]
    fn an_exit_in_the_middle_is_a_failure_whatever_its_code() {
        let log = TestLog::read(&format!("{HEAD}test a ... ok\n"), true);
        assert!(log.ended_early);
        assert_eq!(log.lost_since(&passing()), ["demo: b"]);
    }

    #[test]
    fn a_broken_line_does_not_lose_a_test_and_a_swap_does() {
        let broken = TestLog::read(
            &format!("{HEAD}test a ... noise\nok\ntest b ... ok\ntest result: ok. 2 passed;"),
            true,
        );
        assert!(broken.lost_since(&passing()).is_empty());
        let swapped = TestLog::read(
            &format!("{HEAD}test c ... ok\ntest b ... ok\ntest result: ok. 2 passed;"),
            true,
        );
        assert_eq!(swapped.lost_since(&passing()), ["demo: a"]);
    }

    #[test]
    fn doctests_keep_their_names_when_lines_move() {
        let at = |a, b| {
            TestLog::read(
                &format!(
                    "   Doc-tests demo\ntest src/lib.rs - f (line {a}) ... ok\ntest src/lib.rs - f (line {b}) ... ok\n"
                ),
                true,
            )
        };
        assert_eq!(at(1, 5).passed.len(), 2);
        assert_eq!(at(1, 5), at(3, 9));
    }
}
