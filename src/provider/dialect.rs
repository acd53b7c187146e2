//! The ways in which a request can be put. A server's refusals, which cost nothing, show which it takes.

use reqwest::{StatusCode, Url};
use serde_json::{Value, json};

use super::settings::Host;
use super::{Completion, Endpoint, responses};
use crate::job::ReasoningEffort;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Dialect {
    Chat,
    Responses,
    /// Chat Completions with an effort of `none`.
    Unreasoning,
    /// Chat Completions with no effort named.
    Effortless,
}

impl Dialect {
    /// What to try after this was refused.
    pub fn after_refusal(self, status: StatusCode, cause: &str) -> Option<Self> {
        let is_about_effort =
            status == StatusCode::BAD_REQUEST && cause.contains("reasoning_effort");
        match self {
            Self::Chat if is_about_effort && cause.contains("/responses") => Some(Self::Responses),
            // A gateway may pass on OpenAI's advice, and have no such route.
            Self::Responses if is_about_effort || [404, 405].contains(&status.as_u16()) => {
                Some(Self::Unreasoning)
            }
            Self::Chat | Self::Unreasoning if is_about_effort => Some(Self::Effortless),
            _ => None,
        }
    }

    pub fn url(self, endpoint: &Endpoint) -> Url {
        let mut url = endpoint.url.clone();
        if self == Self::Responses {
            url.set_path(&endpoint.url.path().replace("/chat/completions", "/responses"));
        }
        url
    }

    pub fn body(self, endpoint: &Endpoint, request: &Completion) -> Value {
        let effort =
            endpoint.reasoning_effort.as_ref().map_or(json!(request.effort), |it| json!(it));
        if self == Self::Responses {
            return responses::body(&endpoint.model, request, effort);
        }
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
        let is_wanted = endpoint.reasoning_effort.is_some()
            || endpoint.is_step_model()
            || request.effort != ReasoningEffort::Medium;
        match self {
            Self::Chat if is_wanted => body["reasoning_effort"] = effort,
            Self::Unreasoning => body["reasoning_effort"] = json!("none"),
            _ => {}
        }
        body
    }
}
