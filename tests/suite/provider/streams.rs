//! The shapes that requests and replies take on different servers.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use step_engineer::provider::{Finish, Reply, Tokens};

use super::complete;
use super::scripted::{KEY, ScriptedServer, Turn};

fn reply_to(turn: Turn) -> Reply {
    complete(&ScriptedServer::start([turn]).endpoint(&[])).unwrap_or_else(|error| panic!("{error}"))
}

fn events(chunks: impl IntoIterator<Item = Value>) -> String {
    chunks.into_iter().map(|chunk| format!("data: {chunk}\n\n")).collect()
}

fn streamed(chunks: impl IntoIterator<Item = Value>) -> Reply {
    reply_to(Turn::http(200, "", &(events(chunks) + "data: [DONE]\n\n")))
}

fn delta(delta: Value) -> Value {
    json!({ "choices": [{ "delta": delta, "finish_reason": null }], "usage": null })
}

fn call_part(part: Value) -> Value {
    delta(json!({ "tool_calls": [part] }))
}

fn calls(reply: &Reply) -> Vec<(&str, &str)> {
    reply.tool_calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str())).collect()
}

#[test]
fn a_request_has_only_the_fields_that_its_server_takes() {
    let server = ScriptedServer::start([]);
    let other = [("STEP_MODEL", "other"), ("STEP_TOKEN_LIMIT_FIELD", "max_completion_tokens")];
    for variables in [&[][..], &other, &[("STEP_REASONING_EFFORT", "none")]] {
        assert!(complete(&server.endpoint(variables)).is_ok());
    }
    let requests = server.requests();
    assert_eq!(requests[0].path, "/v1/chat/completions");
    assert_eq!(requests[0].headers["authorization"], format!("Bearer {KEY}"));
    let expected = json!({
        "model": "step-5-preview",
        "messages": [{ "role": "user", "content": "hello" }],
        "tools": [],
        "stream": true,
        "stream_options": { "include_usage": true },
        "max_tokens": 100,
        "reasoning_effort": "medium",
    });
    assert_eq!(requests[0].body, expected);
    let body = requests[1].body.as_object().unwrap();
    assert_eq!(body["max_completion_tokens"], 100);
    assert!(!body.contains_key("max_tokens") && !body.contains_key("reasoning_effort"));
    assert_eq!(requests[2].body["reasoning_effort"], "none");
}

#[test]
fn a_running_usage_is_not_added_up_and_empty_text_means_unset() {
    let chunk = |text, reason, count| {
        json!({
            "choices": [{ "delta": { "role": "", "content": text }, "finish_reason": reason }],
            "usage": { "prompt_tokens": 300, "completion_tokens": count, "cached_tokens": 256 },
        })
    };
    let reply = streamed([chunk("a", "", 1), chunk("b", "", 2), chunk("", "length", 3)]);
    assert_eq!((reply.content.as_str(), reply.finish), ("ab", Finish::OutputLimit));
    assert_eq!(reply.tokens, Some(Tokens { input: 300, cached: 256, output: 3 }));
}

#[test]
fn usage_is_read_wherever_a_server_puts_it() {
    for (extra, expected) in [
        (json!({ "prompt_tokens_details": { "cached_tokens": 4 } }), Some((4, 5))),
        (json!({ "prompt_tokens_details": null }), Some((0, 5))),
        (json!({ "prompt_cache_hit_tokens": 6 }), Some((6, 5))),
        (json!({ "total_tokens": 30 }), Some((0, 20))),
        (json!({ "prompt_tokens": 0 }), None),
        (json!({ "completion_tokens": -1 }), None),
    ] {
        let mut usage = json!({ "prompt_tokens": 10, "completion_tokens": 5 });
        usage.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        let reply = streamed([delta(json!({})), json!({ "choices": [], "usage": usage })]);
        assert_eq!(reply.tokens.map(|tokens| (tokens.cached, tokens.output)), expected, "{extra}");
    }
}

