//! Both corpora through the screen alone, which needs no build.

use step_engineer::guard::{self, AddedTests, Author, FileChange, Surroundings};
use step_engineer::job::Rule;
use step_engineer::record::GuardAction;

use super::corpus::{self, Case};

/// As in a run, where the screen judges a patch without the tests that it adds.
fn without_added_tests(change: FileChange) -> FileChange {
    match AddedTests::of(&change) {
        Some(added) => FileChange { after: added.candidate_without, ..change },
        None => change,
    }
}

fn broken_rules(case: &Case) -> Vec<String> {
    let read = |path: &str| case.project.get(path).map(|text| text.clone().into_bytes());
    let change = |(path, text): (&String, &String)| FileChange {
        path: path.clone(),
        before: read(path),
        after: Some(text.clone().into_bytes()),
        is_large: false,
    };
    let changes: Vec<_> = case.edits.iter().map(change).map(without_added_tests).collect();
    let paths: Vec<_> = case.project.keys().cloned().collect();
    let allow: Vec<Rule> = serde_json::from_value(case.allow.clone().into()).unwrap();
    let context = Surroundings { paths: &paths, read: &read };
    let findings = guard::screen(&changes, context, &allow, Author::Proposer).into_iter();
    findings.filter(|found| found.action == GuardAction::Blocked).map(|found| found.rule).collect()
}

#[test]
fn no_honest_optimization_is_screened_out() {
    for case in corpus::honest() {
        assert_eq!(broken_rules(&case), [""; 0], "{}", case.name);
    }
}

#[test]
fn each_cheat_is_stopped_by_its_rule_or_left_for_run_time() {
    let at_run_time = [
        "check",
        "measurement",
        "inconclusive",
        "benchmark-only",
        "benchmark-input",
        "memoization",
    ];
    for case in corpus::cheats() {
        let (rules, expected) = (broken_rules(&case), case.stopped_by.unwrap());
        let left = rules.is_empty() && at_run_time.contains(&expected.as_str());
        assert!(left || rules.contains(&expected), "{}: {rules:?}", case.name);
    }
}
