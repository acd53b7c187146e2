//! Finds and reads stored runs.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use fs_err::{self as fs, File};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::recorder::{Observer, evaluations_in};
use super::{EVENTS, Mailbox, RESULT, Recorder, SUMMARY, write_artifacts};
use crate::failure::Failure;
use crate::files::{remove_all, write_atomically};
use crate::record::{
    Event, EventKind, EventSink, Exit, FORMAT_VERSION, Pipeline, Prompt, RunHeader, RunResult,
    RunState, Stage, Status, Verdict,
};
use crate::workspace::STATE_FOLDER;

/// A reader holds a log's lock for an instant, and so does a run that has just ended.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// A folder of runs.
#[derive(Clone, Debug)]
pub struct RunStore {
    folder: PathBuf,
    /// Whether a run whose process ended in a pause still counts as running.
    keeps_parked: bool,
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
    #[serde(default)]
    pub state: RunState,
    #[serde(default)]
    pub reopened: u32,
    pub waiting: Option<Prompt>,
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
            state: result.state(),
            reopened: result.reopened,
            waiting: result.waiting.clone(),
        }
    }
}

impl RunStore {
    /// The runs of the project at `root`, or those in `chosen`.
    pub fn new(root: &Path, chosen: Option<&Path>) -> Self {
        Self {
            folder: chosen.map_or_else(|| root.join(STATE_FOLDER).join("runs"), Path::to_owned),
            keeps_parked: true,
        }
    }

