//! Pure statistics: estimates from paired differences, and the rule that turns one into a verdict.

mod estimate;
mod suite;
mod thresholds;

pub use estimate::{Estimate, mean, median};
pub use suite::{Summary, is_faster, summarize};
pub use thresholds::{Change, Thresholds};

/// The share of an error rate that look number `look`, from 1, may spend. The shares sum to one,
/// so the rate holds however many looks are taken.
pub fn spend(alpha: f64, look: usize) -> f64 {
    alpha * 0.25 * 0.75f64.powi(look as i32 - 1)
}
