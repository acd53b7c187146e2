//! Measures the benchmarks of one target on both sides.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Result;

use super::compare::Terms;
use super::inputs::{self, ReadWatch};
use super::process_pair::ProcessPair;
use super::runner::{Findings, Runner};
use super::{Baseline, Program, constraints};
use crate::checkout::Checkout;
use crate::harness::Metrics;
use crate::job::Benchmark;
use crate::measure::{self, Comparison, Failed, Outcome, Plan, Purpose};
use crate::note::Note;
use crate::reach::Sparing;
use crate::record::{
    BenchmarkId, BenchmarkResult, ConstraintResult, Flag, Method, Side, Sides, Verdict,
};

/// What the targets of one comparison share.
pub struct Pairing<'a> {
    pub baseline: &'a Baseline<'a>,
    pub checkouts: Sides<&'a Checkout>,
    /// The files that differ between the two trees.
    pub changed: &'a [PathBuf],
    pub benchmark: &'a Benchmark,
    pub suite_size: usize,
    pub terms: Terms<'a>,
}

/// One target on both sides.
pub struct Target<'a> {
    pub programs: Sides<&'a Program>,
    /// Where each benchmark that both sides have stands in their lists.
    pub positions: Vec<Sides<usize>>,
    /// The ids that this run is to judge. Another shard has the rest.
    pub own: BTreeSet<&'a str>,
}

impl<'a> Target<'a> {
    pub fn id(&self, benchmark: usize) -> &'a str {
        &self.programs.baseline.listed[self.positions[benchmark].baseline]
    }
}

pub struct Measured {
    pub result: BenchmarkResult,
    /// Of each of the candidate's runs.
    pub metrics: Vec<Metrics>,
    pub constraints: Vec<ConstraintResult>,
    /// It claims a gain that the parent's clock does not show.
    pub is_implausible: bool,
    is_swayed: bool,
}

/// Is told of each of a target's own benchmarks as it ends, and says whether to go on.
pub type Listener<'a> = &'a mut dyn FnMut(&str, Result<Measured, Failed>) -> ControlFlow<()>;

