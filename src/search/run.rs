//! The entry point: runs a proposer under the job's budget.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use tokio_util::sync::CancellationToken;

use super::session::Shared;
use super::{Account, Edits, Halt, Lab, Operator, Session, Win};
use crate::failure::Failure;
use crate::job::Job;
use crate::record::{EventKind, EventSink, StopReason, Usage};

/// A source of candidates.
pub trait Proposer: Sync {
    /// Its name in reports. A scripted one must say "scripted".
    fn name(&self) -> String;

    /// Whether it may propose something else in a second session. If not, it runs only once.
    fn varies(&self) -> bool {
        false
    }

    /// Works through one session, and says why it ended. Pass on any [`Halt`] that `session` returns.
    fn propose(&self, session: &mut Session) -> Result<StopReason, Halt>;
}

/// One search, ready to run.
pub struct Search<'a> {
    pub job: &'a Job,
    pub lab: &'a dyn Lab,
    pub events: &'a dyn EventSink,
    pub cancel: &'a CancellationToken,
    /// When exploring must end. The time for final validation comes after it.
    pub deadline: Instant,
    /// How many sessions run side by side. They share the budget and the saved best.
    pub attempts: usize,
    pub operator: Option<&'a dyn Operator>,
    pub briefing: Briefing,
}

/// What a search takes over from an earlier one. The default is a fresh start.
#[derive(Clone, Debug, Default)]
pub struct Briefing {
    /// A reviewer's words for the model.
    pub guidance: Option<String>,
    /// The edits to start from. They are measured again before they count as the best.
    pub start: Edits,
    /// Candidates whose evaluation was cut short. They are evaluated before anything new is proposed.
    pub unevaluated: Vec<Proposal>,
    /// One line for each candidate that was tried before, as in [`Outcome::tried`].
    pub tried: Vec<String>,
    /// What this run has spent already. It adds to the reported totals, not to this search's budget.
    pub spent: Usage,
    /// The time that this search had used when it was parked. It does count against the deadline.
    pub spent_time: Duration,
    pub origin: Option<Origin>,
}

/// A candidate, and its proposer's words for it.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub edits: Edits,
    pub idea: String,
}

impl Briefing {
    /// Every candidate that it hands on, the saved best first.
    pub(crate) fn proposals(&self) -> Vec<Proposal> {
        let best = Proposal { edits: self.start.clone(), idea: "the saved best".to_owned() };
        let all = [best].into_iter().chain(self.unevaluated.clone());
        all.filter(|proposal| !proposal.edits.is_empty()).collect()
    }
}

/// The run that a search continues.
#[derive(Clone, Debug)]
pub struct Origin {
    pub run_id: String,
    /// How often it, and the runs before it, met the withheld checks.
    pub holdout_attempts: u32,
}

/// How a search ended.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub best: Option<Win>,
    /// The candidates for final validation, in order. The best is one of them.
    pub finalists: Vec<Win>,
    pub stop_reason: StopReason,
    /// The proposer's own, unverified account.
    pub summary: Option<String>,
    /// One line for each candidate, those of the briefing included.
    pub tried: Vec<String>,
    pub usage: Usage,
    /// The time spent waiting for the operator, which the budget did not count.
    pub waited: Duration,
}

/// How one session ended.
struct Ending {
    stop_reason: StopReason,
    summary: Option<String>,
    unanswered: Option<String>,
}

impl Search<'_> {
    /// Runs the sessions, and emits the search's events.
    ///
    /// A spent budget is an [`Outcome`], and so is a provider that fails after its first reply.
    /// `Err` means that the run was cancelled, that the lab cannot go on, or that the model never answered.
    pub fn run(&self, proposer: &dyn Proposer) -> Result<Outcome> {
        self.run_on(&Account::new(&self.job.budget, self.events, self.briefing.spent), proposer)
    }

    /// Likewise, on an account that the run's other conversations share.
    pub(crate) fn run_on(&self, account: &Account, proposer: &dyn Proposer) -> Result<Outcome> {
        self.events.emit(EventKind::SearchStarted { proposer: proposer.name() });
        let count = if proposer.varies() { self.attempts.max(1) } else { 1 };
        let shared = Shared::new(self, account, count);
        for Proposal { edits, idea } in self.briefing.proposals() {
            Session::new(&shared, 0).measure_if_time_allows(&edits, &idea)?;
        }
        // Only now, so that however little is left, the saved best was measured again.
        shared.ledger.spend_time(self.briefing.spent_time);
        let mut endings = run_sessions(&shared, proposer)?;

        let best = shared.best();
        let was_answered = endings.iter().any(|ending| ending.unanswered.is_none());
        let Ending { stop_reason, summary, unanswered } =
            endings.swap_remove(best.as_ref().map_or(0, |best| best.session));
        self.events.emit(EventKind::SearchStopped { stop_reason, summary: summary.clone() });
        if let (Some(why), false) = (unanswered, was_answered) {
            bail!("the model's first request failed: {why}");
        }
        Ok(Outcome {
            best,
            finalists: shared.finalists(),
            stop_reason,
            summary,
            tried: shared.tried(),
            usage: account.usage(),
            waited: shared.ledger.waited(),
        })
    }
}

fn run_sessions(shared: &Shared, proposer: &dyn Proposer) -> Result<Vec<Ending>> {
    let sessions = Vec::from_iter((0..shared.sessions).map(|number| Session::new(shared, number)));
    let mut endings: Vec<_> = thread::scope(|scope| {
        let spawn = |session| scope.spawn(move || run_session(session, proposer));
        let threads = Vec::from_iter(sessions.into_iter().map(spawn));
        let join = |thread: thread::ScopedJoinHandle<_>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        threads.into_iter().map(join).collect()
    });
    // One session's failure interrupts the others, so it is the error to report.
    endings.sort_by_key(|ending: &Result<_>| match ending {
        Err(error) => matches!(error.downcast_ref(), Some(Failure::Interrupted)),
        Ok(_) => false,
    });
    endings.into_iter().collect()
}

fn run_session(mut session: Session, proposer: &dyn Proposer) -> Result<Ending> {
    match proposer.propose(&mut session) {
        Ok(stop_reason) | Err(Halt::Stop(stop_reason)) => {
            Ok(Ending { stop_reason, summary: session.summary, unanswered: session.unanswered })
        }
        Err(Halt::Error(error)) => {
            session.shared.cancel.cancel();
            Err(error)
        }
    }
}
