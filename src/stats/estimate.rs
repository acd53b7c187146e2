//! A confidence interval for the mean of independent values.

use statrs::distribution::{ContinuousCDF, StudentsT};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub centre: f64,
    pub half_width: f64,
}

impl Estimate {
    /// Student's interval, from two values or more. It misses with probability `alpha`.
    ///
    /// With `is_trimmed`, it is Tukey and McLaughlin's, for the mean without the highest and the
    /// lowest eighth, which shrugs off a burst of load.
    pub fn new(values: &[f64], is_trimmed: bool, alpha: f64) -> Self {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        let cut = if is_trimmed { sorted.len() / 8 } else { 0 };
        let kept = &sorted[cut..sorted.len() - cut];
        let winsorized =
            Vec::from_iter(sorted.iter().map(|value| value.clamp(kept[0], kept[kept.len() - 1])));
        let (centre, count) = (mean(&winsorized), kept.len() as f64);
        let squares: f64 = winsorized.iter().map(|value| (value - centre).powi(2)).sum();
        let distribution =
            StudentsT::new(0.0, 1.0, count - 1.0).expect("an estimate needs two values");
        let error = (squares / (count * (count - 1.0))).sqrt();
        Self { centre: mean(kept), half_width: distribution.inverse_cdf(1.0 - alpha / 2.0) * error }
    }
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
        let estimate = Estimate::new(&[1.0, 2.0, 3.0], true, 0.05);
        assert_eq!(estimate.centre, 2.0);
        assert!((estimate.half_width - 4.302_653 / 3f64.sqrt()).abs() < 1e-4);
    }

    #[test]
    fn one_burst_moves_only_an_untrimmed_estimate() {
        let values = [0.01, -0.01, 0.0, 0.9, 0.0, 0.01, -0.01, 0.0];
        let estimate = Estimate::new(&values, true, 0.05);
        assert!(estimate.centre.abs() < 0.005 && estimate.half_width < 0.02);
        assert!(Estimate::new(&values, false, 0.05).centre > 0.1);
    }
}
