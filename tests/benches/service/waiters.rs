//! How soon waiters on a run wake, and what they cost its measurements.

use std::process::Stdio;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::client::{Client, at, with};
use crate::fixture::{ask, eventually, priced};
use crate::provider::scripted::ScriptedServer;
use crate::support::Project;
use crate::{ROUNDS, median_ms, start_check, tool};

const WAITERS: usize = 100;

pub fn print_table() {
    println!("| With {WAITERS} waiters | Median |\n|---|--:|");
    println!("| Wake-up on the server's own run | {:.1} ms |", waking(false));
    println!("| Wake-up on another process's run | {:.1} ms |", waking(true));
    let [alone, crowded] = disturbance();
    println!("| A timed busy loop that takes {alone:.2} ms with one waiter | {crowded:.2} ms |");
}

fn add_waiters(client: &mut Client, id: &str, count: usize) {
    for _ in 0..count {
        client.send("tools/call", json!({ "name": "wait_run", "arguments": { "runId": id } }));
    }
}

/// From the time of the event that opens a gate, to each waiter's reply in the client.
fn waking(is_from_command_line: bool) -> f64 {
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
        // Uneven, so that the pause does not come in step with the server's looks.
        std::thread::sleep(Duration::from_millis(300 + 7 * round));
        release.send(()).unwrap();
        let replies: Vec<_> =
            (0..WAITERS).map(|_| (client.read_reply(), Timestamp::now())).collect();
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
    median_ms(delays)
}

/// The same busy loop, timed by the harness with and without waiters on its run, in turns.
fn disturbance() -> [f64; 2] {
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
        (0..waiters).for_each(|_| drop(client.read_reply()));
        let result = client.call("get_optimization_result", json!({ "run_id": id }));
        let benchmark = &result["benchmarks"][0];
        let unit = if benchmark["unit"] == "ns" { 1e-9 } else { 1.0 };
        figures[round % 2].push(benchmark["baseline"].as_f64().unwrap() * unit);
    }
    figures.map(median_ms)
}
