//! Runs the benchmarks of one program, on one side, whether or not its harness can be paced.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Instant;

use super::Program;
use super::paced_process::Supervisor;
use crate::checkout::Checkout;
use crate::failure::Fault;
use crate::harness::{Harness, Metrics, NO_RESULT, pacer};
use crate::measure::{Arrival, Sample};
use crate::process::Finished;
use crate::record::Unit;

/// What the runs of one benchmark gave, beside their samples.
#[derive(Clone, Default)]
pub struct Findings {
    pub unit: Option<Unit>,
    /// For each process that ran it.
    pub metrics: Vec<Metrics>,
    /// Whether a figure was only an upper bound.
    pub gave_a_bound: bool,
}

/// The project's fault completes a sentence about the benchmark.
pub struct Runner<'a> {
    program: &'a Program,
    checkout: &'a Checkout,
    supervisor: Supervisor,
    layout: Option<PathBuf>,
    padding: usize,
    /// The position in the program's list of the benchmark that is wanted.
    position: usize,
    /// The samples that the live process has given of each benchmark.
    samples: HashMap<usize, Vec<Sample>>,
    /// The run that gave every result, for a harness that has only such runs.
    whole_run: Option<Finished>,
    /// By position.
    pub findings: HashMap<usize, Findings>,
}

impl<'a> Runner<'a> {
    pub fn new(program: &'a Program, checkout: &'a Checkout) -> Self {
        Self {
            program,
            checkout,
            supervisor: Supervisor::new(checkout),
            layout: None,
            padding: 0,
            position: 0,
            samples: HashMap::new(),
            whole_run: None,
            findings: HashMap::new(),
        }
    }

