//! Every limit stops the search, and only a measured win survives it.

use std::time::Duration;

use serde_json::json;
use step_engineer::failure::Failure;
use step_engineer::record::{Exit, StopReason};
use step_engineer::search::{Edits, ModelProposer, ScriptedProposer};

use super::scripted_lab::{LIB, ScriptedLab, propose, source};
use crate::provider::scripted::{Received, ScriptedServer, Turn};

fn write(cost: u32) -> Turn {
    Turn::call("write_file", json!({ "path": LIB, "content": source(cost) }))
}

/// A reply that uses the most that its request could: a token for each byte, and all the output.
pub(super) fn greedy(request: &Received) -> Turn {
    let call = json!({ "id": "a", "function": { "name": "list_files", "arguments": "{}" } });
    let usage = json!({
        "prompt_tokens": request.body["messages"].to_string().len(),
        "completion_tokens": request.body["max_tokens"],
    });
    let body = json!({ "choices": [{ "message": { "tool_calls": [call] } }], "usage": usage });
    Turn::http(200, "", &body.to_string())
}

#[test]
fn only_a_feasible_and_clearly_better_candidate_becomes_the_best() {
    let mut lab = ScriptedLab::new();
    lab.job.budget.max_no_improvement = 9;
    let (outcome, requests) = lab.replay([120, 99, 80, 0, 79, 90, 50, 60].map(propose));
    assert_eq!(lab.saved(), [80.0, 50.0]);
    assert_eq!(outcome.best.unwrap().edits[LIB], source(50).as_bytes());
    assert_eq!(outcome.stop_reason, StopReason::ModelFinished);
    assert_eq!(outcome.summary.unwrap(), "A scripted reply.");
    assert_eq!((outcome.usage.model_turns, outcome.usage.tool_calls), (9, 17));
    let input: usize = requests.iter().map(|request| request.bytes / 4).sum();
    assert_eq!(outcome.usage.input_tokens, input as u64);
    let cost = (input as f64 + outcome.usage.output_tokens as f64 * 2.7) / 1e6;
    assert!((outcome.usage.estimated_cost_usd.unwrap() - cost).abs() < 1e-12);
    assert!(!outcome.usage.usage_uncertain);
}

#[test]
fn a_last_edit_counts_only_once_it_is_measured() {
    for (last, saved) in [(40, &[80.0, 40.0][..]), (90, &[80.0])] {
        let mut lab = ScriptedLab::new();
        lab.job.budget.max_model_turns = 2;
        let (outcome, requests) = lab.replay([propose(80), write(last)]);
        assert_eq!((outcome.stop_reason, requests.len()), (StopReason::TurnBudget, 2));
        assert_eq!(lab.saved(), saved);
    }
}

#[test]
fn an_evaluation_cut_short_leaves_the_best_alone() {
    let lab = ScriptedLab::new();
    let slow = Turn::write_and_evaluate(LIB, &(source(1) + "// OUTLAST_THE_DEADLINE\n"));
    let (outcome, requests) = lab.replay([propose(80), slow]);
    assert_eq!((outcome.stop_reason, requests.len()), (StopReason::TimeBudget, 2));
    assert_eq!(lab.saved(), [80.0]);
}

#[test]
fn the_deadline_ends_a_request_and_marks_its_usage_uncertain() {
    let mut lab = ScriptedLab::new();
    lab.time = Duration::from_millis(500);
    let (outcome, _) = lab.replay([Turn::Stall(Vec::new())]);
    assert_eq!(outcome.stop_reason, StopReason::TimeBudget);
    assert_eq!(outcome.usage.usage_uncertain, outcome.usage.model_turns == 1);

    let mut lab = ScriptedLab::new();
    lab.job.budget.max_request_seconds = 0.2;
    let (outcome, _) = lab.replay([propose(80), Turn::Stall(Vec::new())]);
    assert_eq!(outcome.stop_reason, StopReason::ProviderError);
    assert!(outcome.usage.usage_uncertain && outcome.usage.output_tokens >= 16_384);
}

#[test]
fn the_tool_limit_stops_a_batch() {
    let mut lab = ScriptedLab::new();
    lab.job.budget.max_tool_calls = 2;
    let (outcome, requests) = lab.replay([Turn::calls(vec![("list_files", json!({})); 5])]);
    assert_eq!((outcome.stop_reason, outcome.usage.tool_calls), (StopReason::ToolBudget, 2));
    assert_eq!(requests.len(), 1);
}

