//! Times the MCP server through its stdio: listing runs, waking waiters, and what waiters cost a measurement.
//!
//! `cargo bench --bench service [-- BINARY]`. A scripted model brings the runs to their gates.

#![expect(clippy::print_stdout, reason = "the figures are the result")]
#![expect(dead_code, reason = "the modules are shared with the test suite")]

#[path = "../suite/agents/client.rs"]
mod client;
#[path = "../suite/agents/fixture.rs"]
mod fixture;
#[path = "../suite/provider"]
mod provider {
    pub(crate) mod scripted;
}
#[path = "../suite/support/mod.rs"]
mod support;

use std::process::{Command, Stdio};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use client::{Client, at, with};
use fixture::{ask, eventually, priced};
use jiff::Timestamp;
use provider::scripted::ScriptedServer;
use serde_json::{Value, json};
use support::Project;

const RUNS: usize = 10_000;
const WAITERS: usize = 100;
const ROUNDS: usize = 9;

fn tool(project: &Project, arguments: &[&str]) -> Command {
    let chosen = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    project.prepare(Command::new(chosen.as_deref().unwrap_or(support::BINARY)), arguments)
}

/// Prints the median and the range, and gives the median.
fn show(label: &str, mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    let [low, middle, high] = [0, seconds.len() / 2, seconds.len() - 1].map(|at| seconds[at] * 1e3);
    println!("{label}: median {middle:.2} ms, from {low:.2} to {high:.2}, n = {}", seconds.len());
    middle
}

fn start_check(client: &mut Client) -> String {
    let started = client.call("start_run", json!({ "pipeline": "check", "task_path": "." }));
    started["runId"].as_str().unwrap().to_owned()
}

fn add_waiters(client: &mut Client, id: &str, count: usize) {
    for _ in 0..count {
        client.send("tools/call", json!({ "name": "wait_run", "arguments": { "runId": id } }));
    }
}

fn listing() {
    let project = priced("");
    let mut client = Client::launch(&mut tool(&project, &["serve"]));
    let id = start_check(&mut client);
    client.wait(&id);
    let status = client.artifact(&id, "status.json");
    let mut files = vec![format!("{id}/status.json")];
    for number in 1..RUNS {
        let copy = format!("20200101-000000-{number:06}");
        files.push(format!("{copy}/status.json"));
        project
            .write(&format!(".step-engineer/runs/{}", files[number]), status.replace(&id, &copy));
    }
    let mut cat = Command::new("cat");
    cat.args(&files).current_dir(project.root.join(".step-engineer/runs"));
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let started = Instant::now();
        client.send("tools/call", json!({ "name": "list_runs" }));
        let reply = client.read_line();
        ours.push(started.elapsed().as_secs_f64());
        assert_eq!(reply.matches(r#""run_id":"#).count(), RUNS);
        let started = Instant::now();
        assert!(cat.stdout(Stdio::null()).status().unwrap().success());
        theirs.push(started.elapsed().as_secs_f64());
    }
    let ratio = show("list_runs, 10,000 runs", ours) / show("cat of their status files", theirs);
    println!("ratio: {ratio:.2}");
}

/// From the time of the event that opens a gate, to each waiter's reply in the client.
fn waking(is_from_command_line: bool) {
    let project = priced(r#"gates = ["questions"]"#);
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let model = ScriptedServer::answering(move |_| {
        let _ = released.lock().unwrap().recv();
        ask("Go on?")
    });
    let mut client = Client::launch(tool(&project, &["serve"]).envs(model.env()));
    let mut optimize = tool(&project, &["optimize", "-q"]);
    optimize.envs(model.env()).stderr(Stdio::null());
    let child = is_from_command_line.then(|| optimize.spawn().unwrap());
    if child.is_none() {
        client.optimize();
    }
    eventually(|| !model.requests().is_empty());
    let id = client.call("list_runs", json!({}))["runs"][0]["run_id"].take();
    let id = id.as_str().unwrap();
    let mut delays = Vec::new();
    for round in 0..ROUNDS as u64 {
        add_waiters(&mut client, id, WAITERS);
        // Uneven, so that the gate does not open in step with the server's looks.
        std::thread::sleep(Duration::from_millis(300 + 7 * round));
        release.send(()).unwrap();
        let replies: Vec<_> =
            (0..WAITERS).map(|_| (client.read_line(), Timestamp::now())).collect();
        let events = client.call("list_stage_events", at(id, "search"))["events"].take();
        let gate: &Value = events.as_array().unwrap().last().unwrap();
        let opened: Timestamp = gate["at"].as_str().unwrap().parse().unwrap();
        for (reply, arrived) in replies {
            assert!(reply.contains(r#""reason":"waiting""#), "{reply}");
            delays.push(arrived.duration_since(opened).as_secs_f64());
        }
        let answer =
            json!({ "promptId": gate["prompt"]["id"], "kind": "free_text", "text": "Yes." });
        client.call("answer_gate", with(at(id, "search"), json!({ "answer": answer })));
    }
    client.call("cancel_optimization", json!({ "run_id": id }));
    child.map(|mut child| child.wait().unwrap());
    let owner = if is_from_command_line { "another process's" } else { "the server's own" };
    show(&format!("wake-up of 100 waiters on {owner} run"), delays);
}

/// The same busy loop, timed by the harness with and without waiters on its run, in turns.
fn disturbance() {
    let project = Project::empty();
    let job = "checks = [{ name = 'none', argv = ['true'] }]\nbenchmark = { name = 'spin', argv = ['sh', 'spin.sh'], max_seconds = 1 }";
    let spin = "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done\n";
    project.write("step.toml", job).write("spin.sh", spin).commit();
    project.write("spin.sh", format!("{spin}# A change.\n"));
    let mut client = Client::launch(&mut tool(&project, &["serve"]));
    let mut figures = [Vec::new(), Vec::new()];
    for round in 0..2 * ROUNDS {
        let id = start_check(&mut client);
        let waiters = [1, WAITERS][round % 2];
        add_waiters(&mut client, &id, waiters);
        (0..waiters).for_each(|_| drop(client.read_line()));
        let result = client.call("get_optimization_result", json!({ "run_id": id }));
        let benchmark = &result["benchmarks"][0];
        let unit = if benchmark["unit"] == "ns" { 1e-9 } else { 1.0 };
        figures[round % 2].push(benchmark["baseline"].as_f64().unwrap() * unit);
    }
    let [alone, crowded] = figures;
    let ratio = show("a busy loop, 100 waiters", crowded) / show("a busy loop, 1 waiter", alone);
    println!("ratio: {ratio:.3}");
}

fn main() {
    listing();
    waking(false);
    waking(true);
    disturbance();
}
