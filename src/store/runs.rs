//! Finds and reads stored runs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::recorder::Observer;
use super::{EVENTS, Recorder, SUMMARY, write_artifacts};
use crate::failure::Failure;
use crate::record::{
    Event, EventKind, EventSink, Exit, FORMAT_VERSION, Pipeline, RunHeader, RunResult, Stage,
    Status, Verdict,
};
use crate::workspace::STATE_FOLDER;

/// A folder of runs.
#[derive(Clone, Debug)]
pub struct RunStore {
    folder: PathBuf,
}

/// The contents of `status.json`: enough to list a run without reading its events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunSummary {
    pub run_id: String,
    pub pipeline: Pipeline,
    pub job: String,
    pub status: Status,
    pub stage: Option<Stage>,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    pub verdict: Verdict,
    pub accepted: bool,
    pub relative_improvement: f64,
}

impl RunSummary {
    pub fn of(result: &RunResult) -> Self {
        Self {
            run_id: result.header.run_id.clone(),
            pipeline: result.header.pipeline,
            job: result.job.clone(),
            status: result.status,
            stage: result.stage,
            started_at: result.started_at,
            verdict: result.verdict,
            accepted: result.accepted && result.status == Status::Finished,
            relative_improvement: result.relative_improvement,
        }
    }
}

impl RunStore {
    /// The runs of the project at `root`, or those in `chosen`.
    pub fn new(root: &Path, chosen: Option<&Path>) -> Self {
        Self { folder: chosen.map_or_else(|| root.join(STATE_FOLDER).join("runs"), Path::to_owned) }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Makes the folder, and has git ignore it if it is our own.
    pub fn prepare(&self) -> Result<()> {
        let own = self.folder.parent().filter(|parent| parent.ends_with(STATE_FOLDER));
        if let Some(link) = own
            .into_iter()
            .flat_map(|own| [own.to_owned(), self.folder.clone()])
            .find(|path| path.is_symlink())
        {
            return Err(Failure::usage(format!(
                "{} is a link, which could lead our files anywhere; remove it, or pass `--runs-dir`",
                link.display()
            )));
        }
        fs::create_dir_all(&self.folder).with_context(|| {
            format!("could not make {}; pass `--runs-dir`", self.folder.display())
        })?;
        match own.map(|own| own.join(".gitignore")) {
            Some(ignore) if !fs::read(&ignore).is_ok_and(|rules| rules == b"*\n") => {
                crate::workspace::write_atomically(&ignore, "*\n")
            }
            _ => Ok(()),
        }
    }

    /// Starts a run. It fills in the header's id, which sorts by time.
    pub fn start(&self, header: RunHeader, observer: Observer) -> Result<Recorder> {
        self.prepare()?;
        let run_id = format!(
            "{}{:03x}",
            Timestamp::now().strftime("%Y%m%d-%H%M%S-%3f"),
            fastrand::u16(..4096)
        );
        let recorder = Recorder::create(self.folder.join(&run_id), observer)?;
        recorder.emit(EventKind::RunStarted {
            format_version: FORMAT_VERSION,
            header: RunHeader { run_id, ..header },
        });
        Ok(recorder)
    }

    /// Every run's id, newest first.
    fn ids(&self) -> Vec<String> {
        let mut ids: Vec<String> = fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        ids.sort_unstable_by(|a, b| b.cmp(a));
        ids
    }

    /// Every run, newest first.
    pub fn list(&self) -> Vec<RunSummary> {
        self.ids().iter().filter_map(|id| self.summary(id)).collect()
    }

    fn summary(&self, id: &str) -> Option<RunSummary> {
        let folder = self.folder.join(id);
        let stored: RunSummary =
            serde_json::from_slice(&fs::read(folder.join(SUMMARY)).ok()?).ok()?;
        if stored.status != Status::Running || is_live(&folder) {
            return Some(stored);
        }
        self.load(id).ok().map(|result| RunSummary::of(&result))
    }

    /// The id that `run` stands for: itself, or for `latest`, the newest.
    pub fn resolve(&self, run: &str) -> Result<String> {
        let exists = |id: &String| {
            !id.contains('/') && !id.starts_with('.') && self.folder.join(id).join(SUMMARY).exists()
        };
        let found = if run == "latest" {
            self.ids().into_iter().find(exists)
        } else {
            Some(run.to_owned()).filter(exists)
        };
        found.ok_or_else(|| {
            Failure::usage(format!(
                "{} holds no run `{run}`; `cargo step-engineer runs` lists them",
                self.folder.display()
            ))
        })
    }

    pub fn events(&self, id: &str) -> Result<Vec<Event>> {
        let path = self.folder.join(id).join(EVENTS);
        let bytes =
            fs::read(&path).with_context(|| format!("could not read {}", path.display()))?;
        // A line with no end was being written when the run was killed.
        let mut lines = bytes
            .split_inclusive(|&byte| byte == b'\n')
            .filter(|line| line.ends_with(b"\n"))
            .peekable();
        let first: serde_json::Value =
            lines.peek().and_then(|line| serde_json::from_slice(line).ok()).unwrap_or_default();
        let version = first["format_version"].as_u64().unwrap_or(0);
        anyhow::ensure!(
            version <= FORMAT_VERSION.into(),
            "run {id} is in format {version}, from a later release; upgrade cargo-step-engineer"
        );
        lines
            .map(|line| {
                serde_json::from_slice(line)
                    .with_context(|| format!("{} is damaged", path.display()))
            })
            .collect()
    }

    /// The result of run `id`, so far. A run that was killed comes back as interrupted.
    pub fn load(&self, id: &str) -> Result<RunResult> {
        // Asked first, so that a run which ends in between is not taken for a killed one.
        let is_live = is_live(&self.folder.join(id));
        let mut result = RunResult::from_events(&self.events(id)?);
        if result.status == Status::Running && !is_live {
            result.finish(
                Some(Exit::Interrupted),
                Some("the process was killed before it finished".to_owned()),
            );
        }
        Ok(result)
    }

    /// Writes the artifacts of run `id` into `folder`.
    pub fn render(&self, id: &str, folder: &Path) -> Result<()> {
        let evaluation = |event: Event| match event.kind {
            EventKind::CandidateEvaluated { evaluation } => Some(*evaluation),
            _ => None,
        };
        write_artifacts(
            folder,
            &self.load(id)?,
            &self.events(id)?.into_iter().filter_map(evaluation).collect::<Vec<_>>(),
        )
    }
}

fn is_live(run_folder: &Path) -> bool {
    File::open(run_folder.join(EVENTS))
        .is_ok_and(|log| matches!(log.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}
