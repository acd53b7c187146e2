//! The model client, against loopback servers that follow the vendors' documents.

mod errors;
pub(crate) mod scripted;
mod settings;
mod streams;
mod vendors;

use std::time::{Duration, Instant};

use serde_json::json;
use step_engineer::job::ReasoningEffort;
use step_engineer::provider::{Client, Completion, Endpoint, Message, Reply, RequestError};
use tokio_util::sync::CancellationToken;

fn complete_within(
    endpoint: &Endpoint,
    patience: Duration,
    cancel: &CancellationToken,
) -> Result<Reply, RequestError> {
    let client = Client::new(endpoint).unwrap();
    let request = Completion {
        messages: &[Message::user("hello")],
        tools: &json!([]),
        max_output_tokens: 100,
        effort: ReasoningEffort::Medium,
        deadline: Instant::now() + patience,
    };
    client.complete(&request, cancel)
}

fn complete(endpoint: &Endpoint) -> Result<Reply, RequestError> {
    complete_within(endpoint, Duration::from_secs(120), &CancellationToken::new())
}
