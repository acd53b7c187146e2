//! A seeded fake machine whose benchmarks have a known cost.

use anyhow::Result;
use step_engineer::measure::{
    self, Arrival, Comparison, LAYOUTS_PER_BLOCK, Machine, Nature, Plan, Purpose, Sample,
};
use step_engineer::record::{Side, Sides};
use step_engineer::stats::Thresholds;

const START_SECONDS: f64 = 0.004;

/// What one side does. Times are in seconds.
#[derive(Clone, Copy, Default)]
pub struct Work {
    /// Of every iteration.
    pub steady: f64,
    /// What each of so many first iterations costs besides, as it fills a table.
    pub warm_up: (f64, f64),
    /// What one iteration in so many costs besides.
    pub periodic: (f64, f64),
}

impl Work {
    pub fn of(steady: f64) -> Self {
        Self { steady, ..Self::default() }
    }

    fn seconds_up_to(self, iterations: f64) -> f64 {
        let (cold, cold_seconds) = self.warm_up;
        let (period, periodic_seconds) = self.periodic;
        iterations * self.steady
            + iterations.min(cold) * cold_seconds
            + (iterations / period.max(1.0)).floor() * periodic_seconds
    }
}

#[derive(Clone, Copy, Default)]
pub struct Conditions {
    /// The standard deviation of one process's speed, and of one sample's.
    pub noise: f64,
    /// The share of processes that a burst of load slows, by up to a half.
    pub bursts: f64,
    /// What the worst of four alignments costs.
    pub alignment_cost: f64,
    /// The standard deviation of what an order of functions costs.
    pub order_cost: f64,
    pub has_fixed_layout: bool,
    pub set_up_seconds: f64,
    /// The candidate takes the baseline's time, whatever it claims.
    pub lies: bool,
    pub seed: u64,
}

#[derive(Clone, Copy, Default)]
struct Process {
    iterations: f64,
    slowness: f64,
}

pub struct FakeMachine {
    work: Sides<Work>,
    conditions: Conditions,
    processes: Sides<Process>,
    random: fastrand::Rng,
    clock: f64,
    pub starts: usize,
}

fn normal(random: &mut fastrand::Rng) -> f64 {
    (0..12).map(|_| random.f64()).sum::<f64>() - 6.0
}

pub fn default_plan(seed: u64) -> Plan {
    Plan {
        thresholds: Thresholds { improvement: 0.03, regression: 0.03, higher_is_better: false },
        suite_size: 1,
        min_pairs: 3,
        max_seconds: 10.0,
        shares_processes: true,
        seed,
    }
}

impl FakeMachine {
    pub fn new(work: Sides<Work>, conditions: Conditions) -> Self {
        let random = fastrand::Rng::with_seed(conditions.seed);
        Self { work, conditions, processes: Sides::default(), random, clock: 0.0, starts: 0 }
    }

    pub fn compare(&mut self, plan: &Plan, rival_gain: Option<f64>) -> Comparison {
        self.compare_all(&[Purpose::Timed { rival_gain }], plan).remove(0)
    }

    /// For a target whose benchmarks all do the same work.
    pub fn compare_all(&mut self, purposes: &[Purpose], plan: &Plan) -> Vec<Comparison> {
        let mut found = Vec::new();
        measure::compare(self, purposes, plan, &mut |_, outcome| {
            found.push(outcome?);
            Ok(std::ops::ControlFlow::Continue(()))
        })
        .unwrap();
        found
    }

    /// The same in every process that has this layout.
    fn layout_cost(&self, layout: usize, side: Side) -> f64 {
        let Conditions { alignment_cost, order_cost, has_fixed_layout, seed, .. } = self.conditions;
        let layout = if has_fixed_layout { 0 } else { layout };
        let stream = (layout / LAYOUTS_PER_BLOCK * 2 + side as usize) as u64;
        let mut order =
            fastrand::Rng::with_seed(seed << 32 ^ stream.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let is_misaligned = (layout + order.usize(..4)).is_multiple_of(4);
        (order_cost * normal(&mut order)).exp() * (1.0 + alignment_cost * f64::from(is_misaligned))
    }

    fn sample(&mut self, side: Side, iterations: f64) -> Sample {
        let Process { iterations: before, slowness } = *self.processes.on(side);
        let after = before + iterations;
        self.processes.on_mut(side).iterations = after;
        let slowness = slowness * (self.conditions.noise * normal(&mut self.random)).exp();
        let cost =
            |work: &Work| slowness * (work.seconds_up_to(after) - work.seconds_up_to(before));
        let work = self.work.on(side);
        let claimed = cost(work);
        let seconds = if self.conditions.lies { cost(&self.work.baseline) } else { claimed };
        self.clock += seconds;
        let filled = after.min(work.warm_up.0);
        Sample {
            iterations,
            value: claimed,
            claimed_seconds: claimed,
            seconds,
            seen_seconds: seconds,
            cpu_seconds: seconds,
            peak_bytes: filled * 64.0,
            faults: (filled / 64.0).floor(),
            ..Sample::default()
        }
    }
}

impl Machine for FakeMachine {
    fn nature(&self) -> Nature {
        Nature {
            is_cost: true,
            can_settle: true,
            max_iterations: 1 << 32,
            varies_layout: !self.conditions.has_fixed_layout,
            is_native: true,
        }
    }

    fn prepare(&mut self, _: &[usize]) -> Result<()> {
        Ok(())
    }

    fn start(&mut self, layout: usize, _: usize) -> Result<()> {
        let Conditions { noise, bursts, .. } = self.conditions;
        for side in [Side::Baseline, Side::Candidate] {
            let burst = if self.random.f64() < bursts { self.random.f64() / 2.0 } else { 0.0 };
            let luck = 1.0 + noise * normal(&mut self.random) + burst;
            let slowness = self.layout_cost(layout, side) * luck;
            *self.processes.on_mut(side) = Process { iterations: 0.0, slowness };
        }
        self.starts += 1;
        self.clock += START_SECONDS;
        Ok(())
    }

    fn enter(&mut self, _: usize) -> Result<Sides<Arrival>> {
        let passing_seconds = self.conditions.set_up_seconds;
        self.clock += passing_seconds;
        Ok(Sides::of(|_| Arrival { passing_seconds, ..Arrival::default() }))
    }

    fn run(&mut self, side: Side, iterations: u64, samples: usize) -> Result<Vec<Sample>> {
        Ok((0..samples).map(|_| self.sample(side, iterations as f64)).collect())
    }

    fn stop(&mut self) -> Result<()> {
        Ok(())
    }

    fn now(&self) -> f64 {
        self.clock
    }
}
