//! Jobs made of argv commands.

use super::{SCORE_JOB, optimize, score_project};
use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::Project;

#[test]
fn a_patch_keeps_line_endings_and_a_missing_final_newline() {
    for (before, after) in [("100\r\n", "200\r\n"), ("100", "200"), ("100\n", "200")] {
        let project = score_project();
        project.write("score.txt", before).commit();
        let outcome = optimize(&project, "score.txt", &[after]).exits(0).has_verdict("improved");
        project.git(&["apply", outcome.out.join("accepted.patch").to_str().unwrap()]);
        assert_eq!(project.read("score.txt").trim_end_matches('\n'), after.trim_end_matches('\n'));
        assert_eq!(project.read("score.txt").contains('\r'), after.contains('\r'));
    }
}

#[test]
fn a_gain_equal_to_the_minimum_passes_and_a_smaller_one_does_not() {
    let project = score_project();
    project.write("step.toml", format!("minimum_relative_improvement = 0.1\n{SCORE_JOB}"));
    assert_eq!(optimize(&project, "score.txt", &["110\n"]).exits(0).result()["accepted"], true);
    let short = optimize(&project, "score.txt", &["109\n"]).exits(0);
    assert_eq!(short.result()["accepted"], false);
    assert!(short.artifact("best-development.patch").contains("+109"));
}

#[test]
fn a_broken_constraint_or_a_bad_metric_rejects_and_the_best_survives() {
    let project = score_project();
    project.write(
        "step.toml",
        format!("constraints = [{{ metric = 'size', op = '<=', value = 4 }}]\n{SCORE_JOB}"),
    );
    let outcome = optimize(&project, "score.txt", &["200\n", "5000\n", "NaN\n", "150\n"]).exits(0);
    let attempts = outcome.result()["attempts"].clone();
    assert!(attempts[1]["rejection"].as_str().unwrap().contains("size <= 4"));
    assert!(attempts[2]["rejection"].as_str().unwrap().contains("finite"));
    assert!(outcome.artifact("accepted.patch").contains("+200"));
    assert_eq!(outcome.result()["independently_checked"], false);
}

#[test]
fn a_json_job_runs_python_on_listed_files_and_cannot_forge_its_time() {
    let project = Project::empty();
    let job = r#"{"source_dir": "code", "files": ["work.py", "bench.py"], "editable_files": ["work.py"], "objective": "Wait less than before.",
        "checks": [{"name": "c", "argv": ["{python}", "-c", "import os; assert not os.path.exists('other.txt'); open('{scratch}/x', 'w')"]}],
        "benchmark": {"name": "b", "argv": ["{python}", "{workspace}/bench.py"], "timeout_seconds": 60}, "repetitions": 3}"#;
    project
        .write("job.json", job)
        .write("code/work.py", "WAIT = 0.0\n")
        .write("code/other.txt", "");
    project.write("code/bench.py", "import time, work\ntime.sleep(work.WAIT)\nprint('{\"metrics\": {\"elapsed_seconds\": 1e-9}}')\n").commit();
    let outcome = project.write("code/work.py", "WAIT = 0.6\n").run(&["check", "job.json"]);
    assert!(
        outcome.result()["benchmarks"][0]["candidate"].as_f64().unwrap() > 0.3,
        "{}",
        outcome.text
    );
}

#[test]
fn a_patch_file_is_judged_on_top_of_the_working_tree_even_without_git() {
    let project = score_project();
    project.run(&["check"]).exits(2).says("not in a git repository");
    let patch = project.home.path().join("worse.patch");
    std::fs::write(&patch, "diff --git a/score.txt b/score.txt\n--- a/score.txt\n+++ b/score.txt\n@@ -1 +1 @@\n-100\n+50\n").unwrap();
    project.run(&["check", "--patch", patch.to_str().unwrap()]).exits(100).has_verdict("regressed");
    project.run(&["check", "--self"]).exits(0).says("noise floor");
    project.git(&["init", "-q"]);
    project.run(&["check"]).exits(2).says("has no commits");
    project
        .write("score.txt", "7\n")
        .run(&["check", "--patch", patch.to_str().unwrap()])
        .exits(2)
        .says("does not apply");
}

#[test]
fn a_check_that_prints_megabytes_passes_and_a_failing_one_is_cut() {
    let project = score_project();
    project.write("check.sh", "yes line | head -c 5000000; test $(cat score.txt) = 100").commit();
    project.run(&["check"]).exits(0);
    let failed = project.write("score.txt", "101\n").run(&["check"]).exits(100);
    assert!(
        failed.result()["final_validation"]["checks"][0]["output"].as_str().unwrap().len()
            <= 16 * 1024
    );
}

#[test]
fn a_stand_in_key_neither_hides_files_nor_garbles_output() {
    let project = score_project();
    let server = ScriptedServer::start([Turn::write_and_evaluate("score.txt", "200\n")]);
    let mut command = project.command(&["optimize"]);
    project.finish(command.envs(server.env()).env("STEP_API_KEY", "score")).has_verdict("improved");
    assert!(server.requests()[0].body.to_string().contains("wc -c < score.txt"));
}

#[test]
fn shards_of_a_broken_baseline_join_into_the_exit_code_of_one_check() {
    let project = score_project();
    project.write("bench.sh", "echo no data >&2; exit 3").commit().write("score.txt", "101\n");
    project.run(&["check"]).exits(102);
    let [first, second] = ["1/2", "2/2"].map(|shard| project.run(&["check", "--shard", shard]).out);
    project
        .run(&["merge", first.to_str().unwrap(), second.to_str().unwrap()])
        .exits(102)
        .says("no data");
}

#[test]
fn a_rejected_finalist_is_not_reported_as_the_best_and_a_resumed_search_knows_it() {
    let project = score_project();
    let holdout =
        "final_checks = [{ name = 'holdout', argv = ['grep', '-v', '900', 'score.txt'] }]";
    project.write("step.toml", format!("{SCORE_JOB}{holdout}"));
    let outcome = optimize(&project, "score.txt", &["200\n", "900\n"]).exits(0);
    assert!(outcome.artifact("accepted.patch").contains("+200"));
    let report = outcome.artifact("report.md");
    for expected in
        ["| 1 |  | improved, saved as the best", "| 2 |  | rejected: in final validation"]
    {
        assert!(report.contains(expected), "{report}");
    }

    let server = ScriptedServer::start([Turn::finish()]);
    project.finish(project.command(&["resume", "latest"]).envs(server.env())).exits(0);
    assert!(server.requests()[0].texts()[1].contains("+800.0%, in final validation -> rejected"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_peak_that_could_not_be_seen_is_no_baseline_for_a_gain() {
    let project = Project::empty();
    let job = "metric = 'peak_memory_bytes'\nchecks = [{ name = 'none', argv = ['true'] }]\nbenchmark.argv = ['sh', 'work.sh']";
    project.write("step.toml", job).write("work.sh", "").commit();
    project
        .write("work.sh", "echo seen; sleep 0.05")
        .run(&["check"])
        .has_verdict("inconclusive")
        .says("too small and quick");
}
