//! Finds the benchmarks that are not timed, and yet feel the change through an earlier one.
//!
//! A timed benchmark may leave state where no analysis follows it: in a captured variable, a file or
//! the allocator. The brief run after it then differs between the sides. So it does by an accident of
//! layout, but that stays when the timed benchmarks are left out.

use anyhow::Result;

use super::survey::Survey;
use super::trace::Trace;
use super::window::log_ratio;
use super::{Failed, Machine, Plan};

/// A brief run is suspect if it moves by this many regression thresholds.
const SUSPECT_THRESHOLDS: f64 = 2.0;
/// An accident is there each time, but noise may hide it.
const TRIES: usize = 3;

/// The logarithm of the least change that is suspect.
pub fn suspect_change(plan: &Plan) -> f64 {
    (SUSPECT_THRESHOLDS * plan.thresholds.regression).ln_1p()
}

/// Those of `suspects` that show their change only after a timed benchmark. `padding` is the survey's.
pub fn swayed(
    machine: &mut dyn Machine,
    mut suspects: Vec<(usize, &Survey)>,
    plan: &Plan,
    padding: usize,
) -> Result<Vec<usize>> {
    for _ in 0..TRIES {
        if suspects.is_empty() {
            break;
        }
        match still_suspect(machine, &suspects, plan, padding) {
            Ok(rest) => suspects = rest,
            // One of them cannot run without the benchmarks before it.
            Err(error) if error.is::<Failed>() => break,
            Err(error) => return Err(error),
        }
    }
    Ok(suspects.into_iter().map(|(benchmark, _)| benchmark).collect())
}

fn still_suspect<'a>(
    machine: &mut dyn Machine,
    suspects: &[(usize, &'a Survey)],
    plan: &Plan,
    padding: usize,
) -> Result<Vec<(usize, &'a Survey)>> {
    machine.start(0, padding)?;
    let mut rest = Vec::new();
    for &(benchmark, survey) in suspects {
        let arrival = machine.enter(benchmark)?;
        let trace = Trace::to_depth(machine, arrival, survey.steady, plan.seed)?;
        let alone = log_ratio(trace.figures(survey.steady));
        if (survey.change() - alone).abs() > suspect_change(plan) * 2.0 / 3.0 {
            rest.push((benchmark, survey));
        }
    }
    machine.stop()?;
    Ok(rest)
}
