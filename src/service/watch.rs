//! Notices when a run, or the list of runs, changes. However many listen, one task looks.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use tokio::sync::watch;

use super::{JobService, Refusal, lock};
use crate::record::{Prompt, Status};
use crate::store::RunStore;

/// For a run that another process has. Our own runs say when they change.
const BRISK: Duration = Duration::from_millis(40);
const IDLE: Duration = Duration::from_secs(1);

pub(super) type Watchers = HashMap<Subject, watch::Sender<()>>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Subject {
    Run(String),
    List,
}

/// What a look at a subject finds.
#[derive(PartialEq)]
enum Standing {
    Run {
        status: Status,
        has_begun: bool,
        waiting: Option<Prompt>,
        /// Tells a second failure from the first, if both fall between two looks.
        reopened: u32,
    },
    Removed,
    List(Vec<Option<SystemTime>>),
}

impl JobService {
    /// Fires when the run's status changes, and when it pauses or goes on.
    ///
    /// # Panics
    /// Panics outside a tokio runtime.
    pub fn changes(&self, id: &str) -> Result<watch::Receiver<()>, Refusal> {
        self.store_of(id)?;
        Ok(self.listen(Subject::Run(id.to_owned())))
    }

    /// Fires when any process creates or removes a run.
    ///
    /// # Panics
    /// Panics outside a tokio runtime.
    pub fn list_changes(&self) -> watch::Receiver<()> {
        self.listen(Subject::List)
    }

    fn listen(&self, subject: Subject) -> watch::Receiver<()> {
        let mut watchers = lock(&self.shared.watchers);
        let sender = watchers.entry(subject).or_insert_with_key(|subject| {
            let (sender, nudges) = (watch::Sender::new(()), self.shared.nudge.subscribe());
            let first = self.standing(subject);
            tokio::spawn(self.clone().watch(subject.clone(), first, sender.clone(), nudges));
            sender
        });
        sender.subscribe()
    }

    fn standing(&self, subject: &Subject) -> Standing {
        match subject {
            Subject::Run(id) => self.summary(id).map_or(Standing::Removed, |run| Standing::Run {
                status: run.status,
                has_begun: run.stage.is_some(),
                waiting: run.waiting,
                reopened: run.reopened,
            }),
            Subject::List => {
                Standing::List(self.shared.stores.iter().map(RunStore::list_changed_at).collect())
            }
        }
    }

    /// The size of a run's log, if no process has the run. Nothing can change while this does not.
    fn size_at_rest(&self, subject: &Subject) -> Option<u64> {
        let Subject::Run(id) = subject else { return None };
        let store = self.store_of(id).ok()?;
        // In this order, so that whoever wrote those bytes has written the status too.
        store.log_bytes(id).filter(|_| !store.is_live(id))
    }

    async fn watch(
        self,
        subject: Subject,
        mut last: Standing,
        sender: watch::Sender<()>,
        mut nudges: watch::Receiver<()>,
    ) {
        let mut last_size = None;
        loop {
            let is_under_way = matches!(last, Standing::Run { status: Status::Running, .. });
            let is_foreign = matches!(&subject, Subject::Run(id) if !self.is_active(id));
            let interval = if is_under_way && is_foreign { BRISK } else { IDLE };
            let _ = tokio::time::timeout(interval, nudges.changed()).await;
            // A look at a parked run reads its whole log, and it may stay parked for days.
            let size = self.size_at_rest(&subject);
            if size.is_none() || size != last_size {
                let now = self.standing(&subject);
                if now != last {
                    sender.send_replace(());
                }
                last = now;
                last_size = size;
            }
            let mut watchers = lock(&self.shared.watchers);
            if sender.is_closed() {
                watchers.remove(&subject);
                return;
            }
        }
    }
}
