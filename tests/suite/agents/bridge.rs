//! The tool table in the shapes of each model API.

use serde_json::json;
use step_engineer::ToolFormat::{ChatCompletions, Claude, Responses};
use step_engineer::mcp::Effect;
use step_engineer::{JobService, ServiceOptions, ToolBridge};

#[tokio::test]
async fn each_format_defines_the_same_tools_and_answers_its_own_calls() {
    let bridge = ToolBridge::new(JobService::new(ServiceOptions::default()).unwrap());
    let [responses, chat, claude] =
        [Responses, ChatCompletions, Claude].map(|format| bridge.definitions(format));
    assert_eq!(claude.len(), 25);
    for ((responses, chat), claude) in responses.iter().zip(&chat).zip(&claude) {
        assert_eq!([&responses["name"], &chat["function"]["name"]], [&claude["name"]; 2]);
        assert_eq!(
            [&responses["parameters"], &chat["function"]["parameters"]],
            [&claude["input_schema"]; 2]
        );
        assert!(
            claude["input_schema"]["properties"].is_object()
                && !claude.to_string().contains("$ref")
        );
    }

    let empty = r#"{"runs":[]}"#;
    for (format, call, expected) in [
        (
            Responses,
            json!({ "type": "function_call", "id": "fc_1", "call_id": "c", "name": "list_runs", "arguments": "{}" }),
            json!({ "type": "function_call_output", "call_id": "c", "output": empty }),
        ),
        (
            ChatCompletions,
            json!({ "id": "c", "type": "function", "function": { "name": "list_runs", "arguments": "" } }),
            json!({ "role": "tool", "tool_call_id": "c", "content": empty }),
        ),
        (
            Claude,
            json!({ "type": "tool_use", "id": "c", "name": "list_runs", "input": {} }),
            json!({ "type": "tool_result", "tool_use_id": "c", "content": empty, "is_error": false }),
        ),
    ] {
        assert_eq!(bridge.dispatch(format, &call).await, expected);
    }
    let cut_off = json!({ "call_id": "c", "name": "get_run", "arguments": "{\"runId" });
    assert!(
        bridge.dispatch(Responses, &cut_off).await["output"].as_str().unwrap().contains("not JSON")
    );
    let read_only = bridge.retain(|tool| tool.effect == Effect::Reads);
    assert_eq!(read_only.call("rerun", json!({})).await.unwrap_err().status, 404);
}
