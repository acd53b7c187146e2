//! One proposer's way to the lab, and what the sessions of a search share.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::formatting::formatted;
use super::lab::MAX_IDEA_BYTES;
use super::ledger::Ledger;
use super::standings::Standings;
use super::{Account, Edits, Operator, Profile, Search, StallDecision, Win, feedback};
use crate::failure::{Failure, Fault};
use crate::job::Gate;
use crate::record::{Evaluation, EventKind, RejectionKind, StopReason};
use crate::text::shorten;
use crate::workspace::is_credential;

/// What came of trying a candidate.
#[derive(Clone, Debug)]
pub struct Trial {
    pub evaluation: Evaluation,
    pub became_best: bool,
    /// It is no win, for a small loss, but gains more than the best, and is kept beside that.
    pub became_trade_off: bool,
    /// These exact files were evaluated before, so nothing ran.
    pub remembered: bool,
}

impl Trial {
    /// Whether nothing was built for it.
    fn was_free(&self) -> bool {
        let Evaluation { rejection, checks, benchmarks, .. } = &self.evaluation;
        let is_guards = rejection.as_ref().is_some_and(|why| why.kind == RejectionKind::Guard);
        self.remembered || (is_guards && checks.is_empty() && benchmarks.is_empty())
    }
}

/// Why a session cannot go on.
#[derive(Debug)]
pub enum Halt {
    /// A limit was reached. The saved best goes on to final validation.
    Stop(StopReason),
    /// The run was cancelled, or the lab failed.
    Error(anyhow::Error),
}

impl From<StopReason> for Halt {
    fn from(reason: StopReason) -> Self {
        Self::Stop(reason)
    }
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

/// What the sessions of one search have in common.
pub(super) struct Shared<'a> {
    pub search: &'a Search<'a>,
    pub sessions: usize,
    /// The files that a proposer may see.
    pub files: BTreeSet<String>,
    pub ledger: Ledger<'a>,
    /// Fires when the run is cancelled, or when any session fails.
    pub cancel: CancellationToken,
    findings: Mutex<Findings>,
    /// Held through an evaluation, so that the standings do not move under it.
    turn: Mutex<()>,
    profiles: Mutex<HashMap<ProfileKey, Result<Vec<Profile>, String>>>,
}

type ProfileKey = (Edits, Option<String>);

#[derive(Default)]
struct Findings {
    standings: Standings,
    evaluations: HashMap<Edits, Evaluation>,
    tried: Vec<String>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no other session should panic")
}

impl<'a> Shared<'a> {
    pub fn new(search: &'a Search<'a>, account: &'a Account<'a>, sessions: usize) -> Self {
        let Search { deadline, briefing, .. } = search;
        Self {
            search,
            sessions,
            files: search.lab.files().into_iter().filter(|path| !is_credential(path)).collect(),
            ledger: Ledger::new(account, *deadline),
            cancel: search.cancel.child_token(),
            findings: Mutex::new(Findings { tried: briefing.tried.clone(), ..Findings::default() }),
            turn: Mutex::default(),
            profiles: Mutex::default(),
        }
    }

    pub fn best(&self) -> Option<Win> {
        lock(&self.findings).standings.best().cloned()
    }

    pub fn trade_off(&self) -> Option<Win> {
        lock(&self.findings).standings.trade_off().cloned()
    }

    pub fn finalists(&self) -> Vec<Win> {
        lock(&self.findings).standings.finalists()
    }

    pub fn tried(&self) -> Vec<String> {
        lock(&self.findings).tried.clone()
    }

    /// A file's contents in the baseline, if it is there.
    pub fn baseline_file(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.files.contains(path).then(|| self.search.lab.read(path)).transpose()
    }
}

/// One proposer's work in a search, such as one conversation with a model.
pub struct Session<'a> {
    pub(super) shared: &'a Shared<'a>,
    /// From 0.
    pub(super) number: usize,
    /// The edits that it starts from.
    pub(super) start: Edits,
    /// Why its first request to a model failed, if it did.
    pub(super) unanswered: Option<String>,
    without_improvement: u32,
    /// The proposer's own account, for the report.
    pub summary: Option<String>,
}

impl<'a> Session<'a> {
    pub(super) fn new(shared: &'a Shared<'a>, number: usize) -> Self {
        let start =
            shared.best().map_or_else(|| shared.search.briefing.start.clone(), |best| best.edits);
        Self { shared, number, start, unanswered: None, without_improvement: 0, summary: None }
    }

    pub fn search(&self) -> &'a Search<'a> {
        self.shared.search
    }

    /// When exploring must end. It moves while the search waits for its operator.
    pub fn deadline(&self) -> Instant {
        self.shared.ledger.deadline()
    }

    /// The edits of the saved best, or none before there is one.
    pub fn best_edits(&self) -> Edits {
        self.shared.best().map(|best| best.edits).unwrap_or_default()
    }

    /// Halts if the run is cancelled or its time is up.
    pub fn check_time(&self) -> Result<(), Halt> {
        if self.shared.cancel.is_cancelled() {
            return Err(Halt::Error(Failure::Interrupted.into()));
        }
        if Instant::now() >= self.deadline() {
            return Err(StopReason::TimeBudget.into());
        }
        Ok(())
    }

