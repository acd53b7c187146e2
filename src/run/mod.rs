//! One run, from its request to its artifacts.

mod continuation;
mod pause;
mod restart;
mod resume;

use std::path::Path;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

pub use self::continuation::{Continuation, stop_recovery};
use self::pause::Pauser;
pub use self::pause::{Delivery, cancel, deliver};
use self::restart::Restart;
pub use self::resume::resume;
use crate::failure::Failure;
use crate::pipeline::{Context, check, optimize, verify};
use crate::provider::Settings;
use crate::record::{
    EventKind, EventSink, Exit, FORMAT_VERSION, Pipeline, RunHeader, RunResult, Stage,
};
use crate::request::{Located, Request, locate};
use crate::sandbox;
use crate::search::{Operator, Proposer};
use crate::store::{Observer, Recorder, RunStore, write_artifacts};
use crate::workspace::Cache;

/// A run that has a frozen job, an id and a folder, and has done nothing else yet.
pub struct Run {
    request: Request,
    located: Located,
    settings: Settings,
    recorder: Recorder,
    proposer: Option<Box<dyn Proposer + Send>>,
}

impl Run {
    /// Fails on a bad request, and then stores no run. It still reports the failure in `request.out`.
    pub fn start(request: Request, observer: Observer) -> Result<Self> {
        let (header, out) = (header(&request), request.out.clone());
        let run = locate(&request).and_then(|located| Self::start_at(request, located, observer));
        run.inspect_err(|error| {
            let mut result = RunResult {
                format_version: FORMAT_VERSION,
                header,
                started_at: jiff::Timestamp::now(),
                ..RunResult::default()
            };
            result.finish(Some(Failure::exit_for(error)), Some(format!("{error:#}")));
            // The request's own error is the one to report.
            let _ = out.map(|out| write_artifacts(&out, &result, &[]));
        })
    }

    /// Starts the job that the caller has located, and perhaps vetted, so that it is not read twice.
    pub(crate) fn start_at(request: Request, located: Located, observer: Observer) -> Result<Self> {
        let settings = settings(&request)?;
        if let Some(out) = &request.out {
            std::fs::create_dir_all(out).map_err(|error| {
                Failure::usage(format!("cannot make `--out {}`: {error}", out.display()))
            })?;
        }
        let recorder = RunStore::new(&located.source.root, request.runs_dir.as_deref())
            .start(header(&request), observer)?;
        request.write(recorder.folder())?;
        Ok(Self { request, located, settings, recorder, proposer: None })
    }

    /// Searches with `proposer`, in place of a model. The harness judges its candidates all the same.
    pub fn with_proposer(self, proposer: impl Proposer + Send + 'static) -> Self {
        Self { proposer: Some(Box::new(proposer)), ..self }
    }

    pub fn id(&self) -> String {
        self.recorder.result().header.run_id
    }

    pub fn folder(&self) -> &Path {
        self.recorder.folder()
    }

    /// Runs every stage. This blocks, and must not be called from an async task.
    ///
    /// A run that fails is still a result. `Err` means that it could not be stored, or that `cancel`
    /// fired during a pause, which leaves the run parked there. Without an `operator`, the search's pauses
    /// wait for [`deliver`](deliver), as the review always does.
    pub fn execute(
        self,
        cancel: &CancellationToken,
        operator: Option<&dyn Operator>,
    ) -> Result<RunResult> {
        let (cancel, mailbox) = (&cancel.child_token(), self.recorder.mailbox());
        let pauser = Pauser::new(&self.recorder, cancel);
        let outcome = pauser.while_listening(|| {
            self.stages(cancel, operator.or(Some(&pauser)))?;
            pauser.review(&self.located.job)
        });
        let result = self.recorder.result();
        if result.waiting.is_some() && cancel.is_cancelled() && !mailbox.is_cancelled() {
            let id = result.header.run_id;
            self.recorder.status("Parked", &format!("`cargo step-engineer answer {id}` goes on"));
            return Err(Failure::Interrupted.into());
        }
        let failure = outcome.err().map(|error| {
            // Ctrl-C reaches git and rustup too, which then fail in their own words.
            if cancel.is_cancelled() {
                (Exit::Interrupted, Failure::Interrupted.to_string())
            } else {
                (Failure::exit_for(&error), format!("{error:#}"))
            }
        });
        finish(self.recorder, failure, self.request.out.as_deref())
    }

    /// Runs the stages. If the cache is damaged meanwhile, they start again, once, in an empty slot.
    fn stages(&self, cancel: &CancellationToken, operator: Option<&dyn Operator>) -> Result<()> {
        let Self { request, located, settings, recorder, proposer } = self;
        let at_start = recorder.result();
        recorder.emit(EventKind::StageStarted { stage: Stage::Prepare });
        located.notes.iter().for_each(|note| note.tell(recorder));
        sandbox::probe()?;
        let attempt = |request: &Request, located: &Located, proposer: Option<&dyn Proposer>| {
            let slot = &Cache::from_environment()?.slot(&located.source.root)?;
            run_pipeline(&Context {
                request,
                located,
                settings,
                recorder,
                slot,
                cancel,
                operator,
                proposer,
            })
        };
        let own = proposer.as_deref().map(|own| own as &dyn Proposer);
        match attempt(request, located, own) {
            Err(error) if error.is::<UnsoundCache>() => tracing::debug!("{error:#}"),
            outcome => return outcome,
        }
        recorder.status("Rebuilding", "the cache, which may be damaged, and starting again");
        let restart = Restart::of(self, at_start)?;
        recorder.emit(EventKind::StageStarted { stage: Stage::Prepare });
        let stalled = restart.proposer.as_ref().map(|stalled| stalled as &dyn Proposer);
        attempt(&restart.request, &restart.located, stalled.or(own))
    }
}

/// Takes the place of an error that damage to the cache may have caused, and so of its exit code.
#[derive(Debug, thiserror::Error)]
#[error(
    "the cache was damaged during the run; stop what removes its files, or set STEP_ENGINEER_CACHE_DIR to another folder, and run again or `resume`\n{0:#}"
)]
struct UnsoundCache(anyhow::Error);

fn run_pipeline(context: &Context) -> Result<()> {
    let Context { request, recorder, slot, cancel, .. } = *context;
    if slot.was_mended {
        slot.soundness.tell_of_mending(recorder);
    }
    let outcome = match request.pipeline {
        Pipeline::Check => check::run(context),
        Pipeline::Optimize => optimize::run(context),
        Pipeline::Verify => verify::run(context),
    };
    if let Some(warning) = slot.size_warning() {
        recorder.note(&warning);
    }
    match outcome {
        Err(error) if !cancel.is_cancelled() && slot.soundness.explains(&error) => {
            Err(UnsoundCache(error).into())
        }
        outcome => outcome,
    }
}

fn header(request: &Request) -> RunHeader {
    RunHeader {
        run_id: String::new(),
        pipeline: request.pipeline,
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        strict: request.strict,
        shard: request.shard,
    }
}

fn settings(request: &Request) -> Result<Settings> {
    // The gate and the demo use no model, so a setting for one must not fail them.
    let needs_model = request.pipeline == Pipeline::Optimize && !request.offline_demo;
    Settings::resolve(&request.provider)
        .or_else(|error| if needs_model { Err(error) } else { Ok(Settings::default()) })
}

fn finish(
    recorder: Recorder,
    failure: Option<(Exit, String)>,
    copy_to: Option<&Path>,
) -> Result<RunResult> {
    if failure.is_none() {
        recorder.emit(EventKind::StageStarted { stage: Stage::Report });
    }
    recorder.finish(failure, copy_to)
}
