//! A proposer that replays edits written in advance.

use super::{Edits, Halt, Proposer, Session};
use crate::record::StopReason;

/// Tries each of its candidates in turn. It shows the harness at work, and says nothing of any model.
pub struct ScriptedProposer {
    pub candidates: Vec<Edits>,
}

impl Proposer for ScriptedProposer {
    fn name(&self) -> String {
        "scripted solution (no model)".to_owned()
    }

    fn propose(&self, session: &mut Session) -> Result<StopReason, Halt> {
        session.summary = Some("Replayed a scripted solution. No model took part.".to_owned());
        for edits in &self.candidates {
            session.try_candidate(edits, "scripted")?;
        }
        Ok(StopReason::ModelFinished)
    }
}
