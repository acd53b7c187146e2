//! Pure statistics: estimates from paired differences, and the rule that turns one into a verdict.

mod estimate;
mod suite;
mod thresholds;

pub use estimate::{Estimate, mean, median};
pub use suite::{Summary, is_faster, summarize};
pub use thresholds::{Change, Thresholds};
