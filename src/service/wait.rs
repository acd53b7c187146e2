//! Waiting for a run to pause, or to end.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use super::{JobService, Refusal};
use crate::record::Status;
use crate::store::RunSummary;

/// The longest wait in one call.
pub const MAX_WAIT: Duration = Duration::from_secs(240);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    /// A gate, or the end.
    #[default]
    Any,
    /// A gate. The end also ends the wait.
    Waiting,
    Terminal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WakeReason {
    Waiting,
    Terminal,
    Timeout,
    /// It was so before the wait began.
    Already,
}

impl Until {
    fn met_by(self, run: &RunSummary) -> Option<WakeReason> {
        if run.status != Status::Running {
            return Some(WakeReason::Terminal);
        }
        (run.waiting.is_some() && self != Self::Terminal).then_some(WakeReason::Waiting)
    }
}

impl JobService {
    pub(crate) async fn wait_until(
        &self,
        id: &str,
        until: Until,
        deadline: Instant,
    ) -> Result<WakeReason, Refusal> {
        let mut changes = self.changes(id)?;
        if until.met_by(&self.summary(id)?).is_some() {
            return Ok(WakeReason::Already);
        }
        loop {
            let has_changed = matches!(timeout_at(deadline, changes.changed()).await, Ok(Ok(())));
            if let Some(reason) = until.met_by(&self.summary(id)?) {
                return Ok(reason);
            }
            if !has_changed {
                return Ok(WakeReason::Timeout);
            }
        }
    }
}
