//! Why a request about a run was turned down, in a form that a program can act on.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::failure::Failure;

#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[error("{error}")]
pub struct Refusal {
    /// The cause and the cure.
    pub error: String,
    /// The nearest HTTP status.
    pub status: u16,
    /// A fixed word for the cause, such as `busy_capacity`.
    pub code: &'static str,
    #[serde(flatten)]
    pub details: Map<String, Value>,
}

impl Refusal {
    pub fn new(status: u16, code: &'static str, error: impl Into<String>) -> Self {
        Self { error: error.into(), status, code, details: Map::new() }
    }

    pub fn invalid(error: impl Into<String>) -> Self {
        Self::new(400, "invalid_request", error)
    }

    pub fn not_found(error: impl Into<String>) -> Self {
        Self::new(404, "not_found", error)
    }

    /// The run is not in the state that the request needs.
    pub fn conflict(code: &'static str, error: impl Into<String>) -> Self {
        Self::new(409, code, error)
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.details.insert(name.to_owned(), value.into());
        self
    }

    pub fn to_json(&self) -> Value {
        serde_json::to_value(self).expect("its keys are strings")
    }

    /// As an error whose exit code says whose fault it is.
    pub fn into_failure(self) -> anyhow::Error {
        if self.status < 500 { Failure::usage(self.error) } else { self.into() }
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        let message = format!("{error:#}");
        match error.downcast_ref() {
            Some(Failure::Usage(_)) => Self::invalid(message),
            _ => Self::new(500, "internal_error", message),
        }
    }
}
