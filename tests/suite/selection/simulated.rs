//! A crate with any number of `#[bench]` functions, whose times are numbers in its library.
//!
//! Real timings cannot show a change of 2% on a busy machine within seconds. So the benchmarks run
//! on the clock of `simulated_clock.rs`, which no load disturbs. They sleep, and use little CPU.

use super::fixture::grant_outside;
use crate::provider::scripted::Turn;
use crate::support::{MANIFEST, Project};

const CLOCK: &str = include_str!("simulated_clock.rs");

/// What each benchmark costs on the baseline, in nanoseconds.
pub(super) const BASE: u64 = 10_000;

/// `count` benchmarks at [`BASE`], named `b00` and so on, each with this much `noise`.
pub(super) fn suite(count: usize, noise: f64) -> Project {
    let project = Project::empty();
    // A table of costs is nothing but a shortcut, so the rules against shortcuts are off.
    let job = format!(
        "allow = ['benchmark-only', 'benchmark-input', 'memoization']
        behaviour = 'checks'
        checks = [{{ name = 'none', argv = ['true'] }}]
        benchmark.max_seconds = 120
        {}\n",
        grant_outside(&project)
    );
    let bodies: Vec<_> =
        (0..count).map(|n| format!("spend(bencher, demo::COSTS[{n}], {noise:?})")).collect();
    project
        .write("Cargo.toml", format!("{MANIFEST}[lib]\nbench = false\n"))
        .write("step.toml", job)
        .write("src/lib.rs", library(&vec![BASE; count]))
        .write("benches/suite.rs", bench_target(&bodies));
    project
}

/// A bench target with one function for each of `bodies`, which should call `spend`.
pub(super) fn bench_target(bodies: &[String]) -> String {
    let function = |(n, body)| {
        format!("#[bench]\nfn b{n:02}(bencher: &mut test::Bencher) {{\n    {body}\n}}\n")
    };
    CLOCK.to_owned() + &bodies.iter().enumerate().map(function).collect::<String>()
}

pub(super) fn library(costs: &[u64]) -> String {
    format!("#[rustfmt::skip]\n{}\n", table(costs))
}

/// The one line in which two of these libraries differ.
pub(super) fn table(costs: &[u64]) -> String {
    format!("pub const COSTS: [u64; {}] = {costs:?};", costs.len())
}

pub(super) fn propose_costs(costs: &[u64]) -> Turn {
    Turn::write_and_evaluate("src/lib.rs", &library(costs))
}
