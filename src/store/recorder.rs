//! Writes one run's events as they happen.

use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use fs_err::{self as fs, File};
use jiff::Timestamp;

use super::{
    BEST_PATCH, EVENTS, MANIFEST, Mailbox, RESULT, RunSummary, SUMMARY, SourceManifest,
    write_artifacts,
};
use crate::files::write_atomically;
use crate::record::{Evaluation, Event, EventKind, EventSink, Exit, RunResult};

/// Is told of each event, after it is stored.
pub type Observer = Box<dyn Fn(&Event) + Send + Sync>;

pub struct Recorder {
    folder: PathBuf,
    observer: Observer,
    state: Mutex<State>,
}

struct State {
    /// Locked for as long as the run lives, which is how others tell a live run from a killed one.
    log: File,
    result: RunResult,
    evaluations: Vec<Evaluation>,
    /// The first failure to write.
    error: Option<anyhow::Error>,
}

impl Recorder {
    pub(super) fn create(folder: PathBuf, observer: Observer) -> Result<Self> {
        // Patches and reports quote source that may be private.
        std::fs::DirBuilder::new()
            .mode(0o700)
            .create(&folder)
            .with_context(|| format!("could not make {}", folder.display()))?;
        let log = File::options().append(true).create_new(true).open(folder.join(EVENTS))?;
        log.lock()?;
        SourceManifest::default().write(&folder)?;
        Ok(Self::after(&[], log, folder, observer))
    }

    /// Goes on from `events`, which are those in the locked `log`.
    pub(super) fn after(events: &[Event], log: File, folder: PathBuf, observer: Observer) -> Self {
        let (result, evaluations) = (RunResult::from_events(events), evaluations_in(events));
        Self {
            folder,
            observer,
            state: Mutex::new(State { log, result, evaluations, error: None }),
        }
    }

    pub fn mailbox(&self) -> Mailbox {
        Mailbox::of(&self.folder)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The result so far.
    pub fn result(&self) -> RunResult {
        self.state().result.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the run, and writes its artifacts, to `copy_to` as well.
    pub fn finish(
        self,
        failure: Option<(Exit, String)>,
        copy_to: Option<&Path>,
    ) -> Result<RunResult> {
        let unrecorded =
            self.state().error.take().map(|error| (Exit::Incomplete, format!("{error:#}")));
        let (failure, error) = failure.or(unrecorded).unzip();
        let event = Event { at: Timestamp::now(), kind: EventKind::RunFinished { failure, error } };
        let mut state = self.state();
        state.result.apply(&event);
        // Whoever sees the run end finds its artifacts in place.
        write_artifacts(&self.folder, &state.result, &state.evaluations)?;
        self.store(&mut state, &event)?;
        if let Some(folder) =
            copy_to.filter(|folder| folder.canonicalize().ok() != self.folder.canonicalize().ok())
        {
            write_artifacts(folder, &state.result, &state.evaluations)?;
            [EVENTS, MANIFEST].iter().try_for_each(|name| {
                write_atomically(&folder.join(name), fs::read(self.folder.join(name))?)
            })?;
        }
        let result = state.result.clone();
        drop(state);
        (self.observer)(&event);
        Ok(result)
    }

    fn store(&self, state: &mut State, event: &Event) -> Result<()> {
        let length = state.log.metadata()?.len();
        if let Err(error) = state.log.write_all((serde_json::to_string(event)? + "\n").as_bytes()) {
            // Half a line would spoil the next one.
            let _ = state.log.set_len(length);
            return Err(error).with_context(|| {
                format!("could not write {}", self.folder.join(EVENTS).display())
            });
        }
        if matches!(event.kind, EventKind::RunReopened { .. }) {
            // Its presence says that the run is over. A killed run has none.
            let _ = fs::remove_file(self.folder.join(RESULT));
        }
        match &event.kind {
            EventKind::BestSaved { patch, .. } => {
                state.log.sync_data()?;
                write_atomically(&self.folder.join(BEST_PATCH), patch)
            }
            EventKind::CandidateProposed { .. } => Ok(state.log.sync_data()?),
            EventKind::Status { .. }
            | EventKind::Note { .. }
            | EventKind::ToolCalled { .. }
            | EventKind::BenchmarkMeasured { .. } => Ok(()),
            _ => write_atomically(
                &self.folder.join(SUMMARY),
                serde_json::to_vec(&RunSummary::of(&state.result))?,
            ),
        }
    }
}

pub(super) fn evaluations_in(events: &[Event]) -> Vec<Evaluation> {
    let evaluation = |event: &Event| match &event.kind {
        EventKind::CandidateEvaluated { evaluation }
        | EventKind::FinalistRejected { evaluation, .. } => Some(Evaluation::clone(evaluation)),
        _ => None,
    };
    events.iter().filter_map(evaluation).collect()
}

impl EventSink for Recorder {
    fn owner(&self) -> String {
        format!("the run {}", self.folder.display())
    }

    fn emit(&self, kind: EventKind) {
        let event = Event { at: Timestamp::now(), kind };
        if !matches!(event.kind, EventKind::Progress { .. }) {
            let mut state = self.state();
            state.result.apply(&event);
            state.evaluations.extend(evaluations_in(std::slice::from_ref(&event)));
            if let Err(error) = self.store(&mut state, &event) {
                state.error.get_or_insert(error);
            }
        }
        (self.observer)(&event);
    }
}
