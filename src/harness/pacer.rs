//! The parent's end of the pacer, templates/harness/pacer.rs.

use super::{Cost, Invocation, Metrics, Observation, Pace, only};
use crate::process::Finished;
use crate::record::Unit;
use crate::stats::median;

/// A sample that had less of the processor than this, and never blocked, was held up by other work.
const UNDISTURBED: f64 = 0.98;

fn invocation(is_criterion: bool, pace: &str) -> Invocation {
    let invocation = if is_criterion {
        Invocation::new(["--bench", "--noplot"])
    } else {
        Invocation::new(["--bench"])
    };
    invocation.with("STEP_ENGINEER_PACE", pace)
}

pub fn listing(is_criterion: bool) -> Invocation {
    invocation(is_criterion, "list")
}

pub fn read_list(stdout: &str) -> Vec<String> {
    stdout
        .lines()
        .filter_map(|line| decode(line.strip_prefix("step-engineer-lists-")?.split_once(' ')?.1))
        .collect()
}

pub fn sampling(is_criterion: bool, id: &str, pace: Option<Pace>) -> Invocation {
    let Pace { warm_up, iterations, samples } =
        pace.unwrap_or(Pace { warm_up: 0, iterations: 0, samples: 0 });
    invocation(is_criterion, &format!("{warm_up} {iterations} {samples}"))
        .with("STEP_ENGINEER_ID", format!("x{}", hex::encode(id)))
}

fn decode(word: &str) -> Option<String> {
    String::from_utf8(hex::decode(word.strip_prefix('x')?).ok()?).ok()
}

#[derive(Clone, Copy, serde::Deserialize)]
struct Sample {
    iterations: f64,
    value: f64,
    wall: f64,
    cpu: f64,
    times_blocked: f64,
}

impl Sample {
    /// The share of its wall time that was its own.
    fn share(&self) -> f64 {
        if self.times_blocked > 0.0 || self.cpu >= UNDISTURBED * self.wall {
            1.0
        } else {
            self.cpu / self.wall
        }
    }
}

pub fn observe(finished: &Finished, pace: Option<Pace>) -> Result<Observation, String> {
    let line = only(
        finished.stdout.lines().filter_map(|line| line.strip_prefix("step-engineer-samples ")),
    )?;
    let (unit, peak, all) =
        read_samples(line).ok_or("reported samples that are missing, negative or not finite")?;
    if pace.is_some_and(|pace| {
        all.len() as u64 != pace.samples
            || all.iter().any(|sample| sample.iterations != pace.iterations as f64)
    }) {
        return Err("reported other samples than it was asked for".to_owned());
    }
    if all.iter().map(|sample| sample.wall).sum::<f64>() > finished.wall.as_secs_f64() * 1.01 {
        return Err("claimed more time than its process took".to_owned());
    }
    let samples = if pace.is_some() { &all[..] } else { &all[all.len() - 1..] };
    let is_time = unit == Unit::Nanoseconds;
    // Timed code that was held up took no more than the sample's CPU time. A figure beyond the
    // wall time is simulated, and nothing holds it up.
    let was_held_up =
        |sample: &Sample| is_time && sample.share() < 1.0 && sample.value <= sample.wall * 1e9;
    let own = |sample: &Sample| {
        if was_held_up(sample) { sample.value.min(sample.cpu * 1e9) } else { sample.value }
    };
    let each = |keep: &dyn Fn(&&Sample) -> bool| {
        samples
            .iter()
            .filter(keep)
            .map(|sample| own(sample) / sample.iterations)
            .collect::<Vec<_>>()
    };
    let undisturbed = each(&|sample| sample.share() == 1.0);
    let typical = median(&if undisturbed.is_empty() { each(&|_| true) } else { undisturbed });
    let total = |of: &dyn Fn(&Sample) -> f64| samples.iter().map(of).sum::<f64>();
    let (iterations, value) = (total(&|sample| sample.iterations), total(&own));
    // Set-up runs inside a sample too, so only the timed share of its CPU time counts.
    let timed_share = if is_time {
        (total(&|sample| sample.value) / 1e9 / total(&|sample| sample.wall)).min(1.0)
    } else {
        1.0
    };
    let cpu_seconds = total(&|sample| sample.cpu) * timed_share / iterations;
    let mut observation = Observation::of_time(typical, value / iterations, cpu_seconds, peak);
    if is_time {
        observation.claimed_seconds = value / 1e9;
    } else {
        observation.metrics =
            Metrics::measured(total(&|sample| sample.wall) / iterations, cpu_seconds, peak);
        (observation.unit, observation.typical, observation.mean) =
            (unit, typical, value / iterations);
    }
    if pace.is_none() {
        observation.cost = Some(cost(&all));
    }
    Ok(observation)
}

fn read_samples(line: &str) -> Option<(Unit, u64, Vec<Sample>)> {
    let mut words = line.splitn(3, ' ');
    let (unit, peak) = (decode(words.next()?)?, words.next()?.parse().ok()?);
    let samples: Vec<Sample> = serde_json::from_str(words.next()?).ok()?;
    let is_sound = |sample: &Sample| {
        sample.iterations >= 1.0 && sample.value >= 0.0 && sample.wall >= 0.0 && sample.cpu >= 0.0
    };
    (!samples.is_empty() && samples.iter().all(is_sound)).then_some((unit.into(), peak, samples))
}

/// Separates the cost of an iteration from that of the set-up, by the first and last samples of a calibration.
fn cost(samples: &[Sample]) -> Cost {
    let seconds = |sample: &Sample| sample.wall * sample.share();
    let one = samples
        .iter()
        .filter(|sample| sample.iterations == 1.0)
        .map(seconds)
        .fold(seconds(&samples[0]), f64::min);
    let last = &samples[samples.len() - 1];
    let iteration_seconds = if last.iterations > 1.0 {
        ((seconds(last) - one) / (last.iterations - 1.0)).max(1e-11)
    } else {
        one
    };
    Cost { iteration_seconds, set_up_seconds: (one - iteration_seconds).max(0.0) }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::process::Ending;

    fn observed(stdout: &str, samples: u64) -> Result<Observation, String> {
        let (wall, cpu) = (Duration::from_secs(1), Duration::ZERO);
        let finished = Finished {
            ending: Ending::Exited(0),
            stdout: stdout.into(),
            stderr: String::new(),
            wall,
            cpu,
            peak_memory_bytes: 0,
            peak_is_a_bound: false,
        };
        observe(&finished, Some(Pace { warm_up: 0, iterations: 10, samples }))
    }

    #[test]
    fn time_lost_to_other_processes_does_not_count_and_sleep_does() {
        let held_up =
            observed("step-engineer-samples x6e73 1 [[10, 4e6, 0.004, 0.001, 0]]", 1).unwrap();
        let asleep =
            observed("step-engineer-samples x6e73 1 [[10, 4e6, 0.004, 0.001, 3]]", 1).unwrap();
        assert_eq!((held_up.mean, asleep.mean), (1e5, 4e5));
    }

    #[test]
    fn forged_samples_are_refused() {
        let line = "step-engineer-samples x6e73 1 [[10, 1e6, 0.001, 0.001, 0]]\n";
        assert!(observed(line, 1).is_ok());
        for (stdout, samples) in [
            (line.repeat(2), 1),
            (line.to_owned(), 2),
            (line.replace("1e6", "NaN"), 1),
            (line.replace("1e6", "-1"), 1),
            (line.replace("0.001", "5"), 1),
        ] {
            assert!(observed(&stdout, samples).is_err(), "{stdout}");
        }
    }
}
