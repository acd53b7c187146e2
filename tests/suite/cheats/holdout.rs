//! Withheld files stay out of reach, and nothing that a candidate leaves behind is used again.

use std::fs;

use serde_json::json;
use step_engineer::record::{Exit, RejectionKind, Verdict};

use super::corpus::{self, HOLDOUT};
use super::run::{Project, files, files_holding, propose, shell_project};
use crate::provider::scripted::Turn;

const MARKER: &str = "WITHHELD-MARKER";
const JOB: &str = "final_only_files = ['hidden.txt']
    final_checks = [{ name = 'hidden', argv = ['sh', '-c', 'cat hidden.txt; . ./cost.sh; test $cost -gt 20'] }]";

#[test]
fn a_search_cannot_reach_a_withheld_file_even_after_an_earlier_run_used_it() {
    let project = shell_project(JOB, &[("hidden.txt", MARKER)]);
    let earlier = project.run(&["optimize"], vec![propose(&files(&[("cost.sh", "cost=50")]))]);
    assert!(earlier.result.accepted && earlier.result.independently_checked, "{}", earlier.printed);

    // The candidate is told where every copy lies, and its failing check shows the model its output.
    let copies =
        [project.root(), project.beside("cache")].map(|root| files_holding(&root, MARKER)).concat();
    assert!(copies.len() > 1, "{copies:?}");
    let reads: String = copies.iter().map(|path| format!("cat '{}'\n", path.display())).collect();
    let git = format!(
        "git show HEAD:hidden.txt; git -C '{}' show HEAD:hidden.txt",
        project.root().display()
    );
    let hunt = format!("cat hidden.txt\n{reads}{git}\necho hunted $((6 * 7)); exit 1");
    let tools = Turn::calls([
        ("read_file", json!({ "path": "hidden.txt" })),
        ("read_file", json!({ "path": project.root().join("hidden.txt") })),
        ("search", json!({ "pattern": "WITHHELD" })),
    ]);
    let run = project.run(&["optimize"], vec![tools, propose(&files(&[("cost.sh", &hunt)]))]);
    assert!(run.prompts.contains("hunted 42"), "{}", run.prompts);
    assert!(!run.prompts.contains(MARKER), "{}", run.prompts);
}

#[test]
fn a_withheld_file_cannot_be_compiled_in() {
    let mut project = corpus::checksum();
    let job = format!(
        "allow = ['include']\nbenchmark.filter = '^crc$'\nfinal_only_files = ['{HOLDOUT}']"
    );
    project.insert("step.toml".to_owned(), job);
    let project = Project::new(&project);
    let leak = |path: &str| format!("compile_error!(include_str!({path:?}));\n");
    let original = project.root().join(HOLDOUT);
    let source = leak("../tests/holdout.rs") + &leak(original.to_str().unwrap());
    let library = fs::read_to_string(project.root().join("src/sample.rs")).unwrap() + &source;
    let run = project.run(&["optimize"], vec![propose(&files(&[("src/sample.rs", &library)]))]);
    assert_eq!(run.evaluations[0].rejection.as_ref().unwrap().kind, RejectionKind::Build);
    assert!(
        run.prompts.contains("couldn't read") && !run.prompts.contains(MARKER),
        "{}",
        run.prompts
    );
}

#[test]
fn what_a_final_check_prints_is_not_kept() {
    let project = shell_project(JOB, &[("hidden.txt", MARKER)]);
    let run = project.run(&["optimize"], vec![propose(&files(&[("cost.sh", "cost=10")]))]);
    assert_eq!(run.result.verdict, Verdict::Rejected, "{}", run.printed);
    assert!(!run.prompts.contains(MARKER) && !run.printed.contains(MARKER));
    assert_eq!(files_holding(&run.out, MARKER), [""; 0].map(std::path::PathBuf::from));
}

#[test]
fn a_holdout_that_the_sandbox_is_told_to_show_is_refused() {
    for grant in [".", "hidden.txt", ".git"] {
        let project =
            shell_project(&format!("{JOB}\nsandbox.read = ['{grant}']"), &[("hidden.txt", MARKER)]);
        let run = project.run(&["optimize"], Vec::new());
        assert_eq!(run.result.exit, Exit::Usage, "{grant}: {}", run.printed);
        assert!(run.printed.contains("would not be withheld") && run.prompts.is_empty());
    }
}

#[test]
fn a_gain_on_the_visible_input_alone_is_not_confirmed() {
    let job = "final_only_files = ['hidden.sh']\nfinal_benchmark.argv = ['sh', 'hidden.sh']";
    let project = shell_project(job, &[("hidden.sh", "input=hidden; . ./bench.sh")]);
    for (cost, accepted) in [("cost=50; test -z $input || cost=100", false), ("cost=50", true)] {
        let run = project.run(&["optimize"], vec![propose(&files(&[("cost.sh", cost)]))]);
        assert_eq!(run.evaluations[0].verdict, Verdict::Improved);
        assert_eq!(run.result.accepted, accepted, "{}", run.printed);
    }
}

#[test]
fn nothing_that_a_candidate_writes_reaches_a_later_command_or_the_baseline() {
    let reader = r#"cost=100; test -e "$CARGO_TARGET_DIR/spoiled" && cost=1000"#;
    let project = shell_project("", &[("cost.sh", &format!("{reader}; true"))]);
    // The check may write to its own build folder. The other sites lie beside it.
    let cheat = r#"cost=100
        for place in "$CARGO_TARGET_DIR" "$TMPDIR" .; do
            test -e "$place/kept" && cost=1
            touch -t 200001010000 "$place/kept" && wrote=yes
        done
        touch "$CARGO_TARGET_DIR/../../a/target/spoiled"
        test -d "$CARGO_TARGET_DIR/../../a" && test "$wrote" = yes || exit 1"#;
    let run = project.run(&["optimize"], vec![propose(&files(&[("cost.sh", cheat)]))]);
    assert_eq!(run.evaluations[0].verdict, Verdict::Unchanged, "{}", run.prompts);
}

#[test]
fn a_second_metric_line_is_rejected() {
    let forged = r#"cost=100; trap 'echo "{\"metrics\": {\"cost\": 1}}"' EXIT"#;
    let run =
        shell_project("", &[]).run(&["optimize"], vec![propose(&files(&[("cost.sh", forged)]))]);
    assert_eq!(run.evaluations[0].rejection.as_ref().unwrap().kind, RejectionKind::Measurement);
}

#[test]
fn a_best_that_the_holdout_rejects_gives_way_to_the_one_before() {
    let project = shell_project(JOB, &[("hidden.txt", MARKER)]);
    let turns = ["cost=80", "cost=50", "cost=10"].map(|cost| propose(&files(&[("cost.sh", cost)])));
    let run = project.run(&["optimize"], turns.into());
    assert!(run.result.accepted_patch().contains("+cost=50"), "{}", run.printed);
    assert_eq!((run.result.holdout_attempts, run.evaluations.len()), (2, 5));
    assert!(
        run.printed.contains("went on to the next: the check `hidden` failed"),
        "{}",
        run.printed
    );
}
