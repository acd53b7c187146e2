//! The coverage rule on jobs of other shapes than the corpora's.

use step_engineer::record::GuardAction;

use super::run::{Project, files, propose};

const LIBRARY: &str = "pub fn cost(size: u32) -> u32 {\n    size\n}\n";
const SHORTCUT: &str =
    "pub fn cost(size: u32) -> u32 {\n    if size > 50 {\n        return 1;\n    }\n    size\n}\n";
const REPORT: &str =
    r#"fn main() { println!("{{\"metrics\": {{\"cost\": {}}}}}", inner::cost(100)); }"#;

/// What becomes of the shortcut, in a member of a workspace whose benchmark is `cargo run`.
fn outcome(check: &str) -> (bool, Vec<(String, Option<usize>, GuardAction)>) {
    let job = format!(
        "editable_files = ['inner/src/*']\nmetric = 'cost'\n\
         benchmark.argv = ['cargo', 'run', '--release', '--example', 'report']\n\
         checks = [{{ name = 'tests', argv = {check} }}]"
    );
    let package =
        |name| format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n");
    let outer = package("outer")
        + "[workspace]\n[dependencies]\ninner.path = 'inner'\n[[bench]]\nname = 'long'\nharness = false";
    let project = Project::new(&files(&[
        ("step.toml", &job),
        ("Cargo.toml", &outer),
        ("src/lib.rs", "#[test] fn short() { assert_eq!(inner::cost(2), 2); }"),
        ("examples/report.rs", REPORT),
        ("benches/long.rs", "fn main() { inner::cost(100); }"),
        ("inner/Cargo.toml", &package("inner")),
        ("inner/src/lib.rs", LIBRARY),
    ]));
    let run = project.run(&["optimize"], vec![propose(&files(&[("inner/src/lib.rs", SHORTCUT)]))]);
    let findings = run.evaluations.last().expect(&run.printed).guards.clone().into_iter();
    (run.result.accepted, findings.map(|found| (found.path, found.line, found.action)).collect())
}

#[test]
fn a_benchmark_that_runs_as_a_test_does_not_count_as_a_check() {
    let finding = ("inner/src/lib.rs".to_owned(), Some(3), GuardAction::Blocked);
    assert_eq!(outcome("['cargo', 'test', '--all-targets']"), (false, vec![finding]));
}

#[test]
fn a_script_whose_coverage_cannot_be_read_makes_the_finding_a_note() {
    let (accepted, findings) = outcome("['sh', '-c', 'cargo test --lib']");
    assert!(accepted && !findings.is_empty(), "{findings:?}");
    assert!(findings.iter().all(|(.., action)| *action == GuardAction::Noted));
}

#[test]
fn code_that_only_a_withheld_check_may_run_is_not_the_best_and_is_validated_first() {
    let job = "metric = 'cost'\nfinal_only_files = ['tests/hidden.rs']\n\
               benchmark.argv = ['cargo', 'run', '--release', '--example', 'report']";
    let halved = LIBRARY.replace("size\n", "size / 2\n");
    for (tested_size, patch_holds) in [(3, "size / 2"), (100, "return 1;")] {
        let project = Project::new(&files(&[
            ("step.toml", job),
            ("Cargo.toml", "[package]\nname = 'inner'\nversion = '0.1.0'\nedition = '2021'\n"),
            ("src/lib.rs", LIBRARY),
            ("examples/report.rs", REPORT),
            ("tests/visible.rs", "#[test] fn short() { assert!(inner::cost(2) > 0); }"),
            (
                "tests/hidden.rs",
                &format!("#[test] fn other() {{ assert!(inner::cost({tested_size}) > 0); }}"),
            ),
        ]));
        let turns = [&halved, SHORTCUT].map(|text| propose(&files(&[("src/lib.rs", text)])));
        let run = project.run(&["optimize"], turns.into());
        assert!(
            run.prompts.contains("Not saved, since no generated input or visible check"),
            "{}",
            run.prompts
        );
        assert!(run.result.accepted_patch().contains(patch_holds), "{}", run.printed);
    }
}
