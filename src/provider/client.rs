//! Sends one request, and sends it again only if it was refused before any work was billed.

use std::time::{Duration, Instant};

use anyhow::Context;
use reqwest::{Response, StatusCode, header};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::settings::Host;
use super::{Endpoint, Message, Reply, http_client, reply};
use crate::job::ReasoningEffort;
use crate::process::block_on;

/// A reply of 64k tokens, at one token a chunk, takes about half of this.
const MAX_BODY_BYTES: usize = 64 << 20;
const MAX_ERROR_CHARACTERS: usize = 500;
/// Together the waits outlast a rate limit that is counted by the minute.
const RETRIES_WHEN_BUSY: u32 = 7;
const RETRIES_WHEN_UNREACHABLE: u32 = 2;

/// One turn of a conversation.
pub struct Completion<'a> {
    pub messages: &'a [Message],
    /// The `tools` array.
    pub tools: &'a Value,
    pub max_output_tokens: u64,
    pub effort: ReasoningEffort,
    /// When to give up, retries included.
    pub deadline: Instant,
}

/// Why a request gave no reply.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct RequestError {
    /// It never holds the key.
    pub message: String,
    /// Whether the provider may have charged for it.
    pub maybe_billed: bool,
}

/// How one try failed.
enum Setback {
    Unreachable(String),
    Busy {
        cause: String,
        retry_after: Option<Duration>,
    },
    Refused(String),
    /// The provider may have started work.
    Lost(String),
}

/// A Chat Completions client.
pub struct Client {
    endpoint: Endpoint,
    http: reqwest::Client,
}

impl Client {
    pub fn new(endpoint: &Endpoint) -> anyhow::Result<Self> {
        let mut builder = http_client()
            .retry(reqwest::retry::never())
            // Turns are minutes apart, and a stale connection would look like a lost request.
            .pool_max_idle_per_host(0)
            .connect_timeout(Duration::from_secs(20))
            .read_timeout(endpoint.idle_timeout);
        if endpoint.host == Host::Loopback {
            builder = builder.no_proxy();
        }
        let http = builder.build().context("cannot set up the model client")?;
        Ok(Self { endpoint: endpoint.clone(), http })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Blocks until the reply is whole, the deadline passes or `cancel` fires.
    pub fn complete(
        &self,
        request: &Completion,
        cancel: &CancellationToken,
    ) -> Result<Reply, RequestError> {
        let body = self.body(request);
        let mut retries = 0;
        loop {
            let outcome = block_on(cancel.run_until_cancelled(async {
                tokio::time::timeout_at(request.deadline.into(), self.send(&body)).await
            }));
            let (cause, limit, retry_after) = match outcome {
                None => return Err(self.error("the request was cancelled", true)),
                Some(Err(_)) => return Err(self.error("the request ran out of time", true)),
                Some(Ok(Ok(reply))) => return Ok(reply),
                Some(Ok(Err(setback))) => match setback {
                    Setback::Lost(cause) => return Err(self.error(&cause, true)),
                    Setback::Refused(cause) => (cause, 0, None),
                    Setback::Unreachable(cause) => (cause, RETRIES_WHEN_UNREACHABLE, None),
                    Setback::Busy { cause, retry_after } => (cause, RETRIES_WHEN_BUSY, retry_after),
                },
            };
            let backoff = 0.5 * f64::from(1 << retries) * (1.0 + fastrand::f64() / 4.0);
            let wait = retry_after.unwrap_or(Duration::from_secs_f64(backoff));
            let pause = async { tokio::time::sleep(wait).await };
            if retries >= limit
                || wait >= request.deadline.saturating_duration_since(Instant::now())
                || block_on(cancel.run_until_cancelled(pause)).is_none()
            {
                return Err(self.error(&cause, false));
            }
            retries += 1;
        }
    }

    fn body(&self, request: &Completion) -> Value {
        let endpoint = &self.endpoint;
        let mut body = json!({
            "model": endpoint.model,
            "messages": request.messages,
            "tools": request.tools,
            "stream": true,
        });
        body[&endpoint.token_limit_field] = json!(request.max_output_tokens);
        // StepFun always reports usage, and does not document this field.
        if endpoint.host != Host::StepFun {
            body["stream_options"] = json!({ "include_usage": true });
        }
        // Models that cannot reason refuse the field, so other makers' models get it only on demand.
        if let Some(effort) = &endpoint.reasoning_effort {
            body["reasoning_effort"] = json!(effort);
        } else if self.is_step_model() || request.effort != ReasoningEffort::Medium {
            body["reasoning_effort"] = json!(request.effort);
        }
        body
    }

    /// Whether the model is one of StepFun's, which all take a reasoning effort.
    pub fn is_step_model(&self) -> bool {
        self.endpoint.model.starts_with("step-")
    }

    async fn send(&self, body: &Value) -> Result<Reply, Setback> {
        let mut request = self.http.post(self.endpoint.url.clone()).json(body);
        if let Some(key) = &self.endpoint.key {
            request = request.bearer_auth(key);
        }
        let mut response = request.send().await.map_err(|error| match error.is_connect() {
            true => Setback::Unreachable(describe(error)),
            false => Setback::Lost(describe(error)),
        })?;
        let mut bytes = Vec::new();
        let transfer = read_body(&mut response, &mut bytes).await;
        if !response.status().is_success() {
            return Err(refusal(&response, &bytes, &self.endpoint.key_variable));
        }
        // A connection that breaks after the last chunk has still delivered the reply.
        reply::parse(&bytes).await.map_err(|cause| Setback::Lost(transfer.err().unwrap_or(cause)))
    }

    fn error(&self, cause: &str, maybe_billed: bool) -> RequestError {
        let cause = match &self.endpoint.key {
            Some(key) => cause.replace(key, "[redacted]"),
            None => cause.to_owned(),
        };
        let printable = cause.chars().map(|c| if c.is_control() { ' ' } else { c });
        let cause: String = printable.take(MAX_ERROR_CHARACTERS).collect();
        RequestError { message: format!("{}: {cause}", self.endpoint.label()), maybe_billed }
    }
}

async fn read_body(response: &mut Response, bytes: &mut Vec<u8>) -> Result<(), String> {
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        if bytes.len() + chunk.len() > MAX_BODY_BYTES {
            return Err("the reply is over 64 MiB".to_owned());
        }
        bytes.extend_from_slice(&chunk);
        // A server may hold the connection open after its last event.
        let tail = bytes[bytes.len().saturating_sub(32)..].trim_ascii_end();
        if tail.ends_with(b"\ndata: [DONE]") || tail.ends_with(b"\ndata:[DONE]") {
            break;
        }
    }
    Ok(())
}

