//! The person or parent agent that a search may wait for.

use anyhow::Result;

/// Answers a job's gates. Each method blocks, and the wait does not count against the budget.
/// An error, such as `Failure::Interrupted`, ends the search.
pub trait Operator: Sync {
    /// Answers the model's question. Called only if the job has the `questions` gate.
    fn ask(&self, question: &str) -> Result<String>;

    /// Called when `max_no_improvement` is reached, and only if the job has the `stall` gate.
    fn stalled(&self) -> Result<StallDecision>;
}

/// What to do about a search that has stopped improving.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StallDecision {
    /// Allow another `max_no_improvement` evaluations. The other limits still hold.
    Extend,
    /// Stop searching, and go on to final validation of the saved best.
    Continue,
    /// End the run as interrupted, with no final validation.
    Abandon,
}
