//! The person or parent agent that a search may wait for.

use anyhow::Result;

pub use crate::record::StallDecision;

/// Answers a search's pauses. Each method blocks, and the wait does not count against the budget.
/// An error, such as `Failure::Interrupted`, ends the search.
pub trait Operator: Sync {
    /// Answers the model's question. Called only if the job's `gates` has `questions`.
    fn ask(&self, question: &str) -> Result<String>;

    /// Called when `max_no_improvement` is reached, and only if the job's `gates` has `stall`.
    fn stalled(&self) -> Result<StallDecision>;
}
