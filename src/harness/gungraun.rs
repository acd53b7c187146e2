//! gungraun, which counts instructions under Valgrind.

use serde_json::Value;

use super::{Invocation, Metrics, Observation, only};
use crate::process::Finished;
use crate::record::Unit;

pub fn listing() -> Invocation {
    Invocation::new(["--bench", "--list"])
}

pub fn sampling(id: &str) -> Invocation {
    // gungraun clears the environment, and Valgrind would then write to /tmp, which the sandbox refuses.
    Invocation::new(["--bench", "--output-format=json", "--envs=TMPDIR", id])
}

pub fn observe(finished: &Finished) -> Result<Observation, String> {
    let summary: Value =
        only(finished.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()))?;
    let profiles = summary["profiles"].as_array().into_iter().flatten();
    let count = profiles
        .filter_map(|profile| profile.pointer("/data/total/metrics/Ir/values/new")?.as_f64())
        .next();
    let count = count.ok_or("reported no instruction count; it needs gungraun 0.20 or later, with Callgrind or Cachegrind")?;
    Ok(Observation {
        unit: Unit::Instructions,
        typical: count,
        mean: count,
        metrics: Metrics::of_process(finished),
        ..Observation::default()
    })
}
