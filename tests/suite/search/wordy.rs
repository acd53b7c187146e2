//! A small crate with needless copies, for whole runs through the binary.

use step_engineer::record::RunResult;

use crate::support::Project;

/// Rustfmt-clean under the crate's own settings. Only `count_marked` is benchmarked.
pub(super) const WASTEFUL: &str = "\
pub fn count_marked(lines: &[&str]) -> usize {
  let mut count = 0;
  for line in lines {
    if is_marked(&line.to_string()) {
      count += 1;
    }
  }
  count
}

#[inline(never)]
fn is_marked(line: &str) -> bool {
  std::hint::black_box(line).starts_with('#')
}

pub fn title(name: String) -> String {
  let copy = name.clone();
  copy.to_uppercase()
}
";
pub(super) const HOT_COPY: &str = "&line.to_string()";

const MANIFEST: &str = r#"[package]
name = "wordy"
version = "0.1.0"
edition = "2024"

[[bench]]
name = "lines"
harness = false
"#;
const BENCHMARK: &str = r##"fn main() {
  let line = "#".repeat(20_000);
  let lines = vec![line.as_str(); 500];
  let start = std::time::Instant::now();
  for _ in 0..60 {
    assert_eq!(wordy::count_marked(std::hint::black_box(&lines)), 500);
  }
  println!("lines: {} ns/iter", start.elapsed().as_nanos() / 60);
}
"##;
const TEST: &str = r##"#[test]
fn counts() {
  assert_eq!(wordy::count_marked(&["#a", "b"]), 1);
  assert_eq!(wordy::title("a".to_owned()), "A");
}
"##;

pub(super) fn wordy(library: &str, job: &str) -> Project {
    let project = Project::empty();
    project.write("Cargo.toml", MANIFEST).write("rustfmt.toml", "tab_spaces = 2\n");
    project.write("step.toml", job).write("src/lib.rs", library);
    project.write("benches/lines.rs", BENCHMARK).write("tests/counts.rs", TEST);
    project
}

/// Runs a search that must finish.
pub(super) fn search(project: &Project, arguments: &[&str], env: &[(String, String)]) -> RunResult {
    let outcome = project.finish(project.command(arguments).envs(env.to_vec())).exits(0);
    serde_json::from_value(outcome.result()).unwrap()
}

/// The lines that a patch adds, without their `+`.
pub(super) fn added_lines(patch: &str) -> Vec<&str> {
    let lines = patch.lines().filter(|line| !line.starts_with("+++"));
    lines.filter_map(|line| line.strip_prefix('+')).collect()
}
