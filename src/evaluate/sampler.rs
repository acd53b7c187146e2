//! Gives the paired schedule its readings, from real processes.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Program;
use crate::checkout::{Checkout, Layouts};
use crate::failure::Fault;
use crate::harness::{Cost, Harness, Metrics, Observation, Pace};
use crate::job::{CPU_SECONDS, Constraint, PEAK_MEMORY_BYTES};
use crate::measure::{Draw, Length, Nature, Reading, Sampler, Side};
use crate::record::{ConstraintResult, Resources, Sides};
use crate::stats::median;

/// A benchmark's process failed, or its figures cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct SampleFailed {
    pub side: Side,
    pub message: String,
}

pub struct ProcessSampler<'a> {
    id: &'a str,
    checkouts: Sides<&'a Checkout>,
    programs: Sides<&'a Program>,
    /// `None` while they are not varied.
    layouts: Option<Sides<Layouts<'a>>>,
    started: Instant,
    nature: Nature,
    cost: Option<Cost>,
    /// The first run of each side, which also warms it.
    pub first: Sides<Observation>,
    pub metrics: Sides<Vec<Metrics>>,
    /// Whether a side gave a figure that was only an upper bound.
    pub gave_a_bound: Sides<bool>,
}

impl<'a> ProcessSampler<'a> {
    /// Runs the benchmark once on each side, to find its pace.
    pub fn calibrate(
        id: &'a str,
        checkouts: Sides<&'a Checkout>,
        programs: Sides<&'a Program>,
    ) -> Result<Self> {
        let nature =
            Nature { is_time: false, varies_layout: false, is_native: false, has_long_runs: false };
        let mut sampler = Self {
            id,
            checkouts,
            layouts: None,
            programs,
            started: Instant::now(),
            nature,
            cost: None,
            first: Sides::default(),
            metrics: Sides::default(),
            gave_a_bound: Sides::default(),
        };
        sampler.first = Sides::new(
            sampler.run(Side::Baseline, None, None, 0)?.0,
            sampler.run(Side::Candidate, None, None, 0)?.0,
        );
        let Sides { baseline, candidate } = &sampler.first;
        if baseline.unit != candidate.unit {
            return Err(SampleFailed {
                side: Side::Candidate,
                message: format!("changed its unit from {} to {}", baseline.unit, candidate.unit),
            }
            .into());
        }
        sampler.cost =
            baseline.cost.zip(candidate.cost).map(|(baseline, candidate)| baseline.max(candidate));
        sampler.nature.is_time = baseline.is_time();
        sampler.nature.has_long_runs =
            baseline.is_time() && sampler.cost.and_then(Cost::long).is_some();
        if sampler.cost.is_some() {
            // Calibrating runs other numbers of iterations on each side, so its use of memory says nothing.
            sampler.metrics = Sides::default();
        }
        Ok(sampler)
    }

    /// Finds out whether code layout can sway the figure, and whether it can be varied.
    pub fn vary_layouts(&mut self, seeds: Sides<u32>) -> Result<()> {
        let can_move = match &self.programs.baseline.harness {
            Harness::Gungraun => false,
            Harness::Program { metric } => metric != PEAK_MEMORY_BYTES,
            _ => true,
        };
        if !can_move || self.checkouts.baseline.project.is_none() {
            return Ok(());
        }
        // A figure that repeats exactly is no timing.
        self.nature.is_native = self.nature.is_time
            || self.run(Side::Baseline, self.pace(Length::Slice), None, 0)?.0.typical
                != self.first.baseline.typical;
        if !self.nature.is_native {
            return Ok(());
        }
        let layouts = |side| match &self.programs.on(side).executable {
            Some(executable) => executable.layouts(self.checkouts.on(side), *seeds.on(side)),
            None => Ok(None),
        };
        let both = layouts(Side::Baseline)?.zip(layouts(Side::Candidate)?);
        self.layouts = both.map(|(baseline, candidate)| Sides::new(baseline, candidate));
        self.nature.varies_layout = self.layouts.is_some();
        Ok(())
    }

    /// Whether the benchmark has iterations, and they are too slow for a long run.
    pub fn has_few_iterations(&self) -> bool {
        self.cost.is_some_and(|cost| cost.long().is_none())
    }

