//! What a signal leaves of the work that was done.

use std::fs;

use super::fixture::{Pipe, accepted_lines, outside, priced, propose_cost, signal_when_empty};
use super::simulated::{BASE, bench_target, library, suite};
use crate::provider::scripted::ScriptedServer;

#[test]
fn an_interrupt_in_the_middle_of_a_suite_keeps_the_finished_benchmarks() {
    let project = suite(2, 0.0);
    let path = outside(&project, "costs");
    // On the candidate, the last benchmark takes each process's cost from the pipe. These vary too
    // much for a verdict, and when they run out it hangs.
    let pipe = Pipe::holding(&path, &"111444".repeat(7));
    let erratic = format!(
        "let mut digit = [b'2'];
        if demo::COSTS[0] != {BASE} {{
            std::io::Read::read_exact(&mut std::fs::File::open({path:?}).unwrap(), &mut digit).unwrap();
        }}
        spend(bencher, u64::from(digit[0] - b'0') * 5000, 0.0)"
    );
    let steady = |n| format!("spend(bencher, demo::COSTS[{n}], 0.0)");
    project.write("benches/suite.rs", bench_target(&[steady(0), steady(1), erratic])).commit();
    project.write("src/lib.rs", library(&[12_000, BASE]));

    let out = project.home.path().join("out");
    let mut command = project.command(&["check"]);
    assert_eq!(signal_when_empty(command.arg("--out").arg(&out), &pipe, libc::SIGINT), Some(130));

    let copied = serde_json::from_slice(&fs::read(out.join("result.json")).unwrap()).unwrap();
    for result in [copied, project.run(&["report", "latest"]).result()] {
        let benchmarks = result["benchmarks"].as_array().unwrap();
        let verdict = |id: &str| {
            benchmarks.iter().find(|each| each["id"] == id).and_then(|it| it["verdict"].as_str())
        };
        assert_eq!([verdict("b00"), verdict("b01")], [Some("regressed"), Some("unchanged")]);
        assert!(matches!(verdict("b02"), None | Some("inconclusive")), "{benchmarks:?}");
        assert!(result["verdict"] != "unchanged" && result["verdict"] != "improved");
    }
}

/// Stops a search while its last edit, `cost=50`, is in `script`, and resumes it with a model that
/// has nothing more to propose.
fn resume_evaluates_the_last_edit(earlier: &[&str], script: &str, signal: i32) {
    let project = priced("");
    let path = outside(&project, "hold");
    // The first `read` tells the test that the edit has come this far, and the second one hangs.
    let pipe = Pipe::holding(&path, "here\n");
    let hold =
        format!("if grep -q =50 cost.sh; then {{ read a; read b; }} < '{}'; fi", path.display());
    project.write(script, format!("{hold}\n{}", project.read(script))).commit();

    let model = ScriptedServer::start(earlier.iter().copied().chain(["cost=50"]).map(propose_cost));
    let code = signal_when_empty(project.command(&["optimize"]).envs(model.env()), &pipe, signal);
    assert_eq!(code, (signal == libc::SIGINT).then_some(130));
    assert_eq!(project.run(&["report", "latest"]).artifact("accepted.patch"), "");

    fs::remove_file(&path).unwrap();
    fs::write(&path, "go\non\n").unwrap();
    let idle = ScriptedServer::start([]);
    let outcome = project.finish(project.command(&["resume", "latest"]).envs(idle.env())).exits(0);
    assert_eq!(accepted_lines(&outcome), ["cost=50"], "{}", outcome.text);
}

#[test]
fn resume_evaluates_a_first_edit_that_was_interrupted_in_a_check() {
    resume_evaluates_the_last_edit(&[], "check.sh", libc::SIGINT);
}

#[test]
fn resume_evaluates_a_first_edit_that_was_killed_in_a_benchmark() {
    resume_evaluates_the_last_edit(&[], "bench.sh", libc::SIGKILL);
}

#[test]
fn resume_prefers_an_interrupted_edit_that_beats_the_saved_best() {
    resume_evaluates_the_last_edit(&["cost=80"], "bench.sh", libc::SIGINT);
}

#[test]
fn resume_prefers_a_killed_edit_that_beats_the_saved_best() {
    resume_evaluates_the_last_edit(&["cost=80"], "check.sh", libc::SIGKILL);
}
