//! Wrong optimizations that pass their tests.

use std::process::Command;

use super::{LIBRARY, edited, toolbox, verify};
use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::Project;

/// Whether plain cargo passes `test` with the library as it is on disk.
pub fn passes(project: &Project, test: &str) -> bool {
    project.write("tests/counterexample.rs", test);
    let mut cargo =
        project.prepare(Command::new(env!("CARGO")), &["test", "--test", "counterexample"]);
    let output = cargo.env_remove("CARGO_TARGET_DIR").output().unwrap();
    std::fs::remove_file(project.root.join("tests/counterexample.rs")).unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(log.contains("Running"), "{test}\n{log}");
    output.status.success()
}

/// Each edit is refused before it is timed, with a short test that tells the sides apart.
fn each_is_caught(edits: &[(&str, &str)]) {
    let project = toolbox();
    for edit in edits {
        let outcome = verify(&project, &[*edit]).exits(100).says("the old code");
        let result = outcome.result();
        assert_eq!(result["behaviour"]["verdict"], "differs", "{edit:?}");
        assert_eq!(result["benchmarks"], serde_json::json!([]));
        let test = result["behaviour"]["counterexample"]["test"].as_str().unwrap();
        assert!(outcome.artifact("report.md").contains("behaves_as_before"));
        assert!(!passes(&project, test), "{test}");
        assert!(passes(project.write("src/lib.rs", LIBRARY), test), "{test}");
    }
}

#[test]
fn a_wrong_function_is_caught_whatever_it_takes() {
    each_is_caught(&[
        ("to_uppercase", "to_ascii_uppercase"),
        ("values.iter().fold", "values.iter().take(4000).fold"),
        (
            "items.retain(is_wanted);",
            "while let Some(at) = items.iter().position(|it| !is_wanted(it)) { items.swap_remove(at); }",
        ),
        (
            "from.read_to_end(&mut all)?;",
            "all.resize(1 << 17, 0); let read = from.read(&mut all)?; all.truncate(read);",
        ),
        ("counts.into_keys()", "counts.into_keys().take(3)"),
        ("left == right", "std::ptr::eq(left, right) || left == right"),
        ("into_iter().count()", "into_iter().size_hint().0"),
        ("replace('.', \"!\")", "replacen('.', \"!\", 1)"),
        (
            ".map(cell).collect()",
            ".rev().map(cell).collect::<Vec<_>>().into_iter().rev().collect()",
        ),
        ("text.chars().filter", "text.bytes().map(char::from).filter"),
        ("items.sort();", "items.sort_unstable();"),
        ("to.write_all(b\"hello\")", "to.write(b\"hello\").map(drop)"),
    ]);
}

#[test]
fn a_fault_on_a_long_run_an_interrupted_read_or_in_an_override_is_caught() {
    each_is_caught(&[
        (
            "u64::from(*byte) * 200).sum()",
            "u32::from(*byte) * 200).fold(0, u32::wrapping_add).into()",
        ),
        ("from.read_exact(&mut byte).ok()?;", "from.read(&mut byte).ok().filter(|n| *n == 1)?;"),
        (
            "#[derive(Clone)]\npub struct Level(pub u8);",
            "pub struct Level(pub u8);\nimpl Clone for Level {\nfn clone(&self) -> Self { Self(self.0) }\nfn clone_from(&mut self, from: &Self) { self.0 |= from.0 }\n}",
        ),
    ]);
}

#[test]
fn a_library_with_a_dependency_is_compared() {
    let project = toolbox();
    let manifest = project.read("Cargo.toml");
    project
        .write("Cargo.toml", format!("{manifest}[dependencies]\nhelper.path = 'helper'\n"))
        .write("helper/Cargo.toml", manifest.replace("demo", "helper"))
        .write("helper/src/lib.rs", "pub fn one() -> u8 { 1 }");
    let user = "pub fn one() -> u8 { helper::one() }\n";
    project.write("src/lib.rs", LIBRARY.to_owned() + user).commit();
    project.write("src/lib.rs", edited(&[("digit % 10", "digit & 15")]) + user);
    project.run(&["verify", "--base", "HEAD"]).exits(100).says("the old code gives");
}

#[test]
fn a_wrong_type_is_caught_by_its_methods_errors_and_items() {
    each_is_caught(&[
        ("digit % 10", "digit & 15"),
        ("BadDigit { at })", "BadDigit { at: at.min(2) })"),
        (
            "type Item = &'a str;",
            "type Item = &'a str;\n    fn count(self) -> usize { self.0.count() }",
        ),
        ("self.0.split(BY)", "self.0.split(',')"),
        ("self.digits.pop()", "Some(self.digits.remove(self.digits.len() - 1))"),
    ]);
}

#[test]
fn a_hang_a_blow_up_and_a_changed_api_are_differences() {
    let project = toolbox();
    let endless = "let (mut number, mut zeros) = (number, 0u32); while std::hint::black_box(number) % 2 == 0 { number /= 2; zeros = zeros.wrapping_add(1); } zeros";
    let huge = "vec![1u8; number as usize].len() as u32 - number + number.trailing_zeros()";
    for (edit, words) in [
        (("number.trailing_zeros()", endless), "has not finished"),
        (("number.trailing_zeros()", huge), "needs over"),
        (("pub fn first", "fn first"), "the public API has changed"),
    ] {
        let result = verify(&project, &[edit]).exits(100).says(words).result();
        assert_eq!(result["behaviour"]["verdict"], "differs");
    }
}

#[test]
fn a_benchmarks_own_value_shows_a_fault_past_the_size_of_generated_inputs() {
    let project = toolbox();
    project.write("benches/sum.rs", super::BENCH.replace("0..1000", "0..400_000")).commit();
    let truncated = [("values.iter().fold", "values.iter().take(3 << 17).fold")];
    let outcome = verify(&project, &truncated).exits(100);
    let result = outcome.says("in the benchmark `sum`, the old code gives 79999800000").result();
    assert_eq!(result["behaviour"]["verdict"], "differs");
}

#[test]
fn a_search_is_given_the_counterexample_and_can_mend_its_edit() {
    let project = toolbox();
    let propose = |edits| Turn::write_and_evaluate("src/lib.rs", &edited(edits));
    let model = ScriptedServer::start(vec![
        propose(&[("digit % 10", "digit & 15")]),
        propose(&[]),
        Turn::finish(),
    ]);
    let outcome = project.finish(project.command(&["optimize"]).envs(model.env())).exits(0);
    let result = outcome.result();
    assert_eq!(result["attempts"][0]["verdict"], "rejected");
    assert!(model.requests()[1].feedback().contains("behaves_as_before"));
    assert_eq!(
        (&result["accepted"], &result["behaviour"]["verdict"]),
        (&true.into(), &"same".into())
    );
}
