//! When a run rebuilds its cache, when it does not, and what a search keeps if it has to.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use super::fixture::{
    Pipe, accepted_lines, optimize, outside, priced, propose_cost, signal_when_empty,
};
use super::simulated::{library, suite};
use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::{Outcome, Project};

fn cache(project: &Project) -> PathBuf {
    project.home.path().join("cache")
}

#[track_caller]
fn assert_rebuilt(outcome: &Outcome, times: usize) {
    assert_eq!(outcome.text.matches("Rebuilding").count(), times, "{}", outcome.text);
}

#[test]
fn a_data_file_that_is_cut_short_on_one_side_gives_no_false_verdict() {
    for settings in ["", "sandbox.write = ['out']"] {
        let project = priced(settings);
        project.write("cost.sh", "cost=$(wc -c < data)\n").write("data", "x".repeat(100)).commit();
        project.write("notes.txt", "no change in cost");
        assert_rebuilt(&project.run(&["check"]).has_verdict("unchanged"), 0);
        for side in 0..2 {
            let files = walkdir::WalkDir::new(cache(&project)).sort_by_file_name().into_iter();
            let copy = files.flatten().filter(|file| file.file_name() == "data").nth(side);
            fs::write(copy.unwrap().path(), "x").unwrap();
            assert_rebuilt(&project.run(&["check"]).exits(0).has_verdict("unchanged"), 1);
        }
    }
}

#[test]
fn a_cache_that_was_restored_with_new_times_is_not_rebuilt() {
    let project = suite(1, 0.0);
    project.commit().write("src/lib.rs", library(&[9_000])).run(&["check"]).exits(0);
    let saved = project.home.path().join("saved");
    fs::rename(cache(&project), &saved).unwrap();
    assert!(
        Command::new("cp").arg("-R").arg(saved).arg(cache(&project)).status().unwrap().success()
    );
    assert_rebuilt(&project.run(&["check"]).has_verdict("improved"), 0);
}

#[test]
fn the_cache_of_a_killed_run_is_kept_until_a_check_fails_on_it() {
    for (script, verdict, rebuilt) in [("cost=50\n", "improved", 0), ("", "rejected", 1)] {
        let project = priced("");
        let path = outside(&project, "pipe");
        let wait = format!("if test -p {0}; then cat {0}; fi; test -s cost.sh\n", path.display());
        project.write("check.sh", wait).commit().write("cost.sh", script);
        let pipe = Pipe::holding(&path, "go");
        signal_when_empty(&mut project.command(&["check"]), &pipe, libc::SIGKILL);
        fs::remove_file(path).unwrap();
        assert_rebuilt(&project.run(&["check"]).has_verdict(verdict), rebuilt);
    }
}

/// Gives `turns` and then finishes. It removes the cache before each reply whose number is in `at`.
fn removing_the_cache(project: &Project, turns: Vec<Turn>, at: &'static [usize]) -> ScriptedServer {
    let (cache, replies) = (cache(project), Mutex::new((0.., turns.into_iter())));
    ScriptedServer::answering(move |_| {
        let (numbers, turns) = &mut *replies.lock().unwrap();
        if at.contains(&numbers.next().unwrap()) {
            fs::remove_dir_all(&cache).unwrap();
        }
        turns.next().unwrap_or_else(Turn::finish)
    })
}

#[test]
fn a_search_whose_cache_is_removed_keeps_its_best_and_what_it_spent() {
    let project = priced("budget.max_model_turns = 3");
    let turns = ["cost=50", "cost=90", "cost=80", "cost=10"].map(propose_cost).into();
    let model = removing_the_cache(project.commit(), turns, &[1]);
    let outcome = optimize(&project, &model).exits(0).has_verdict("improved");
    assert_rebuilt(&outcome, 1);
    assert_eq!(accepted_lines(&outcome), ["cost=50"]);
    assert_eq!(model.requests().len(), 3);
    assert_eq!(outcome.result()["model_turns"], 3);
}

#[test]
fn a_search_that_was_over_is_not_paid_for_again() {
    let project = priced("");
    let model = removing_the_cache(project.commit(), vec![propose_cost("cost=50")], &[1]);
    let outcome = optimize(&project, &model).exits(0).has_verdict("improved");
    assert_rebuilt(&outcome, 1);
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_cache_that_is_removed_twice_is_exit_101() {
    let project = priced("");
    let turns = ["cost=50", "cost=40"].map(propose_cost).into();
    let model = removing_the_cache(project.commit(), turns, &[0, 1]);
    optimize(&project, &model).exits(101).says("STEP_ENGINEER_CACHE_DIR");
}

/// A committed project, and a faster `cost.sh` for it. The cache is removed while a check first runs that.
fn losing_its_cache_in_a_check() -> (Project, String) {
    let project = priced("");
    project.write("check.sh", ". ./cost.sh; test -s bench.sh\n").commit();
    let (path, cache) = (outside(&project, "pipe"), cache(&project));
    let script = format!("if test -p {0}; then cat {0}; fi\ncost=50", path.display());
    assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
    std::thread::spawn(move || {
        // This waits for the check to open the pipe, and the check waits for it to close.
        let _pipe = fs::File::options().write(true).open(&path).unwrap();
        fs::remove_dir_all(cache).unwrap();
        fs::remove_file(path).unwrap();
    });
    (project, script)
}

#[test]
fn a_check_that_loses_its_files_as_it_runs_is_not_blamed() {
    let (project, script) = losing_its_cache_in_a_check();
    let outcome = project.write("cost.sh", script).run(&["check"]);
    assert_rebuilt(&outcome.exits(0).has_verdict("improved"), 1);
}

#[test]
fn an_edit_whose_evaluation_loses_the_cache_is_evaluated_again() {
    let (project, script) = losing_its_cache_in_a_check();
    let model = ScriptedServer::start(vec![propose_cost(&script)]);
    let outcome = optimize(&project, &model).exits(0).has_verdict("improved");
    assert_rebuilt(&outcome, 1);
    assert!(accepted_lines(&outcome).contains(&"cost=50".to_owned()));
}