#[test]
fn a_plain_json_reply_is_accepted() {
    let call = |name, arguments| json!({ "function": { "name": name, "arguments": arguments } });
    let message = json!({
        "content": null,
        "reasoning": "why",
        "reasoning_content": "why",
        "tool_calls": [call("search", json!({ "pattern": "x" })), call("finish", json!("{}"))],
    });
    let body = json!({ "choices": [{ "message": message }] }).to_string();
    let reply = reply_to(Turn::http(200, "Content-Type: application/json\r\n", &body));
    assert_eq!(calls(&reply), [("search", r#"{"pattern":"x"}"#), ("finish", "{}")]);
    assert_ne!(reply.tool_calls[0].id, reply.tool_calls[1].id);
    assert_eq!(json!(reply.reasoning), json!({ "reasoning": "why" }));
    assert_eq!(reply.tokens, None);
}

#[test]
fn reasoning_keeps_the_name_that_it_came_with() {
    let sealed = |data| json!({ "type": "reasoning.encrypted", "data": data, "index": 0 });
    let part =
        |text| delta(json!({ "reasoning_content": text, "reasoning_details": [sealed(text)] }));
    let expected =
        json!({ "reasoning_content": "ab", "reasoning_details": [sealed("a"), sealed("b")] });
    assert_eq!(json!(streamed([part("a"), part("b")]).reasoning), expected);
}

#[test]
fn tool_calls_are_assembled_with_or_without_an_index() {
    let expected = [("one", "{\"a\":1}"), ("two", "{}")];
    let interleaved_with_a_late_name = [
        json!({ "index": 0, "id": "a", "function": { "arguments": "{\"a\"" } }),
        json!({ "index": 1, "id": "b", "function": { "name": "two", "arguments": "{}" } }),
        json!({ "index": 0, "id": "", "function": { "name": "one", "arguments": ":1}" } }),
    ];
    let by_id = [
        json!({ "id": "a", "function": { "name": "one", "arguments": "{\"a\"" } }),
        json!({ "function": { "name": "", "arguments": ":1}" } }),
        json!({ "id": "b", "function": { "name": "two", "arguments": "{}" } }),
    ];
    let always_index_zero = by_id.clone().map(|mut part| {
        part["index"] = json!(0);
        part
    });
    let by_name = by_id.clone().map(|part| json!({ "function": part["function"] }));
    for parts in [interleaved_with_a_late_name, by_id, always_index_zero, by_name] {
        assert_eq!(calls(&streamed(parts.map(call_part))), expected);
    }
}

#[test]
fn the_framing_of_a_stream_does_not_matter() {
    let last = json!({ "choices": [{ "delta": { "content": "é" }, "finish_reason": "stop" }] });
    let plain = events([delta(json!({ "content": "a" })), last]);
    for body in [
        format!(": OPENROUTER PROCESSING\n\n{plain}data: [DONE]\n\n"),
        format!("\u{feff}{plain}"),
        plain.replace('\n', "\r\n"),
        plain.replace("data: ", "event: message\ndata:"),
        plain.trim_end().to_owned(),
    ] {
        assert_eq!(reply_to(Turn::http(200, "", &body)).content, "aé", "{body}");
    }
    let held_open = format!("HTTP/1.1 200 OK\r\n\r\n{plain}data: [DONE]\n\n");
    assert_eq!(reply_to(Turn::Stall(held_open.into_bytes())).content, "aé");
    let cut_at_the_end = format!("HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n{plain}");
    assert_eq!(reply_to(Turn::Raw(cut_at_the_end.into_bytes())).content, "aé");
}

proptest! {
    #![proptest_config(Config {
        cases: 24,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn arguments_survive_any_split(pieces in prop::collection::vec(any::<String>(), 1..6)) {
        let parts = pieces.iter().map(|piece| {
            call_part(json!({ "index": 0, "function": { "name": "tool", "arguments": piece } }))
        });
        prop_assert_eq!(&streamed(parts).tool_calls[0].arguments, &pieces.concat());
    }
}
