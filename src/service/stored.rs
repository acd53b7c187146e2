//! Reads stored runs. Withheld files, and the output of checks on them, are never in a run's
//! folder, so staying inside it keeps them out.

use std::path::{Component, Path, PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{JobService, Refusal};
use crate::files::digest;
use crate::record::{Event, EventKind, RunResult, RunState, Stage};
use crate::refusal::Cause;
use crate::request::Request;
use crate::store::{RunStore, RunSummary};

const MAX_ARTIFACT_BYTES: u64 = 8 << 20;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunFilter {
    pub status: Option<RunState>,
    /// Keep the runs created at or after this ISO 8601 time.
    #[schemars(with = "Option<String>")]
    pub since: Option<Timestamp>,
    /// `optimize` or `check`.
    pub pipeline: Option<String>,
    /// Keep only this many, the newest.
    pub limit: Option<usize>,
}

impl JobService {
    /// Newest first: all, or those that are older than run `before`, which need not exist any more.
    pub(crate) fn summaries(&self, before: Option<&str>, filter: &RunFilter) -> Vec<RunSummary> {
        let is_kept = |run: &RunSummary| {
            filter.status.is_none_or(|status| run.state == status)
                && filter.since.is_none_or(|since| run.started_at >= since)
                && filter.pipeline.as_ref().is_none_or(|name| run.pipeline.as_str() == name)
        };
        let limit = filter.limit.unwrap_or(usize::MAX);
        let of_store = |store| RunStore::newest_first(store, before).filter(is_kept).take(limit);
        let mut runs: Vec<RunSummary> = self.shared.stores.iter().flat_map(of_store).collect();
        runs.sort_by(|a, b| b.run_id.cmp(&a.run_id));
        runs.truncate(limit);
        runs
    }

    pub(crate) fn paused_runs(&self) -> Vec<RunSummary> {
        let all = self.shared.stores.iter().flat_map(|store| store.newest_first(None));
        all.filter(|run| run.waiting.is_some()).collect()
    }

    /// The run in brief, which costs one small file to read.
    pub fn summary(&self, id: &str) -> Result<RunSummary, Refusal> {
        let summary = self.store_of(id)?.summary(id);
        summary.ok_or_else(|| anyhow::anyhow!("the status of run {id} is damaged").into())
    }

    /// Changes whenever anything that is known of the run does, and costs no reading of its log.
    pub(crate) fn version(&self, id: &str) -> Result<String, Refusal> {
        // A kill changes the summary alone, and most events change the log alone.
        let store = self.store_of(id)?;
        Ok(digest(format!("{:?}", (store.folder(), self.summary(id)?, store.log_bytes(id)))))
    }

    /// The whole result, so far.
    pub fn result(&self, id: &str) -> Result<RunResult, Refusal> {
        Ok(self.store_of(id)?.load(id)?)
    }

    pub(crate) fn result_with_events(&self, id: &str) -> Result<(RunResult, Vec<Event>), Cause> {
        Ok(self.store_of(id)?.load_with_events(id)?)
    }

    pub(super) fn times_started(&self, id: &str, stage: Stage) -> Result<usize, Cause> {
        let events = self.store_of(id)?.events(id)?;
        Ok(events.iter().filter(|event| event.kind == EventKind::StageStarted { stage }).count())
    }

    pub(super) fn stored_request(&self, id: &str) -> Result<Request, Cause> {
        Request::read(&self.store_of(id)?.folder().join(id)).map_err(Cause::NoStoredRequest)
    }

    /// The run's folder, with the artifacts in it if the run is over.
    pub fn folder(&self, id: &str) -> Result<PathBuf, Refusal> {
        Ok(self.store_of(id)?.folder_with_artifacts(id)?)
    }

    /// The text of the file at `path` in the run's folder.
    pub fn artifact(&self, id: &str, path: &str) -> Result<String, Refusal> {
        Ok(read_artifact(&self.folder(id)?, id, path)?)
    }
}

fn read_artifact(folder: &Path, id: &str, path: &str) -> Result<String, Cause> {
    let full = folder.join(path);
    let is_plain = Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    if !is_plain || full.ancestors().take_while(|above| *above != folder).any(Path::is_symlink) {
        let cure = "give a path inside the run's folder, with no `..` and no link";
        return Err(Cause::Invalid(cure.to_owned()));
    }
    let Some(file) = fs_err::metadata(&full).ok().filter(|file| file.is_file()) else {
        return Err(Cause::NoSuchArtifact { run: id.to_owned(), path: path.to_owned() });
    };
    if file.len() > MAX_ARTIFACT_BYTES {
        return Err(Cause::ArtifactTooLarge(full));
    }
    fs_err::read_to_string(&full)
        .map_err(|error| Cause::Invalid(format!("cannot read {path} as text: {error}")))
}