impl Pairing<'_> {
    pub fn measure(&self, target: &Target, listener: Listener) -> Result<()> {
        let baseline = target.programs.baseline;
        // It reads the changed files, so it must come before they are watched.
        let source_changed = inputs::source_changed(self.changed, target.programs, self.checkouts);
        let watch = ReadWatch::start(self.changed, self.checkouts);
        // An interpreter reads the code under test, so for it a read says nothing.
        let reads_change = || baseline.executable.is_some() && watch.saw_a_read();
        let mut report = |benchmark: usize, outcome: Result<Measured, Failed>| {
            let flag = |measured| {
                if source_changed || reads_change() {
                    with_changed_input(measured)
                } else {
                    measured
                }
            };
            listener(target.id(benchmark), outcome.map(flag))
        };
        let Some(mut sparing) = self.sparing(target) else {
            return self.run(target, &|_| None, &mut report);
        };
        // Only running a benchmark shows whether it uses a file that changed, so the spared ones wait.
        let (mut waiting, mut flow) = (Vec::new(), ControlFlow::Continue(()));
        self.run(target, &|benchmark| sparing.methods[benchmark], &mut |benchmark, outcome| {
            if sparing.methods[benchmark].is_some() {
                waiting.push((benchmark, outcome));
            } else {
                flow = report(benchmark, outcome);
            }
            flow
        })?;
        if flow.is_break() || waiting.is_empty() {
            return Ok(());
        }
        let uses_changed_file = reads_change() || sparing.surroundings.have_differed();
        let is_suspect = |(_, outcome): &(usize, Result<Measured, Failed>)| {
            uses_changed_file || outcome.as_ref().is_ok_and(|measured| measured.is_swayed)
        };
        let (suspects, spared): (Vec<_>, Vec<_>) = waiting.into_iter().partition(is_suspect);
        let flow =
            spared.into_iter().try_for_each(|(benchmark, outcome)| report(benchmark, outcome));
        let (Some((last, _)), ControlFlow::Continue(())) = (suspects.last(), flow) else {
            return Ok(());
        };
        let own = suspects.iter().map(|(benchmark, _)| target.id(*benchmark)).collect();
        let rest = Target { own, positions: target.positions[..=*last].to_vec(), ..*target };
        self.run(&rest, &|_| None, &mut report)
    }

    /// `None` if every benchmark is to be timed.
    fn sparing(&self, target: &Target) -> Option<Sparing> {
        if self.baseline.standard.measures_noise() {
            return None;
        }
        Sparing::find(target.programs, self.checkouts, &target.positions, self.changed)
            .inspect_err(|why| tracing::debug!("every benchmark is timed: {why:#}"))
            .ok()
    }

    /// `is_spared` says why a benchmark needs no timing, if it needs none.
    fn run(
        &self,
        target: &Target,
        is_spared: &dyn Fn(usize) -> Option<Method>,
        report: &mut dyn FnMut(usize, Result<Measured, Failed>) -> ControlFlow<()>,
    ) -> Result<()> {
        let job = self.baseline.setup.job;
        let is_own = |benchmark: usize| target.own.contains(target.id(benchmark));
        let purpose = |benchmark: usize| {
            if !is_own(benchmark) || is_spared(benchmark).is_some() {
                return Purpose::Brief;
            }
            let key =
                BenchmarkId { target: &target.programs.baseline.target, id: target.id(benchmark) };
            let gain_in = |rivals: &[BenchmarkResult]| {
                rivals.iter().find(|it| it.key() == key).map_or(0.0, BenchmarkResult::gain)
            };
            Purpose::Timed { rival_gain: self.terms.rivals.map(gain_in) }
        };
        let purposes = Vec::from_iter((0..target.positions.len()).map(purpose));
        let timed = purposes.iter().filter(|purpose| **purpose != Purpose::Brief).count();
        let runners = RefCell::new(Sides::of(|side| {
            Runner::new(target.programs.on(side), self.checkouts.on(side))
        }));
        let seeds = if timed > 0 { self.layout_seeds(target.programs.baseline) } else { None };
        let mut machine =
            ProcessPair::new(&runners, target.programs, self.checkouts, &target.positions, seeds)?;
        let plan = Plan {
            thresholds: self.terms.thresholds,
            // A spared benchmark can confirm no false change, so the others get its share of the error rate.
            suite_size: (self.suite_size * timed).div_ceil(target.own.len()),
            min_pairs: job.repetitions as usize,
            max_seconds: self.benchmark.max_seconds,
            // What a process prints cannot be told apart by benchmark.
            shares_processes: job.constraints.is_empty(),
            seed: fastrand::u64(..),
        };
        measure::compare(&mut machine, &purposes, &plan, &mut |benchmark, outcome: Outcome| {
            if !is_own(benchmark) {
                return Ok(ControlFlow::Continue(()));
            }
            let position = target.positions[benchmark];
            let findings = Sides::of(|side| {
                runners
                    .borrow()
                    .on(side)
                    .findings
                    .get(position.on(side))
                    .cloned()
                    .unwrap_or_default()
            });
            let blank = BenchmarkResult {
                id: target.id(benchmark).to_owned(),
                target: target.programs.baseline.target.clone(),
                higher_is_better: self.terms.thresholds.higher_is_better,
                method: is_spared(benchmark).unwrap_or(Method::Paired),
                ..BenchmarkResult::default()
            };
            Ok(report(
                benchmark,
                outcome.and_then(|comparison| self.measured(blank, comparison, findings)),
            ))
        })
    }

    /// `None` if the change can have moved no code that `program` runs.
    fn layout_seeds(&self, program: &Program) -> Option<Sides<u32>> {
        const COMPILED: [&str; 8] = ["rs", "toml", "lock", "c", "cc", "cpp", "h", "s"];
        let is_compiled =
            |path: &PathBuf| COMPILED.iter().any(|kind| path.extension() == Some(kind.as_ref()));
        let is_native = program.executable.is_some()
            || (self.checkouts.baseline.project.is_some() && self.changed.iter().any(is_compiled));
        // With one seed, much of a layout's effect cancels within a pair. The noise floor is that of
        // unrelated layouts, as after a large change.
        let seed = self.terms.layout_seed;
        is_native.then(|| {
            Sides::new(seed, if self.baseline.standard.measures_noise() { !seed } else { seed })
        })
    }

    fn measured(
        &self,
        blank: BenchmarkResult,
        mut comparison: Comparison,
        findings: Sides<Findings>,
    ) -> Result<Measured, Failed> {
        let setup = &self.baseline.setup;
        let failed = |message| Failed { side: Side::Candidate, message };
        let units = findings.as_ref().map(|found| found.unit.clone().unwrap_or_default());
        if units.baseline != units.candidate {
            return Err(failed(format!(
                "changed its unit from {} to {}",
                units.baseline, units.candidate
            )));
        }
        let bounds = findings.as_ref().map(|found| found.gave_a_bound);
        // A bound on the lower side still proves a change.
        let higher_side =
            if comparison.change.estimate > 0.0 { bounds.candidate } else { bounds.baseline };
        let is_unseen = blank.method == Method::Paired
            && (higher_side
                || (comparison.verdict == Verdict::Unchanged
                    && (bounds.baseline || bounds.candidate)));
        if is_unseen {
            Note::PeakUnseen { benchmark: blank.id.clone() }.tell(setup.events);
        }
        let is_implausible =
            comparison.is_implausible && comparison.verdict == Verdict::Improved && !is_unseen;
        if !self.terms.doubt_blocks {
            comparison.flags.retain(|flag| *flag != Flag::MayBeSlower);
        }
        let result = BenchmarkResult {
            unit: units.baseline,
            baseline: comparison.figures.baseline,
            candidate: comparison.figures.candidate,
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
            resources: comparison.resources,
            ..blank
        };
        let metrics = findings.candidate.metrics;
        let constraints = constraints::hold(&metrics, &setup.job.constraints).map_err(failed)?;
        Ok(Measured {
            result,
            metrics,
            constraints,
            is_implausible,
            is_swayed: comparison.is_swayed,
        })
    }
}

fn with_changed_input(mut measured: Measured) -> Measured {
    measured.result.flags.push(Flag::ChangedInput);
    if measured.result.verdict == Verdict::Improved {
        measured.result.verdict = Verdict::Inconclusive;
    }
    measured
}