    /// Evaluates a candidate, and saves it if it is the best so far. `idea` describes it in the
    /// digest of what was tried. Halts once `max_no_improvement` is reached, to which a refusal that
    /// built nothing does not count.
    pub fn try_candidate(&mut self, edits: &Edits, idea: &str) -> Result<Trial, Halt> {
        let trial = self.measure(edits, idea)?;
        if !trial.was_free() {
            self.count(trial.became_best || trial.became_trade_off)?;
        }
        Ok(trial)
    }

    /// Evaluates a candidate outside the count of evaluations without improvement.
    pub(super) fn measure_if_time_allows(&self, edits: &Edits, idea: &str) -> Result<()> {
        match self.measure(edits, idea) {
            Err(Halt::Error(error)) => Err(error),
            Ok(_) | Err(Halt::Stop(_)) => Ok(()),
        }
    }

    fn measure(&self, edits: &Edits, idea: &str) -> Result<Trial, Halt> {
        let (shared, Search { lab, events, .. }) = (self.shared, self.search());
        let edits = match formatted(shared, edits) {
            Ok(edits) => edits,
            Err(error) => {
                events.emit(lab.patch(edits)?.proposed(edits, idea));
                return Err(error.into());
            }
        };
        let remembered = || {
            let evaluation = lock(&shared.findings).evaluations.get(&edits)?.clone();
            Some(Trial {
                evaluation,
                became_best: false,
                became_trade_off: false,
                remembered: true,
            })
        };
        if let Some(trial) = remembered() {
            return Ok(trial);
        }
        // It is recorded before it waits its turn, so that an interrupt cannot lose it.
        let patch = lab.patch(&edits)?;
        events.emit(patch.proposed(&edits, idea));
        let _turn = lock(&shared.turn);
        if let Some(trial) = remembered() {
            return Ok(trial);
        }
        let evaluation =
            Evaluation { idea: shorten(idea, MAX_IDEA_BYTES), ..self.evaluate(&edits)? };
        events.emit(EventKind::CandidateEvaluated { evaluation: evaluation.clone().into() });

        let mut findings = lock(&shared.findings);
        let became_best = findings.standings.would_lead(&evaluation);
        if became_best {
            events.emit(patch.saved());
        }
        findings.standings.enter(&edits, &evaluation, self.number);
        let became_trade_off = findings.standings.trade_off().is_some_and(|it| it.edits == edits);
        findings.tried.push(feedback::digest(
            &Vec::from_iter(edits.keys().cloned()),
            idea,
            &evaluation,
        ));
        findings.evaluations.insert(edits, evaluation.clone());
        Ok(Trial { evaluation, became_best, became_trade_off, remembered: false })
    }

    fn evaluate(&self, edits: &Edits) -> Result<Evaluation, Halt> {
        self.check_time()?;
        let (lab, findings) = (self.search().lab, &self.shared.findings);
        let rivals = lock(findings).standings.rivals();
        let evaluation =
            lab.evaluate(edits, &rivals, self.deadline())?.ok_or(StopReason::TimeBudget)?;
        // The audit costs a build, so only a new best gets one.
        let would_lead = lock(findings).standings.would_lead(&evaluation);
        Ok(if would_lead { lab.audit(edits, evaluation, self.deadline())? } else { evaluation })
    }

    /// Counts one evaluation towards `max_no_improvement`.
    fn count(&mut self, improved: bool) -> Result<(), Halt> {
        self.without_improvement = if improved { 0 } else { self.without_improvement + 1 };
        if improved || self.misses_left() > 0 {
            return Ok(());
        }
        let decision = match self.operator_for(Gate::Stall) {
            Some(operator) => self.shared.ledger.off_the_clock(|| operator.stalled())?,
            None => StallDecision::Continue,
        };
        self.without_improvement = 0;
        match decision {
            StallDecision::Extend => Ok(()),
            StallDecision::Continue => Err(StopReason::NoImprovement.into()),
            StallDecision::Abandon => Err(Halt::Error(Failure::Interrupted.into())),
        }
    }

    pub(super) fn misses_left(&self) -> u32 {
        self.search().job.budget.max_no_improvement.saturating_sub(self.without_improvement)
    }

    pub(super) fn operator_for(&self, gate: Gate) -> Option<&'a dyn Operator> {
        self.search().operator.filter(|_| self.search().job.gates.contains(&gate))
    }

    /// Profiles each candidate once, however many sessions ask: one benchmark, or else all.
    pub(super) fn profiles(
        &self,
        edits: &Edits,
        benchmark: Option<&str>,
    ) -> Result<Result<Vec<Profile>, String>> {
        let mut profiles = lock(&self.shared.profiles);
        let key = (edits.clone(), benchmark.map(str::to_owned));
        if let Some(profile) = profiles.get(&key) {
            return Ok(profile.clone());
        }
        // A profile only guides the search, so it may not use up the time for it.
        let now = Instant::now();
        let deadline = now + self.deadline().saturating_duration_since(now) / 4;
        let lab = self.search().lab;
        let profile = Fault::tolerate(match benchmark {
            Some(_) => lab.profile(edits, benchmark, deadline).map(|profile| vec![profile]),
            None => lab.profiles(edits, deadline),
        })?;
        profiles.insert(key, profile.clone());
        Ok(profile)
    }
}
