//! The end of a wait, with the run as it stands then.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

use super::RunView;
use crate::service::{JobService, MAX_WAIT, Refusal, Until, WakeReason};

/// Waiters wake together, and a long log should be read once for all of them.
static LAST_VIEW: Mutex<Option<KeptView>> = Mutex::new(None);

struct KeptView {
    version: String,
    view: RunView,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Wake {
    pub reason: WakeReason,
    pub elapsed_ms: u64,
    pub until: Until,
    pub run: RunView,
}

impl JobService {
    /// Waits on a run. A timeout is a success, and dropping the future leaves the run alone.
    pub async fn wait(&self, id: &str, until: Until, timeout: Duration) -> Result<Wake, Refusal> {
        if timeout.is_zero() || timeout > MAX_WAIT {
            let most = MAX_WAIT.as_millis();
            return Err(Refusal::invalid(format!("`timeout_ms` must be from 1 to {most}")));
        }
        let started = Instant::now();
        let reason = self.wait_until(id, until, (started + timeout).into()).await?;
        let run = self.shared_view(id)?;
        Ok(Wake { reason, elapsed_ms: started.elapsed().as_millis() as u64, until, run })
    }

    fn shared_view(&self, id: &str) -> Result<RunView, Refusal> {
        let version = self.version(id)?;
        let mut kept = LAST_VIEW.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(kept) = kept.as_ref().filter(|kept| kept.version == version) {
            return Ok(kept.view.clone());
        }
        Ok(kept.insert(KeptView { version, view: self.run(id)? }).view.clone())
    }
}