    fn id(&self) -> &'a str {
        &self.program.listed[self.position]
    }

    /// Begins anew, with the executable at `layout`, or as cargo linked it.
    pub fn start(&mut self, layout: Option<PathBuf>, padding: usize) -> Result<(), Fault> {
        self.layout = layout;
        self.padding = padding;
        self.whole_run = None;
        self.samples.clear();
        self.restart()
    }

    fn restart(&mut self) -> Result<(), Fault> {
        let harness = &self.program.harness;
        if harness.is_paced() {
            self.supervisor.start(self.program.step_for(
                harness.paced("socket"),
                self.layout.clone(),
                self.padding,
            ))?;
        }
        Ok(())
    }

    /// Sets out for the benchmark at `position`. Both sides can be on their way at once.
    pub fn seek(&mut self, position: usize) {
        self.position = position;
        self.supervisor.send(&pacer::find(Some(position), self.id()));
    }

    pub fn arrive(&mut self) -> Result<Arrival, Fault> {
        if self.program.harness == Harness::Printing && self.whole_run.is_none() {
            let finished = self.run_whole()?;
            let passing_seconds = finished.wall.as_secs_f64();
            self.whole_run = Some(finished);
            return Ok(Arrival { passing_seconds, ..Arrival::default() });
        }
        if !self.program.harness.is_paced() {
            return Ok(Arrival::default());
        }
        if let Some(arrival) = self.await_arrival()? {
            return Ok(arrival);
        }
        // A target may list its benchmarks in another order each time, so this one may have gone by.
        self.restart()?;
        self.seek(self.position);
        self.await_arrival()?.ok_or_else(|| Fault::Project(NO_RESULT.to_owned()))
    }

    /// An id that no listing gave differs in each process, so there the position counts.
    fn await_arrival(&mut self) -> Result<Option<Arrival>, Fault> {
        while let Some(reply) = self.supervisor.reply()? {
            let (id, arrival) = pacer::read_arrival(&reply).map_err(Fault::Project)?;
            if id == self.id() || !self.program.listed.contains(&id) {
                return Ok(Some(arrival));
            }
            self.supervisor.send(&pacer::find(None, self.id()));
        }
        Ok(None)
    }

    /// A paced benchmark first moves to `core`.
    pub fn run(
        &mut self,
        core: Option<usize>,
        iterations: u64,
        count: usize,
    ) -> Result<Vec<Sample>, Fault> {
        if !self.program.harness.is_paced() {
            return (0..count).map(|_| self.observe()).collect();
        }
        let asked = Instant::now();
        self.supervisor.send(&pacer::run_on(core, iterations, count));
        let reply = self.supervisor.reply()?.ok_or_else(|| Fault::Project(NO_RESULT.to_owned()))?;
        let (unit, samples) = pacer::read_samples(&reply, iterations, count, asked.elapsed())
            .map_err(Fault::Project)?;
        self.findings.entry(self.position).or_default().unit = Some(unit);
        self.samples.entry(self.position).or_default().extend_from_slice(&samples);
        Ok(samples)
    }

    fn run_whole(&self) -> Result<Finished, Fault> {
        let invocation = self.program.harness.once(self.id(), 1);
        let finished = self.checkout.run(&self.program.step_for(
            invocation,
            self.layout.clone(),
            self.padding,
        ))?;
        if finished.succeeded() {
            Ok(finished)
        } else {
            Err(Fault::Project(self.checkout.explain(&finished.account())))
        }
    }

    /// One whole process, as a sample.
    fn observe(&mut self) -> Result<Sample, Fault> {
        let (finished, seconds) = match self.whole_run.clone() {
            Some(shared) => (shared, 0.0),
            None => self.run_whole().map(|own| (own.clone(), own.wall.as_secs_f64()))?,
        };
        let observation =
            self.program.harness.observe(&finished, self.id()).map_err(Fault::Project)?;
        let is_time = observation.unit.seconds().is_some();
        let findings = self.findings.entry(self.position).or_default();
        findings.unit = Some(observation.unit);
        findings.metrics.push(observation.metrics);
        findings.gave_a_bound |= observation.is_a_bound;
        Ok(Sample {
            iterations: 1.0,
            // A harness that prints whole nanoseconds may print none.
            value: if is_time { observation.value.max(1e-9) } else { observation.value },
            seconds,
            cpu_seconds: finished.cpu.as_secs_f64(),
            peak_bytes: finished.peak_memory_bytes as f64,
            ..Sample::default()
        })
    }

    /// Tells the process to end. Both sides can be ending at once.
    pub fn hang_up(&self) {
        self.supervisor.hang_up();
    }

    /// Waits for that end. What the process printed counts for each benchmark that it ran.
    pub fn finish(&mut self) -> Result<(), Fault> {
        if !self.supervisor.is_live() {
            return Ok(());
        }
        let stdout = self.supervisor.finish()?;
        for (position, samples) in std::mem::take(&mut self.samples) {
            let later = &samples[samples.len() / 2..];
            let total = |of: fn(&Sample) -> f64| later.iter().map(of).sum::<f64>();
            let each = |of| total(of) / total(|sample| sample.iterations);
            let elapsed =
                each(|it| if it.claimed_seconds > 0.0 { it.claimed_seconds } else { it.seconds });
            let peak = samples[samples.len() - 1].peak_bytes as u64;
            let mut metrics = Metrics::measured(elapsed, each(|sample| sample.cpu_seconds), peak);
            metrics.add_printed(&stdout).map_err(Fault::Project)?;
            self.findings.entry(position).or_default().metrics.push(metrics);
        }
        Ok(())
    }

    /// Some samples of the benchmark at `position`, after a short warm-up.
    pub fn rough_samples(&mut self, position: usize, samples: usize) -> Result<Vec<Sample>, Fault> {
        const SAMPLE_SECONDS: f64 = 0.002;
        self.seek(position);
        self.arrive()?;
        let mut iterations = 1;
        if self.program.harness.is_paced() && self.run(None, 1, 1)?[0].seconds < 1.0 {
            while iterations < MAX_ITERATIONS
                && self.run(None, iterations, 1)?[0].seconds < SAMPLE_SECONDS
            {
                iterations *= 4;
            }
        }
        self.run(None, iterations, samples)
    }
}

/// Reached by a loop that the compiler removed.
pub const MAX_ITERATIONS: u64 = 1 << 26;
