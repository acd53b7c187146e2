//! Times every feature over stored runs through each interface, and what waiting on a run costs.
//!
//! `cargo bench --bench service [-- BINARY]` prints two Markdown tables. A scripted model makes the runs.

#![expect(clippy::print_stdout, reason = "the figures are the result")]
#![expect(dead_code, reason = "the modules are shared with the test suite")]

#[path = "../../suite/agents/client.rs"]
mod client;
#[path = "../../suite/agents/fixture.rs"]
mod fixture;
#[path = "../../suite/agents/host.rs"]
mod host;
mod memory;
#[path = "../../suite/provider"]
mod provider {
    pub(crate) mod scripted;
}
mod stored;
#[path = "../../suite/support/mod.rs"]
mod support;
mod waiters;

use std::process::Command;

use serde_json::json;
use support::Project;

const ROUNDS: usize = 9;

fn tool(project: &Project, arguments: &[&str]) -> Command {
    let chosen = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    project.prepare(Command::new(chosen.as_deref().unwrap_or(support::BINARY)), arguments)
}

fn start_check(client: &mut client::Client) -> String {
    let started = client.call("start_run", json!({ "pipeline": "check", "task_path": "." }));
    started["runId"].as_str().unwrap().to_owned()
}

impl client::Client {
    /// The next line that is no notification. It stays unparsed, since that is the client's work.
    fn read_reply(&mut self) -> String {
        let is_reply = |line: &String| !line.starts_with(r#"{"jsonrpc":"2.0","method""#);
        std::iter::repeat_with(|| self.read_line()).find(is_reply).unwrap()
    }
}

fn median_ms(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2] * 1e3
}

fn main() {
    memory::serve_if_asked();
    // The library's runs are in this process, and must stay out of the user's cache.
    let cache = tempfile::tempdir().unwrap();
    // SAFETY: there is no other thread yet.
    unsafe {
        std::env::set_var("STEP_ENGINEER_CACHE_DIR", cache.path());
        std::env::set_var("STEP_ENGINEER_LOCK_DIR", cache.path());
    }
    stored::print_table();
    println!();
    waiters::print_table();
}
