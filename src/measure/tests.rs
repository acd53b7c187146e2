//! The schedule against seeded fake machines.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;

use super::*;
use crate::record::{Flag, Verdict};
use crate::stats::Thresholds;

#[derive(Clone, Default)]
struct Machine {
    /// The candidate's true change.
    change: f64,
    /// A further change that only long runs see.
    occasional: f64,
    /// What the worst of four alignments costs.
    alignment_cost: f64,
    /// The share of processes that a burst of load hits.
    bursts: f64,
    fixed_layout: bool,
    /// The candidate's process takes the baseline's time, whatever it claims.
    lies: bool,
    rival_gain: Option<f64>,
    seed: u64,
    order: Vec<Side>,
}

impl Sampler for Machine {
    fn nature(&self) -> Nature {
        Nature {
            is_time: true,
            varies_layout: !self.fixed_layout,
            is_native: true,
            has_long_runs: true,
        }
    }

    fn prepare(&mut self, _: Range<usize>) -> Result<()> {
        Ok(())
    }

    fn sample(&mut self, draw: Draw) -> Result<Reading> {
        self.order.push(draw.side);
        let random = |stream: u64| {
            fastrand::Rng::with_seed(self.seed << 32 ^ stream.wrapping_mul(0x9e37_79b9_7f4a_7c15))
        };
        let layout = if self.fixed_layout { 0 } else { draw.layout };
        let offset =
            random((layout / LAYOUTS_PER_BLOCK * 2 + draw.side as usize) as u64).usize(..4);
        let mut noise = random(1_000_000 + self.order.len() as u64);
        let mut value = 1.0 + 0.02 * (noise.f64() + noise.f64() - 1.0);
        value *= if (layout + offset).is_multiple_of(4) { 1.0 + self.alignment_cost } else { 1.0 };
        value *= if noise.f64() < self.bursts { 1.0 + noise.f64() } else { 1.0 };
        let unchanged = value;
        if draw.side == Side::Candidate {
            value *=
                1.0 + self.change + if draw.length == Length::Long { self.occasional } else { 0.0 };
        }
        let taken = if self.lies { unchanged } else { value };
        Ok(Reading {
            value,
            claimed_seconds: value,
            wall_seconds: taken * 1.1,
            cpu_seconds: taken * 1.1,
        })
    }

    fn elapsed(&self) -> Duration {
        Duration::from_millis(30) * self.order.len() as u32
    }
}

fn run(machine: &mut Machine) -> Comparison {
    let thresholds = Thresholds { improvement: 0.03, regression: 0.03, higher_is_better: false };
    let plan = Plan {
        thresholds,
        suite_size: 1,
        min_pairs: 3,
        time_limit: Duration::from_secs(10),
        seed: machine.seed,
        rival_gain: machine.rival_gain,
    };
    compare(machine, &plan).unwrap()
}

/// In how many of 200 seeded comparisons `holds`.
fn count(machine: Machine, holds: impl Fn(Comparison) -> bool) -> usize {
    (0..200).filter(|&seed| holds(run(&mut Machine { seed, ..machine.clone() }))).count()
}

fn is_a_change(comparison: Comparison) -> bool {
    matches!(comparison.verdict, Verdict::Improved | Verdict::Regressed)
}

#[test]
fn load_and_layout_are_not_taken_for_a_change() {
    assert_eq!(
        count(Machine { alignment_cost: 0.4, bursts: 0.2, ..Machine::default() }, is_a_change),
        0
    );
}

#[test]
fn an_unchanged_benchmark_is_called_so_despite_its_layout() {
    assert!(
        count(Machine { alignment_cost: 0.4, ..Machine::default() }, |result| result.verdict
            == Verdict::Unchanged)
            >= 195
    );
}

#[test]
fn a_small_change_is_found_under_load() {
    assert!(
        count(Machine { change: 0.05, bursts: 0.1, ..Machine::default() }, |result| result.verdict
            == Verdict::Regressed)
            >= 185
    );
}

#[test]
fn a_change_is_found_in_code_that_layout_sways() {
    let machine = Machine { change: -0.15, alignment_cost: 0.4, ..Machine::default() };
    assert!(count(machine, |result| result.verdict == Verdict::Improved) >= 195);
}

#[test]
fn a_large_gain_that_will_be_ranked_is_measured_to_within_the_threshold() {
    let is_precise = |result: Comparison| result.change.half_width() <= 0.03 * 0.31;
    for (alignment_cost, bursts) in [(0.1, 0.0), (0.0, 0.1)] {
        let machine = Machine { change: -0.7, alignment_cost, bursts, ..Machine::default() };
        assert!(count(machine.clone(), is_precise) < 100);
        assert!(count(Machine { rival_gain: Some(0.9), ..machine.clone() }, is_precise) < 100);
        assert!(count(Machine { rival_gain: Some(0.5), ..machine }, is_precise) >= 195);
    }
}

#[test]
fn occasional_work_overrules_a_faster_typical_iteration() {
    let machine = Machine { change: -0.2, occasional: 0.5, ..Machine::default() };
    assert_eq!(
        count(machine, |result| result.verdict == Verdict::Regressed
            && result.flags == [Flag::OccasionalWork]),
        200
    );
}

#[test]
fn a_fixed_layout_widens_the_margin_and_says_so() {
    let machine = Machine { fixed_layout: true, alignment_cost: 0.07, ..Machine::default() };
    assert_eq!(count(machine.clone(), is_a_change), 0);
    assert_eq!(count(machine, |result| result.flags.contains(&Flag::FixedLayout)), 200);
}

#[test]
fn a_saving_that_the_clock_does_not_show_is_implausible() {
    assert_eq!(
        count(Machine { change: -0.5, lies: true, ..Machine::default() }, |result| result
            .implausible),
        200
    );
    assert_eq!(
        count(Machine { change: -0.5, bursts: 0.1, ..Machine::default() }, |result| result
            .implausible),
        0
    );
}

#[test]
fn the_sides_interleave_and_a_change_is_judged_on_new_layouts() {
    let mut machine = Machine { change: 0.5, ..Machine::default() };
    let result = run(&mut machine);
    assert!(machine.order.chunks(2).all(|pair| pair[0] != pair[1]));
    assert!(result.pairs.iter().all(|pair| pair.layout >= 2 * LAYOUTS_PER_BLOCK));
}
