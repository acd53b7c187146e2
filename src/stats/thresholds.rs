//! The rule that turns an estimated change into a verdict.

use crate::job::{Direction, Job};
use crate::record::Verdict;

/// Lets an estimate that equals a threshold reach it.
const ROUND_OFF: f64 = 1e-12;

/// A relative change, and its confidence interval.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Change {
    pub estimate: f64,
    pub interval: [f64; 2],
}

impl Change {
    pub fn exactly(estimate: f64) -> Self {
        Self { estimate, interval: [estimate; 2] }
    }

    /// With an interval that reaches further each way, by this share of the candidate's figure.
    pub fn widened(self, share: f64) -> Self {
        let margin = share * (1.0 + self.estimate).abs();
        Self { interval: [self.interval[0] - margin, self.interval[1] + margin], ..self }
    }

    pub fn half_width(&self) -> f64 {
        (self.interval[1] - self.interval[0]) / 2.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thresholds {
    pub improvement: f64,
    pub regression: f64,
    pub higher_is_better: bool,
}

impl Thresholds {
    pub fn of(job: &Job) -> Self {
        Self {
            improvement: job.minimum_relative_improvement,
            regression: job.regression_threshold,
            higher_is_better: job.direction == Direction::Maximize,
        }
    }

    pub fn verdict(&self, change: Change) -> Verdict {
        let (gain, [least, most]) = self.as_gain(change);
        if least > 0.0 && gain >= self.improvement - ROUND_OFF {
            Verdict::Improved
        } else if most < 0.0 && -gain >= self.regression - ROUND_OFF {
            Verdict::Regressed
        // With no minimum gain, the loss that does not matter sets the gain that does not.
        } else if least >= -self.regression && most <= self.improvement.max(self.regression) {
            Verdict::Unchanged
        } else {
            Verdict::Inconclusive
        }
    }

    /// Whether the whole interval lies past a threshold.
    pub fn is_clear(&self, change: Change) -> bool {
        let (_, [least, most]) = self.as_gain(change);
        least >= self.improvement || most <= -self.regression
    }

    /// Whether the interval reaches a gain of `gain`.
    pub fn may_gain(&self, change: Change, gain: f64) -> bool {
        self.as_gain(change).1[1] >= gain
    }

    /// Whether the interval reaches a loss that matters.
    pub fn may_regress(&self, change: Change) -> bool {
        self.as_gain(change).1[0] < -self.regression
    }

    fn as_gain(&self, change: Change) -> (f64, [f64; 2]) {
        let [low, high] = change.interval;
        if self.higher_is_better {
            (change.estimate, [low, high])
        } else {
            (-change.estimate, [-high, -low])
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(improvement: f64, estimate: f64, half_width: f64) -> Verdict {
        let change = Change { estimate, interval: [estimate - half_width, estimate + half_width] };
        Thresholds { improvement, regression: 0.03, higher_is_better: true }.verdict(change)
    }

    #[test]
    fn equality_with_the_threshold_passes_within_round_off() {
        assert_eq!(verdict(0.1, (0.33 - 0.3) / 0.3, 0.0), Verdict::Improved);
        assert_eq!(verdict(0.1, (1.0 - 0.9) / 1.0, 0.0), Verdict::Improved);
        assert_eq!(verdict(0.1, 0.0999, 0.0), Verdict::Unchanged);
    }

    #[test]
    fn a_win_must_be_strictly_better() {
        assert_eq!(verdict(0.0, 0.0, 0.0), Verdict::Unchanged);
        assert_eq!(verdict(0.0, 1e-6, 0.0), Verdict::Improved);
    }

    #[test]
    fn a_high_bar_for_gains_does_not_excuse_a_loss() {
        assert_eq!(verdict(0.5, -0.1, 0.01), Verdict::Regressed);
        assert_eq!(verdict(0.03, -0.1, 0.2), Verdict::Inconclusive);
    }
}