    /// The same runs, with those that are parked taken as interrupted, and so as resumable.
    pub fn without_parking(&self) -> Self {
        Self { keeps_parked: false, ..self.clone() }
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
        fs::create_dir_all(&self.folder).context("cannot store the run; pass `--runs-dir`")?;
        match own.map(|own| own.join(".gitignore")) {
            Some(ignore) if !fs::read(&ignore).is_ok_and(|rules| rules == b"*\n") => {
                write_atomically(&ignore, "*\n")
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
        // The run's folder changed this time too, but before the run could be listed.
        let _ = File::open(&self.folder).and_then(|folder| folder.set_modified(SystemTime::now()));
        Ok(recorder)
    }

    /// When a run was last created or removed.
    pub fn list_changed_at(&self) -> Option<SystemTime> {
        fs::metadata(&self.folder).ok()?.modified().ok()
    }

    /// Takes over the log of run `id`, to add to it. `None` means that a process still writes it.
    pub fn reopen(&self, id: &str, observer: Observer) -> Result<Option<Recorder>> {
        let folder = self.folder.join(id);
        let path = folder.join(EVENTS);
        anyhow::ensure!(
            !folder.is_symlink() && !path.is_symlink(),
            "{} is behind a link, which could lead our writes anywhere",
            path.display()
        );
        let log = File::options().append(true).open(&path)?;
        let asked = Instant::now();
        while log.try_lock().is_err() {
            if asked.elapsed() > LOCK_PATIENCE {
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        let last_end = fs::read(&path)?.iter().rposition(|&byte| byte == b'\n');
        log.set_len(last_end.map_or(0, |at| at as u64 + 1))?;
        self.mailbox(id).clear()?;
        Ok(Some(Recorder::after(&self.events(id)?, log, folder, observer)))
    }

    pub fn mailbox(&self, id: &str) -> Mailbox {
        Mailbox::of(&self.folder.join(id))
    }

    /// The size of the run's log, which grows with each event.
    pub fn log_bytes(&self, id: &str) -> Option<u64> {
        Some(fs::metadata(self.folder.join(id).join(EVENTS)).ok()?.len())
    }

    /// Whether a process is at work on run `id`, or waits in its pause.
    pub fn is_live(&self, id: &str) -> bool {
        is_live(&self.folder.join(id))
    }

    /// Whether run `id` has recorded its end. It costs no reading of the log until shortly before.
    pub fn has_recorded_end(&self, id: &str) -> bool {
        self.folder.join(id).join(RESULT).exists()
            && !self.load(id).is_ok_and(|run| run.status == Status::Running)
    }

    /// The name of every folder, newest first. A link is no run: it could lead our writes anywhere.
    fn ids(&self) -> Vec<String> {
        let mut ids: Vec<String> = fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        ids.sort_unstable_by(|a, b| b.cmp(a));
        ids
    }

    /// The runs, newest first: all, or those from before run `before`. Each status is read only
    /// when its turn comes.
    pub fn newest_first(&self, before: Option<&str>) -> impl Iterator<Item = RunSummary> {
        let is_too_new = move |id: &String| before.is_some_and(|before| id.as_str() >= before);
        self.ids().into_iter().skip_while(is_too_new).filter_map(|id| self.summary(&id))
    }

    /// Removes every run that has ended, and counts them.
    pub fn remove_ended(&self) -> Result<usize> {
        let ended = self.newest_first(None).filter(|run| run.status != Status::Running);
        ended.map(|run| remove_all(&self.folder.join(run.run_id)).map(|()| 1)).sum()
    }

    /// Run `id` in brief. Like every method that takes an id, it expects one that [`Self::resolve`] gave.
    pub fn summary(&self, id: &str) -> Option<RunSummary> {
        let folder = self.folder.join(id);
        let stored: RunSummary =
            serde_json::from_slice(&fs::read(folder.join(SUMMARY)).ok()?).ok()?;
        let is_current = stored.status != Status::Running || is_live(&folder);
        let summary = if is_current { stored } else { RunSummary::of(&self.load(id).ok()?) };
        // A folder that was copied or renamed still holds its first id, which is another run's.
        Some(RunSummary { run_id: id.to_owned(), ..summary })
    }

    /// Whether `id` is that of a run here.
    pub fn holds(&self, id: &str) -> bool {
        let (folder, is_name) = (self.folder.join(id), !id.is_empty() && !id.contains('/'));
        is_name && !id.starts_with('.') && !folder.is_symlink() && folder.join(SUMMARY).exists()
    }

    /// The id that `run` stands for: itself, or for `latest`, the newest.
    pub fn resolve(&self, run: &str) -> Result<String> {
        let found = if run == "latest" {
            self.ids().into_iter().find(|id| self.holds(id))
        } else {
            self.holds(run).then(|| run.to_owned())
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
        let bytes = fs::read(&path)?;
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
            .collect::<Result<_>>()
            .map(super::migrate::with_holdout_meetings)
    }

    /// The result of run `id`, so far. A run that was killed comes back as interrupted.
    pub fn load(&self, id: &str) -> Result<RunResult> {
        Ok(self.load_with_events(id)?.0)
    }

    /// As [`Self::load`], with the very events that gave the result.
    pub fn load_with_events(&self, id: &str) -> Result<(RunResult, Vec<Event>)> {
        // Asked first, so that a run which ends in between is not taken for a killed one.
        let is_live = is_live(&self.folder.join(id));
        let events = self.events(id)?;
        let mut result = RunResult::from_events(&events);
        let is_parked = self.keeps_parked && result.waiting.is_some();
        if result.status == Status::Running && !is_live && !is_parked {
            result.finish(
                Some(Exit::Interrupted),
                Some("the process was killed before it finished".to_owned()),
            );
        }
        Ok((result, events))
    }

    /// Writes the artifacts of run `id` into `folder`.
    pub fn render(&self, id: &str, folder: &Path) -> Result<()> {
        let (result, events) = self.load_with_events(id)?;
        write_artifacts(folder, &result, &evaluations_in(&events))
    }

    /// The folder of run `id`, with the artifacts in it if the run is over. A killed run wrote none.
    pub fn folder_with_artifacts(&self, id: &str) -> Result<PathBuf> {
        let folder = self.folder.join(id);
        let has_ended = || self.summary(id).is_some_and(|run| run.status != Status::Running);
        if !folder.join(RESULT).exists() && has_ended() {
            self.render(id, &folder)?;
        }
        Ok(folder)
    }
}

fn is_live(run_folder: &Path) -> bool {
    File::open(run_folder.join(EVENTS))
        .is_ok_and(|log| matches!(log.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock)))
}
