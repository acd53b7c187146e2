//! `-- COMMAND`, with no job file.

use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::{MANIFEST, Outcome, Project};

const PROGRAM: &str = include_str!("../../corpus/tally/main.rs");
const COMMAND: [&str; 6] = ["--", "cargo", "run", "--release", "--", "words.txt"];

/// The program with a hash set, and with one more text replaced.
fn faster(old: &str, new: &str) -> String {
    let (start, end) =
        (PROGRAM.find("    let mut seen").unwrap(), PROGRAM.find("}\n\nfn main").unwrap());
    let body = "    std::collections::HashSet::<&str>::from_iter(text.split_whitespace()).len()\n";
    [&PROGRAM[..start], body, &PROGRAM[end..]].concat().replacen(old, new, 1)
}

fn tally() -> Project {
    let project = Project::empty();
    let words: String =
        (0..5000).map(|number| format!("word{number} and w{}\n", number % 7)).collect();
    project.write("Cargo.toml", MANIFEST).write("src/main.rs", PROGRAM).write("words.txt", words);
    project.write(".gitignore", "target\nCargo.lock\n").commit();
    project
}

/// `--out` must come before the command.
fn run(project: &Project, first: &[&str], model: Option<&ScriptedServer>) -> Outcome {
    let out = project.home.path().join(format!("out-{}", fastrand::u32(..)));
    let mut command = project.command(first);
    command
        .arg("--out")
        .arg(&out)
        .args(COMMAND)
        .envs(model.into_iter().flat_map(ScriptedServer::env));
    Outcome::of(&mut command, out)
}

#[test]
fn a_search_keeps_output_and_written_files_on_other_inputs_too() {
    let propose = |old, new| Turn::write_and_evaluate("src/main.rs", &faster(old, new));
    let model = ScriptedServer::start([
        propose("{} words", "{} wordz"),
        propose("max_by_key", "min_by_key"),
        propose(
            "from_iter(text.split_whitespace())",
            "from_iter(text.trim_end().split([' ', '\\n']))",
        ),
        propose("", ""),
    ]);
    let project = tally();
    let before = project.fingerprint();
    let result = run(&project, &["optimize"], Some(&model)).exits(0).result();
    let reasons = ["line 2 of its output", "the file longest.txt", "on another input"];
    for (attempt, reason) in result["attempts"].as_array().unwrap().iter().zip(reasons) {
        assert!(attempt["rejection"].as_str().unwrap().contains(reason), "{attempt}");
    }
    assert_eq!(
        (&result["accepted"], &result["behaviour"]["verdict"]),
        (&true.into(), &"same".into())
    );
    assert!(result["benchmarks"][0]["layouts"].as_u64() > Some(1));
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn the_gate_times_a_command_and_lets_its_output_change() {
    let project = tally();
    project.write("src/main.rs", faster("{} words", "{} in all"));
    run(&project, &["check", "--base", "HEAD"], None).exits(0).has_verdict("improved");
    project.commit().write("src/main.rs", PROGRAM);
    run(&project, &["check", "--base", "HEAD"], None).exits(100).has_verdict("regressed");
}

#[test]
fn a_program_that_is_built_already_is_refused() {
    let project = tally();
    let output = project.command(&["optimize", "--", "target/release/demo"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cargo run --release"));
}
