//! Which failures of a check are the change's fault, from one or more runs on each side.
//!
//! A test that fails by chance must not block a pull request, and a test that the change broke must
//! not hide behind chance. So a failure is blamed on the change when the share of runs in which it
//! fails is more than two thirds higher with the change than without.

use std::collections::BTreeSet;

use super::test_log::TestLog;
use crate::record::Sides;

/// Each failure of the candidate's runs is in one of the three lists.
#[derive(Debug, Default, PartialEq)]
pub struct Blame {
    /// The change's fault.
    pub new: Vec<String>,
    /// They fail in every run on both sides.
    pub old: Vec<String>,
    /// They both fail and pass with the same code.
    pub flaky: Vec<String>,
    /// Whether something that is not blamed has never passed with the change.
    pub has_lasting_failure: bool,
    /// Whether more runs could not clear the change, nor convict it.
    pub is_settled: bool,
}

impl Blame {
    /// Each side has at least one run.
    pub fn of(runs: &Sides<Vec<TestLog>>) -> Self {
        let Sides { baseline, candidate } = runs;
        let is_test = |name: &String| candidate.iter().any(|run| run.failed.contains(name));
        let is_named =
            |run: &TestLog, name| run.failed.contains(name) || run.breakdowns.contains(name);
        let may_have_failed = |run: &TestLog, name| {
            is_named(run, name)
                || (is_test(name) && !run.is_complete() && !run.passed.contains(name))
        };
        // Nothing can be excused then, so it does no harm to doubt the baseline too.
        let is_never_complete = !baseline.iter().chain(candidate).any(TestLog::is_complete);

        let mut blame = Self { is_settled: true, ..Self::default() };
        for name in BTreeSet::from_iter(candidate.iter().flat_map(TestLog::failures)) {
            let after = candidate.iter().filter(|run| may_have_failed(run, name)).count();
            let failed_before = |run: &&TestLog| match is_never_complete {
                true => may_have_failed(run, name),
                false => is_named(run, name),
            };
            let before = baseline.iter().filter(failed_before).count();
            let (runs_before, runs_after) = (baseline.len(), candidate.len());
            // after / runs_after - before / runs_before > 2 / 3, in whole numbers.
            if 3 * after * runs_before > (3 * before + 2 * runs_before) * runs_after {
                blame.new.push(name.clone());
                blame.is_settled = false;
                continue;
            }
            let is_lasting = after == runs_after;
            blame.has_lasting_failure |= is_lasting;
            if is_lasting && before == runs_before {
                blame.old.push(name.clone());
            } else {
                blame.flaky.push(name.clone());
                blame.is_settled &= !is_lasting;
            }
        }
        blame
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A run for each letter: the test `t` passes, fails, or is hidden by a crash.
    fn runs(letters: &str) -> Vec<TestLog> {
        let run = |letter| match letter {
            'p' => TestLog { passed: ["t".to_owned()].into(), ..TestLog::default() },
            'f' => TestLog { failed: ["t".to_owned()].into(), ..TestLog::default() },
            _ => TestLog { breakdowns: ["crash".to_owned()].into(), ..TestLog::default() },
        };
        letters.chars().map(run).collect()
    }

    #[test]
    fn a_failure_is_new_old_or_flaky_by_its_share_of_each_sides_runs() {
        for (baseline, candidate, new, old, flaky) in [
            ("p", "f", "t", "", ""),
            ("f", "f", "", "t", ""),
            ("pp", "fp", "", "", "t"),
            ("pppppp", "fffpff", "t", "", ""),
            ("pppppp", "ffffpp", "", "", "t"),
            ("ppfppp", "ffffff", "t", "", ""),
            ("pfpfpf", "ffffff", "", "", "t"),
            // A crash is no pass of the test that it hides, and no excuse for it.
            ("pp", "fc", "t", "", "crash"),
            ("cc", "ff", "t", "", ""),
            ("c", "c", "", "crash", ""),
        ] {
            let blame = Blame::of(&Sides::new(runs(baseline), runs(candidate)));
            let found = [blame.new, blame.old, blame.flaky].map(|names| names.concat());
            assert_eq!(found, [new, old, flaky], "{baseline} then {candidate}");
        }
    }
}
