//! Gives more time to the few benchmarks whose doubt alone keeps a finalist from being accepted.

use super::Baseline;
use super::compare::{Terms, compare};
use super::evidence::Stop;
use super::variant::Part;
use crate::job::Benchmark;
use crate::record::{Evaluation, Flag, Verdict};

const MAX_DOUBTS: usize = 4;
const MORE_TIME: f64 = 3.0;

/// `found`, with each such benchmark measured anew. The first figures are dropped, whatever they were.
pub fn settle(
    baseline: &Baseline,
    candidate: Part,
    benchmark: &Benchmark,
    terms: Terms,
    mut found: Evaluation,
) -> Result<Evaluation, Stop> {
    let any = |verdict| found.benchmarks.iter().any(|it| it.verdict == verdict);
    let doubts = found.benchmarks.iter().filter(|it| it.flags.contains(&Flag::MayBeSlower));
    let doubts = Vec::from_iter(doubts.cloned());
    let is_close = any(Verdict::Improved) && !any(Verdict::Regressed) && doubts.len() <= MAX_DOUBTS;
    if !is_close || found.rejection.is_some() {
        return Ok(found);
    }
    let patient = Benchmark { max_seconds: MORE_TIME * benchmark.max_seconds, ..benchmark.clone() };
    for doubt in &doubts {
        let (only, layout_seed) = (Some(doubt.key()), fastrand::u32(..));
        let terms = Terms { only, layout_seed, is_deciding: false, ..terms };
        let again = compare(baseline, candidate.checkout, candidate.suite, &patient, terms)?;
        if !again.benchmarks.is_empty() {
            found.benchmarks.retain(|it| it.key() != doubt.key());
        }
        let Evaluation { benchmarks, rejection, timings, .. } = again;
        found = found.join(Evaluation { benchmarks, rejection, timings, ..Evaluation::default() });
    }
    Ok(found)
}
