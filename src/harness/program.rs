//! Any program: timed from outside, with its own metrics on its last line.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Observation;
use crate::job::{CPU_SECONDS, ELAPSED_SECONDS, PEAK_MEMORY_BYTES};
use crate::process::Finished;

pub fn own_metrics(
    elapsed_seconds: f64,
    cpu_seconds: f64,
    peak_memory_bytes: u64,
) -> BTreeMap<String, f64> {
    [
        (ELAPSED_SECONDS, elapsed_seconds),
        (CPU_SECONDS, cpu_seconds),
        (PEAK_MEMORY_BYTES, peak_memory_bytes as f64),
    ]
    .map(|(name, value)| (name.to_owned(), value))
    .into()
}

pub fn process_metrics(finished: &Finished) -> BTreeMap<String, f64> {
    own_metrics(
        finished.wall.as_secs_f64(),
        finished.cpu.as_secs_f64().max(1e-6),
        finished.peak_memory_bytes,
    )
}

pub fn observe(finished: &Finished, metric: &str) -> Result<Observation, String> {
    let mut metrics = printed_metrics(&finished.stdout)?;
    // What the harness measures comes last, so that no output can override it.
    metrics.extend(process_metrics(finished));
    let value = *metrics.get(metric).ok_or_else(|| format!(r#"did not report `{metric}`; its last line must be {{"metrics": {{"{metric}": NUMBER}}}}"#))?;
    let unit = match metric {
        ELAPSED_SECONDS | CPU_SECONDS => "s",
        PEAK_MEMORY_BYTES => "bytes",
        custom => custom,
    };
    Ok(Observation {
        unit: unit.to_owned(),
        typical: value,
        mean: value,
        metrics,
        ..Observation::default()
    })
}

fn printed_metrics(stdout: &str) -> Result<BTreeMap<String, f64>, String> {
    let is_metrics = |line: &&str| line.starts_with('{') && line.contains("\"metrics\"");
    let lines = || stdout.lines().map(str::trim).filter(|line| !line.is_empty());
    let Some(line) = lines().next_back().filter(is_metrics) else { return Ok(BTreeMap::new()) };
    super::only(lines().filter(is_metrics))?;
    let not_finite = || "reported a metric that is not a finite number".to_owned();
    let document: Value = serde_json::from_str(line).map_err(|_| not_finite())?;
    let metrics = document["metrics"].as_object().ok_or_else(not_finite)?;
    metrics
        .iter()
        .map(|(name, value)| Ok((name.clone(), value.as_f64().ok_or_else(not_finite)?)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_finite_numbers_on_the_one_last_line_count() {
        assert_eq!(printed_metrics("log\r\n{\"metrics\": {\"a\": -2}}\r\n\n").unwrap()["a"], -2.0);
        assert!(printed_metrics("{\"metrics\": {\"a\": 1}}\nlog").unwrap().is_empty());
        for value in ["NaN", "Infinity", "1e999", "null", "true", "\"1\""] {
            assert!(
                printed_metrics(&format!("{{\"metrics\": {{\"a\": {value}}}}}")).is_err(),
                "{value}"
            );
        }
        assert!(printed_metrics(&"{\"metrics\": {\"a\": 1}}\n".repeat(2)).is_err());
    }
}
