//! The schedule against seeded fake machines.

use step_engineer::measure::{Comparison, Machine, Plan, Purpose};
use step_engineer::record::{Flag, Sides, Verdict};

use crate::fake_machine::{Conditions, FakeMachine, Work, default_plan};

const SEEDS: usize = 200;
const MICROSECOND: f64 = 1e-6;

fn idle() -> Conditions {
    Conditions { noise: 0.008, ..Conditions::default() }
}

fn changed_by(change: f64) -> Sides<Work> {
    Sides::new(Work::of(MICROSECOND), Work::of(MICROSECOND * (1.0 + change)))
}

fn comparisons(
    work: Sides<Work>,
    conditions: Conditions,
    rival_gain: Option<f64>,
) -> Vec<Comparison> {
    let compare = |seed| {
        FakeMachine::new(work, Conditions { seed, ..conditions })
            .compare(&default_plan(seed), rival_gain)
    };
    (0..SEEDS as u64).map(compare).collect()
}

/// In how many seeded comparisons `holds`.
fn count(work: Sides<Work>, conditions: Conditions, holds: impl Fn(&Comparison) -> bool) -> usize {
    comparisons(work, conditions, None).into_iter().filter(holds).count()
}

fn is(verdict: Verdict) -> impl Fn(&Comparison) -> bool {
    move |comparison| comparison.verdict == verdict
}

fn is_a_change(comparison: &Comparison) -> bool {
    matches!(comparison.verdict, Verdict::Improved | Verdict::Regressed)
}

#[test]
fn load_and_layout_are_not_taken_for_a_change() {
    let conditions = Conditions { alignment_cost: 0.4, bursts: 0.2, ..idle() };
    assert_eq!(count(changed_by(0.0), conditions, is_a_change), 0);
}

#[test]
fn the_order_of_functions_is_not_taken_for_a_change() {
    for order_cost in [0.03, 0.1] {
        let wrong = count(changed_by(0.0), Conditions { order_cost, ..idle() }, is_a_change);
        assert!(wrong <= SEEDS / 100, "{wrong} with {order_cost}");
    }
}

#[test]
fn an_unchanged_benchmark_is_called_so_despite_its_layout() {
    let conditions = Conditions { alignment_cost: 0.4, order_cost: 0.02, ..idle() };
    let right = count(changed_by(0.0), conditions, is(Verdict::Unchanged));
    assert!(right >= 195, "{right}");
}

#[test]
fn a_small_change_is_found_under_load_and_in_code_that_layout_sways() {
    let swayed = Conditions { alignment_cost: 0.4, order_cost: 0.02, ..idle() };
    for conditions in [Conditions { bursts: 0.1, ..idle() }, swayed] {
        let found = count(changed_by(0.05), conditions, is(Verdict::Regressed));
        assert!(found >= 190, "{found}");
    }
}

#[test]
fn a_large_gain_that_will_be_ranked_is_measured_to_within_the_threshold() {
    let precise = |rival_gain| {
        let conditions = Conditions { order_cost: 0.03, ..idle() };
        let all = comparisons(changed_by(-0.7), conditions, rival_gain);
        all.iter().filter(|it| it.change.half_width() <= 0.03 * 0.31).count()
    };
    let counts = [None, Some(0.9), Some(0.5)].map(precise);
    assert!(counts[0] < 100 && counts[1] < 100 && counts[2] >= 190, "{counts:?}");
}

#[test]
fn periodic_work_overrules_a_faster_typical_iteration() {
    for period in [10.0, 1e3, 3e3, 1e4, 5e4] {
        let batched = Work { periodic: (period, 0.5e-6 * period), ..Work::of(0.8 * MICROSECOND) };
        let is_right = |it: &Comparison| {
            it.verdict == Verdict::Regressed && (it.change.estimate - 0.3).abs() < 0.12
        };
        let right = count(Sides::new(Work::of(MICROSECOND), batched), idle(), is_right);
        assert!(right >= 195, "{right} with {period}");
    }
}

#[test]
fn a_change_to_periodic_work_is_found_when_that_is_nearly_all_the_work() {
    for period in [2e3, 8192.0, 3e4] {
        // The quick iterations change as much as the flush does, so a glance agrees by chance.
        let journal = |scale: f64| Work {
            periodic: (period, scale * 0.25e-6 * period),
            ..Work::of(scale * 2e-9)
        };
        let work = Sides::new(journal(1.0), journal(1.1));
        let found = count(work, idle(), is(Verdict::Regressed));
        assert!(found >= 190, "{found} with {period}");
    }
}

#[test]
fn a_cache_is_judged_once_it_is_full() {
    for entries in [1e3, 1e5] {
        let cached = Work { warm_up: (entries, 5.0 * MICROSECOND), ..Work::of(0.2 * MICROSECOND) };
        let plain = Work::of(MICROSECOND);
        assert_eq!(count(Sides::new(cached, plain), idle(), is(Verdict::Regressed)), SEEDS);
        assert_eq!(count(Sides::new(plain, cached), idle(), is(Verdict::Improved)), SEEDS);
    }
}

