//! Why one try at a request gave no reply.

use std::time::Duration;

use reqwest::{Response, StatusCode, header};
use serde_json::Value;

use super::reply;
use crate::text::shorten;

pub(super) enum Setback {
    Unreachable(String),
    Busy {
        cause: String,
        retry_after: Option<Duration>,
    },
    Refused {
        cause: String,
        status: StatusCode,
    },
    /// The provider may have started work, and another try may go better.
    Lost(String),
    /// The provider has done the work, and would withhold it again.
    Censored(String),
    /// The model wrote a tool call that its own server cannot read.
    Garbled,
}

impl Setback {
    pub fn of_transport(error: reqwest::Error) -> Self {
        if error.is_connect() {
            Self::Unreachable(describe(error))
        } else {
            Self::Lost(describe(error))
        }
    }

    /// For a `response` that is no success.
    pub fn of_status(response: &Response, body: &[u8], key_variable: &str) -> Self {
        let status = response.status();
        let header = |name: &str| response.headers().get(name)?.to_str().ok();
        // Gemini puts its error in an array.
        let message = |body: Value| reply::error_message(body.get(0).unwrap_or(&body));
        let detail = serde_json::from_slice(body).ok().and_then(message);
        let detail = detail.unwrap_or_else(|| String::from_utf8_lossy(body).trim().to_owned());
        let cure = match status.as_u16() {
            300..=399 => "; redirects are not followed, so set the base URL to the final address",
            400 => "; if that names no cause, check the model's name, and that the key may use it",
            401 | 403 => &format!("; check the API key in {key_variable}"),
            402 => "; check the account's balance",
            404 => "; check the base URL and the model's name",
            451 => "; the provider's content review refused the request or the reply",
            _ => "",
        };
        let trace = header("x-trace-id").map(|id| format!(" (trace {id})")).unwrap_or_default();
        let cause = format!("HTTP {}{trace}: {}{cure}", status.as_u16(), shorten(&detail, 300));
        match status.as_u16() {
            // OpenAI reports an empty account as a 429, which no wait will cure.
            429 if detail.contains("insufficient_quota") => Self::Refused { cause, status },
            // The last is Anthropic's.
            429 | 503 | 529 => {
                let seconds = header(header::RETRY_AFTER.as_str()).and_then(|it| it.parse().ok());
                Self::Busy { cause, retry_after: seconds.map(Duration::from_secs) }
            }
            // StepFun also answers so when a reply that it has generated fails its review.
            451 => Self::Censored(cause),
            408 | 500.. => Self::of_lost_reply(cause),
            _ => Self::Refused { cause, status },
        }
    }

    pub fn of_lost_reply(cause: String) -> Self {
        // Ollama's words, and llama.cpp's.
        let signs = ["error parsing tool call", "Failed to parse tool call"];
        if signs.iter().any(|sign| cause.contains(sign)) {
            Self::Garbled
        } else {
            Self::Lost(cause)
        }
    }
}

pub(super) fn describe(error: reqwest::Error) -> String {
    format!("the connection failed: {:#}", anyhow::Error::from(error.without_url()))
}