    fn pace(&self, length: Length) -> Option<Pace> {
        self.cost
            .and_then(|cost| if length == Length::Long { cost.long() } else { Some(cost.slice()) })
    }

    fn run(
        &mut self,
        side: Side,
        pace: Option<Pace>,
        layout: Option<usize>,
        padding: usize,
    ) -> Result<(Observation, crate::process::Finished)> {
        let layout =
            self.layouts.as_ref().zip(layout).map(|(all, number)| all.on(side).path(number));
        let observed =
            self.programs.on(side).observe(self.checkouts.on(side), self.id, pace, layout, padding);
        let (observation, finished) = observed
            .map_err(|fault| fault.or_error(|message| SampleFailed { side, message }.into()))?;
        *self.gave_a_bound.on_mut(side) |= observation.is_a_bound;
        // Memory can grow with the number of iterations, so of paced runs only slices count.
        if pace == self.pace(Length::Slice) {
            self.metrics.on_mut(side).push(observation.metrics.clone());
        }
        Ok((observation, finished))
    }

    pub fn resources(&self) -> Sides<Resources> {
        self.metrics.as_ref().map(|runs| {
            let typical = |name: &str| {
                if runs.is_empty() {
                    0.0
                } else {
                    median(
                        &runs.iter().filter_map(|run| run.get(name)).flatten().collect::<Vec<_>>(),
                    )
                }
            };
            Resources {
                cpu_seconds: typical(CPU_SECONDS),
                peak_memory_bytes: typical(PEAK_MEMORY_BYTES) as u64,
            }
        })
    }
}

/// The error names a metric that a run did not report.
pub fn hold(runs: &[Metrics], constraints: &[Constraint]) -> Result<Vec<ConstraintResult>, String> {
    let mut results = Vec::new();
    for constraint in constraints {
        let values: Option<Vec<_>> = runs.iter().map(|run| run.get(&constraint.metric)).collect();
        let values = values.ok_or_else(|| {
            format!(
                "did not report `{}`, which a constraint names, as a finite number",
                constraint.metric
            )
        })?;
        let worst = values
            .into_iter()
            .flatten()
            .min_by(|a, b| constraint.slack(*a).total_cmp(&constraint.slack(*b)));
        results.extend(worst.map(|worst| ConstraintResult {
            description: constraint.to_string(),
            worst,
            satisfied: constraint.slack(worst) >= 0.0,
        }));
    }
    Ok(results)
}

impl Sampler for ProcessSampler<'_> {
    fn nature(&self) -> Nature {
        self.nature
    }

    fn prepare(&mut self, numbers: Range<usize>) -> Result<()> {
        let Some(layouts) = &self.layouts else { return Ok(()) };
        for side in [Side::Baseline, Side::Candidate] {
            let (layouts, program) = (layouts.on(side), self.programs.on(side));
            layouts.prepare(numbers.end)?;
            // A harness warms its own process. A program that is timed whole needs a run beforehand
            // on macOS, which scans each new executable when it first starts.
            if cfg!(target_os = "macos") && matches!(program.harness, Harness::Program { .. }) {
                for layout in numbers.clone().map(|number| Some(layouts.path(number))) {
                    let _ = Fault::tolerate(program.observe(
                        self.checkouts.on(side),
                        self.id,
                        None,
                        layout,
                        0,
                    ))?;
                }
            }
        }
        Ok(())
    }

    fn sample(&mut self, draw: Draw) -> Result<Reading> {
        let (observation, finished) =
            self.run(draw.side, self.pace(draw.length), Some(draw.layout), draw.padding)?;
        let value =
            if draw.length == Length::Long { observation.mean } else { observation.typical };
        tracing::debug!(id = self.id, side = ?draw.side, draw.layout, length = ?draw.length, value, observation.mean, wall = ?finished.wall, "sampled");
        Ok(Reading {
            value,
            claimed_seconds: observation.claimed_seconds,
            wall_seconds: finished.wall.as_secs_f64(),
            cpu_seconds: finished.cpu.as_secs_f64(),
        })
    }

    fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }
}
