//! Gives both sides the same inputs, a batch at a time, until they differ or the time is up.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use super::corpus::{Corpus, Start};
use super::input::{Generator, Input, Value, Words};
use super::judge::Difference;
use super::pair::{BASELINE, CANDIDATE, Pair};
use super::probe::{Counter, Credit, Ending, Outcome};
use crate::failure::Fault;
use crate::record::Sides;

const BATCH_TIME: Duration = Duration::from_millis(80);
const BATCH_SIZES: (usize, usize) = (64, 4096);
/// So many batches run, however busy the machine is.
const FEWEST_BATCHES: usize = 12;
/// On a busy machine it takes up to this many times as long.
const MOST_DELAY: u32 = 3;
const SUSPECTS_PER_BATCH: usize = 6;
/// The inputs before a suspect whose traces in a static may be its cause.
const PREDECESSORS: usize = 8;
const FLOOD_TIME: Duration = Duration::from_millis(1000);
const FLOOD_BATCH: usize = 24;
/// A shorter literal is a piece of syntax, and not a whole input.
const WHOLE_INPUT_BYTES: usize = 4;

/// How long to look.
#[derive(Clone, Copy)]
pub struct Effort {
    pub time: Duration,
    /// It ends sooner, once so many inputs in a row have reached no new changed code.
    pub idle_inputs: usize,
    /// For inputs on which the candidate is slower.
    pub slower_time: Duration,
    pub is_final: bool,
}

/// Inputs, and the baseline's outcomes for as many as there was time for.
struct Batch {
    inputs: Vec<Input>,
    encoded: Vec<Vec<u8>>,
    old: Vec<Outcome>,
}

impl Batch {
    /// The positions of those that the baseline finished.
    fn whole(&self) -> impl Iterator<Item = usize> {
        (0..self.old.len()).filter(|at| self.old[*at].is_whole())
    }
}

pub struct Exploration<'a> {
    pair: &'a Pair<'a>,
    project: &'a Words,
    patch: &'a Words,
    pub counters: Sides<Vec<Counter>>,
    pub corpus: Corpus,
    /// The constants that each side has compared something with.
    constants: Sides<BTreeSet<i128>>,
    /// Those on which the sides agreed, and which reached changed code.
    pub inputs: usize,
    pub has_lost_a_panic: bool,
    idle_inputs: usize,
}

impl<'a> Exploration<'a> {
    /// Inputs begin with one of `calls`. `patch` has the literals that the patch adds or removes.
    pub fn new(
        pair: &'a Pair<'a>,
        calls: &[usize],
        project: &'a Words,
        patch: &'a Words,
        counters: Sides<Vec<Counter>>,
    ) -> Self {
        let (corpus, constants) = (Corpus::new(calls), Sides::default());
        Self {
            pair,
            project,
            patch,
            counters,
            corpus,
            constants,
            inputs: 0,
            has_lost_a_panic: false,
            idle_inputs: 0,
        }
    }

    /// `known` are earlier counterexamples, which are tried first.
    pub fn run(
        &mut self,
        known: &[Input],
        effort: Effort,
    ) -> Result<Option<(Input, Difference)>, Fault> {
        if let Some(found) = self.look_closely(known)? {
            return Ok(Some(found));
        }
        let (probes, started) = (self.pair.probes, Instant::now());
        let cpu_time = || probes.baseline.cpu_time() + probes.candidate.cpu_time() + own_cpu_time();
        let (cpu_before, mut random) = (cpu_time(), fastrand::Rng::new());
        let mut begun = self.begin(self.draw(4 * BATCH_SIZES.0, &mut random))?;
        for batch in 0.. {
            // A busy machine must not make for a weaker comparison.
            let has_worked = cpu_time() - cpu_before > effort.time / 2
                || started.elapsed() > MOST_DELAY * effort.time;
            let is_over = (started.elapsed() > effort.time && has_worked)
                || self.idle_inputs > effort.idle_inputs;
            if is_over && batch >= FEWEST_BATCHES {
                break;
            }
            let (next, new) = self.run_beside_next(&begun, &mut random)?;
            let suspects = self.learn_from(std::mem::replace(&mut begun, next), &new);
            if let Some(found) = self.look_closely(&suspects)? {
                return Ok(Some(found));
            }
        }
        if effort.is_final { self.flood(&mut random) } else { Ok(None) }
    }

