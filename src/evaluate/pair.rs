//! Measures one benchmark on both sides.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::compare::Terms;
use super::inputs::{self, ReadWatch};
use super::sampler::{self, ProcessSampler, SampleFailed};
use super::{Baseline, Program};
use crate::checkout::Checkout;
use crate::harness::Metrics;
use crate::job::Benchmark;
use crate::measure::{self, Draw, Length, Plan, Sampler, Side};
use crate::note::Note;
use crate::record::{BenchmarkResult, ConstraintResult, Flag, Method, Sides, Verdict};

/// What the benchmarks of one comparison share.
pub struct Pairing<'a> {
    pub baseline: &'a Baseline<'a>,
    pub checkouts: Sides<&'a Checkout>,
    /// The files that differ between the two trees.
    pub changed: &'a [PathBuf],
    pub benchmark: &'a Benchmark,
    pub suite_size: usize,
    pub terms: Terms<'a>,
}

pub struct Measured {
    pub result: BenchmarkResult,
    /// Of each of the candidate's runs.
    pub metrics: Vec<Metrics>,
    pub constraints: Vec<ConstraintResult>,
    /// It claims a gain that the parent's clock does not show.
    pub is_implausible: bool,
}

impl Pairing<'_> {
    /// A benchmark that fails gives a [`SampleFailed`].
    pub fn measure(&self, id: &str, programs: Sides<&Program>) -> Result<Measured> {
        let Baseline { setup, standard, .. } = self.baseline;
        let watch = ReadWatch::start(self.changed, self.checkouts);
        let mut sampler = ProcessSampler::calibrate(id, self.checkouts, programs)?;
        // An interpreter reads the code under test, so for it a read says nothing.
        let reads_change = programs.baseline.executable.is_some() && watch.saw_a_read();
        let is_same = programs.baseline.identity.is_some()
            && programs.baseline.identity == programs.candidate.identity
            && !reads_change
            && !standard.measures_noise();
        let blank = BenchmarkResult {
            id: id.to_owned(),
            target: programs.baseline.target.clone(),
            unit: sampler.first.baseline.unit.clone(),
            higher_is_better: self.terms.thresholds.higher_is_better,
            ..BenchmarkResult::default()
        };
        let (mut result, is_implausible) = if is_same {
            (run_once(&mut sampler, blank)?, false)
        } else {
            self.time(&mut sampler, blank)?
        };
        if reads_change || inputs::source_changed(self.changed, programs, self.checkouts) {
            result.flags.push(Flag::ChangedInput);
            if result.verdict == Verdict::Improved {
                result.verdict = Verdict::Inconclusive;
            }
        }
        result.resources = sampler.resources();
        let metrics = sampler.metrics.candidate;
        let constraints = sampler::hold(&metrics, &setup.job.constraints)
            .map_err(|message| SampleFailed { side: Side::Candidate, message })?;
        Ok(Measured { result, metrics, constraints, is_implausible })
    }

    /// Also says whether a gain was taken back as implausible.
    fn time(
        &self,
        sampler: &mut ProcessSampler,
        blank: BenchmarkResult,
    ) -> Result<(BenchmarkResult, bool)> {
        let Baseline { setup, standard, .. } = self.baseline;
        // With one seed, much of a layout's effect cancels within a pair. The noise floor is that of
        // unrelated layouts, as after a large change.
        let seed = self.terms.layout_seed;
        sampler
            .vary_layouts(Sides::new(seed, if standard.measures_noise() { !seed } else { seed }))?;
        let rival_gain = self.terms.rivals.map(|rivals| {
            let rival = rivals.iter().find(|rival| rival.key() == blank.key());
            rival.map_or(0.0, BenchmarkResult::gain)
        });
        let plan = Plan {
            thresholds: self.terms.thresholds,
            suite_size: self.suite_size,
            min_pairs: setup.job.repetitions as usize,
            time_limit: Duration::from_secs_f64(self.benchmark.max_seconds),
            seed: fastrand::u64(..),
            rival_gain,
        };
        let mut comparison = measure::compare(sampler, &plan)?;
        if sampler.has_few_iterations() {
            comparison.flags.push(Flag::FewIterations);
        }
        let bounds = sampler.gave_a_bound;
        // A bound on the lower side still proves a change.
        let higher_side =
            if comparison.change.estimate > 0.0 { bounds.candidate } else { bounds.baseline };
        let is_unseen = higher_side
            || (comparison.verdict == Verdict::Unchanged && (bounds.baseline || bounds.candidate));
        if is_unseen {
            Note::PeakUnseen { benchmark: blank.id.clone() }.tell(setup.events);
        }
        let is_implausible =
            comparison.implausible && comparison.verdict == Verdict::Improved && !is_unseen;
        let result = BenchmarkResult {
            baseline: comparison.baseline,
            candidate: comparison.candidate,
            change: comparison.change.estimate,
            interval: comparison.change.interval,
            verdict: if is_unseen || is_implausible {
                Verdict::Inconclusive
            } else {
                comparison.verdict
            },
            layouts: comparison.layouts,
            pairs: comparison.pairs,
            flags: comparison.flags,
            ..blank
        };
        Ok((result, is_implausible))
    }
}

/// For two executables that load the same bytes.
fn run_once(sampler: &mut ProcessSampler, blank: BenchmarkResult) -> Result<BenchmarkResult> {
    let mut slice =
        |side| sampler.sample(Draw { side, layout: 0, length: Length::Slice, padding: 0 });
    let figure = slice(Side::Baseline)?.value;
    slice(Side::Candidate)?;
    Ok(BenchmarkResult {
        baseline: figure,
        candidate: figure,
        verdict: Verdict::Unchanged,
        method: Method::Identical,
        ..blank
    })
}
