//! Background runs, capacity and pauses: the one service under every front end.
//!
//! The service keeps no state of its own about a run. It reads the run's folder, so it also sees,
//! answers and cancels the runs that another process started.

mod control;
mod stored;
mod task;
mod wait;
mod watch;

use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Map, Value};
use tokio::sync::watch::Sender;
use tokio_util::sync::CancellationToken;

pub use self::stored::RunFilter;
pub use self::task::{InlineTask, Task, TaskListing};
pub use self::wait::{MAX_WAIT, Until, WakeReason};
use crate::provider::ProviderOptions;
use crate::refusal::Cause;
use crate::request::Roots;
use crate::store::RunStore;
#[doc(inline)]
pub use crate::store::RunSummary;

/// What the service's owner allows. Nothing in a job can change it.
#[derive(Clone, Debug)]
pub struct ServiceOptions {
    /// The folders that jobs may use. Relative paths in requests start from the first.
    pub roots: Vec<PathBuf>,
    /// Where runs go. By default, `.step-engineer/runs` in the root that holds the job.
    pub runs_dir: Option<PathBuf>,
    pub max_concurrent: usize,
    /// Whether a job may set `sandbox.network`.
    pub allow_network: bool,
    /// Download no dependencies.
    pub offline: bool,
    pub provider: ProviderOptions,
}

impl Default for ServiceOptions {
    fn default() -> Self {
        Self {
            roots: Vec::new(),
            runs_dir: None,
            max_concurrent: 3,
            allow_network: false,
            offline: false,
            provider: ProviderOptions::default(),
        }
    }
}

/// A request that was turned down, as the tools report it.
// The service only names causes. mcp/refusal.rs fills these fields from them.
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

/// Starts, watches and steers runs. Clones share their runs.
///
/// Methods that are not `async` block, some for seconds. Call [`Self::shutdown`] before the process ends.
#[derive(Clone)]
pub struct JobService {
    shared: Arc<Shared>,
}

struct Shared {
    options: ServiceOptions,
    /// Starts as `options.max_concurrent`.
    slots: AtomicUsize,
    roots: Roots,
    stores: Vec<RunStore>,
    active: Mutex<Vec<control::Active>>,
    watchers: Mutex<watch::Watchers>,
    /// Fires when a run of this process starts, waits, goes on or ends.
    nudge: Sender<()>,
    closing: CancellationToken,
}

impl JobService {
    /// Starts nothing, whatever the stored runs were doing.
    pub fn new(options: ServiceOptions) -> Result<Self> {
        let roots = Roots::new(&options.roots, options.allow_network)?;
        let stores = match &options.runs_dir {
            Some(folder) => vec![RunStore::new(folder, Some(&std::path::absolute(folder)?))],
            None => roots.folders().iter().map(|root| RunStore::new(root, None)).collect(),
        };
        let shared = Shared {
            slots: options.max_concurrent.into(),
            options,
            roots,
            stores,
            active: Mutex::default(),
            watchers: Mutex::default(),
            nudge: Sender::new(()),
            closing: CancellationToken::new(),
        };
        Ok(Self { shared: Arc::new(shared) })
    }

    pub(crate) fn roots(&self) -> &[PathBuf] {
        self.shared.roots.folders()
    }

    fn store_of(&self, id: &str) -> Result<&RunStore, Cause> {
        let found = self.shared.stores.iter().find(|store| store.holds(id));
        found.ok_or_else(|| Cause::NoSuchRun(id.to_owned()))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
