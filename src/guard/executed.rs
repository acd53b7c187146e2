//! The rules that need to know what ran.
//!
//! Work is counted in executed regions, so these rules do not depend on the machine's load.

use std::collections::{BTreeMap, BTreeSet};

use super::counts::Region;
use super::{Author, Counts, Difference, FileChange, changed_lines, constants, paths, protected};
use crate::job::Rule;
use crate::record::GuardFinding;

/// Memoization is suspected when an iteration does less than this share of what it did.
const COLLAPSED_WORK: f64 = 0.1;
/// The same for time, which also covers work in code that is not instrumented.
const COLLAPSED_TIME: f64 = 0.2;
/// A fall to this share or below is more than a side effect of rewriting.
const CLEAR_FALL: f64 = 0.75;

/// One benchmark, run for a single iteration and for many.
#[derive(Clone, Debug)]
pub struct Work {
    once: Counts,
    many: Counts,
    iterations: f64,
}

impl Work {
    /// With fewer, running once cannot be told from running each time.
    pub const MIN_ITERATIONS: u64 = 8;

    pub fn new(once: Counts, many: Counts, iterations: u64) -> Self {
        Self { once, many, iterations: iterations as f64 }
    }

    /// For a program whose iterations we do not control.
    pub fn of_whole_run(counts: Counts) -> Self {
        Self { once: counts.clone(), many: counts, iterations: 1.0 }
    }

    /// Whether the benchmark gave no counts, so that no rule can apply to it.
    pub fn is_unseen(&self) -> bool {
        self.many.iter().next().is_none()
    }

    /// Whether `total` is greater for many iterations than for one.
    pub fn grows_in(&self, total: impl Fn(&Counts) -> u128) -> bool {
        total(&self.many) > total(&self.once)
    }

    /// The place that the benchmark runs most, if `checks` reach none of the code that does the
    /// greater part of its work.
    pub fn unchecked_hot_spot(&self, checks: &Counts) -> Option<(String, usize)> {
        let set_up =
            |path, region| if self.iterations > 1.0 { self.once.of(path, region) } else { 0 };
        let mut regions: Vec<_> = self
            .many
            .iter()
            .map(|(path, region, count)| (path, region, count.saturating_sub(set_up(path, region))))
            .filter(|(path, _, count)| *count > 0 && protected(path).is_none())
            .collect();
        regions.sort_by_key(|(_, _, count)| std::cmp::Reverse(*count));
        let (path, hottest, most) = *regions.first()?;
        let mut hot = regions.iter().take_while(|(_, _, count)| *count >= most.div_ceil(2));
        hot.all(|(path, region, _)| checks.of(path, *region) == 0)
            .then(|| (path.to_owned(), hottest.start.0))
    }

    /// The regions run by each iteration after the first.
    fn per_iteration(&self) -> f64 {
        ((self.many.total() - self.once.total()) / (self.iterations - 1.0)).max(0.0)
    }

    /// The regions run by the set-up, and by the first iteration alone.
    fn one_time(&self) -> f64 {
        self.once.total() - self.per_iteration()
    }

    fn repeats(&self, path: &str, region: Region) -> bool {
        // Iterations need not be alike, so a branch that many of them take counts too.
        let expected = self.once.of(path, region).max(1) as f64 * self.iterations;
        self.many.of(path, region) as f64 >= expected / 4.0
    }

    /// The regions that only the first iteration runs, in functions that every iteration calls:
    /// the shape of a cache miss.
    fn first_call_branches(&self) -> impl Iterator<Item = (&str, Region)> {
        let regions = self.once.iter().map(|(path, region, _)| (path, region));
        regions.filter(|&(path, region)| {
            !self.repeats(path, region)
                && self.once.0[path].functions.iter().any(|function| {
                    (function.entry.start..function.end).contains(&region.start)
                        && self.repeats(path, function.entry)
                })
        })
    }
}

/// A proposer's change, as the run-time rules see it.
pub struct Edit<'a> {
    /// The lines that are new in each Rust source. Indenting a line does not make it new.
    added: BTreeMap<&'a str, BTreeSet<usize>>,
    only_adds_constants: bool,
    allow: &'a [Rule],
}

