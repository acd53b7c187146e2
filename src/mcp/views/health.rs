//! The server's capacity.

use schemars::JsonSchema;
use serde::Serialize;

use crate::service::JobService;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    pub ok: bool,
    /// The runs of this server, those that wait at a gate included.
    pub active_run_ids: Vec<String>,
    pub active_count: usize,
    pub max_concurrent: usize,
    pub slots_available: usize,
    /// The active runs that are at work.
    pub active_stage_processes: usize,
    /// Null: only `maxConcurrent` limits them.
    pub max_active_stage_processes: Option<usize>,
}

impl JobService {
    pub fn health(&self) -> Health {
        let (ids, max_concurrent) = (self.active_runs(), self.max_concurrent());
        let is_at_work = |id: &&String| self.summary(id).is_ok_and(|run| run.waiting.is_none());
        Health {
            ok: true,
            active_count: ids.len(),
            max_concurrent,
            slots_available: max_concurrent.saturating_sub(ids.len()),
            active_stage_processes: ids.iter().filter(is_at_work).count(),
            max_active_stage_processes: None,
            active_run_ids: ids,
        }
    }
}
