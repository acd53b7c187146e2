//! The parent's end of the pacer, templates/harness/pacer.rs: its commands and its replies.

use std::time::Duration;

use crate::measure::{Arrival, Sample};
use crate::record::Unit;

/// A sample that had less of the processor than this, and never blocked, was held up by other work.
const UNDISTURBED: f64 = 0.98;
/// Less than a tenth of a cycle means that the compiler removed the loop, and only the clock is left.
const FEWEST_NANOSECONDS: f64 = 0.02;

/// Asks for the benchmark called `id`, or the one at `position` if that comes first.
pub fn find(position: Option<usize>, id: &str) -> String {
    format!("find {} x{}", position.map_or(u64::MAX, |position| position as u64), hex::encode(id))
}

pub fn run(iterations: u64, samples: usize) -> String {
    format!("run {iterations} {samples}")
}

/// Likewise, after a move to `core`.
pub fn run_on(core: Option<usize>, iterations: u64, samples: usize) -> String {
    let command = run(iterations, samples);
    core.map_or_else(|| command.clone(), |core| format!("{command} {core}"))
}

pub fn read_list(stdout: &str) -> Vec<String> {
    let id = |line: &str| decode(line.strip_prefix("step-engineer-lists-")?.split_once(' ')?.1);
    stdout.lines().filter_map(id).collect()
}

pub fn decode(word: &str) -> Option<String> {
    String::from_utf8(hex::decode(word.strip_prefix('x')?).ok()?).ok()
}

/// The reply to [`find`]: the id of the benchmark that was found, and what it took to get there.
pub fn read_arrival(line: &str) -> Result<(String, Arrival), String> {
    let read = || {
        let mut words = line.strip_prefix("step-engineer-ready ")?.split_whitespace();
        let id = decode(words.next()?)?;
        let (passing_seconds, set_up_seconds) =
            (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        Some((
            id,
            Arrival { passing_seconds, set_up_seconds, loops_by_itself: words.next()? == "true" },
        ))
    };
    read().ok_or_else(|| super::NO_RESULT.to_owned())
}

/// Iterations, the harness's figure, wall seconds, CPU seconds, and the times that it blocked.
type Row = [f64; 5];

/// The reply to [`run`], which took `waited` by our own clock. The error says what is wrong with it.
pub fn read_samples(
    line: &str,
    iterations: u64,
    count: usize,
    waited: Duration,
) -> Result<(Unit, Vec<Sample>), String> {
    let read = || {
        let (unit, numbers) = line.strip_prefix("step-engineer-ran ")?.split_once(' ')?;
        let (process, rows): ([f64; 5], Vec<Row>) = serde_json::from_str(numbers).ok()?;
        rows.iter().flatten().all(|number| *number >= 0.0).then_some((
            Unit::from(decode(unit)?),
            process,
            rows,
        ))
    };
    let (unit, [peak_bytes, faults, threads, idle_cpu_seconds, core], rows) =
        read().ok_or("reported samples that are missing, negative or not finite")?;
    if rows.len() != count || rows.iter().any(|row| row[0] != iterations as f64) {
        return Err("reported other samples than it was asked for".to_owned());
    }
    if rows.iter().map(|row| row[2]).sum::<f64>() > waited.as_secs_f64() * 1.01 {
        return Err("claimed more time than its process took".to_owned());
    }
    let is_time = unit == Unit::Nanoseconds;
    let sample = |[iterations, value, wall, cpu, blocked]: Row| {
        let was_held_up = blocked == 0.0 && cpu < UNDISTURBED * wall;
        // Timed code that was held up took no more than the sample's CPU time. A figure beyond the
        // wall time is simulated, and nothing holds it up.
        let own = if is_time && was_held_up && value <= wall * 1e9 {
            value.min(cpu * 1e9)
        } else {
            value
        };
        // Making inputs runs inside a sample too, so only the timed share of its CPU time counts.
        let timed_share = if is_time { (value / 1e9 / wall).min(1.0) } else { 1.0 };
        Sample {
            iterations,
            value: own
                .max(iterations * if is_time { FEWEST_NANOSECONDS } else { f64::MIN_POSITIVE }),
            claimed_seconds: if is_time { own / 1e9 } else { 0.0 },
            seconds: if was_held_up { cpu } else { wall },
            seen_seconds: waited.as_secs_f64() / count as f64
                - if was_held_up { wall - cpu } else { 0.0 },
            cpu_seconds: cpu * timed_share,
            idle_cpu_seconds: idle_cpu_seconds / count as f64,
            was_held_up,
            is_threaded: threads > 1.0 || cpu > 1.05 * wall + 1e-4,
            core: (core >= 0.0).then_some(core as usize),
            peak_bytes,
            faults,
        }
    };
    Ok((unit, rows.into_iter().map(sample).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(rows: &str, count: usize) -> Result<Vec<Sample>, String> {
        let line = format!("step-engineer-ran x6e73 [[1, 1, 1, 0, 0], [{rows}]]");
        Ok(read_samples(&line, 10, count, Duration::from_secs(1))?.1)
    }

    #[test]
    fn time_lost_to_other_processes_does_not_count_and_sleep_does() {
        let samples = read("[10, 4e6, 0.004, 0.001, 0], [10, 4e6, 0.004, 0.001, 3]", 2).unwrap();
        assert_eq!((samples[0].value, samples[1].value), (1e6, 4e6));
    }

    #[test]
    fn forged_samples_are_refused() {
        let row = "[10, 1e6, 0.001, 0.001, 0]";
        assert!(read(row, 1).is_ok());
        assert!(read(row, 2).is_err());
        for (honest, forged) in [("1e6", "NaN"), ("1e6", "-1"), ("0.001", "5"), ("[10", "[20")] {
            assert!(read(&row.replace(honest, forged), 1).is_err(), "{forged}");
        }
    }
}