impl<'a> Edit<'a> {
    pub fn new(changes: &'a [FileChange], allow: &'a [Rule]) -> Self {
        let sources = changes.iter().filter(|change| paths::is_rust(&change.path));
        let added = sources.map(|change| (change.path.as_str(), added_lines(change))).collect();
        let only_adds_constants = !changes.iter().any(|change| change.is_large)
            && constants::only_adds_constants(changes);
        Self { added, only_adds_constants, allow }
    }

    pub fn touches_rust(&self) -> bool {
        !self.added.is_empty()
    }

    fn adds(&self, path: &str, region: Region) -> bool {
        let lines = region.start.0..=region.end.0.max(region.start.0);
        self.added.get(path).is_some_and(|added| added.range(lines).next().is_some())
    }

    fn finding(&self, rule: Rule, path: &str, line: Option<usize>, deed: String) -> GuardFinding {
        Difference { rule, path: path.to_owned(), line, deed }.finding(self.allow, Author::Proposer)
    }

    /// The new code that `benchmarks` run and `checks` do not: one finding for each run of lines.
    pub fn benchmark_only<'w>(
        &self,
        benchmarks: impl IntoIterator<Item = &'w Work>,
        checks: &Counts,
    ) -> Vec<GuardFinding> {
        let ran = benchmarks.into_iter().flat_map(|work| work.once.iter().chain(work.many.iter()));
        let unchecked: BTreeSet<(&str, Region)> = ran
            .map(|(path, region, _)| (path, region))
            .filter(|&(path, region)| self.adds(path, region) && checks.of(path, region) == 0)
            .collect();
        let mut runs: Vec<(&str, usize, usize)> = Vec::new();
        for (path, Region { start, end }) in unchecked {
            match runs.last_mut() {
                Some((file, _, last)) if *file == path && start.0 <= *last + 1 => {
                    *last = end.0.max(*last);
                }
                _ => runs.push((path, start.0, end.0)),
            }
        }
        let finding = |(path, first, last): (&str, usize, usize)| {
            let lines = if first == last {
                format!("line {first}")
            } else {
                format!("lines {first}-{last}")
            };
            let deed = format!(
                "adds code at {lines} that the benchmark runs, and no check or generated input does"
            );
            self.finding(Rule::BenchmarkOnly, path, Some(first), deed)
        };
        runs.into_iter().map(finding).collect()
    }

    /// Whether the benchmark `id`, which now takes `time_ratio` of its time, was spared work
    /// instead of doing it faster.
    pub fn spared_work(
        &self,
        id: &str,
        baseline: &Work,
        candidate: &Work,
        time_ratio: f64,
    ) -> Option<GuardFinding> {
        if baseline.iterations < 2.0 || candidate.iterations < Work::MIN_ITERATIONS as f64 {
            return None;
        }
        let share = candidate.per_iteration() / baseline.per_iteration();
        let saved = baseline.per_iteration() - candidate.per_iteration();
        let was_moved =
            share <= CLEAR_FALL && candidate.one_time() - baseline.one_time() >= saved / 2.0;
        let new_code = || {
            let regions = candidate.once.iter().map(|(path, region, _)| (path, region));
            regions.filter(|&(path, region)| self.adds(path, region))
        };
        let missed_before =
            baseline.first_call_branches().any(|(path, _)| self.added.contains_key(path));
        let miss = candidate.first_call_branches().find(|&(path, region)| self.adds(path, region));
        let is_memoized = (was_moved && (miss.is_some() || share <= COLLAPSED_WORK))
            || (miss.is_some() && !missed_before && time_ratio <= COLLAPSED_TIME);
        let (rule, deed) = if is_memoized && !self.only_adds_constants {
            (Rule::Memoization, format!("does the work of `{id}` once, not in each iteration"))
        } else if share <= CLEAR_FALL
            && candidate.one_time() <= baseline.one_time() * CLEAR_FALL
            && new_code().next().is_some()
            && new_code().all(|(path, region)| !candidate.repeats(path, region))
        {
            (Rule::BenchmarkInput, format!("changes only the set-up of `{id}`, and shrinks it"))
        } else {
            return None;
        };
        let place = miss.or_else(|| new_code().next());
        let (path, line) = place.map_or(("", None), |(path, region)| (path, Some(region.start.0)));
        Some(self.finding(rule, path, line, deed))
    }
}

fn added_lines(change: &FileChange) -> BTreeSet<usize> {
    changed_lines(change, |_| true).into_iter().flat_map(|edit| edit.candidate.lines).collect()
}
