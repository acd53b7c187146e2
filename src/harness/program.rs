//! Any program: timed from outside, with its own metrics on one line of its output.

use super::{Metrics, Observation};
use crate::job::{CPU_SECONDS, ELAPSED_SECONDS, PEAK_MEMORY_BYTES};
use crate::process::Finished;
use crate::record::Unit;

pub fn observe(finished: &Finished, metric: &str) -> Result<Observation, String> {
    let mut metrics = Metrics::of_process(finished);
    if metrics.add_printed(&finished.stdout)? > 1 {
        return Err(super::MORE_THAN_ONCE.to_owned());
    }
    let value = metrics.get(metric).ok_or_else(|| {
        format!(r#"did not report `{metric}` as a finite number; it must print the line {{"metrics": {{"{metric}": NUMBER}}}}"#)
    })?[0];
    let unit = match metric {
        ELAPSED_SECONDS | CPU_SECONDS => Unit::Seconds,
        PEAK_MEMORY_BYTES => Unit::Bytes,
        custom => Unit::from(custom.to_owned()),
    };
    Ok(Observation {
        unit,
        value,
        is_a_bound: metric == PEAK_MEMORY_BYTES && finished.peak_is_a_bound,
        metrics,
    })
}