#[test]
fn stagnation_counts_evaluations_alone_and_a_new_best_resets_it() {
    let mut lab = ScriptedLab::new();
    lab.job.budget.max_no_improvement = 2;
    // The last of these is answered from memory.
    let idle = Turn::calls([
        ("list_files", json!({})),
        ("read_file", json!({ "path": 7 })),
        ("evaluate_candidate", json!({})),
    ]);
    let last = Turn::calls([
        ("write_file", json!({ "path": LIB, "content": source(120) })),
        ("evaluate_candidate", json!({})),
        ("write_file", json!({ "path": LIB, "content": source(1) })),
    ]);
    let (outcome, requests) = lab.replay([propose(110), propose(80), propose(0), idle, last]);
    assert_eq!((outcome.stop_reason, requests.len()), (StopReason::NoImprovement, 5));
    assert_eq!(lab.saved(), [80.0]);
}

#[test]
fn the_token_and_cost_caps_are_nearly_spent_and_never_passed() {
    let mut lab = ScriptedLab::new();
    lab.job.budget.max_total_tokens = 70_000;
    let outcome = lab.talk_to(&ScriptedServer::answering(greedy)).unwrap();
    assert_eq!(outcome.stop_reason, StopReason::TokenBudget);
    assert!((63_000..=70_000).contains(&outcome.usage.total_tokens), "{:?}", outcome.usage);

    let mut lab = ScriptedLab::new();
    lab.job.budget.max_estimated_cost_usd = 0.12;
    let outcome = lab.talk_to(&ScriptedServer::answering(greedy)).unwrap();
    assert_eq!(outcome.stop_reason, StopReason::CostBudget);
    assert!((0.11..=0.12).contains(&outcome.usage.estimated_cost_usd.unwrap()));

    lab.job.budget.max_estimated_cost_usd = 0.001;
    let (outcome, requests) = lab.replay([]);
    assert_eq!((outcome.stop_reason, requests.len()), (StopReason::CostBudget, 0));
}

#[test]
fn an_unknown_price_or_usage_is_never_taken_as_zero() {
    let call = json!({ "function": { "name": "finish", "arguments": "" } });
    let body = json!({ "choices": [{ "message": { "tool_calls": [call] } }] });
    let server = ScriptedServer::start([Turn::http(200, "", &body.to_string())]);
    let lab = ScriptedLab::new();
    let proposer = ModelProposer::new(&server.endpoint(&[("STEP_MODEL", "other")])).unwrap();
    let usage = lab.search(&proposer).unwrap().usage;
    assert_eq!(usage.estimated_cost_usd, None);
    assert!(usage.usage_uncertain && usage.input_tokens > 0 && usage.output_tokens > 0);
    assert!(lab.event_log().contains("price is unknown"));
}

#[test]
fn a_provider_failure_keeps_the_best() {
    let lab = ScriptedLab::new();
    let (outcome, _) = lab.replay([propose(80), Turn::error(402, "insufficient_credit", "empty")]);
    assert_eq!(outcome.stop_reason, StopReason::ProviderError);
    assert!(outcome.best.is_some() && !outcome.usage.usage_uncertain);
    assert!(lab.event_log().contains("HTTP 402"));
}

#[test]
fn cancellation_is_an_error() {
    let lab = ScriptedLab::new();
    let cancel = lab.cancel.clone();
    let server = ScriptedServer::answering(move |_| {
        cancel.cancel();
        Turn::Stall(Vec::new())
    });
    assert_eq!(Failure::exit_for(&lab.talk_to(&server).unwrap_err()), Exit::Interrupted);
}

#[test]
fn the_scripted_proposer_says_so_and_is_held_to_the_same_rules() {
    let lab = ScriptedLab::new();
    let candidates = [0, 70].map(|cost| Edits::from([(LIB.into(), source(cost).into())])).into();
    let outcome = lab.search(&ScriptedProposer { candidates }).unwrap();
    assert_eq!((lab.saved(), outcome.usage.model_turns), (vec![70.0], 0));
    assert!(lab.event_log().contains(r#""proposer":"scripted"#));
}