fn describe(error: reqwest::Error) -> String {
    if error.is_timeout() && !error.is_connect() {
        return "the server went silent; raise STEP_IDLE_SECONDS if it is only slow".to_owned();
    }
    format!("the connection failed: {:#}", anyhow::Error::from(error.without_url()))
}

fn refusal(response: &Response, body: &[u8], key_variable: &str) -> Setback {
    let status = response.status();
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    let detail = serde_json::from_slice(body)
        .ok()
        .and_then(|body| reply::error_message(&body))
        .unwrap_or_else(|| String::from_utf8_lossy(body).trim().to_owned());
    let cure = match status.as_u16() {
        300..=399 => "; redirects are not followed, so set the base URL to the final address",
        400 => "; check the model's name, and that the key may use it",
        401 | 403 => &format!("; check the API key in {key_variable}"),
        402 => "; check the account's balance",
        404 => "; check the base URL and the model's name",
        451 => "; the provider's content review refused the request or the reply",
        _ => "",
    };
    let trace = header("x-trace-id").map(|id| format!(" (trace {id})")).unwrap_or_default();
    let cause = format!("HTTP {}{trace}{cure}: {detail}", status.as_u16());
    match status {
        // OpenAI reports an empty account as a 429, which no wait will cure.
        StatusCode::TOO_MANY_REQUESTS if detail.contains("insufficient_quota") => {
            Setback::Refused(cause)
        }
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
            let seconds = header(header::RETRY_AFTER.as_str()).and_then(|text| text.parse().ok());
            Setback::Busy { cause, retry_after: seconds.map(Duration::from_secs) }
        }
        // StepFun also answers 451 when a reply that it has generated fails its review.
        StatusCode::REQUEST_TIMEOUT | StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS => {
            Setback::Lost(cause)
        }
        _ if status.is_server_error() => Setback::Lost(cause),
        _ => Setback::Refused(cause),
    }
}
