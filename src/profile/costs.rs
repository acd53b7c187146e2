//! What a profiler found, before it is ranked.

use std::collections::HashMap;

use crate::search::{HotFunction, HotLine, Profile};

/// Anything cooler than this is left out.
const MIN_SHARE: f64 = 0.0005;

/// A file of the project, and a line in it.
pub(super) type Place = (String, usize);

#[derive(Debug, Default)]
pub(super) struct Costs {
    functions: HashMap<String, u64>,
    lines: HashMap<Place, u64>,
}

impl Costs {
    /// Adds cost in a function's own code. These sum to the whole.
    pub fn add_function(&mut self, name: &str, cost: u64) {
        let sum = self.functions.entry(name.to_owned()).or_default();
        *sum = sum.saturating_add(cost);
    }

    pub fn add_line(&mut self, place: Place, cost: u64) {
        let sum = self.lines.entry(place).or_default();
        *sum = sum.saturating_add(cost);
    }

    /// None if nothing was counted.
    pub fn rank(self, benchmark: &str, method: &str) -> Option<Profile> {
        let total: f64 = self.functions.values().map(|&cost| cost as f64).sum();
        let functions =
            hottest(self.functions, total).map(|(name, share)| HotFunction { name, share });
        let lines =
            hottest(self.lines, total).map(|((path, line), share)| HotLine { path, line, share });
        (total > 0.0).then(|| Profile {
            benchmark: benchmark.to_owned(),
            method: method.to_owned(),
            functions: functions.collect(),
            lines: lines.collect(),
        })
    }
}

fn hottest<K: Ord>(costs: HashMap<K, u64>, total: f64) -> impl Iterator<Item = (K, f64)> {
    let mut costs = Vec::from_iter(costs);
    costs.sort_by(|first, second| second.1.cmp(&first.1).then_with(|| first.0.cmp(&second.0)));
    let shares = costs.into_iter().map(move |(key, cost)| (key, (cost as f64 / total).min(1.0)));
    shares.take_while(|(_, share)| *share >= MIN_SHARE)
}
