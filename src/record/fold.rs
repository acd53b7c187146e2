//! How each event changes a run's result.

use super::{
    Answer, BenchmarkResult, CandidateSummary, Evaluation, Event, EventKind, Exchange, Exit,
    Pipeline, ReviewDecision, RunResult, Status, StopReason, Verdict,
};

impl RunResult {
    pub fn from_events<'a>(events: impl IntoIterator<Item = &'a Event>) -> Self {
        let mut result = Self::default();
        events.into_iter().for_each(|event| result.apply(event));
        result
    }

    /// Folds in the next event.
    pub fn apply(&mut self, event: &Event) {
        if matches!(event.kind, EventKind::RunStarted { .. }) {
            self.started_at = event.at;
        }
        let age = event.at.duration_since(self.started_at).as_secs_f64();
        if self.waiting.is_some()
            || matches!(event.kind, EventKind::RunReopened { .. } | EventKind::RecoveryStopped)
        {
            self.waited_seconds = age - self.elapsed_seconds;
        } else {
            self.elapsed_seconds = age - self.waited_seconds;
        }
        match &event.kind {
            EventKind::RunStarted { format_version, header } => {
                self.format_version = *format_version;
                self.header = header.clone();
            }
            EventKind::StageStarted { stage } => self.stage = Some(*stage),
            EventKind::Prepared {
                job,
                objective,
                improvement_threshold,
                regression_threshold,
                provenance,
            } => {
                self.job = job.clone();
                self.objective = objective.clone();
                self.improvement_threshold = *improvement_threshold;
                self.regression_threshold = *regression_threshold;
                self.provenance = provenance.clone();
            }
            EventKind::Note { message } if !self.notes.contains(message) => {
                self.notes.push(message.clone())
            }
            EventKind::BaselineMeasured { figures } => self.baseline = figures.clone(),
            EventKind::SearchStarted { proposer } => self.proposer = Some(proposer.clone()),
            EventKind::UsageChanged { usage } => self.usage = *usage,
            EventKind::CandidateEvaluated { evaluation } => self.add_candidate(evaluation),
            EventKind::BestSaved { tree, patch } => {
                self.best_patch = patch.clone();
                if let Some(candidate) = self.candidate_with(tree)
                    && candidate.verdict == Verdict::Improved
                {
                    candidate.became_best = true;
                }
            }
            EventKind::SearchStopped { stop_reason, summary } => {
                self.stop_reason = Some(*stop_reason);
                self.summary = summary.clone();
                self.verdict = self.verdict_without_a_best();
            }
            EventKind::FinalistRejected { evaluation, .. } => {
                self.benchmarks.clear();
                self.overturn_candidate(evaluation);
            }
            EventKind::BenchmarkMeasured { benchmark } => self.benchmarks.push(*benchmark.clone()),
            EventKind::BenchmarksWritten { patch } => self.benchmarks_patch = patch.clone(),
            EventKind::TradeOffOffered { patch } => self.trade_off_patch = patch.clone(),
            EventKind::SeriesMade { series } => self.series = series.clone(),
            EventKind::HoldoutMet => self.holdout_attempts += 1,
            EventKind::Judged { evaluation, accepted, independently_checked } => {
                self.accepted = *accepted;
                self.independently_checked = *independently_checked;
                self.judge(evaluation);
            }
            EventKind::Paused { prompt } => {
                // A patch under review is not accepted yet.
                self.accepted = false;
                self.waiting = Some(prompt.clone());
            }
            EventKind::Answered { answer } => self.take_answer(answer),
            EventKind::RunReopened { .. } => self.reopen(),
            EventKind::RecoveryStopped => self.recovery_stopped = true,
            EventKind::RunFinished { failure, error } => self.finish(*failure, error.clone()),
            EventKind::Note { .. }
            | EventKind::SearchResumed { .. }
            | EventKind::CandidateProposed { .. }
            | EventKind::Status { .. }
            | EventKind::Progress { .. }
            | EventKind::ToolCalled { .. } => {}
        }
    }

    /// Takes `evaluation` as the one that decides the run.
    pub fn judge(&mut self, evaluation: &Evaluation) {
        self.verdict = evaluation.verdict;
        self.behaviour = evaluation.behaviour.clone();
        self.relative_improvement = evaluation.relative_improvement;
        self.benchmarks =
            evaluation.benchmarks.iter().map(BenchmarkResult::without_pairs).collect();
        self.final_validation = Some(evaluation.clone());
    }

    /// Ends the run, and settles its status and exit code.
    pub fn finish(&mut self, failure: Option<Exit>, error: Option<String>) {
        self.error = error;
        self.waiting = None;
        let Some(exit) = failure else {
            self.status = Status::Finished;
            self.exit = if self.fails_gate() { Exit::GateFailed } else { Exit::Success };
            return;
        };
        self.exit = exit;
        self.accepted = false;
        self.verdict = Verdict::Inconclusive;
        let (status, stop_reason) = match exit {
            Exit::Interrupted => (Status::Interrupted, StopReason::Cancelled),
            Exit::BrokenBaseline => (Status::Failed, StopReason::BaselineFailed),
            _ => (Status::Failed, StopReason::Error),
        };
        self.status = status;
        if self.header.pipeline == Pipeline::Optimize {
            self.stop_reason.get_or_insert(stop_reason);
        }
    }

    fn take_answer(&mut self, answer: &Answer) {
        let Some(prompt) = self.waiting.take() else { return };
        if let Answer::Review { decision, text } = answer {
            let is_approved = *decision == ReviewDecision::Accept;
            self.accepted =
                is_approved && self.final_validation.is_some() && !self.failed_validation();
            let verb = if is_approved { "accepted" } else { "rejected" };
            let remark = text.as_ref().map_or_else(|| ".".to_owned(), |text| format!(": {text}"));
            self.notes.push(format!("The patch was {verb} in review{remark}"));
        }
        self.gates.push(Exchange { prompt, answer: answer.clone() });
    }

    /// Forgets the verdict. What was spent and tried, on the holdout too, still counts.
    fn reopen(&mut self) {
        *self = Self {
            status: Status::Running,
            stage: None,
            reopened: self.reopened + 1,
            verdict: Verdict::default(),
            accepted: false,
            stop_reason: None,
            independently_checked: false,
            final_validation: None,
            behaviour: None,
            series: String::new(),
            trade_off_patch: String::new(),
            relative_improvement: 0.0,
            benchmarks: Vec::new(),
            error: None,
            exit: Exit::default(),
            ..std::mem::take(self)
        };
    }

    fn fails_gate(&self) -> bool {
        match (self.header.pipeline, self.verdict) {
            (Pipeline::Optimize, _) => self.header.strict && !self.accepted,
            (Pipeline::Verify, _) => !self.accepted,
            (Pipeline::Check, Verdict::Regressed | Verdict::Mixed | Verdict::Rejected) => true,
            (Pipeline::Check, _) => {
                self.header.strict
                    && self
                        .benchmarks
                        .iter()
                        .any(|benchmark| benchmark.verdict == Verdict::Inconclusive)
            }
        }
    }

    fn add_candidate(&mut self, evaluation: &Evaluation) {
        self.attempts.push(CandidateSummary {
            tree: evaluation.tree.clone(),
            idea: evaluation.idea.clone(),
            loss: evaluation.worst_loss().map(|it| (it.label(&evaluation.benchmarks), it.change)),
            elapsed_seconds: self.elapsed_seconds,
            estimated_cost_usd: self.usage.estimated_cost_usd,
            verdict: evaluation.verdict,
            relative_improvement: evaluation.relative_improvement,
            rejection: evaluation.rejection.as_ref().map(|why| why.summary().to_owned()),
            became_best: false,
        });
    }

    fn candidate_with(&mut self, tree: &str) -> Option<&mut CandidateSummary> {
        self.attempts.iter_mut().rfind(|candidate| candidate.tree == tree)
    }

    /// Otherwise a report would show a best that is faster than its patch.
    fn overturn_candidate(&mut self, validation: &Evaluation) {
        let Some(candidate) = self.candidate_with(&validation.tree) else { return };
        let why = validation.rejection.as_ref().map(|why| why.summary());
        candidate.verdict = validation.verdict;
        candidate.rejection = why.map(|why| format!("in final validation, {why}"));
        candidate.became_best = false;
    }

    /// A search with nothing to validate takes its last candidate's verdict. Only final validation
    /// can say "improved".
    fn verdict_without_a_best(&self) -> Verdict {
        match self.attempts.last().map(|candidate| candidate.verdict) {
            None | Some(Verdict::Improved) => Verdict::Inconclusive,
            Some(verdict) => verdict,
        }
    }
}
