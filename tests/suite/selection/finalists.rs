//! A best that final validation does not accept gives way to the one before it.

use std::process::Stdio;
use std::time::Duration;

use super::fixture::{
    Pipe, accepted_lines, marking_the_end, optimize, outside, priced, propose_cost,
};
use super::simulated::{BASE, bench_target, library, propose_costs, suite, table};
use crate::provider::scripted::ScriptedServer;
use crate::support::{Outcome, Project};

/// Checks that one evaluation ended in `verdict`, so that the test met the case that it names.
#[track_caller]
fn assert_one_was(verdict: &str, outcome: &Outcome) {
    let evaluations: Vec<serde_json::Value> =
        serde_json::from_str(&outcome.artifact("evaluations.json")).unwrap();
    let verdicts: Vec<_> = evaluations.iter().map(|evaluation| &evaluation["verdict"]).collect();
    assert!(verdicts.iter().any(|each| *each == verdict), "{verdicts:?}\n{}", outcome.text);
}

/// Proposes a steady cost of 80, and then one of 50 that runs `later` once the search is over.
fn the_steady_one_is_accepted(project: &Project, later: &str, verdict: &str) {
    let marker = outside(project, "search-is-over");
    let fickle = format!("cost=50; if test -e '{}'; then {later}; fi", marker.display());
    let model = marking_the_end(vec![propose_cost("cost=80"), propose_cost(&fickle)], marker);
    let outcome = optimize(project.commit(), &model).exits(0);
    assert_one_was(verdict, &outcome);
    assert_eq!(accepted_lines(&outcome), ["cost=80"], "{}", outcome.text);
    let result = outcome.has_verdict("improved").result();
    assert_eq!(result["accepted"], true);
    assert_eq!(result["benchmarks"][0]["candidate"], 80.0);
}

#[test]
fn the_next_finalist_is_tried_after_unchanged() {
    the_steady_one_is_accepted(&priced(""), "cost=100", "unchanged");
}

#[test]
fn the_next_finalist_is_tried_after_regressed() {
    the_steady_one_is_accepted(&priced(""), "cost=200", "regressed");
}

#[test]
fn the_next_finalist_is_tried_after_inconclusive() {
    let project = priced("benchmark.max_seconds = 1");
    let path = outside(&project, "costs");
    let _costs = Pipe::holding(&path, &"20\n180\n".repeat(1000));
    let later = format!("read cost < '{}'", path.display());
    the_steady_one_is_accepted(&project, &later, "inconclusive");
}

#[test]
fn the_next_finalist_is_tried_after_mixed() {
    let project = suite(2, 0.0);
    let marker = outside(&project, "search-is-over");
    // The third cost is what the second benchmark takes once the search is over.
    let second = format!("if std::path::Path::new({marker:?}).exists() {{ 2 }} else {{ 1 }}");
    let bodies = ["0", &second].map(|index| format!("spend(bencher, demo::COSTS[{index}], 0.0)"));
    project.write("benches/suite.rs", bench_target(&bodies));
    project.write("src/lib.rs", library(&[BASE; 3])).commit();

    let (steady, fickle) = ([9_000, BASE, BASE], [8_000, BASE, 11_000]);
    let model = marking_the_end(vec![propose_costs(&steady), propose_costs(&fickle)], marker);
    let outcome = optimize(&project, &model).exits(0);
    assert_one_was("mixed", &outcome);
    assert_eq!(accepted_lines(&outcome), [table(&steady)], "{}", outcome.text);
}

#[test]
fn the_headline_says_that_review_turned_a_patch_down() {
    let project = priced("gates = ['review']");
    let model = ScriptedServer::start([propose_cost("cost=50")]);
    let mut command = project.commit().command(&["optimize"]);
    command.envs(model.env()).stdout(Stdio::null());
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    // An answer is refused until the run waits for one.
    while !project.command(&["answer", "latest", "reject"]).output().unwrap().status.success() {
        assert_eq!(child.try_wait().unwrap(), None, "the run ended with no review");
        std::thread::sleep(Duration::from_millis(20));
    }
    child.wait().unwrap();

    let outcome = project.run(&["report", "latest"]).exits(0);
    assert_eq!(outcome.result()["accepted"], false);
    let report = outcome.artifact("report.md");
    let headline = report.lines().find(|line| !line.is_empty() && !line.starts_with("<!--"));
    assert!(headline.unwrap().to_lowercase().contains("review"), "{report}");
}
