//! What must not be called a difference, and what must not be accepted unseen.

use super::{toolbox, verify};
use crate::support::{Project, library};

const UNREACHED: (&str, &str) = ("path.file_name().is_some()", "!path.file_name().is_none()");

#[test]
fn order_capacity_private_fields_and_a_lost_panic_are_no_differences() {
    let project = toolbox();
    let edits = [
        (
            "counts.into_keys().collect()",
            "let mut all = Vec::from_iter(counts.into_keys()); all.sort(); all",
        ),
        (
            "self.digits.push(digit % 10);",
            "self.digits.reserve(64 + self.spare); self.digits.push(digit % 10);",
        ),
        ("digits: Vec<u8>,", "digits: Vec<u8>,\n    spare: usize,"),
        ("Stack { digits: text", "Stack { spare: 1, digits: text"),
        ("values[0]", "values.first().copied().unwrap_or(0)"),
    ];
    let outcome = verify(&project, &edits)
        .exits(0)
        .says("Patch accepted")
        .says("generated inputs gave the same");
    let behaviour = &outcome.result()["behaviour"];
    assert_eq!(behaviour["verdict"], "same");
    assert_eq!(behaviour["answers_where_baseline_panics"], true);
    assert!(
        behaviour["inputs"].as_u64() > Some(100) && behaviour["lines_reached"].as_u64() >= Some(5)
    );
    for name in ["report.md", "report.html", "junit.xml"] {
        assert!(outcome.artifact(name).contains("changed lines"), "{name}");
    }
}

#[test]
fn floats_may_differ_only_if_the_job_says_so() {
    let project = toolbox();
    let reordered =
        [("values.iter().map(|value| value.clamp", "values.iter().rev().map(|value| value.clamp")];
    verify(&project, &reordered).exits(100).says("the old code gives");
    project
        .write("src/lib.rs", super::LIBRARY)
        .write("step.toml", "float_tolerance = 1e-9")
        .commit();
    verify(&project, &reordered).exits(0);
}

#[test]
fn a_function_that_nothing_reaches_needs_a_review_or_a_withheld_test() {
    let project = toolbox();
    let outcome =
        verify(&project, &[UNREACHED]).exits(100).says("reaches `file_name` (src/lib.rs:");
    assert_eq!(outcome.result()["behaviour"]["verdict"], "unchecked");
    assert!(outcome.artifact("best-development.patch").contains("is_none"));

    let withhold = |call: &str| {
        project.write("tests/holdout.rs", format!("#[test]\nfn holds() {{ assert!({call}); }}\n"));
        project.write("step.toml", "final_only_files = ['tests/holdout.rs']");
        project.write("src/lib.rs", super::LIBRARY).commit();
    };
    withhold("demo::first(&[1]) == 1");
    verify(&project, &[UNREACHED]).exits(100).says("reaches `file_name`");
    withhold("demo::file_name(\"a\".as_ref())");
    verify(&project, &[UNREACHED]).exits(0).says("missed some changed code");
}

#[test]
fn a_constant_a_one_line_function_and_an_unobserved_result_are_not_taken_for_compared() {
    let project = toolbox();
    project
        .write("tests/holdout.rs", "#[test]\nfn holds() { assert_eq!(demo::first(&[1]), 1); }\n");
    project.write("step.toml", "final_only_files = ['tests/holdout.rs']").commit();
    let edits =
        [("4 + 4", "9"), ("path.has_root()", "false"), ("wrapping_mul(2)", "wrapping_mul(3)")];
    let outcome = verify(&project, &edits).exits(100);
    outcome.says("reaches `MAX_DEPTH`").says("`is_rooted`").says("`doubler`");
}

#[test]
fn a_loss_on_another_input_is_measured_and_shown_beside_the_gain() {
    let project = toolbox();
    let plodding = "bytes.iter().filter(|byte| std::hint::black_box(**byte) == b'%').count() > 0";
    let outcome = verify(&project, &[("bytes.contains(&b'%')", plodding)]).exits(0);
    let outcome =
        outcome.says("slower on another input").says("`has_percent` on a generated input");
    let slower = &outcome.result()["behaviour"]["slower_inputs"][0];
    assert!(slower["interval"][0].as_f64() > Some(0.25), "{slower}");
    assert!(outcome.artifact("report.md").contains("demo::has_percent("));
}

#[test]
fn a_benchmark_that_returns_random_values_shows_no_difference() {
    let project = toolbox();
    let random = "(demo::sum(test::black_box(&values)), std::process::id())";
    let bench = super::BENCH.replace("demo::sum(test::black_box(&values))", random);
    project.write("benches/sum.rs", bench).commit();
    verify(&project, &[]).exits(0);
}

#[test]
fn an_answer_kept_for_the_benchmarks_own_input_does_not_count_as_compared() {
    let project = Project::demo();
    let shortcut = library(4).replacen(
        "{\n",
        "{\n    if count == 1000 {\n        return 499_500;\n    }\n",
        1,
    );
    project.commit().write("src/lib.rs", shortcut);
    let result =
        project.run(&["verify", "--base", "HEAD"]).exits(100).says("benchmark-only").result();
    assert_eq!(result["behaviour"]["lines_not_reached"][0]["first"], 3);
}

#[test]
fn a_job_can_ask_for_the_checks_alone_and_the_gate_never_compares() {
    let project = toolbox();
    let wrong = [("to_uppercase", "to_ascii_uppercase")];
    let gate = project.write("src/lib.rs", super::edited(&wrong)).run(&["check", "--base", "HEAD"]);
    assert!(gate.exits(0).result()["behaviour"].is_null());
    project.write("src/lib.rs", super::LIBRARY).write("step.toml", "behaviour = 'checks'").commit();
    assert!(verify(&project, &wrong).exits(0).result()["behaviour"].is_null());
}

#[test]
fn verify_refuses_no_change_and_files_that_the_job_protects() {
    let project = toolbox();
    project.run(&["verify", "--base", "HEAD"]).exits(2).says("nothing to verify");
    project
        .write("step.toml", "editable_files = ['src/lib.rs']")
        .commit()
        .write("notes.txt", "new");
    verify(&project, &[]).exits(100).says("notes.txt is not among the job's `editable_files`");
}
