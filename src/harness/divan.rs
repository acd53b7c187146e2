//! divan, whose flags beat its attributes, and whose only output is a table.

use super::{Cost, Invocation, Observation, Pace};
use crate::process::Finished;

const CALIBRATION_SECONDS: f64 = 0.004;
/// divan makes every input of a sample before it times any, so a long run takes many samples.
const MAX_SAMPLE_SIZE: u64 = 1 << 16;

pub fn listing() -> Invocation {
    Invocation::new(["--list", "--format", "terse"]).with("NEXTEST", "1")
}

pub fn sampling(id: &str, pace: Option<Pace>) -> Invocation {
    let mut invocation = Invocation::new([
        "--bench",
        "--color=never",
        "--timer=os",
        "--max-time=1000",
        "--exact",
        id,
    ]);
    invocation.arguments.extend(match pace {
        None => vec!["--sample-count=1".to_owned(), format!("--min-time={CALIBRATION_SECONDS}")],
        Some(pace) => {
            let size = pace.iterations.min(MAX_SAMPLE_SIZE);
            // divan has no warm-up. The median leaves out the first samples of a slice.
            let extra = if pace.samples > 1 { pace.warm_up } else { 0 };
            let count = (pace.iterations * pace.samples + extra).div_ceil(size);
            vec![
                format!("--sample-size={size}"),
                format!("--sample-count={count}"),
                "--min-time=0".to_owned(),
            ]
        }
    });
    invocation
}

struct Row {
    median: f64,
    mean: f64,
    samples: f64,
    iterations: f64,
}

pub fn observe(finished: &Finished, pace: Option<Pace>) -> Result<Observation, String> {
    let rows: Vec<(&str, Row)> =
        finished.stdout.lines().filter_map(|line| Some((line, read_row(line)?))).collect();
    // A benchmark has a row for each of its thread counts.
    if rows.len() < 2 || rows.iter().any(|(line, _)| !line.contains("─ t=")) {
        super::only(rows.iter())?;
    }
    let sum = |of: fn(&Row) -> f64| rows.iter().map(|(_, row)| of(row)).sum::<f64>();
    let (mean, wall) = (sum(|row| row.mean), finished.wall.as_secs_f64());
    let mut observation = Observation::of_time(
        sum(|row| row.median),
        mean,
        mean / 1e9 * finished.cpu.as_secs_f64() / wall,
        finished.peak_memory_bytes,
    );
    observation.claimed_seconds = sum(|row| row.mean * row.iterations) / 1e9;
    if pace.is_none() {
        // Making inputs is not timed, and may be most of the cost. The samples show it by being few.
        let is_tuned = sum(|row| row.iterations) > sum(|row| row.samples);
        let with_inputs = if is_tuned || mean / 1e9 < CALIBRATION_SECONDS {
            CALIBRATION_SECONDS / sum(|row| row.iterations)
        } else {
            0.0
        };
        observation.cost = Some(Cost {
            iteration_seconds: with_inputs.max(observation.typical / 1e9),
            set_up_seconds: 0.0,
        });
    }
    Ok(observation)
}

/// The columns are fastest, slowest, median, mean, samples and iterations. The name before them may hold anything.
fn read_row(line: &str) -> Option<Row> {
    let mut cells = line.rsplit('│').map(str::trim);
    let (iterations, samples) = (cells.next()?.parse().ok()?, cells.next()?.parse().ok()?);
    let (mean, median) = (nanoseconds(cells.next()?)?, nanoseconds(cells.next()?)?);
    Some(Row { median, mean, samples, iterations })
}

fn nanoseconds(cell: &str) -> Option<f64> {
    let (number, unit) = cell.split_once(' ')?;
    let units = [
        ("ps", 1e-3),
        ("ns", 1.0),
        ("µs", 1e3),
        ("ms", 1e6),
        ("s", 1e9),
        ("m", 6e10),
        ("h", 3.6e12),
    ];
    Some(number.parse::<f64>().ok()? * units.iter().find(|(name, _)| *name == unit)?.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_row_of_times_is_read() {
        let row = read_row("│  ╰─ a│b  1.2 µs  │ 2 ms │ 1.5 µs │ 0.25 ns │ 12 │ 2400").unwrap();
        assert_eq!(
            (row.median, row.mean, row.samples, row.iterations),
            (1500.0, 0.25, 12.0, 2400.0)
        );
        assert!(read_row("main  fastest │ slowest │ median │ mean │ samples │ iters").is_none());
        assert!(read_row("   1 GB/s │ 2 GB/s │ 1 GB/s │ 1 GB/s │  │").is_none());
    }
}
