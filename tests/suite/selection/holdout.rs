//! A faulty holdout is found before the search, and each meeting with a sound one is counted.

use std::fs;

use super::fixture::{marking_the_end, optimize, outside, priced, propose_cost};
use super::simulated::{bench_target, library, propose_costs, suite};
use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::{Outcome, Project};

/// What withheld files hold and print.
const SECRET: &str = "WITHHELD-5519";
const FINAL_CHECK: &str = "final_only_files = ['hidden.sh']
    final_checks = [{ name = 'unseen', argv = ['sh', 'hidden.sh'] }]";
const FINAL_BENCHMARK: &str = "final_only_files = ['hidden.sh']
    final_benchmark.argv = ['sh', 'hidden.sh']";

#[track_caller]
fn assert_no_artifact_tells(project: &Project, outcome: &Outcome) {
    let folders = [outcome.out.clone(), project.root.join(".step-engineer")];
    for entry in folders.iter().flat_map(walkdir::WalkDir::new).flatten() {
        let bytes = fs::read(entry.path()).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains(SECRET), "{} holds withheld text", entry.path().display());
    }
}

/// The model would propose `win`, but is never asked.
#[track_caller]
fn fails_before_any_request(project: &Project, win: Turn) -> Outcome {
    let model = ScriptedServer::start([win]);
    let outcome = optimize(project.commit(), &model);
    assert_eq!(model.requests().len(), 0, "the model was asked:\n{}", outcome.text);
    assert!([2, 101, 102].contains(&outcome.code), "exit {}: {}", outcome.code, outcome.text);
    assert_no_artifact_tells(project, &outcome);
    outcome
}

/// A simulated suite whose job withholds `benches/hidden.rs`, and names `bench` as its final one.
fn with_final_bench(bench: &str, body: &str) -> Project {
    let project = suite(1, 0.0);
    let job = project.read("step.toml")
        + &format!("final_only_files = ['benches/hidden.rs']\nfinal_benchmark.bench = '{bench}'\n");
    project.write("step.toml", job).write("benches/hidden.rs", bench_target(&[body.to_owned()]));
    project
}

#[test]
fn a_typo_in_a_final_check_costs_no_request() {
    for typo in ["['sh', 'hiden.sh']", "['shh', 'hidden.sh']"] {
        let project = priced(&FINAL_CHECK.replace("['sh', 'hidden.sh']", typo));
        project.write("hidden.sh", format!("echo {SECRET}\n"));
        fails_before_any_request(&project, propose_cost("cost=50")).says("unseen");
    }
}

#[test]
fn a_final_check_that_fails_on_the_baseline_costs_no_request() {
    let project = priced(FINAL_CHECK);
    project.write("hidden.sh", format!("echo {SECRET}; echo {SECRET} >&2; exit 1\n"));
    fails_before_any_request(&project, propose_cost("cost=50")).says("unseen");
}

#[test]
fn a_withheld_test_that_fails_or_does_not_compile_on_the_baseline_costs_no_request() {
    let project = suite(1, 0.0);
    let job = project.read("step.toml")
        + "final_only_files = ['tests/holdout.rs']
        final_checks = [{ name = 'unseen', argv = ['cargo', 'test', '--test', 'holdout'] }]";
    project.write("step.toml", job);
    for body in [format!("panic!({SECRET:?})"), format!("let _: u8 = {SECRET:?};")] {
        project.write("tests/holdout.rs", format!("#[test]\nfn holds() {{ {body} }}\n"));
        fails_before_any_request(&project, propose_costs(&[9_000])).says("unseen");
    }
}

#[test]
fn a_final_benchmark_that_crashes_or_gives_no_figure_on_the_baseline_costs_no_request() {
    for ending in ["exit 3", "exit 0"] {
        let project = priced(FINAL_BENCHMARK);
        project.write("hidden.sh", format!("echo {SECRET}; echo {SECRET} >&2; {ending}\n"));
        fails_before_any_request(&project, propose_cost("cost=50"));
    }
}

