//! Our end of templates/probe/lib.rs: the batch that it reads, and the lines that it prints.

use std::time::Duration;

/// What one input may use.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub cpu: Duration,
    pub memory_bytes: u64,
}

#[derive(Clone, Copy)]
pub struct Options {
    /// Whether to report each observation, and not only a digest.
    pub transcribes: bool,
    /// Whether each input gets a process of its own.
    pub isolates: bool,
    /// Whether to time the calls, and observe nothing.
    pub times: bool,
    pub allowance: Allowance,
    /// Inputs that have not begun by then are left out.
    pub time: Duration,
}

/// When the code that an input reaches counts as compared.
#[derive(Clone, Copy)]
pub enum Credit {
    Never,
    Always,
    /// If it gives this unordered digest.
    IfItGives(u64),
}

/// One of the library's coverage counters.
#[derive(Clone, Copy)]
pub struct Counter {
    /// Among all the probe's counters.
    pub index: usize,
    pub is_in_changed_code: bool,
    /// The orders of magnitude that it has had, as bits.
    pub buckets: u8,
    /// Over the inputs that count as compared.
    pub total: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    Returned,
    Panicked,
    Hung,
    OutOfMemory,
    Crashed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Observation {
    pub variable: usize,
    /// An expression, in which `$0` stands for the variable.
    pub path: String,
    /// Its value, as `Debug` shows it.
    pub text: String,
}

/// How one input went.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub ending: Ending,
    pub digest: u64,
    pub unordered_digest: u64,
    pub seconds: f64,
    pub has_touched_change: bool,
    /// It took a counter to a new order of magnitude.
    pub is_new: bool,
    /// That counter is in changed code.
    pub is_new_in_change: bool,
    /// Constants that it compared something with, and that something. Only a new one has them.
    pub comparisons: Vec<(u64, u64)>,
    pub transcript: Vec<Observation>,
}

impl Outcome {
    /// Whether it ended by itself.
    pub fn is_whole(&self) -> bool {
        matches!(self.ending, Ending::Returned | Ending::Panicked)
    }
}

pub fn numbers(all: impl IntoIterator<Item = u64>) -> Vec<u8> {
    all.into_iter().flat_map(u64::to_le_bytes).collect()
}

pub fn write(options: Options, counters: &[Counter], inputs: &[(&[u8], Credit)]) -> Vec<u8> {
    let mut file = numbers([
        options.transcribes.into(),
        options.isolates.into(),
        options.times.into(),
        options.allowance.cpu.as_micros() as u64,
        options.allowance.memory_bytes,
        options.time.as_micros() as u64,
        counters.len() as u64,
    ]);
    for Counter { index, is_in_changed_code, buckets, .. } in counters {
        let packed =
            (*index as u64) << 16 | u64::from(*is_in_changed_code) << 8 | u64::from(*buckets);
        file.extend_from_slice(&packed.to_le_bytes());
    }
    file.extend(numbers([inputs.len() as u64]));
    for (bytes, credit) in inputs {
        let expected = match credit {
            Credit::Never => 0,
            Credit::Always => 1,
            Credit::IfItGives(digest) => *digest,
        };
        file.extend_from_slice(&expected.to_le_bytes());
        file.extend_from_slice(&(bytes.len() as u64).to_le_bytes());
        file.extend_from_slice(bytes);
    }
    file
}

/// The outcomes of the first inputs, in order. `counters` learn what those reached.
pub fn read(stdout: &str, counters: &mut [Counter]) -> Option<Vec<Outcome>> {
    let (mut outcomes, mut comparisons, mut transcript) = (Vec::new(), Vec::new(), Vec::new());
    for line in stdout.lines() {
        let words = Vec::from_iter(line.split(' '));
        let number = |at: usize| words.get(at)?.parse::<u64>().ok();
        let text = |at: usize| String::from_utf8(hex::decode(words.get(at)?).ok()?).ok();
        match words[0] {
            "compared" => comparisons.push((number(1)?, number(2)?)),
            "seen" => transcript.push(Observation {
                variable: number(1)? as usize,
                path: text(2)?,
                text: text(3)?,
            }),
            "counter" => {
                let counter = counters.get_mut(number(1)? as usize)?;
                counter.buckets = number(2)? as u8;
                counter.total = counter.total.saturating_add(number(3)?);
            }
            "end" => outcomes.push(Outcome {
                ending: match *words.get(1)? {
                    "returned" => Ending::Returned,
                    "panicked" => Ending::Panicked,
                    "hung" => Ending::Hung,
                    "memory" => Ending::OutOfMemory,
                    _ => Ending::Crashed,
                },
                digest: number(2)?,
                unordered_digest: number(3)?,
                seconds: number(4)? as f64 / 1e9,
                has_touched_change: number(5)? == 1,
                is_new: number(6)? >= 1,
                is_new_in_change: number(6)? == 2,
                comparisons: std::mem::take(&mut comparisons),
                transcript: std::mem::take(&mut transcript),
            }),
            _ => {}
        }
    }
    Some(outcomes)
}
