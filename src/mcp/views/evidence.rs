//! What each stage of a run did, and handed on.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::history::{StageAttempt, StageStatus};
use crate::record::{CheckResult, Event, EventKind, Pipeline, RunResult, Stage, Verdict};
use crate::report::headline;
use crate::service::{JobService, Refusal};
use crate::store::BEST_PATCH;
use crate::units::{counted, percent};

/// What a stage that has ended hands on.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Envelope {
    pub status: StageStatus,
    pub summary: String,
    /// Paths for `read_artifact`.
    pub artifacts: Vec<&'static str>,
    pub payload: serde_json::Map<String, Value>,
}

impl Envelope {
    /// `attempt` is of the run's latest round, which is the one that `result` tells of.
    pub(super) fn of(attempt: &StageAttempt, result: &RunResult) -> Option<Self> {
        if matches!(attempt.status, StageStatus::Running | StageStatus::WaitingForInput) {
            return None;
        }
        let (summary, artifacts, payload) = match attempt.stage {
            stage if result.error.is_some() && result.stage == Some(stage) => {
                (result.error.clone()?, vec![], json!({ "exit": result.exit }))
            }
            Stage::Prepare => (
                format!("froze the job `{}`", result.job),
                vec!["source-manifest.json"],
                json!({ "provenance": result.provenance }),
            ),
            Stage::Baseline => (
                "built and checked the baseline".to_owned(),
                vec![],
                json!({ "figures": result.baseline }),
            ),
            Stage::Search => (
                format!("evaluated {}", counted(attempt.evaluations().count(), "candidate")),
                Vec::from_iter((!result.best_patch.is_empty()).then_some(BEST_PATCH)),
                json!({ "stop_reason": result.stop_reason, "unverified_summary": result.summary }),
            ),
            Stage::Validate => (
                format!(
                    "{}, with a gain of {}",
                    result.verdict.as_str(),
                    percent(result.relative_improvement)
                ),
                vec![],
                json!({ "verdict": result.verdict, "independently_checked": result.independently_checked }),
            ),
            Stage::Review => (
                format!("the patch was {}", if result.accepted { "accepted" } else { "rejected" }),
                vec![],
                json!({ "answer": result.gates.last().map(|pause| &pause.answer) }),
            ),
            Stage::Report => (
                headline(result),
                vec![
                    "result.json",
                    "report.md",
                    "report.html",
                    "junit.xml",
                    "evaluations.json",
                    "accepted.patch",
                ],
                json!({ "accepted": result.accepted }),
            ),
        };
        Some(Self {
            status: attempt.status,
            summary,
            artifacts,
            payload: payload.as_object()?.clone(),
        })
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Verification {
    pub run_id: String,
    pub stage_id: Stage,
    pub attempts: Vec<VerifiedAttempt>,
    pub holdout_attempts: u32,
    /// Present once a patch has failed final validation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manual_recovery: Option<ManualRecovery>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct VerifiedAttempt {
    pub attempt: usize,
    pub status: StageStatus,
    /// The verdict on the last candidate that this attempt judged, if it judged any.
    pub verification_outcome: Option<Verdict>,
    pub rejection: Option<String>,
    pub checks: Vec<CheckResult>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ManualRecovery {
    /// `available`, `stopped` or `started`.
    pub status: &'static str,
    /// What the operator said on each earlier recovery.
    pub guidance: Vec<String>,
}

impl JobService {
    /// The events of one attempt at `stage`, or of all.
    pub fn stage_events(
        &self,
        id: &str,
        stage: Stage,
        attempt: Option<usize>,
    ) -> Result<Vec<Event>, Refusal> {
        let attempts = self.history(id)?.1.into_iter().filter(|found| found.stage == stage);
        let chosen = attempts.filter(|found| attempt.is_none_or(|number| number == found.number));
        Ok(chosen.flat_map(|attempt| attempt.events).collect())
    }

    pub fn envelope(&self, id: &str, stage: Stage) -> Result<Envelope, Refusal> {
        let found = self.run(id)?.stages.into_iter().find(|view| view.stage_id == stage);
        found.and_then(|view| view.envelope).ok_or_else(|| {
            Refusal::not_found(format!("`{}` has not ended, or did not run", stage.as_str()))
        })
    }

    pub fn verification(&self, id: &str, stage: Stage) -> Result<Verification, Refusal> {
        let (result, attempts) = self.history(id)?;
        let events = attempts.iter().flat_map(|attempt| &attempt.events);
        let guidance = events.filter_map(|event| match &event.kind {
            EventKind::RunReopened { guidance } => guidance.clone(),
            _ => None,
        });
        let verified = |attempt: &StageAttempt| {
            let last = attempt.evaluations().last();
            VerifiedAttempt {
                attempt: attempt.number,
                status: attempt.status,
                verification_outcome: last.map(|last| last.verdict),
                rejection: last.and_then(|last| Some(last.rejection.clone()?.message)),
                checks: last.map(|last| last.checks.clone()).unwrap_or_default(),
            }
        };
        let own: Vec<_> =
            attempts.iter().filter(|attempt| attempt.stage == stage).map(verified).collect();
        let has_failed = stage == Stage::Validate
            && result.header.pipeline == Pipeline::Optimize
            && own
                .iter()
                .any(|it| it.status == StageStatus::Failed && it.verification_outcome.is_some());
        let status = if result.recovery_stopped {
            "stopped"
        } else if result.failed_validation() {
            "available"
        } else {
            "started"
        };
        Ok(Verification {
            run_id: id.to_owned(),
            stage_id: stage,
            attempts: own,
            holdout_attempts: result.holdout_attempts,
            manual_recovery: has_failed
                .then(|| ManualRecovery { status, guidance: guidance.collect() }),
        })
    }
}
