//! gungraun, which counts instructions under Valgrind.

use serde_json::Value;

use super::{Invocation, only};

pub fn sampling(id: &str) -> Invocation {
    // gungraun clears the environment, and Valgrind would then write to /tmp, which the sandbox refuses.
    Invocation::new(&["--bench", "--output-format=json", "--envs=TMPDIR", id])
}

pub fn instructions(stdout: &str) -> Result<f64, String> {
    let summary: Value = only(stdout.lines().filter_map(|line| serde_json::from_str(line).ok()))?;
    let profiles = summary["profiles"].as_array().into_iter().flatten();
    let count = profiles
        .filter_map(|profile| profile.pointer("/data/total/metrics/Ir/values/new")?.as_f64())
        .next();
    count.ok_or_else(|| "reported no instruction count; it needs gungraun 0.20 or later, with Callgrind or Cachegrind".to_owned())
}