#[test]
fn what_a_final_benchmark_prints_as_it_crashes_on_the_baseline_after_the_search_is_not_kept() {
    let project = priced(FINAL_BENCHMARK);
    let marker = outside(&project, "search-is-over");
    let script = format!(
        ". ./cost.sh
        if test -e '{}' && test $cost = 100; then echo {SECRET}; echo {SECRET} >&2; exit 3; fi
        . ./bench.sh",
        marker.display()
    );
    project.write("hidden.sh", script).commit();
    let outcome = optimize(&project, &marking_the_end(vec![propose_cost("cost=50")], marker));
    assert_eq!(outcome.result()["accepted"], false, "{}", outcome.text);
    assert!(outcome.artifact("best-development.patch").contains("+cost=50"));
    assert_no_artifact_tells(&project, &outcome);
}

#[test]
fn a_final_benchmark_that_does_not_exist_costs_no_request() {
    let project = with_final_bench("hiden", "spend(bencher, demo::COSTS[0], 0.0)");
    fails_before_any_request(&project, propose_costs(&[9_000])).says("hiden");
}

#[test]
fn a_final_benchmark_that_does_not_compile_on_the_baseline_costs_no_request() {
    let project = with_final_bench("hidden", &format!("spend(bencher, {SECRET:?}, 0.0)"));
    fails_before_any_request(&project, propose_costs(&[9_000]));
}

#[test]
fn a_candidate_that_breaks_the_build_of_the_final_benchmark_is_rejected_for_its_build() {
    let body = format!("spend(bencher, demo::COSTS[0] + demo::EXTRA /* {SECRET} */, 0.0)");
    let project = with_final_bench("hidden", &body);
    project.write("src/lib.rs", library(&[10_000]) + "pub const EXTRA: u64 = 0;\n");
    let model = ScriptedServer::start([propose_costs(&[9_000])]);
    let outcome = optimize(project.commit(), &model).exits(0).has_verdict("rejected");
    let rejection = &outcome.result()["final_validation"]["rejection"];
    assert_eq!(rejection["kind"], "build", "{rejection}");
    assert_no_artifact_tells(&project, &outcome);
}

#[test]
fn a_patch_is_independently_checked_only_if_the_final_checks_passed() {
    let project = priced(FINAL_CHECK);
    project.write("hidden.sh", ". ./cost.sh; test $cost != 13\n").commit();
    for (cost, passes) in [("cost=50", true), ("cost=13", false)] {
        let outcome = optimize(&project, &ScriptedServer::start([propose_cost(cost)])).exits(0);
        let result = outcome.result();
        assert_eq!(result["accepted"], passes, "{}", outcome.text);
        assert_eq!(result["holdout_attempts"], 1, "{cost}");
        assert_eq!(result["independently_checked"], passes, "{cost}");
    }
}

#[test]
fn withheld_tests_count_with_no_final_checks() {
    let project = suite(1, 0.0);
    let job = project.read("step.toml").replace("['true']", "['cargo', 'test', '--tests']")
        + "final_only_files = ['tests/holdout.rs']";
    let test = "#[test]\nfn holds() { assert!(demo::COSTS[0] > 8_500) }\n";
    project.write("step.toml", job).write("tests/holdout.rs", test).commit();
    let model = ScriptedServer::start([propose_costs(&[9_000]), propose_costs(&[8_000])]);
    let outcome = optimize(&project, &model).exits(0);
    assert!(outcome.artifact("accepted.patch").contains("[9000]"), "{}", outcome.text);
    assert_eq!(outcome.result()["holdout_attempts"], 2);
    assert_eq!(outcome.result()["independently_checked"], true);
}

#[test]
fn each_finalist_that_meets_the_final_benchmark_counts_with_no_final_checks() {
    let project = priced(FINAL_BENCHMARK);
    project.write("hidden.sh", "input=hidden; . ./bench.sh\n").commit();
    let turns = ["cost=80", "cost=50; test -z $input || cost=100"].map(propose_cost);
    let outcome = optimize(&project, &ScriptedServer::start(turns)).exits(0);
    assert!(outcome.artifact("accepted.patch").contains("+cost=80"), "{}", outcome.text);
    assert_eq!(outcome.result()["holdout_attempts"], 2);
}
