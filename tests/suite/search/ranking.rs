//! Which scripted candidate becomes the best, in large suites on noisy fake machines.

use step_engineer::search::{Edits, ScriptedProposer};

use super::scripted_lab::{LIB, ScriptedLab, source};
use crate::fake_machine::Conditions;

const SEEDS: u64 = 40;
const IDLE: (f64, f64) = (0.005, 0.0);
const BUSY: (f64, f64) = (0.02, 0.1);

/// A candidate with this cost on the first benchmark, and `others` on the next ones.
fn candidate(first: u32, others: &[f64]) -> Edits {
    let line = |(number, cost)| format!("pub const COST_{number}: f64 = {cost:?};\n");
    let text = source(first) + &(1..).zip(others).map(line).collect::<String>();
    Edits::from([(LIB.to_owned(), text.into_bytes())])
}

/// In how many seeded searches the last of `candidates` ends as the best.
fn times_best(benchmarks: usize, (noise, bursts): (f64, f64), candidates: &[Edits]) -> u64 {
    let is_best = |seed: &u64| {
        let machine = Conditions { noise, bursts, seed: *seed, ..Conditions::default() };
        let lab = ScriptedLab { benchmarks, machine, ..ScriptedLab::new() };
        let outcome = lab.search(&ScriptedProposer { candidates: candidates.to_vec() }).unwrap();
        outcome.best.map(|best| best.edits).as_ref() == candidates.last()
    };
    (0..SEEDS).filter(is_best).count() as u64
}

#[test]
fn one_gain_beside_nine_small_losses_is_never_the_best() {
    for machine in [IDLE, BUSY] {
        assert_eq!(times_best(10, machine, &[candidate(96, &[102.0; 9])]), 0);
    }
}

#[test]
fn a_second_win_is_kept_in_a_suite_of_any_size() {
    let candidates = [candidate(70, &[]), candidate(70, &[93.0])];
    for (benchmarks, machine) in [(2, IDLE), (40, IDLE), (200, IDLE), (40, BUSY)] {
        let kept = times_best(benchmarks, machine, &candidates);
        assert!(kept >= SEEDS * 95 / 100, "{kept} of {SEEDS}, with {benchmarks} on {machine:?}");
    }
}

#[test]
fn noise_does_not_replace_the_best() {
    let candidates = [candidate(70, &[]), candidate(70, &[100.0])];
    for machine in [IDLE, BUSY] {
        assert!(times_best(40, machine, &candidates) <= 1);
    }
}

#[test]
fn a_new_win_does_not_pay_for_a_larger_one_that_is_given_up() {
    assert_eq!(times_best(40, BUSY, &[candidate(70, &[]), candidate(100, &[90.0])]), 0);
}
