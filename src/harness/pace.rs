//! How many iterations a process runs.

/// One sample of a slice. Most samples this short escape the scheduler, even under load.
const SAMPLE_SECONDS: f64 = 0.0004;
const SLICE_SECONDS: f64 = 0.005;
const LONG_SECONDS: f64 = 0.03;
/// A long run is a multiple of this, so it meets work that recurs this often in its true proportion.
const PERIOD: u64 = 100;
/// Above this, a long run would take more than three seconds.
const SLOWEST_FOR_LONG_RUNS: f64 = 0.03;
/// Above this, one cold iteration is as good as a warm one.
const SLOWEST_TO_WARM: f64 = 0.5;
const MAX_ITERATIONS: f64 = 1e8;

/// The wall time that a benchmark takes, timed or not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    pub iteration_seconds: f64,
    /// Paid again for each sample.
    pub set_up_seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pace {
    pub warm_up: u64,
    /// In each sample.
    pub iterations: u64,
    pub samples: u64,
}

impl Cost {
    /// Both sides run the same number of iterations, so the slower one sets the pace.
    pub fn max(self, other: Self) -> Self {
        Self {
            iteration_seconds: self.iteration_seconds.max(other.iteration_seconds),
            set_up_seconds: self.set_up_seconds.max(other.set_up_seconds),
        }
    }

    pub fn slice(self) -> Pace {
        // Slow set-up is paid a few times, each for a longer sample.
        let iterations =
            self.iterations_in(self.set_up_seconds.clamp(SAMPLE_SECONDS, SLICE_SECONDS));
        let sample_seconds = self.set_up_seconds + iterations as f64 * self.iteration_seconds;
        let fewest = if self.iteration_seconds > SLOWEST_FOR_LONG_RUNS { 1 } else { 3 };
        let warm_up = if self.iteration_seconds > SLOWEST_TO_WARM {
            0
        } else {
            self.iterations_in(3.0 * SAMPLE_SECONDS)
        };
        Pace {
            warm_up,
            iterations,
            samples: ((SLICE_SECONDS / sample_seconds) as u64).clamp(fewest, 12),
        }
    }

    /// One unbroken sample, if the benchmark is fast enough for it.
    pub fn long(self) -> Option<Pace> {
        let iterations = self.iterations_in(LONG_SECONDS).next_multiple_of(PERIOD);
        (self.iteration_seconds <= SLOWEST_FOR_LONG_RUNS).then(|| Pace {
            iterations,
            samples: 1,
            ..self.slice()
        })
    }

    fn iterations_in(self, seconds: f64) -> u64 {
        (seconds / self.iteration_seconds).clamp(1.0, MAX_ITERATIONS).ceil() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slice_stays_short_and_a_long_run_covers_whole_periods() {
        for iteration_seconds in [1e-9, 3e-7, 2e-5, 7e-4] {
            let cost = Cost { iteration_seconds, set_up_seconds: 0.0 };
            let (slice, long) = (cost.slice(), cost.long().unwrap());
            assert!(
                (slice.warm_up + slice.iterations * slice.samples) as f64 * iteration_seconds
                    < 0.01
            );
            assert!(long.iterations >= PERIOD && long.iterations.is_multiple_of(PERIOD));
        }
    }

    #[test]
    fn an_iteration_of_seconds_runs_once() {
        let cost = Cost { iteration_seconds: 2.0, set_up_seconds: 0.0 };
        assert_eq!(
            (cost.slice(), cost.long()),
            (Pace { warm_up: 0, iterations: 1, samples: 1 }, None)
        );
    }
}
