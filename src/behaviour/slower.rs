//! Looks for inputs on which the candidate does far more work than the baseline.
//!
//! A probe's counters slow some code more than other code, so what this finds is only a suspect.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::input::{Generator, Input, Words};
use super::pair::{BASELINE, CANDIDATE, Pair};
use super::probe::{Credit, Ending, Options, Probe};
use crate::failure::Fault;

const LENGTHS: [usize; 4] = [64, 256, 1024, 2048];
/// A larger input would be slow to compile as a benchmark.
const MAX_SIZE: usize = 4200;
/// A shorter time is mostly the probe's own.
const LEAST_SECONDS: f64 = 2e-6;
const SUSPECT_RATIO: f64 = 1.5;
const MAX_SUSPECTS: usize = 3;
const BATCH_SIZE: usize = 150;
const BATCH_TIME: Duration = Duration::from_millis(60);

/// The worst input of each of the worst calls. `seeds` reach changed code.
pub fn suspects(
    pair: &Pair,
    words: &Words,
    seeds: &[Input],
    time: Duration,
) -> Result<Vec<Input>, Fault> {
    let (started, mut random) = (Instant::now(), fastrand::Rng::new());
    let mut worst = BTreeMap::<usize, (f64, Input)>::new();
    while started.elapsed() < time && !seeds.is_empty() {
        let leaders = Vec::from_iter(worst.values().map(|(_, input)| input));
        let draw = |_| {
            let mut generator = Generator::new(pair.api, words, words, random.u64(..));
            let mut input = match random.choice(&leaders).filter(|_| random.u8(..3) == 0) {
                Some(leader) => generator.mutated(leader, &[]),
                None => generator.enlarged(random.choice(seeds)?.clone(), random.choice(LENGTHS)?),
            };
            (input.0.len() == 1 && input.size(pair.api) <= MAX_SIZE).then_some(input)
        };
        // One timing can be an accident.
        let drawn = (0..BATCH_SIZE).filter_map(draw).collect();
        let again = slower(pair, drawn)?.into_iter().map(|(_, input)| input).collect();
        for (ratio, input) in slower(pair, again)? {
            if worst.get(&input.root()).is_none_or(|(known, _)| ratio > *known) {
                worst.insert(input.root(), (ratio, input));
            }
        }
    }
    let mut ranked = Vec::from_iter(worst.into_values());
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    tracing::debug!(ratios = ?Vec::from_iter(ranked.iter().map(|it| it.0)), "may be slower");
    Ok(ranked.into_iter().take(MAX_SUSPECTS).map(|(_, input)| input).collect())
}

/// Those of `inputs` that take the candidate far longer, each with the ratio of the times.
fn slower(pair: &Pair, inputs: Vec<Input>) -> Result<Vec<(f64, Input)>, Fault> {
    if inputs.is_empty() {
        return Ok(Vec::new());
    }
    let encoded = Vec::from_iter(inputs.iter().map(|input| input.encode(pair.api)));
    let batch = Vec::from_iter(encoded.iter().map(|bytes| (&bytes[..], Credit::Never)));
    let time = |probe: &Probe, allowance, batch| {
        let options =
            Options { transcribes: false, times: true, ..pair.options(allowance, BATCH_TIME) };
        probe.run(options, &mut [], batch)
    };
    let old = time(pair.probes.baseline, BASELINE, &batch)?;
    let new = time(pair.probes.candidate, CANDIDATE, &batch[..old.len()])?;
    let timed = old.iter().zip(&new).zip(inputs).filter(|((old, new), _)| {
        [old.ending, new.ending] == [Ending::Returned; 2]
            && new.seconds >= LEAST_SECONDS.max(SUSPECT_RATIO * old.seconds)
    });
    Ok(timed.map(|((old, new), input)| (new.seconds / old.seconds, input)).collect())
}
