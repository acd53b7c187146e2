//! The HTTP status and the fixed word that a client gets for each cause of a refusal.

use serde_json::{Map, Value};

use crate::refusal::Cause;
use crate::service::Refusal;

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
}

/// In the words of the tools, which call a pause a gate.
pub(super) const ANSWER_FIRST: &str = "the run waits at a gate; answer it";
const RERUN: &str = "`rerun` starts the job afresh";

impl From<Cause> for Refusal {
    fn from(cause: Cause) -> Self {
        let text = cause.to_string();
        match cause {
            Cause::Invalid(_) => Self::invalid(text),
            Cause::NotAllowed(_) => Self::new(403, "outside_roots", text),
            Cause::NoSuchRun(_) => Self::not_found(format!("{text}; `list_runs` lists them")),
            Cause::NoSuchTask(_) => Self::not_found(format!("{text}; `list_tasks` lists them")),
            Cause::NoSuchArtifact { .. } | Cause::NoStoredRequest(_) => Self::not_found(text),
            Cause::ArtifactTooLarge(_) => Self::new(413, "too_large", text),
            Cause::NoFreeSlot { active, slots } => Self::conflict("busy_capacity", text)
                .with("activeCount", active.len())
                .with("maxConcurrent", slots)
                .with("activeRunIds", active),
            Cause::CheckoutInUse { run, checkout } => Self::conflict("busy_checkout", text)
                .with("conflictingRunId", run)
                .with("conflictingCheckout", checkout.to_string_lossy()),
            Cause::ShuttingDown => Self::new(503, "closing", text),
            Cause::NotWaiting(_) => Self::conflict("not_waiting", text),
            Cause::RetryWhilePaused => Self::conflict("hitl_not_retriable", ANSWER_FIRST),
            Cause::RetryOfFailedValidation => Self::conflict(
                "manual_recovery_required",
                format!("{text}; `recover_manual_stage` searches for another"),
            ),
            Cause::NothingToRetry(_) => {
                Self::conflict("stage_not_failed", format!("{text}; {RERUN}"))
            }
            Cause::NothingToRecover => Self::conflict("stage_not_failed", text),
            Cause::RecoveryStopped => {
                Self::conflict("recovery_stopped", format!("{text}; {RERUN}"))
            }
            Cause::RunChanged => Self::conflict("run_changed", text),
            Cause::Internal(_) => Self::new(500, "internal_error", text),
        }
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Cause::from(error).into()
    }
}
