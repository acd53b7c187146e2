//! Whole exchanges with scripted servers that insist on what each vendor does.

use serde_json::{Value, json};
use step_engineer::record::StopReason;

use super::scripted::{Received, ScriptedServer, Turn};
use crate::search::scripted_lab::{ScriptedLab, propose};
use crate::support::Project;

const ADVICE: &str = "Function tools with reasoning_effort are not supported for gpt-5.6 in \
    /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.";

fn refusal(message: &str) -> Turn {
    let error =
        json!({ "message": message, "type": "invalid_request_error", "param": "reasoning_effort" });
    Turn::http(400, "", &json!({ "error": error }).to_string())
}

fn stream(chunks: impl IntoIterator<Item = Value>) -> Turn {
    let events: String = chunks.into_iter().map(|chunk| format!("data: {chunk}\n\n")).collect();
    Turn::http(200, "Content-Type: text/event-stream\r\n", &events)
}

fn deltas(parts: impl IntoIterator<Item = Value>, usage: Value) -> Turn {
    let chunks = parts.into_iter().map(|delta| json!({ "choices": [{ "delta": delta }] }));
    let end = json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }], "usage": usage });
    stream(chunks.chain([end]))
}

fn listing() -> Value {
    json!({ "id": "a1", "type": "function", "function": { "name": "list_files", "arguments": "{}" } })
}

fn responses(request: &Received) -> Turn {
    let is_first = request.body["input"].as_array().unwrap().len() == 2;
    let (name, arguments) =
        if is_first { ("list_files", "{}") } else { ("finish", r#"{"summary":""}"#) };
    let output = json!([
        { "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA" },
        { "type": "function_call", "id": "fc_1", "call_id": "call_1", "name": name, "arguments": arguments },
    ]);
    let usage = json!({ "input_tokens": 9000, "input_tokens_details": { "cached_tokens": 10 }, "output_tokens": 7 });
    stream([
        json!({ "type": "response.created", "response": { "status": "in_progress" } }),
        json!({ "type": "response.completed", "response": { "status": "completed", "output": output, "usage": usage } }),
    ])
}

#[test]
fn openai_is_spoken_to_through_responses_once_it_asks_for_that() {
    let server = ScriptedServer::answering(|request| match &*request.path {
        "/v1/responses" => responses(request),
        _ => refusal(ADVICE),
    });
    let outcome = ScriptedLab::new().talk_to(&server).unwrap();
    assert_eq!(
        (outcome.stop_reason, outcome.usage.total_tokens),
        (StopReason::ModelFinished, 18_014)
    );
    let requests = server.requests();
    assert_eq!(requests.len(), 3);
    let last = &requests[2].body;
    assert_eq!((&last["store"], &last["tools"][0]["name"]), (&json!(false), &json!("list_files")));
    assert_eq!(last["input"][2]["encrypted_content"], "gAAA");
    for (at, kind) in [(3, "function_call"), (4, "function_call_output")] {
        assert_eq!(
            (&last["input"][at]["type"], &last["input"][at]["call_id"]),
            (&json!(kind), &json!("call_1"))
        );
    }
}

#[test]
fn a_gateway_without_responses_gets_the_effort_that_it_takes() {
    for taken in [json!("none"), Value::Null] {
        let wanted = taken.clone();
        let server = ScriptedServer::answering(move |request| match &*request.path {
            "/v1/responses" => Turn::http(404, "", ""),
            _ if request.body["reasoning_effort"] == wanted => Turn::finish(),
            _ => refusal(ADVICE),
        });
        let lab = ScriptedLab::new();
        assert_eq!(lab.talk_to(&server).unwrap().stop_reason, StopReason::ModelFinished, "{taken}");
        assert!(lab.event_log().contains("refuses a reasoning effort"));
    }
}

#[test]
fn geminis_signature_goes_back_even_if_it_came_alone() {
    let extra = json!({ "google": { "thought_signature": "EjQK" } });
    let parts =
        [listing(), json!({ "extra_content": extra })].map(|it| json!({ "tool_calls": [it] }));
    let (_, requests) = ScriptedLab::new().replay([deltas(parts, Value::Null)]);
    let calls = requests[1].body["messages"][2]["tool_calls"].as_array().unwrap();
    assert_eq!((calls.len(), &calls[0]["extra_content"]), (1, &extra));
}

#[test]
fn openrouters_fragments_go_back_as_one_signed_block_and_its_cost_counts() {
    let fragment = |key: &str, text: &str| json!({ "type": "reasoning.text", key: text, "format": "anthropic-claude-v1", "index": 0 });
    let fragments =
        [fragment("text", "Let"), fragment("text", " me"), fragment("signature", "Et8B")];
    let parts = fragments.into_iter().map(|it| json!({ "reasoning_details": [it] }));
    let usage = json!({ "prompt_tokens": 9000, "completion_tokens": 5, "cost": 0.4 });
    let turn = deltas(parts.chain([json!({ "tool_calls": [listing()] })]), usage);
    let server = ScriptedServer::answering(move |_| turn.clone());
    let endpoint = server.endpoint(&[("STEP_MODEL", "anthropic/claude")]);
    let proposer = step_engineer::search::ModelProposer::new(&endpoint).unwrap();
    let outcome = ScriptedLab::new().search(&proposer).unwrap();
    assert_eq!(
        (outcome.stop_reason, outcome.usage.estimated_cost_usd),
        (StopReason::CostBudget, Some(0.8))
    );
    let mut whole = fragment("text", "Let me");
    whole["signature"] = json!("Et8B");
    assert_eq!(server.requests()[1].body["messages"][2]["reasoning_details"], json!([whole]));
}

#[test]
fn a_passing_fault_is_paid_for_and_does_not_end_the_search() {
    let lab = ScriptedLab::new();
    let fault = Turn::error(500, "internal", "try later");
    let (outcome, _) =
        lab.replay([fault.clone(), Turn::error(529, "overloaded_error", ""), fault, propose(80)]);
    assert_eq!((outcome.stop_reason, lab.saved()), (StopReason::ModelFinished, vec![80.0]));
    assert!(outcome.usage.usage_uncertain);
}

#[test]
fn a_call_that_a_local_server_cannot_parse_gets_a_nudge() {
    let (_, requests) = ScriptedLab::new().replay([Turn::http(
        500,
        "",
        r#"{"error":"error parsing tool call: raw='{'"}"#,
    )]);
    assert!(requests[1].feedback().contains("could not be parsed"));
}

#[test]
fn a_server_that_cuts_the_request_short_is_named() {
    let lab = ScriptedLab::new();
    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 5 });
    lab.replay([deltas([json!({ "tool_calls": [listing()] })], usage)]);
    assert!(lab.event_log().contains("OLLAMA_CONTEXT_LENGTH"));
}

#[test]
fn a_live_doctor_fails_on_the_second_request_too() {
    let call = || Turn::call("get_number", json!({}));
    for (turns, code, words) in [
        (vec![call(), Turn::text("7")], 0, "called a tool"),
        (
            vec![call(), Turn::error(400, "", "missing a thought_signature")],
            101,
            "thought_signature",
        ),
        (vec![Turn::text("Hello")], 101, "without calling the tool"),
    ] {
        let (project, server) = (Project::empty(), ScriptedServer::start(turns));
        project
            .finish(project.command(&["doctor", "--live"]).envs(server.env()))
            .exits(code)
            .says(words);
    }
}
