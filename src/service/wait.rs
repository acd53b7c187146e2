//! Waiting for a run to change. However many wait on a run, one task looks at it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{JobService, Refusal, RunView, lock};
use crate::record::{Prompt, RunState};
use crate::store::RunSummary;

/// The longest wait in one call.
pub const MAX_WAIT: Duration = Duration::from_secs(240);
/// For a run that another process has. Our own runs say when they change.
const BRISK: Duration = Duration::from_millis(40);
const IDLE: Duration = Duration::from_secs(1);

pub(super) type Watchers = HashMap<String, watch::Sender<()>>;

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

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Wake {
    pub reason: WakeReason,
    pub elapsed_ms: u64,
    pub until: Until,
    pub run: RunView,
}

impl Until {
    fn met_by(self, state: RunState, is_waiting: bool) -> Option<WakeReason> {
        if state.is_terminal() {
            return Some(WakeReason::Terminal);
        }
        (is_waiting && self != Self::Terminal).then_some(WakeReason::Waiting)
    }
}

impl JobService {
    /// Waits on a run. A timeout is a success, and dropping the future leaves the run alone.
    pub async fn wait(&self, id: &str, until: Until, timeout: Duration) -> Result<Wake, Refusal> {
        if timeout.is_zero() || timeout > MAX_WAIT {
            let most = MAX_WAIT.as_millis();
            return Err(Refusal::invalid(format!("`timeout_ms` must be from 1 to {most}")));
        }
        let started = Instant::now();
        let met = || {
            let run = self.summary(id)?;
            Ok::<_, Refusal>(until.met_by(run.state, run.waiting.is_some()))
        };
        let mut changes = self.changes(id)?;
        let mut found = met()?.map(|_| WakeReason::Already);
        let reason = loop {
            if let Some(reason) = found {
                break reason;
            }
            found = match tokio::time::timeout_at((started + timeout).into(), changes.changed())
                .await
            {
                Ok(Ok(())) => met()?,
                _ => met()?.or(Some(WakeReason::Timeout)),
            };
        };
        let run = self.shared_view(id)?;
        Ok(Wake { reason, elapsed_ms: started.elapsed().as_millis() as u64, until, run })
    }

    /// Waiters wake together, and a long log should be read once for all of them.
    fn shared_view(&self, id: &str) -> Result<RunView, Refusal> {
        let version = (self.summary(id)?, self.store_of(id)?.log_bytes(id));
        let mut kept = lock(&self.shared.last_view);
        if let Some(kept) = kept.as_ref().filter(|kept| kept.version == version) {
            return Ok(kept.view.clone());
        }
        Ok(kept.insert(KeptView { version, view: self.run(id)? }).view.clone())
    }

    /// Fires when the run's status changes, and when it comes to a gate or leaves one.
    ///
    /// # Panics
    /// Panics outside a tokio runtime.
    pub fn changes(&self, id: &str) -> Result<watch::Receiver<()>, Refusal> {
        self.store_of(id)?;
        let mut watchers = lock(&self.shared.watchers);
        let sender = watchers.entry(id.to_owned()).or_insert_with(|| {
            let (sender, nudges) = (watch::Sender::new(()), self.shared.nudge.subscribe());
            tokio::spawn(self.clone().watch(
                id.to_owned(),
                self.standing(id),
                sender.clone(),
                nudges,
            ));
            sender
        });
        Ok(sender.subscribe())
    }

    fn standing(&self, id: &str) -> Option<Standing> {
        let run = self.summary(id).ok()?;
        Some(Standing { state: run.state, waiting: run.waiting, reopened: run.reopened })
    }

    async fn watch(
        self,
        id: String,
        mut last: Option<Standing>,
        sender: watch::Sender<()>,
        mut nudges: watch::Receiver<()>,
    ) {
        loop {
            let is_under_way = last.as_ref().is_some_and(|last| !last.state.is_terminal());
            let interval = if is_under_way && !self.is_active(&id) { BRISK } else { IDLE };
            let _ = tokio::time::timeout(interval, nudges.changed()).await;
            let now = self.standing(&id);
            if now != last {
                last = now;
                sender.send_replace(());
            }
            let mut watchers = lock(&self.shared.watchers);
            if sender.is_closed() {
                watchers.remove(&id);
                return;
            }
        }
    }
}

pub(super) struct KeptView {
    /// A kill changes the summary alone, and most events change the log alone.
    version: (RunSummary, Option<u64>),
    view: RunView,
}

#[derive(PartialEq)]
struct Standing {
    state: RunState,
    waiting: Option<Prompt>,
    /// Tells a second failure from the first, if both fall between two looks.
    reopened: u32,
}
