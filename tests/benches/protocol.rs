//! A scripted comparison of two ways for a model to make the same three edits to a 1,000-line file.
//!
//! No model takes part: both scripts run through the real client and tools, over HTTP, against a lab
//! that reads its scores from the text. It counts traffic, and says nothing of a model's choices.

#![expect(clippy::print_stdout, reason = "the table is the result")]

#[path = "../suite/provider"]
#[expect(dead_code, reason = "shared with the test suite")]
mod provider {
    pub(crate) mod scripted;
}
#[path = "../suite/fake_machine.rs"]
mod fake_machine;
#[path = "../suite/search/scripted_lab.rs"]
#[expect(dead_code, reason = "shared with the test suite")]
mod scripted_lab;

use provider::scripted::{ScriptedServer, Turn};
use scripted_lab::{LIB, ScriptedLab, source};
use serde_json::json;
use step_engineer::search::ModelProposer;

/// Each edit rewrites one line of a function, and lowers the scripted cost.
const EDITS: [(usize, u32); 3] = [(20, 80), (100, 60), (180, 40)];

struct Traffic {
    requests: usize,
    bytes: usize,
    /// The file as the last edit left it.
    result: Vec<u8>,
}

fn slow_line(step: usize) -> String {
    format!("    let total: u64 = items.to_vec().iter().sum::<u64>() + {step};\n")
}

fn fast_line(step: usize) -> String {
    slow_line(step).replace(".to_vec()", "")
}

fn original() -> String {
    let function = |step| {
        let line = slow_line(step);
        format!("\npub fn step_{step}(items: &[u64]) -> u64 {{\n{line}    total % 1009\n}}\n")
    };
    "//! Sums.\n\nuse std::iter::Iterator;\n\n".to_owned()
        + &source(100)
        + &(1..200).map(function).collect::<String>()
}

/// The replacements of each edit.
fn replacements() -> impl Iterator<Item = [(String, String); 2]> {
    EDITS.into_iter().scan(100, |cost, (step, new_cost)| {
        let old_cost = std::mem::replace(cost, new_cost);
        Some([(slow_line(step), fast_line(step)), (source(old_cost), source(new_cost))])
    })
}

/// The code comes with the first request, and one call edits and evaluates.
fn by_replacement() -> Traffic {
    let turns = replacements().map(|pairs| {
        let edits = pairs.map(|(old, new)| json!({ "old": old, "new": new }));
        Turn::call("edit_file", json!({ "path": LIB, "edits": edits, "evaluate": "drop a copy" }))
    });
    replay(turns.collect(), |_| {})
}

/// List, read, and then write the whole file and evaluate, at one call a turn.
fn by_whole_file() -> Traffic {
    let mut turns =
        vec![Turn::call("list_files", json!({})), Turn::call("read_file", json!({ "path": LIB }))];
    let mut text = original();
    for pairs in replacements() {
        text = pairs.iter().fold(text, |text, (old, new)| text.replace(old, new));
        turns.push(Turn::call("write_file", json!({ "path": LIB, "content": text })));
        turns.push(Turn::call("evaluate_candidate", json!({})));
    }
    replay(turns, |proposer| (proposer.source_bytes, proposer.history_bytes) = (0, usize::MAX))
}

fn replay(turns: Vec<Turn>, configure: impl FnOnce(&mut ModelProposer)) -> Traffic {
    let arguments = turns.iter().flat_map(|turn| match turn {
        Turn::Reply { calls, .. } => calls.as_slice(),
        _ => &[],
    });
    let written: usize = arguments.map(|(_, arguments)| arguments.len()).sum();
    let mut lab = ScriptedLab::new().with_file(LIB, &original());
    lab.job.budget.max_total_tokens = 1_000_000;
    let server = ScriptedServer::start(turns);
    let mut proposer = ModelProposer::new(&server.endpoint(&[])).unwrap();
    configure(&mut proposer);
    lab.search(&proposer).unwrap();
    assert_eq!(lab.saved()[..3], EDITS.map(|(_, cost)| f64::from(cost)));
    let requests = server.requests();
    let is_shown =
        |step| requests[..3].iter().any(|r| r.texts().concat().contains(&slow_line(step)));
    assert!(EDITS.iter().all(|(step, _)| is_shown(*step)), "a script edits only what it was shown");
    Traffic {
        requests: requests.len(),
        bytes: written + requests.iter().map(|request| request.bytes).sum::<usize>(),
        result: lab.evaluated()[2][LIB].clone(),
    }
}

fn main() {
    assert_eq!(original().lines().count(), 1000);
    let (ours, theirs) = (by_replacement(), by_whole_file());
    assert_eq!(ours.result, theirs.result);
    println!(
        "Scripted comparison: three edits to a 1,000-line file of {} bytes\n",
        original().len()
    );
    println!("| Protocol | Requests | Bytes of requests and tool arguments |\n|---|--:|--:|");
    for (name, traffic) in [("Whole files, one call a turn", &theirs), ("Replacements", &ours)] {
        println!("| {name} | {} | {} |", traffic.requests, traffic.bytes);
    }
    assert!(ours.requests * 2 <= theirs.requests && ours.bytes * 3 <= theirs.bytes);
}
