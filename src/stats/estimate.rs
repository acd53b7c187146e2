//! A confidence interval for the typical paired difference.

use statrs::distribution::{ContinuousCDF, StudentsT};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub centre: f64,
    pub half_width: f64,
}

impl Estimate {
    /// Estimates from `differences`, which come in independent blocks of `block` values.
    /// The interval misses with probability `alpha` at most.
    ///
    /// Two estimators share `alpha`, and the narrower one stands. The trimmed mean shrugs off bursts
    /// of load. The mean of blocks cancels the effect of code alignment, which every block covers evenly.
    pub fn new(differences: &[f64], block: usize, alpha: f64) -> Self {
        if block == 1 {
            return trimmed(differences, block, alpha);
        }
        let means = block_means(differences, block);
        let by_block = Self {
            centre: mean(&means),
            half_width: quantile(alpha / 2.0, means.len()) * standard_error(&means),
        };
        let by_pair = trimmed(differences, block, alpha / 2.0);
        if by_block.half_width < by_pair.half_width { by_block } else { by_pair }
    }
}

/// The Tukey-McLaughlin interval for a 20% trimmed mean.
fn trimmed(differences: &[f64], block: usize, alpha: f64) -> Estimate {
    let mut sorted = differences.to_vec();
    sorted.sort_by(f64::total_cmp);
    let cut = sorted.len() / 5;
    let kept = &sorted[cut..sorted.len() - cut];
    let winsorized: Vec<f64> =
        differences.iter().map(|value| value.clamp(kept[0], kept[kept.len() - 1])).collect();
    // Pairs of one block share an order of functions. If that matters, blocks differ by more than pairs predict.
    let error = standard_error(&winsorized).max(standard_error(&block_means(&winsorized, block)));
    Estimate {
        centre: mean(kept),
        half_width: quantile(alpha, kept.len()) * error * sorted.len() as f64 / kept.len() as f64,
    }
}

fn block_means(values: &[f64], block: usize) -> Vec<f64> {
    values.chunks(block).map(mean).collect()
}

fn quantile(alpha: f64, count: usize) -> f64 {
    let distribution =
        StudentsT::new(0.0, 1.0, (count - 1) as f64).expect("an estimate needs two blocks");
    distribution.inverse_cdf(1.0 - alpha / 2.0)
}

fn standard_error(values: &[f64]) -> f64 {
    let (centre, count) = (mean(values), values.len() as f64);
    (values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (count - 1.0) / count)
        .sqrt()
}

/// Exact for equal values, so that a deterministic metric has no spread.
pub fn mean(values: &[f64]) -> f64 {
    values[0] + values.iter().map(|value| value - values[0]).sum::<f64>() / values.len() as f64
}

pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    mean(&sorted[(sorted.len() - 1) / 2..=sorted.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn few_values_give_the_textbook_interval() {
        let estimate = Estimate::new(&[1.0, 2.0, 3.0], 1, 0.05);
        assert_eq!(estimate.centre, 2.0);
        assert!((estimate.half_width - 4.302_653 / 3f64.sqrt()).abs() < 1e-4);
    }

    #[test]
    fn one_burst_does_not_move_the_estimate() {
        let estimate = Estimate::new(&[0.01, -0.01, 0.0, 0.9, 0.0, 0.01, -0.01, 0.0], 4, 0.05);
        assert!(estimate.centre.abs() < 0.005 && estimate.half_width < 0.02);
    }

    #[test]
    fn alignment_effects_cancel_within_blocks() {
        let estimate = Estimate::new(
            &[0.3, -0.3, 0.0, 0.0, 0.0, 0.301, 0.0, -0.3, -0.3, 0.0, 0.3, 0.001],
            4,
            0.05,
        );
        assert!(estimate.centre.abs() + estimate.half_width < 0.01);
    }
}
