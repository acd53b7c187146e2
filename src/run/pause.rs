//! Both sides of a pause: the run that waits, and whoever answers or cancels it.
//!
//! A prompt is an event, so it outlives the process. The answer comes through the run's mailbox,
//! so any process can give it.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use tokio_util::sync::CancellationToken;

use super::finish;
use crate::failure::Failure;
use crate::job::{Gate, Job};
use crate::record::{
    Answer, EventKind, EventSink, Exit, Pipeline, Prompt, PromptKind, Stage, StallDecision, Status,
};
use crate::refusal::Cause;
use crate::search::Operator;
use crate::store::{BEST_PATCH, Observer, Recorder, RunStore};

const MAX_WORDS_CHARACTERS: usize = 4000;
const ANSWER_INTERVAL: Duration = Duration::from_millis(25);
/// Seldom, because this goes on during measurements.
const CANCEL_INTERVAL: Duration = Duration::from_millis(250);
/// How long a sender waits to see its message take effect. The message stays posted afterwards.
const PATIENCE: Duration = Duration::from_secs(30);

/// Pauses a run until its mailbox holds the answer.
pub(super) struct Pauser<'a> {
    recorder: &'a Recorder,
    cancel: &'a CancellationToken,
    /// Attempts that run side by side ask one at a time.
    turn: Mutex<()>,
}

impl<'a> Pauser<'a> {
    pub fn new(recorder: &'a Recorder, cancel: &'a CancellationToken) -> Self {
        Self { recorder, cancel, turn: Mutex::new(()) }
    }

    /// Does `work`, and cancels it if the mailbox says so.
    pub fn while_listening<T>(&self, work: impl FnOnce() -> T) -> T {
        let mailbox = self.recorder.mailbox();
        thread::scope(|scope| {
            let (_working, done) = mpsc::channel::<()>();
            scope.spawn(move || {
                while done.recv_timeout(CANCEL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    if mailbox.is_cancelled() {
                        self.cancel.cancel();
                    }
                }
            });
            work()
        })
    }

    /// Only a patch that passed final validation comes to review.
    pub fn review(&self, job: &Job) -> Result<()> {
        let result = self.recorder.result();
        // Whoever asks for `verify` has the patch already.
        let is_new_patch = result.accepted && result.header.pipeline == Pipeline::Optimize;
        if !is_new_patch || !job.gates.contains(&Gate::Review) {
            return Ok(());
        }
        self.recorder.emit(EventKind::StageStarted { stage: Stage::Review });
        let gain = crate::units::percent(result.relative_improvement);
        let message = format!(
            "The patch passed final validation with a gain of {gain}. Read {BEST_PATCH}, then accept or reject it."
        );
        self.wait(PromptKind::Review, message).map(drop)
    }

    fn wait(&self, kind: PromptKind, message: String) -> Result<Answer> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        if self.cancel.is_cancelled() {
            bail!(Failure::Interrupted);
        }
        let (result, mailbox) = (self.recorder.result(), self.recorder.mailbox());
        // A prompt that was cancelled has no answer, and its number must not come again.
        let id = format!("prompt-{}", result.gates.len() + result.reopened as usize + 1);
        let hint = format!("`cargo step-engineer answer {}`", result.header.run_id);
        self.recorder.status("Waiting", &format!("for {hint}: {message}"));
        self.recorder.emit(EventKind::Paused { prompt: Prompt { id: id.clone(), kind, message } });
        while !self.cancel.is_cancelled() {
            if let Some(answer) = mailbox.answer_to(&id) {
                self.recorder.emit(EventKind::Answered { answer: answer.clone() });
                return Ok(answer);
            }
            thread::sleep(ANSWER_INTERVAL);
        }
        bail!(Failure::Interrupted)
    }
}

impl Operator for Pauser<'_> {
    fn ask(&self, question: &str) -> Result<String> {
        let question = question.chars().take(MAX_WORDS_CHARACTERS).collect();
        Ok(self.wait(PromptKind::Question, question)?.words().unwrap_or_default().to_owned())
    }

    fn stalled(&self) -> Result<StallDecision> {
        let message =
            "The search has stopped improving. Extend it, continue to validation, or abandon it.";
        match self.wait(PromptKind::Stall, message.to_owned())? {
            Answer::Stall { decision, .. } => Ok(decision),
            _ => bail!("a stalled search got an answer of another kind"),
        }
    }
}

/// What came of an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Taken,
    /// The run's process is gone, and there is work left. [`Continuation::after_pause`](super::Continuation::after_pause) does it.
    NeedsProcess,
}

/// Answers the prompt called `prompt_id`, and returns once the run has moved on.
pub fn deliver(
    store: &RunStore,
    id: &str,
    prompt_id: &str,
    answer: &Answer,
    observer: Observer,
) -> Result<Delivery, Cause> {
    let prompt = store.load(id)?.waiting.ok_or_else(|| Cause::NotWaiting(id.to_owned()))?;
    if prompt.id != prompt_id || prompt.kind != answer.kind() {
        return Err(Cause::Invalid(format!(
            "that does not answer the pending prompt, {}",
            serde_json::json!(prompt)
        )));
    }
    require_short(answer.words())?;
    if store.is_live(id) && !store.mailbox(id).answer(prompt_id, answer)? {
        return Err(Cause::NotWaiting(id.to_owned()));
    }
    // The status file follows the log, and callers go on to read either.
    let is_pending = || {
        let is_it = |waiting: Option<Prompt>| waiting.as_ref() == Some(&prompt);
        store.load(id).is_ok_and(|run| is_it(run.waiting))
            || store.summary(id).is_some_and(|run| is_it(run.waiting))
    };
    wait_while(|| is_pending() && store.is_live(id));
    if store.is_live(id) || !is_pending() {
        return Ok(Delivery::Taken);
    }
    let failure = match answer {
        Answer::Review { .. } => None,
        Answer::Stall { decision: StallDecision::Abandon, .. } => Some(interrupted()),
        _ => return Ok(Delivery::NeedsProcess),
    };
    let recorder = store.reopen(id, observer)?;
    let recorder = recorder
        .filter(|recorder| recorder.result().waiting == Some(prompt))
        .ok_or_else(|| Cause::NotWaiting(id.to_owned()))?;
    recorder.emit(EventKind::Answered { answer: answer.clone() });
    finish(recorder, failure, None)?;
    Ok(Delivery::Taken)
}

/// Ends run `id`, whichever process has it, and returns once it has ended. A finished run stays as it is.
pub fn cancel(store: &RunStore, id: &str, observer: Observer) -> Result<()> {
    let is_running = || store.summary(id).is_some_and(|run| run.status == Status::Running);
    if is_running() && store.is_live(id) {
        store.mailbox(id).cancel()?;
        wait_while(|| store.is_live(id));
    }
    if is_running()
        && !store.is_live(id)
        && let Some(recorder) = store.reopen(id, observer)?
        && recorder.result().status == Status::Running
    {
        finish(recorder, Some(interrupted()), None)?;
    }
    Ok(())
}

fn interrupted() -> (Exit, String) {
    (Exit::Interrupted, Failure::Interrupted.to_string())
}

fn wait_while(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while condition() && started.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(10));
    }
}

pub(super) fn require_short(words: Option<&str>) -> Result<(), Cause> {
    if words.is_some_and(|words| words.chars().count() > MAX_WORDS_CHARACTERS) {
        return Err(Cause::Invalid(format!(
            "the text may hold {MAX_WORDS_CHARACTERS} characters at most"
        )));
    }
    Ok(())
}