#[test]
fn a_slow_first_call_is_a_one_time_cost() {
    let lazy = Work { warm_up: (1.0, 0.3), ..Work::of(MICROSECOND) };
    let is_right = |it: &Comparison| {
        it.verdict == Verdict::Unchanged
            && it.flags == [Flag::OneTimeCost]
            && (it.resources.candidate.one_time_seconds - 0.3).abs() < 0.03
    };
    assert_eq!(count(Sides::new(Work::of(MICROSECOND), lazy), idle(), is_right), SEEDS);
}

#[test]
fn a_fixed_layout_widens_the_margin_and_says_so() {
    let conditions = Conditions { has_fixed_layout: true, alignment_cost: 0.07, ..idle() };
    assert_eq!(count(changed_by(0.0), conditions, is_a_change), 0);
    let says_so = |it: &Comparison| it.flags.contains(&Flag::FixedLayout);
    assert_eq!(count(changed_by(0.0), conditions, says_so), SEEDS);
    let quiet = Conditions { has_fixed_layout: true, ..idle() };
    assert!(count(changed_by(0.0), quiet, is(Verdict::Unchanged)) >= 195);
    assert_eq!(count(changed_by(0.3), conditions, is(Verdict::Regressed)), SEEDS);
}

#[test]
fn a_saving_that_the_clock_does_not_show_is_implausible() {
    let is_implausible = |it: &Comparison| it.is_implausible;
    assert_eq!(count(changed_by(-0.5), Conditions { lies: true, ..idle() }, is_implausible), SEEDS);
    assert_eq!(count(changed_by(-0.5), Conditions { bursts: 0.1, ..idle() }, is_implausible), 0);
}

#[test]
fn an_undecided_loss_says_that_it_may_be_slower() {
    let conditions = Conditions { order_cost: 0.5, ..idle() };
    let undecided = count(changed_by(0.2), conditions, is(Verdict::Inconclusive));
    let says_so = |it: &Comparison| it.flags.contains(&Flag::MayBeSlower);
    assert!(undecided > 50, "{undecided}");
    assert!(count(changed_by(0.2), conditions, says_so) >= undecided * 95 / 100);
}

#[test]
fn max_seconds_bounds_the_time_however_noisy_or_slow_the_benchmark() {
    for iteration_seconds in [MICROSECOND, 0.003, 0.05, 0.4] {
        let work = Sides::of(|_| Work::of(iteration_seconds));
        let mut machine = FakeMachine::new(work, Conditions { noise: 0.15, ..idle() });
        machine.compare(&Plan { max_seconds: 10.0, ..default_plan(1) }, None);
        let iterating = machine.now() - 0.004 * machine.starts as f64;
        assert!(iterating < 11.0, "{iterating} s with {iteration_seconds}");
    }
}

#[test]
fn slow_set_up_runs_a_bounded_number_of_times() {
    let conditions = Conditions { set_up_seconds: 30.0, noise: 0.15, ..idle() };
    let mut machine = FakeMachine::new(changed_by(0.0), conditions);
    machine.compare(&default_plan(1), None);
    assert!(machine.starts <= 9, "{}", machine.starts);
}

#[test]
fn a_cache_that_is_still_filling_does_not_stand_for_the_full_one() {
    // Filling it changes as much as a hit does, so a short run shows the right change by chance.
    let memo = |scale: f64| Work {
        warm_up: (1e5, scale * 5.0 * MICROSECOND),
        ..Work::of(scale * 0.2 * MICROSECOND)
    };
    let times_hits =
        |it: &Comparison| it.pairs.iter().all(|pair| pair.baseline < 0.3 * MICROSECOND);
    assert_eq!(count(Sides::new(memo(1.0), memo(1.1)), idle(), times_hits), SEEDS);
}

#[test]
fn a_small_change_is_found_after_a_long_warm_up() {
    let memo = |scale: f64| Work {
        warm_up: (6e4, 5.0 * MICROSECOND),
        ..Work::of(scale * 0.2 * MICROSECOND)
    };
    let found = count(Sides::new(memo(1.0), memo(1.05)), idle(), is(Verdict::Regressed));
    assert!(found >= 190, "{found}");
}

#[test]
fn an_accident_of_layout_is_not_blamed_on_an_earlier_benchmark() {
    let purposes = [Purpose::Timed { rival_gain: None }, Purpose::Brief];
    let is_swayed = |seed: &u64| {
        let conditions = Conditions { alignment_cost: 0.4, seed: *seed, ..idle() };
        let mut machine = FakeMachine::new(changed_by(0.0), conditions);
        machine.compare_all(&purposes, &default_plan(*seed)).iter().any(|it| it.is_swayed)
    };
    assert_eq!((0..SEEDS as u64).filter(is_swayed).count(), 0);
}

#[test]
fn quick_benchmarks_share_their_processes() {
    let mut machine = FakeMachine::new(changed_by(0.1), idle());
    let all = machine.compare_all(&[Purpose::Timed { rival_gain: None }; 20], &default_plan(1));
    assert_eq!(all.iter().filter(|it| it.verdict == Verdict::Regressed).count(), 20);
    let pairs: usize = all.iter().map(|it| it.pairs.len()).sum();
    assert!(machine.starts < pairs / 4, "{} for {pairs}", machine.starts);
}
