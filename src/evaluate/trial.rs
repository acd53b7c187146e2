//! Tries benchmarks that a model wrote, before a search relies on them.

use anyhow::Result;

use super::coverage::Coverage;
use super::{Baseline, Runner};
use crate::checkout::Role;
use crate::failure::Fault;
use crate::guard::Counts;
use crate::measure::Sample;
use crate::record::BenchmarkId;

const COUNT: std::ops::RangeInclusive<usize> = 3..=12;
const NANOSECONDS: std::ops::RangeInclusive<f64> = 20.0..=2e7;
/// The slowest must take this many times the fastest, as inputs of several sizes do.
const LEAST_SPREAD: f64 = 4.0;
const PROCESSES: usize = 4;
/// A busy machine slows a process down, so only the two fastest must agree.
const MOST_DISAGREEMENT: f64 = 1.2;

/// What is wrong with the suite of `baseline`, in words for its author. It gets counters in the folder of `role`.
pub fn objections(baseline: &Baseline, role: Role) -> Result<Vec<String>> {
    let count = baseline.suite.benchmarks().count();
    if !COUNT.contains(&count) {
        return Ok(vec![format!(
            "it has {count} benchmarks; write {} to {}",
            COUNT.start(),
            COUNT.end()
        )]);
    }
    let mut objections = match Fault::tolerate(timing_objections(baseline))? {
        Ok(objections) => objections,
        Err(why) => return Ok(vec![format!("a benchmark {why}")]),
    };
    let (_building, coverage) = (baseline.setup.wait_to_build()?, Coverage::new(&baseline.setup)?);
    let counted = coverage.of_baseline(baseline, role, baseline.checkout.tree)?;
    for (program, id) in counted.suite.benchmarks() {
        let work = coverage.benchmark(&counted, BenchmarkId { target: &program.target, id }, 4);
        let own = |counts: &Counts| {
            let paths = baseline.suite.library_sources.iter().filter_map(|path| path.to_str());
            paths.map(|path| counts.total_within(path, 0..=usize::MAX)).sum::<u128>()
        };
        if !Fault::tolerate(work)?.is_ok_and(|work| work.grows_in(own)) {
            objections.push(format!("`{id}` runs none of the library's code in its timed closure"));
        }
    }
    Ok(objections)
}

fn timing_objections(baseline: &Baseline) -> Result<Vec<String>, Fault> {
    let _alone = baseline.setup.start_measuring("the new benchmarks")?;
    let (mut objections, mut figures) = (Vec::new(), Vec::new());
    for (program, id) in baseline.suite.benchmarks() {
        let mut times = Vec::new();
        for _ in 0..PROCESSES {
            let mut runner = Runner::new(program, &baseline.checkout);
            runner.start(None, 0)?;
            let samples = runner.rough_samples(program.position(id).unwrap_or_default(), 8)?;
            let fastest = |half: &[Sample]| half.iter().map(Sample::rate).fold(f64::MAX, f64::min);
            times.push([fastest(&samples[..4]), fastest(&samples[4..])]);
        }
        let [early, late] = [0, 1].map(|half| {
            let mut all = Vec::from_iter(times.iter().map(|time| time[half]));
            all.sort_by(f64::total_cmp);
            all
        });
        let is_near = |a: f64, b: f64| a.max(b) <= MOST_DISAGREEMENT * a.min(b);
        if !NANOSECONDS.contains(&late[0]) {
            objections.push(format!("`{id}` takes {:.0} ns; aim for 100 ns to 1 ms", late[0]));
        } else if !is_near(late[0], late[1]) || !is_near(early[0], late[0]) {
            objections.push(format!("`{id}` is unsteady; give each iteration the same work"));
        }
        figures.push(late[0]);
    }
    figures.sort_by(f64::total_cmp);
    if figures[figures.len() - 1] < LEAST_SPREAD * figures[0] {
        objections.push("all take about the same time; use inputs of several sizes".to_owned());
    }
    Ok(objections)
}
