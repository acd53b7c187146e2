//! Starts runs in the background, steers them and ends them.

use std::path::PathBuf;
use std::sync::MutexGuard;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};

use super::{JobService, Refusal, Task, lock};
use crate::record::{Answer, EventKind, Pipeline, Stage};
use crate::refusal::Cause;
use crate::request::{Located, Request};
use crate::run::{self, Continuation, Delivery, Run};
use crate::store::{Observer, RunStore};

/// A run that has a thread in this process.
pub(super) struct Active {
    id: String,
    checkout: PathBuf,
    thread: JoinHandle<()>,
}

impl JobService {
    /// Starts a run in the background, and gives its id.
    pub fn start(&self, pipeline: Pipeline, task: Task) -> Result<String, Refusal> {
        Ok(self.launch(self.request(pipeline, task)?)?)
    }

    /// Starts a new run from the request of run `id`, and gives the new id.
    pub fn rerun(&self, id: &str) -> Result<String, Refusal> {
        Ok(self.launch(self.stored_request(id)?)?)
    }

    fn launch(&self, request: Request) -> Result<String, Cause> {
        let (options, roots) = (&self.shared.options, &self.shared.roots);
        let located = roots.locate(&request)?;
        located.require_named_files()?;
        let folder = located.source.root.join(&located.folder);
        let store =
            RunStore::new(roots.around(&folder).unwrap_or(&folder), options.runs_dir.as_deref());
        let runs_dir = Some(std::path::absolute(store.folder()).map_err(anyhow::Error::from)?);
        let request = self.on_own_terms(Request { runs_dir, ..request });
        self.spawn(&located.clone(), || Ok(Run::start_at(request, located, self.observer())?))
    }

    /// `request` with what the service's owner decides.
    fn on_own_terms(&self, request: Request) -> Request {
        let options = &self.shared.options;
        Request {
            provider: options.provider.clone(),
            offline: options.offline || request.offline,
            roots: Some(self.shared.roots.clone()),
            ..request
        }
    }

    /// Calls `start` only if there is room, and no other run can take that room meanwhile.
    fn spawn(
        &self,
        located: &Located,
        start: impl FnOnce() -> Result<Run, Cause>,
    ) -> Result<String, Cause> {
        let checkout = located.source.root.clone();
        let mut active = self.active();
        if self.shared.closing.is_cancelled() {
            return Err(Cause::ShuttingDown);
        }
        let slots = self.max_concurrent();
        if active.len() >= slots {
            return Err(Cause::NoFreeSlot { active: ids(&active), slots });
        }
        if let Some(other) = active.iter().find(|run| run.checkout == checkout) {
            return Err(Cause::CheckoutInUse { run: other.id.clone(), checkout });
        }
        let (run, closing) = (start()?, self.shared.closing.clone());
        let id = run.id();
        let thread = thread::spawn(move || {
            if let Err(error) = run.execute(&closing, None) {
                tracing::warn!("a run did not come to its end: {error:#}");
            }
        });
        active.push(Active { id: id.clone(), checkout, thread });
        Ok(id)
    }

    /// Whoever has seen a run end must find its slot free, even if its thread lingers.
    fn active(&self) -> MutexGuard<'_, Vec<Active>> {
        let mut active = lock(&self.shared.active);
        active.retain(|run| {
            !run.thread.is_finished()
                && self.store_of(&run.id).is_ok_and(|store| !store.has_recorded_end(&run.id))
        });
        active
    }

    pub(super) fn is_active(&self, id: &str) -> bool {
        lock(&self.shared.active).iter().any(|run| run.id == id && !run.thread.is_finished())
    }

    fn observer(&self) -> Observer {
        let nudge = self.shared.nudge.clone();
        Box::new(move |event| {
            if matches!(
                event.kind,
                EventKind::StageStarted { .. }
                    | EventKind::Paused { .. }
                    | EventKind::Answered { .. }
                    | EventKind::RunFinished { .. }
            ) {
                nudge.send_replace(());
            }
        })
    }

    /// Changes how many runs may be active. Those that are active already go on.
    pub fn set_max_concurrent(&self, runs: usize) {
        self.shared.slots.store(runs, Relaxed);
    }

    pub(crate) fn max_concurrent(&self) -> usize {
        self.shared.slots.load(Relaxed)
    }

    /// The runs that hold a slot. A paused run keeps its own.
    pub(crate) fn active_runs(&self) -> Vec<String> {
        ids(&self.active())
    }

    /// Ends a run, and returns once it has ended. Its saved best stays on disk.
    pub fn cancel(&self, id: &str) -> Result<(), Refusal> {
        Ok(run::cancel(self.store_of(id)?, id, self.observer())?)
    }

    /// Answers a prompt. A search whose process has ended goes on here, and needs a slot.
    pub fn answer(&self, id: &str, prompt_id: &str, answer: Answer) -> Result<(), Refusal> {
        match run::deliver(self.store_of(id)?, id, prompt_id, &answer, self.observer())? {
            Delivery::Taken => Ok(()),
            Delivery::NeedsProcess => {
                self.go_on(id, |store| Continuation::after_pause(store, id, answer))
            }
        }
    }

    /// Tries again a run that broke off in `stage`, and gives the number of the stage's new attempt.
    pub fn retry(&self, id: &str, stage: Stage) -> Result<usize, Refusal> {
        let earlier = self.times_started(id, stage)?;
        self.go_on(id, |store| Continuation::retry(store, id, stage))?;
        Ok(earlier + 1)
    }

    /// Searches again after a failed validation, and gives the number of the next validation.
    pub fn recover(&self, id: &str, guidance: Option<String>) -> Result<usize, Refusal> {
        let earlier = self.times_started(id, Stage::Validate)?;
        self.go_on(id, |store| Continuation::recover(store, id, guidance))?;
        Ok(earlier + 1)
    }

    /// Rules out [`Self::recover`] for this run.
    pub fn stop_recovery(&self, id: &str) -> Result<(), Refusal> {
        Ok(run::stop_recovery(self.store_of(id)?, id)?)
    }

    fn go_on(
        &self,
        id: &str,
        plan: impl FnOnce(&RunStore) -> Result<Continuation, Cause>,
    ) -> Result<(), Refusal> {
        // Planning reads the project, and the job may change between the two looks.
        self.shared.roots.locate(&self.stored_request(id)?)?;
        let plan = plan(self.store_of(id)?)?;
        self.shared.roots.confine(plan.located())?;
        let located = plan.located().clone();
        let start = || plan.start(|request| self.on_own_terms(request), self.observer());
        self.spawn(&located, start)?;
        Ok(())
    }

    /// Cancels this service's runs, and waits for them. Those that are paused stay parked.
    pub fn shutdown(&self) {
        self.shared.closing.cancel();
        let active = std::mem::take(&mut *lock(&self.shared.active));
        for run in active {
            // A run that panicked reads as killed, which is all that there is to say.
            let _ = run.thread.join();
        }
    }
}

fn ids(active: &[Active]) -> Vec<String> {
    active.iter().map(|run| run.id.clone()).collect()
}
