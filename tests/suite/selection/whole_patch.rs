//! The accepted patch is what the proposer wrote, with nothing left out.

use serde_json::json;

use super::fixture::{optimize, priced};
use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::{MANIFEST, Project};

/// Rustfmt-clean, with its functions far enough apart for each change to be a hunk of its own.
const WINDOW: &str = "\
use std::collections::VecDeque;

#[derive(Default)]
pub struct Window {
    samples: VecDeque<u64>,
}

impl Window {
    /// Adds a sample.
    ///
    /// The window grows until it is told to shrink.
    pub fn push(&mut self, sample: u64) {
        self.samples.push_back(sample);
    }

    /// The sum of the samples.
    ///
    /// An empty window has a sum of zero.
    ///
    /// The benchmark asks for it after each sample.
    pub fn total(&self) -> u64 {
        self.samples.iter().sum()
    }

    /// Drops the oldest samples, so that `limit` are left at most.
    ///
    /// The benchmark never calls this.
    ///
    /// The test calls it, and does not look at the total afterwards.
    pub fn shrink(&mut self, limit: usize) {
        let excess = self.samples.len().saturating_sub(limit);
        self.samples.drain(..excess);
    }
}
";
const BENCHMARK: &str = "#![feature(test)]
extern crate test;

#[bench]
fn totals(bencher: &mut test::Bencher) {
    bencher.iter(|| {
        let mut window = demo::Window::default();
        for sample in 0..test::black_box(2000) {
            window.push(sample);
            test::black_box(window.total());
        }
    });
}
";
const TEST: &str = "#[test]
fn sums_and_shrinks() {
    let mut window = demo::Window::default();
    window.push(2);
    window.push(3);
    assert_eq!(window.total(), 5);
    window.shrink(1);
}
";

#[test]
fn a_hunk_that_only_keeps_a_running_total_right_stays_in_the_patch() {
    let project = Project::empty();
    project.write("Cargo.toml", MANIFEST).write("src/lib.rs", WINDOW);
    // The running total can overflow sooner than the sum did, which a comparison would find.
    project.write("step.toml", "behaviour = 'checks'");
    project.write("benches/totals.rs", BENCHMARK).write("tests/window.rs", TEST).commit();
    let proposed = WINDOW
        .replace("<u64>,\n", "<u64>,\n    total: u64,\n")
        .replace("_back(sample);\n", "_back(sample);\n        self.total += sample;\n")
        .replace("self.samples.iter().sum()", "self.total")
        .replace(
            "self.samples.drain(..excess);",
            "self.total -= self.samples.drain(..excess).sum::<u64>();",
        );
    let model = ScriptedServer::start([Turn::write_and_evaluate("src/lib.rs", &proposed)]);
    optimize(&project, &model).exits(0).has_verdict("improved");
    apply_the_accepted_patch(&project);
    assert_eq!(project.read("src/lib.rs"), proposed);
}

#[test]
fn a_file_that_adds_no_gain_stays_in_the_patch_and_nothing_else_is_evaluated() {
    let project = priced("");
    project.write("notes.txt", "The cost is 100.\n").commit();
    let files = [("cost.sh", "cost=50\n"), ("notes.txt", "The cost is 50.\n")];
    let writes = files.map(|(path, text)| ("write_file", json!({ "path": path, "content": text })));
    let turn = Turn::calls(writes.into_iter().chain([("evaluate_candidate", json!({}))]));
    let outcome = optimize(&project, &ScriptedServer::start([turn])).exits(0);
    apply_the_accepted_patch(&project);
    for (path, text) in files {
        assert_eq!(project.read(path), text);
    }
    let evaluations: Vec<serde_json::Value> =
        serde_json::from_str(&outcome.artifact("evaluations.json")).unwrap();
    assert_eq!(evaluations.len(), 2, "one in the search and one in final validation");
}

fn apply_the_accepted_patch(project: &Project) {
    let output = project.command(&["apply", "latest"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
