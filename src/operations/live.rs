//! Tries the model with one short tool exchange. Most servers that fail do so on its second request.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;
use crate::job::{Budget, ReasoningEffort};
use crate::note::Note;
use crate::provider::{Client, Completion, Message, Settings};
use crate::record::EventSink;

const TASK: &str = "Call get_number. Then answer with that number alone.";

pub fn test_model(
    settings: &Settings,
    events: &dyn EventSink,
    cancel: &CancellationToken,
) -> Result<()> {
    let endpoint = settings.endpoint().ok_or_else(|| {
        Failure::usage("`--live` needs a model; set STEP_API_KEY, or pass `--base-url`")
    })?;
    let client = Client::new(endpoint)?;
    let tools = json!([{ "type": "function", "function": {
        "name": "get_number",
        "description": "Gives the number.",
        "parameters": { "type": "object", "properties": {} },
    } }]);
    let ask = |messages: &[Message]| {
        let patience = Duration::from_secs_f64(Budget::default().max_request_seconds);
        let request = Completion {
            messages,
            tools: &tools,
            max_output_tokens: 2048,
            effort: ReasoningEffort::Medium,
            deadline: Instant::now() + patience,
        };
        match client.complete(&request, cancel) {
            _ if cancel.is_cancelled() => Err(Failure::Interrupted.into()),
            outcome => anyhow::Ok(outcome?),
        }
    };
    let mut messages = vec![Message::user(TASK)];
    let first = ask(&messages).context("the model's first request failed")?;
    if first.lost_its_effort {
        Note::EffortRefused.tell(events);
    }
    ensure!(
        !first.tool_calls.is_empty(),
        "the model answered without calling the tool, so it cannot search; use one that calls tools. \
         vLLM needs `--enable-auto-tool-choice --tool-call-parser NAME`"
    );
    let number = fastrand::u16(100..1000).to_string();
    messages.push(Message::assistant(&first.content, &first.tool_calls, first.reasoning));
    messages.extend(first.tool_calls.iter().map(|call| Message::tool(call, &number)));
    let second = ask(&messages).context("the request with the tool's result failed")?;
    let how = if second.content.contains(&number) { "repeated" } else { "did not repeat" };
    events.status("Answered", &format!("the model called a tool, and {how} its result"));
    Ok(())
}
