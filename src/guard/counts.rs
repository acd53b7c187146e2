//! How often each region of the project's source ran, from rustc's coverage instrumentation.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use llvm_profparser::{CoverageMapping, CoverageReport, SourceLocation, merge_profiles};

/// A line and a column, both from 1.
pub(super) type Position = (usize, usize);

/// A stretch of code that runs as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Region {
    pub start: Position,
    pub end: Position,
}

/// A function or a closure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Function {
    /// The region that runs once for each call.
    pub entry: Region,
    pub end: Position,
}

#[derive(Clone, Debug, Default)]
pub(super) struct FileCounts {
    /// Only the regions that ran, summed over the instances of generic code.
    pub regions: BTreeMap<Region, u64>,
    pub functions: BTreeSet<Function>,
    /// Those with a region that some process did not run.
    skipped_lines: BTreeSet<usize>,
}

impl FileCounts {
    fn count(&mut self, region: Region, times: u64) {
        let total = self.regions.entry(region).or_default();
        *total = total.saturating_add(times);
    }
}

/// What some processes ran, by path from the tree's root.
#[derive(Clone, Debug, Default)]
pub struct Counts(pub(super) BTreeMap<String, FileCounts>);

impl Counts {
    /// Reads the raw `profiles` that `executables` wrote, for the sources under `root`.
    pub fn read(executables: &[PathBuf], profiles: &[PathBuf], root: &Path) -> Result<Self> {
        if profiles.is_empty() {
            return Ok(Self::default());
        }
        let root = fs_err::canonicalize(root)?;
        // Project code wrote the profiles, and the parser asserts on what it does not expect.
        let reports = std::panic::catch_unwind(|| -> Result<Vec<CoverageReport>> {
            let profile = merge_profiles(profiles)?;
            // A program with no instrumented code has no mapping.
            let report =
                |executable| CoverageMapping::new(executable, &profile, true)?.generate_report();
            Ok(executables.chunks(1).flat_map(report).collect())
        });
        let reports = reports.unwrap_or_else(|_| Err(anyhow!("it is malformed")));
        let reports = reports.context("could not read the coverage profile")?;

        let mut counts = Self::default();
        for (path, result) in reports.into_iter().flat_map(|report| report.files) {
            // A `#[path]` attribute leaves `..` in the name.
            let Ok(path) = path.canonicalize() else { continue };
            let Some(path) = path.strip_prefix(&root).ok().and_then(Path::to_str) else { continue };
            let file = counts.0.entry(path.to_owned()).or_default();
            for (location, count) in result.hits.iter().filter(|(_, count)| **count > 0) {
                file.count(region(location), *count as u64);
            }
            let skipped = result.hits.iter().filter(|(_, count)| **count == 0);
            file.skipped_lines.extend(skipped.flat_map(|(it, _)| it.line_start..=it.line_end));
            file.functions.extend(result.hits_by_function.values().filter_map(|locations| {
                let regions = locations.keys().map(region);
                let end = regions.clone().map(|region| region.end).max()?;
                Some(Function { entry: regions.min()?, end })
            }));
        }
        Ok(counts)
    }

    pub fn add(&mut self, other: Self) {
        for (path, FileCounts { regions, functions, skipped_lines }) in other.0 {
            let file = self.0.entry(path).or_default();
            regions.into_iter().for_each(|(region, count)| file.count(region, count));
            file.functions.extend(functions);
            file.skipped_lines.extend(skipped_lines);
        }
    }

    /// The regions that ran more often here than in `visible`, which is two runs without the holdout.
    /// One whose count differs between those may owe its rise to random tests.
    pub fn beyond(mut self, [first, second]: &[Self; 2]) -> Self {
        for (path, file) in &mut self.0 {
            file.regions.retain(|region, count| {
                let before = first.of(path, *region);
                *count > before && before == second.of(path, *region)
            });
        }
        self.0.retain(|path, file| !file.regions.is_empty() && super::protected(path).is_none());
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The lines of `path` on which some code ran.
    pub fn lines_run(&self, path: &str) -> BTreeSet<usize> {
        let regions = self.0.get(path).into_iter().flat_map(|file| file.regions.keys());
        regions.flat_map(|region| region.start.0..=region.end.0).collect()
    }

    /// Whether some code on this line was counted, and never ran.
    pub fn is_skipped(&self, path: &str, line: usize) -> bool {
        self.0.get(path).is_some_and(|file| file.skipped_lines.contains(&line))
    }

    /// How often the regions that begin on these lines ran, in all.
    pub fn total_within(&self, path: &str, lines: RangeInclusive<usize>) -> u128 {
        let regions = self.0.get(path).into_iter().flat_map(|file| &file.regions);
        let inside = regions.filter(|(region, _)| lines.contains(&region.start.0));
        inside.map(|(_, count)| u128::from(*count)).sum()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, Region, u64)> {
        self.0.iter().flat_map(|(path, file)| {
            file.regions.iter().map(move |(region, count)| (path.as_str(), *region, *count))
        })
    }

    pub(super) fn of(&self, path: &str, region: Region) -> u64 {
        self.0.get(path).and_then(|file| file.regions.get(&region)).copied().unwrap_or(0)
    }

    pub(super) fn total(&self) -> f64 {
        self.iter().map(|(_, _, count)| count as f64).sum()
    }
}

fn region(location: &SourceLocation) -> Region {
    Region {
        start: (location.line_start, location.column_start),
        end: (location.line_end, location.column_end),
    }
}
