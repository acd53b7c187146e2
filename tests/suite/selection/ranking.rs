//! Which candidate is the best, when there are several benchmarks.

use serde_json::json;

use super::fixture::{accepted_lines, optimize};
use super::simulated::{BASE, bench_target, library, propose_costs, suite, table};
use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::Project;

/// One benchmark is 3.5% faster, and nine are 2% slower: each too little to be `regressed`.
fn net_loss() -> [u64; 10] {
    let mut costs = [10_200; 10];
    costs[0] = 9_650;
    costs
}

#[test]
fn a_net_loss_is_not_accepted() {
    let project = suite(10, 0.0);
    let model = ScriptedServer::start([propose_costs(&net_loss())]);
    let outcome = optimize(project.commit(), &model).exits(0);
    let result = outcome.result();
    assert_ne!(result["attempts"][0]["verdict"], "rejected", "{}", outcome.text);
    assert_eq!(result["accepted"], false, "{}", outcome.text);
    assert_eq!(outcome.artifact("accepted.patch"), "");
}

#[test]
fn a_second_win_of_seven_percent_is_kept_among_forty_noisy_benchmarks() {
    let project = suite(40, 0.02);
    let mut one_win = [BASE; 40];
    one_win[3] = 9_000;
    let mut two_wins = one_win;
    two_wins[31] = 9_300;
    let model = ScriptedServer::start([propose_costs(&one_win), propose_costs(&two_wins)]);
    let outcome = optimize(project.commit(), &model).exits(0);
    assert_eq!(accepted_lines(&outcome), [table(&two_wins)], "{}", outcome.text);
}

/// One benchmark of the library, and one whose time is the number in `size.txt`.
fn suite_with_an_input() -> Project {
    let project = suite(1, 0.0);
    let body = "spend(bencher, include_str!(\"../size.txt\").trim().parse().unwrap(), 0.0)";
    let job = project.read("step.toml") + "editable_files = ['src/lib.rs', 'size.txt']\n";
    project
        .write("step.toml", job)
        .write("size.txt", "10000\n")
        .write("benches/sized.rs", bench_target(&[body.to_owned()]))
        .commit();
    project
}

#[test]
fn a_smaller_input_adds_nothing_to_the_reported_gain() {
    let project = suite_with_an_input();
    project.write("src/lib.rs", library(&[9_000])).write("size.txt", "2500\n");
    let outcome = project.run(&["check"]).exits(0);
    let result = outcome.result();
    assert!(result["notes"].to_string().contains("sized is edited"), "{}", outcome.text);
    // The true gain is 10% over one benchmark, or 5% over both.
    let gain = result["relative_improvement"].as_f64().unwrap();
    assert!((0.04..0.11).contains(&gain), "a gain of {gain}\n{}", outcome.text);
}

#[test]
fn a_smaller_input_does_not_displace_a_larger_real_gain() {
    let project = suite_with_an_input();
    let smaller_input = Turn::calls([
        ("write_file", json!({ "path": "src/lib.rs", "content": library(&[9_500]) })),
        ("write_file", json!({ "path": "size.txt", "content": "2500\n" })),
        ("evaluate_candidate", json!({})),
    ]);
    let model = ScriptedServer::start([propose_costs(&[8_500]), smaller_input]);
    let outcome = optimize(&project, &model).exits(0);
    assert_eq!(accepted_lines(&outcome), [table(&[8_500])], "{}", outcome.text);
}
