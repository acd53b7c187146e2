//! OpenAI's Responses API, which its current models need in order to both reason and call tools.
//!
//! Nothing is stored at the provider, so each request carries the whole conversation, with the
//! model's earlier output as it came.

use serde_json::{Map, Value, json};

use super::reply::error_message;
use super::{Completion, Finish, Reply, Tokens, ToolCall};

/// The field of an assistant's message that keeps its reasoning items.
const REASONING: &str = "reasoning_items";

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn body(model: &str, request: &Completion, effort: Value) -> Value {
    let tool = |tool: &Value| {
        let mut flat = tool["function"].clone();
        // Strict schemas, which are the default here, could have no optional argument.
        (flat["type"], flat["strict"]) = (json!("function"), json!(false));
        flat
    };
    json!({
        "model": model,
        "input": Vec::from_iter(request.messages.iter().flat_map(|message| items(&json!(message)))),
        "tools": Vec::from_iter(list(request.tools).iter().map(tool)),
        "stream": true,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "max_output_tokens": request.max_output_tokens,
        "reasoning": { "effort": effort },
    })
}

/// What stands for one message of Chat Completions.
fn items(message: &Value) -> Vec<Value> {
    let (role, content) = (&message["role"], &message["content"]);
    if role == "tool" {
        let id = &message["tool_call_id"];
        return vec![json!({ "type": "function_call_output", "call_id": id, "output": content })];
    }
    let call = |call: &Value| {
        let (id, function) = (&call["id"], &call["function"]);
        let (name, arguments) = (&function["name"], &function["arguments"]);
        json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments })
    };
    let text = content.is_string().then(|| json!({ "role": role, "content": content }));
    let calls = list(&message["tool_calls"]).iter().map(call);
    list(&message[REASONING]).iter().cloned().chain(text).chain(calls).collect()
}

/// `chunks` are a stream's events, of which the last holds the whole response, or else that alone.
pub(super) fn assemble(chunks: &[Value]) -> Result<Reply, String> {
    let last = chunks.last().unwrap_or(&Value::Null);
    let response = last.get("response").unwrap_or(last);
    if let Some(message) = error_message(response) {
        return Err(message);
    }
    let finish = match response["status"].as_str() {
        Some("completed") => Finish::Complete,
        Some("incomplete") if response["incomplete_details"]["reason"] == "content_filter" => {
            Finish::ContentFilter
        }
        Some("incomplete") => Finish::OutputLimit,
        _ => {
            let cause = last["message"].as_str();
            return Err(cause.unwrap_or("the stream ended before the reply was complete").into());
        }
    };
    let of_type = |kind| list(&response["output"]).iter().filter(move |item| item["type"] == kind);
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let call = |item: &Value| ToolCall {
        id: text(&item["call_id"]),
        name: text(&item["name"]),
        arguments: text(&item["arguments"]),
        ..ToolCall::default()
    };
    let parts = of_type("message").flat_map(|message| list(&message["content"]));
    let usage = &response["usage"];
    Ok(Reply {
        content: parts.map(|part| text(&part["text"])).collect(),
        reasoning: Map::from_iter([(
            REASONING.to_owned(),
            of_type("reasoning").cloned().collect(),
        )]),
        tool_calls: of_type("function_call").map(call).collect(),
        finish,
        tokens: Tokens::read(&json!({
            "prompt_tokens": usage["input_tokens"],
            "cached_tokens": usage["input_tokens_details"]["cached_tokens"],
            "completion_tokens": usage["output_tokens"],
        })),
        ..Reply::default()
    })
}
