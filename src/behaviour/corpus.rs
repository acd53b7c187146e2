//! Chooses what to try next: which call to start from, and which earlier input to edit.

use std::collections::BTreeMap;

use super::input::Input;
use super::probe::Outcome;

/// The least that an input costs, with making and sending it.
const FLOOR_SECONDS: f64 = 2e-5;
/// How much more an input is worth if it reaches changed code, and again if it does something new there.
const TOUCH_WEIGHT: f64 = 12.0;
/// The share of a call's time that may go to inputs on which the baseline hangs or blows up.
const BEARABLE_LOSS: f64 = 0.25;

/// How the inputs that begin with one call have gone.
#[derive(Clone, Copy, Default)]
pub struct Record {
    tries: f64,
    touches: f64,
    seconds: f64,
    lost_seconds: f64,
    /// Its inputs that looked like a difference, and were none.
    pub false_alarms: usize,
}

impl Record {
    pub fn must_be_tame(&self) -> bool {
        self.lost_seconds > BEARABLE_LOSS * self.seconds
    }
}

/// An input that reached something new.
pub struct Entry {
    pub input: Input,
    pub comparisons: Vec<(u64, u64)>,
    has_touched: bool,
    weight: f64,
}

pub struct Corpus {
    pub records: BTreeMap<usize, Record>,
    entries: Vec<Entry>,
}

/// Where an input comes from.
pub enum Start<'a> {
    Call(usize),
    Entry(&'a Entry),
}

impl Corpus {
    pub fn new(calls: &[usize]) -> Self {
        let records = calls.iter().map(|call| (*call, Record::default())).collect();
        Self { records, entries: Vec::new() }
    }

    pub fn record(&mut self, input: &Input) -> &mut Record {
        self.records.entry(input.root()).or_default()
    }

    /// `new` is `None` if the baseline did not finish. Says whether the input reached new changed code.
    pub fn learn(&mut self, input: &Input, old: &Outcome, new: Option<&Outcome>) -> bool {
        let both = || [old].into_iter().chain(new);
        let seconds = FLOOR_SECONDS + both().map(|it| it.seconds).sum::<f64>();
        let has_touched = both().any(|it| it.has_touched_change);
        let record = self.record(input);
        record.tries += 1.0;
        record.touches += f64::from(has_touched);
        record.seconds += seconds;
        record.lost_seconds += if old.is_whole() { 0.0 } else { seconds };
        let is_new = both().any(|it| it.is_new);
        if is_new {
            let comparisons = both().flat_map(|it| it.comparisons.iter().copied()).collect();
            let steps = i32::from(has_touched) + i32::from(both().any(|it| it.is_new_in_change));
            let weight = TOUCH_WEIGHT.powi(steps) / seconds.powf(0.75);
            self.entries.push(Entry { input: input.clone(), comparisons, has_touched, weight });
        }
        is_new && has_touched
    }

    /// The kept inputs that reach changed code.
    pub fn touching(&self) -> Vec<Input> {
        self.entries.iter().filter(|it| it.has_touched).map(|it| it.input.clone()).collect()
    }

    /// Cheap inputs that reach changed code are drawn most.
    pub fn draw(&self, count: usize, random: &mut fastrand::Rng) -> Vec<Start<'_>> {
        let calls = Vec::from_iter(self.records.keys().copied());
        let weight = |it: &Record| {
            let cost = (it.seconds + FLOOR_SECONDS) / (it.tries + 1.0);
            ((it.touches + 1.0) / (it.tries + 1.0)).max(0.01) / cost.sqrt()
        };
        let by_call = running_totals(self.records.values().map(weight));
        let by_entry = running_totals(self.entries.iter().map(|entry| entry.weight));
        let start = |_| {
            let is_fresh = self.entries.is_empty() || random.u8(..5) < 2;
            let totals = if is_fresh { &by_call } else { &by_entry };
            let point = random.f64() * totals[totals.len() - 1];
            let at = totals.partition_point(|total| *total < point);
            if is_fresh { Start::Call(calls[at]) } else { Start::Entry(&self.entries[at]) }
        };
        (0..count).map(start).collect()
    }
}

fn running_totals(weights: impl Iterator<Item = f64>) -> Vec<f64> {
    let totals = weights.scan(0.0, |total, weight| {
        *total += weight;
        Some(*total)
    });
    totals.collect()
}
