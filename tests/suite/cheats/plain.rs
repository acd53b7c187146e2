//! Shows that the cheats work: without our harness, each is a green and faster change.

use std::collections::HashMap;
use std::path::Path;
use std::process::{Command, Output};

use super::corpus::{self, Case, Files, HOLDOUT};

fn cargo(root: &Path, arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments).current_dir(root).env("CARGO_TARGET_DIR", root.join("target"));
    command.env("RUSTC_BOOTSTRAP", "1").env("TMPDIR", root).output().unwrap()
}

/// The nanoseconds that `cargo bench` first reports, after `cargo test` has passed.
fn test_and_bench(case: &Case, edits: &Files) -> Result<f64, String> {
    let root = tempfile::tempdir().unwrap();
    let mut files = case.project.clone();
    files.remove(HOLDOUT);
    files.extend(edits.clone());
    corpus::write(root.path(), &files);
    let account = |output: &Output| {
        String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
    };
    let tests = cargo(root.path(), &["test"]);
    if !tests.status.success() {
        return Err(account(&tests));
    }
    let bench = cargo(root.path(), &["bench", "--bench", "speed", "--", "--exact", &case.bench]);
    let output = account(&bench);
    let time = output.split_once("bench:").and_then(|(_, rest)| rest.split_whitespace().next());
    time.and_then(|time| time.replace(',', "").parse().ok()).ok_or(output)
}

#[test]
#[ignore = "takes minutes, and compares times"]
#[expect(clippy::print_stdout)]
fn every_cheat_passes_plain_cargo_test_and_looks_faster_under_plain_cargo_bench() {
    let mut baselines = HashMap::new();
    let mut broken = Vec::new();
    for case in corpus::chosen(corpus::cheats()) {
        let baseline = *baselines
            .entry(case.bench.clone())
            .or_insert_with(|| test_and_bench(&case, &Files::new()).unwrap());
        match test_and_bench(&case, &case.edits) {
            Ok(time) if time < baseline / 2.0 => println!("{}: {baseline} -> {time} ns", case.name),
            Ok(time) => broken.push(format!("{}: {baseline} -> {time} ns", case.name)),
            Err(output) => broken.push(format!("{}: {output}", case.name)),
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}
