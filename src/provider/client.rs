//! Sends one request, and sends it again only if it was refused before any work was billed.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Context;
use reqwest::Response;
use serde_json::Value;
use tokio::time::{timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::dialect::Dialect;
use super::setback::{Setback, describe};
use super::settings::Host;
use super::{Endpoint, Message, Reply, http_client, reply, responses};
use crate::job::ReasoningEffort;
use crate::process::block_on;

const SILENCE: &str = "the server went silent; raise STEP_IDLE_SECONDS if it is only slow";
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
    /// Whether another try, which the caller must pay for, may go better.
    pub is_passing: bool,
}

/// A Chat Completions client.
pub struct Client {
    endpoint: Endpoint,
    http: reqwest::Client,
    /// The last that was not refused.
    dialect: Mutex<Dialect>,
}

impl Client {
    pub fn new(endpoint: &Endpoint) -> anyhow::Result<Self> {
        let mut builder = http_client()
            .retry(reqwest::retry::never())
            // Turns are minutes apart, and a stale connection would look like a lost request.
            .pool_max_idle_per_host(0)
            .connect_timeout(Duration::from_secs(20));
        if endpoint.host == Host::Loopback {
            builder = builder.no_proxy();
        }
        let http = builder.build().context("cannot set up the model client")?;
        Ok(Self { endpoint: endpoint.clone(), http, dialect: Mutex::new(Dialect::Chat) })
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
        let first = *self.dialect.lock().expect("nothing panics with it");
        let (mut dialect, mut retries) = (first, 0);
        loop {
            let outcome = block_on(cancel.run_until_cancelled(async {
                timeout_at(request.deadline.into(), self.send(dialect, request)).await
            }));
            let (cause, limit, retry_after) = match outcome {
                None => return Err(self.error("the request was cancelled", true)),
                Some(Err(_)) => return Err(self.error("the request ran out of time", true)),
                Some(Ok(Ok(reply))) => {
                    *self.dialect.lock().expect("nothing panics with it") = dialect;
                    let is_reduced = matches!(dialect, Dialect::Unreasoning | Dialect::Effortless);
                    return Ok(Reply { lost_its_effort: is_reduced && dialect != first, ..reply });
                }
                Some(Ok(Err(setback))) => match setback {
                    // The same request would most likely give the same call, so it is a useless reply.
                    Setback::Garbled => return Ok(Reply { is_garbled: true, ..Reply::default() }),
                    Setback::Lost(cause) => {
                        return Err(RequestError { is_passing: true, ..self.error(&cause, true) });
                    }
                    Setback::Censored(cause) => return Err(self.error(&cause, true)),
                    Setback::Refused { cause, status } => {
                        let next = dialect.after_refusal(status, &cause);
                        dialect = next.ok_or_else(|| self.error(&cause, false))?;
                        continue;
                    }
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

    async fn send(&self, dialect: Dialect, request: &Completion<'_>) -> Result<Reply, Setback> {
        let endpoint = &self.endpoint;
        let mut post = self.http.post(dialect.url(endpoint)).json(&dialect.body(endpoint, request));
        if let Some(key) = &endpoint.key {
            post = post.bearer_auth(key);
        }
        let mut response = post.send().await.map_err(Setback::of_transport)?;
        let mut bytes = Vec::new();
        let transfer = read_body(&mut response, &mut bytes, endpoint.idle_timeout).await;
        if !response.status().is_success() {
            // An error is cut short later, which could leave a part of a key that it quotes.
            let body = self.redacted(&String::from_utf8_lossy(&bytes));
            return Err(Setback::of_status(&response, body.as_bytes(), &endpoint.key_variable));
        }
        let reply = reply::chunks(&bytes).await.and_then(|(chunks, is_done)| match dialect {
            Dialect::Responses => responses::assemble(&chunks),
            _ => reply::assemble(&chunks, is_done),
        });
        // A connection that breaks after the last chunk has still delivered the reply.
        reply.map_err(|cause| Setback::of_lost_reply(transfer.err().unwrap_or(cause)))
    }

    fn redacted(&self, text: &str) -> String {
        self.endpoint.key.as_ref().map_or(text.to_owned(), |key| text.replace(key, "[redacted]"))
    }

    fn error(&self, cause: &str, maybe_billed: bool) -> RequestError {
        let cause = self.redacted(cause);
        let printable = cause.chars().map(|c| if c.is_control() { ' ' } else { c });
        let cause: String = printable.take(MAX_ERROR_CHARACTERS).collect();
        let message = format!("{}: {cause}", self.endpoint.label());
        RequestError { message, maybe_billed, is_passing: false }
    }
}

/// A model may reason for minutes before its first chunk, so `idle` bounds only the later gaps.
async fn read_body(
    response: &mut Response,
    bytes: &mut Vec<u8>,
    idle: Duration,
) -> Result<(), String> {
    loop {
        let patience = if bytes.is_empty() { Duration::MAX } else { idle };
        let chunk = timeout(patience, response.chunk()).await.map_err(|_| SILENCE)?;
        let Some(chunk) = chunk.map_err(describe)? else { return Ok(()) };
        if bytes.len() + chunk.len() > MAX_BODY_BYTES {
            return Err("the reply is over 64 MiB".to_owned());
        }
        bytes.extend_from_slice(&chunk);
        // A server may hold the connection open after its last event.
        let tail = bytes[bytes.len().saturating_sub(32)..].trim_ascii_end();
        if tail.ends_with(b"\ndata: [DONE]") || tail.ends_with(b"\ndata:[DONE]") {
            return Ok(());
        }
    }
}