    /// Tries the inputs that reach changed code at a size that would slow the exploration down.
    fn flood(&mut self, random: &mut fastrand::Rng) -> Result<Option<(Input, Difference)>, Fault> {
        let (pair, seeds, started) = (self.pair, self.corpus.touching(), Instant::now());
        while started.elapsed() < FLOOD_TIME {
            let flooded = |_| {
                let seed = random.choice(&seeds)?.clone();
                Generator::new(pair.api, self.project, self.patch, random.u64(..)).flooded(seed)
            };
            let inputs =
                Vec::from_iter((0..20 * FLOOD_BATCH).filter_map(flooded).take(FLOOD_BATCH));
            if inputs.is_empty() {
                break;
            }
            let begun = self.begin(inputs)?;
            let batch = begun.whole().map(|at| (&begun.encoded[at][..], Credit::Never));
            let options = pair.options(CANDIDATE, 2 * BATCH_TIME);
            let new = pair.probes.candidate.run(options, &mut [], &Vec::from_iter(batch))?;
            let suspect =
                begun.whole().zip(&new).find(|(at, new)| pair.is_suspect(&begun.old[*at], new));
            let suspect = Vec::from_iter(suspect.map(|(at, _)| begun.inputs[at].clone()));
            if let Some(found) = self.look_closely(&suspect)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Runs `inputs` on the baseline.
    fn begin(&mut self, inputs: Vec<Input>) -> Result<Batch, Fault> {
        let encoded = Vec::from_iter(inputs.iter().map(|input| input.encode(self.pair.api)));
        let batch = Vec::from_iter(encoded.iter().map(|bytes| (&bytes[..], Credit::Never)));
        let options = self.pair.options(BASELINE, BATCH_TIME);
        let old = self.pair.probes.baseline.run(options, &mut self.counters.baseline, &batch)?;
        Ok(Batch { inputs, encoded, old })
    }

    /// Runs `begun` on the candidate, while the next batch is drawn and begun.
    fn run_beside_next(
        &mut self,
        begun: &Batch,
        random: &mut fastrand::Rng,
    ) -> Result<(Batch, Vec<Outcome>), Fault> {
        let (pair, Batch { inputs, encoded, old }) = (self.pair, begun);
        let credit = |at: usize| match old[at].ending {
            _ if self.is_quoted(&inputs[at]) => Credit::Never,
            Ending::Returned if pair.tolerance > 0.0 => Credit::Always,
            Ending::Returned => Credit::IfItGives(old[at].unordered_digest),
            _ => Credit::Never,
        };
        let batch = Vec::from_iter(begun.whole().map(|at| (&encoded[at][..], credit(at))));
        let mut counters = std::mem::take(&mut self.counters.candidate);
        let options = pair.options(CANDIDATE, 2 * BATCH_TIME);
        let size = (old.len() * 3 / 2).clamp(BATCH_SIZES.0, BATCH_SIZES.1);
        let (next, new) = thread::scope(|scope| {
            let running = scope.spawn(|| pair.probes.candidate.run(options, &mut counters, &batch));
            let next = self.begin(self.draw(size, random));
            (next, running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        self.counters.candidate = counters;
        Ok((next?, new?))
    }

    fn draw(&self, count: usize, random: &mut fastrand::Rng) -> Vec<Input> {
        let constants =
            Vec::from_iter(self.constants.baseline.union(&self.constants.candidate).copied());
        let starts = self.corpus.draw(count, random);
        let input = |start| {
            let mut generator = |call: usize| {
                let is_tame = self.corpus.records[&call].must_be_tame();
                Generator::new(self.pair.api, self.project, self.patch, random.u64(..))
                    .guided(&constants, is_tame)
            };
            match start {
                Start::Call(call) => generator(call).input(call),
                Start::Entry(entry) => {
                    generator(entry.input.root()).mutated(&entry.input, &entry.comparisons)
                }
            }
        };
        starts.into_iter().map(input).collect()
    }

    /// Whether `input` may be the very one that a benchmark uses. Code that only such inputs reach
    /// may hold its answer, so it does not count as compared.
    fn is_quoted(&self, input: &Input) -> bool {
        let is_literal = |bytes: &[u8]| {
            let is_in =
                |words: &Words| words.texts.binary_search_by(|it| it[..].cmp(bytes)).is_ok();
            bytes.len() >= WHOLE_INPUT_BYTES && (is_in(self.project) || is_in(self.patch))
        };
        let Sides { baseline, candidate } = &self.constants;
        input.has_argument(&|value| match value {
            Value::Text(text) => is_literal(text.as_bytes()),
            Value::Bytes(bytes) => is_literal(bytes),
            Value::Integer(number @ 3..) => {
                self.patch.numbers.binary_search(number).is_ok()
                    || (candidate.contains(number) && !baseline.contains(number))
            }
            _ => false,
        })
    }

    /// Gives the most telling of the inputs on which the sides disagreed.
    fn learn_from(&mut self, batch: Batch, new: &[Outcome]) -> Vec<Input> {
        let Batch { inputs, encoded, old } = &batch;
        for (input, old) in inputs.iter().zip(old).filter(|(_, old)| !old.is_whole()) {
            self.corpus.learn(input, old, None);
        }
        let mut suspects = Vec::new();
        for (at, new) in batch.whole().zip(new) {
            self.learn(&inputs[at], &old[at], new);
            if self.pair.is_suspect(&old[at], new) {
                suspects.push(at);
            }
        }
        let mut rank =
            |at: &usize| (self.corpus.record(&inputs[*at]).false_alarms, encoded[*at].len());
        suspects.sort_by_cached_key(&mut rank);
        let with_history = suspects.first().map(|&at| {
            Input(
                inputs[at.saturating_sub(PREDECESSORS)..=at]
                    .iter()
                    .flat_map(|it| it.0.clone())
                    .collect(),
            )
        });
        let alone = suspects.iter().take(SUSPECTS_PER_BATCH).map(|at| inputs[*at].clone());
        alone.chain(with_history).collect()
    }

    fn learn(&mut self, input: &Input, old: &Outcome, new: &Outcome) {
        let is_progress = self.corpus.learn(input, old, Some(new));
        self.idle_inputs = if is_progress { 0 } else { self.idle_inputs + 1 };
        let Sides { baseline, candidate } = &mut self.constants;
        for (constants, outcome) in [(baseline, old), (candidate, new)] {
            constants.extend(outcome.comparisons.iter().map(|(constant, _)| i128::from(*constant)));
        }
        let has_agreed =
            old.unordered_digest == new.unordered_digest || !self.pair.is_suspect(old, new);
        let has_touched = old.has_touched_change || new.has_touched_change;
        self.inputs += usize::from(old.ending == Ending::Returned && has_agreed && has_touched);
    }

    fn look_closely(&mut self, suspects: &[Input]) -> Result<Option<(Input, Difference)>, Fault> {
        if suspects.is_empty() {
            return Ok(None);
        }
        let (differing, has_lost_a_panic) = self.pair.first_difference(suspects)?;
        self.has_lost_a_panic |= has_lost_a_panic;
        suspects.iter().for_each(|suspect| self.corpus.record(suspect).false_alarms += 1);
        differing.map_or(Ok(None), |input| self.pair.confirm(input))
    }
}

/// That of this thread, which makes the inputs.
fn own_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
