//! What a search leaves for one that resumes it, folded from its run's events.

use std::collections::HashMap;

use super::feedback;
use crate::record::{Event, EventKind, Verdict};

/// A candidate, as its event keeps it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proposed {
    pub idea: String,
    pub paths: Vec<String>,
    pub patch: String,
}

#[derive(Debug, Default)]
pub struct History {
    /// One line for each candidate, those of the runs before included.
    pub tried: Vec<String>,
    /// The candidates whose evaluation did not end.
    pub unevaluated: Vec<Proposed>,
    /// How often the runs before met the holdout.
    pub earlier_holdout_attempts: u32,
}

impl History {
    pub fn from_events(events: &[Event]) -> Self {
        let mut history = Self::default();
        let mut proposed: HashMap<&str, Proposed> = HashMap::new();
        let mut gains: HashMap<&str, f64> = HashMap::new();
        for event in events {
            match &event.kind {
                EventKind::SearchResumed { holdout_attempts, tried, .. } => {
                    history.earlier_holdout_attempts = *holdout_attempts;
                    history.tried = tried.clone();
                }
                EventKind::CandidateProposed { tree, idea, paths, patch } => {
                    let candidate =
                        Proposed { idea: idea.clone(), paths: paths.clone(), patch: patch.clone() };
                    history.unevaluated.retain(|known| known.patch != *patch);
                    history.unevaluated.push(candidate.clone());
                    proposed.insert(tree, candidate);
                }
                EventKind::CandidateEvaluated { evaluation } => {
                    let candidate = proposed.get(&*evaluation.tree).cloned().unwrap_or_default();
                    gains.insert(&evaluation.tree, evaluation.relative_improvement);
                    history.unevaluated.retain(|known| known.patch != candidate.patch);
                    history.tried.push(feedback::digest(
                        &candidate.paths,
                        &candidate.idea,
                        evaluation,
                    ));
                }
                // The verdict alone is passed on, since any detail could reveal a withheld check.
                EventKind::FinalistRejected { evaluation, .. }
                | EventKind::Judged { evaluation, .. } => {
                    let gain =
                        gains.get(&*evaluation.tree).unwrap_or(&evaluation.relative_improvement);
                    let line = feedback::validation_digest(*gain, evaluation.verdict);
                    if evaluation.verdict != Verdict::Improved && !history.tried.contains(&line) {
                        history.tried.push(line);
                    }
                }
                _ => {}
            }
        }
        history
    }
}
