//! The gate never passes what its checks did not see, and its advice works.

use serde_json::{Value, json};

use super::{SCORE_JOB, score_project};
use crate::support::{MANIFEST, Outcome, Project, library};

/// A crate with `tests` in tests/api.rs, checked by `argv`. Its benchmark needs no build.
fn tested(argv: &str, tests: &str) -> Project {
    let project = score_project();
    project
        .write("step.toml", SCORE_JOB.replace(r#"["sh", "check.sh"]"#, argv))
        .write("Cargo.toml", format!("{MANIFEST}[lib]\ndoctest = false\n"))
        .write("src/lib.rs", library(1))
        .write("tests/api.rs", tests)
        .commit();
    project
}

fn check(outcome: &Outcome) -> Value {
    outcome.result()["final_validation"]["checks"][0].clone()
}

const OLD_AND_NOISY: &str = r#"#[test]
fn broken() { panic!() }
#[test]
fn noisy() {
    std::process::Command::new("printf").arg("42").status().unwrap();
    assert_eq!(demo::sum(3), 3);
}
"#;

fn finds_a_new_failure_beside_an_old_one(project: &Project, name: &str) {
    let excused = project.run(&["check"]).exits(0).says("; 1 test already failing");
    assert_eq!(check(&excused)["passed_tests"], 2);
    let wrong = library(1).replace("    total\n", "    total + u64::from(count == 3)\n");
    let blamed = project.write("src/lib.rs", wrong).run(&["check"]).exits(100);
    assert_eq!(check(&blamed)["failed_tests"], json!([name]));
}

#[test]
fn a_childs_output_hides_no_failure() {
    let argv = "['cargo', 'test', '--', '--nocapture', '--test-threads=1']";
    finds_a_new_failure_beside_an_old_one(&tested(argv, OLD_AND_NOISY), "api: noisy");
}

#[test]
#[ignore = "needs cargo-nextest"]
fn nextest_names_its_failures_and_writes_its_store() {
    let project = tested("['cargo', 'nextest', 'run', '-P', 'ci', '--fail-fast']", OLD_AND_NOISY);
    project.write(".config/nextest.toml", "profile.ci.junit.path = 'junit.xml'\n").commit();
    finds_a_new_failure_beside_an_old_one(&project, "demo::api: noisy");
}

#[test]
fn a_check_that_fails_or_hangs_on_both_sides_without_a_name_is_no_pass() {
    let project = score_project();
    project
        .write("check.sh", "exit 1")
        .commit()
        .run(&["check"])
        .exits(102)
        .says("only named tests");
    project.write("check.sh", "").run(&["check"]).exits(0);
    let job = SCORE_JOB.replace("\"check.sh\"]", "\"check.sh\"], timeout_seconds = 1");
    project.write("step.toml", job).write("check.sh", "sleep 600").commit();
    project.run(&["check"]).exits(101).says("raise `timeout_seconds`");
}

#[test]
fn a_check_that_runs_no_test_is_no_pass() {
    tested("['cargo', 'test', 'absent']", "").run(&["check"]).exits(101).says("ran no test");
}

#[test]
fn a_test_that_lacks_a_withheld_variable_is_not_excused_and_can_be_skipped() {
    let test = "#[test]\nfn token() { std::env::var(\"DEMO_SETTING\").unwrap(); }\n";
    let project = tested("['cargo', 'test']", test);
    let blind = project.finish(project.command(&["check"]).env("DEMO_SETTING", "1"));
    let blind = blind.exits(101).says("sandbox.env.DEMO_SETTING");
    let argv = blind.text.split_once("`argv = ").unwrap().1.split_once('`').unwrap().0;
    project.write("step.toml", SCORE_JOB.replace(r#"["sh", "check.sh"]"#, argv));
    assert_eq!(check(&project.run(&["check"]).exits(0))["passed_tests"], 1);
}

#[test]
fn a_test_that_fails_only_at_first_is_listed_as_flaky() {
    // Nothing that a check writes outlives it, so the test is told from outside when to pass.
    let project = Project::empty();
    let signal = project.home.path().join("signal");
    std::fs::create_dir(&signal).unwrap();
    let test = format!(
        "#[test]\nfn moody() {{
    if std::fs::exists(\"changed\").unwrap() && !std::fs::exists({:?}).unwrap() {{ panic!() }}
    std::thread::sleep(std::time::Duration::from_millis(100));\n}}\n",
        signal.join("pass")
    );
    let crate_ = tested("['cargo', 'test']", &test);
    crate_.write("step.toml", crate_.read("step.toml") + &format!("sandbox.read = [{signal:?}]\n"));
    crate_.commit().write("changed", "");
    let out = project.home.path().join("out");
    let mut command = crate_.command(&["check", "--out", out.to_str().unwrap()]);
    let mut child = command.stderr(std::process::Stdio::piped()).spawn().unwrap();
    for line in std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap())) {
        if line.unwrap().contains("by chance") {
            std::fs::write(signal.join("pass"), "").unwrap();
        }
    }
    let code = child.wait().unwrap().code().unwrap();
    let outcome = Outcome { code, text: String::new(), out }.exits(0);
    assert_eq!(check(&outcome)["flaky_tests"], json!(["api: moody"]));
    for report in ["report.md", "report.html", "junit.xml"] {
        assert!(outcome.artifact(report).contains("1 flaky test"), "{report}");
    }
}

#[test]
fn a_benchmark_that_our_limit_stops_fails_the_gate_and_one_that_is_broken_does_not() {
    let project = Project::demo();
    let bench = |body| {
        crate::support::BENCH.replace("    bencher.iter", &format!("    {body};\n    bencher.iter"))
    };
    project.write("benches/other.rs", bench("assert!(test::black_box(false))")).commit();
    project.run(&["check", "--self"]).exits(0).says("1 benchmark could not run");
    let greedy =
        bench("std::fs::write(std::env::temp_dir().join(\"a\"), vec![0; 2 << 20]).unwrap()");
    project
        .write("benches/other.rs", greedy)
        .write("step.toml", "sandbox.max_scratch_mib = 1")
        .commit();
    let stopped =
        project.run(&["check", "--self"]).exits(101).says("raise `sandbox.max_scratch_mib`");
    assert!(stopped.artifact("report.md").lines().next().unwrap().ends_with("could not run"));
}

#[test]
fn an_uncommitted_job_counts_and_a_committed_one_needs_the_advised_command() {
    let project = score_project();
    project.commit().git(&["checkout", "-qb", "topic"]);
    project.write("score.txt", "90\n").run(&["check"]).exits(100);
    let loose = format!("regression_threshold = 0.5\n{SCORE_JOB}");
    project.write("step.toml", &loose).run(&["check"]).exits(0).says("uncommitted edit");
    project.commit().run(&["check"]).exits(100).says("cargo step-engineer check --out");
    project.write("step.toml", loose + "objective = 'Raise the score.'\n");
    project.run(&["check"]).exits(100).says(" step.toml`");
    project.run(&["check", "step.toml"]).exits(0);
}
