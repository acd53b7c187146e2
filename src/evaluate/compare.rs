//! Compares two suites, benchmark by benchmark.

use std::time::Instant;

use anyhow::anyhow;

use super::evidence::Stop;
use super::pair::{Measured, Pairing};
use super::sampler::{self, SampleFailed};
use super::{Baseline, Program, Suite};
use crate::checkout::Checkout;
use crate::job::{Benchmark, Job};
use crate::measure::Side;
use crate::note::Note;
use crate::record::{
    BenchmarkResult, Evaluation, EventKind, RejectionKind, Sides, Timings, Unmeasured, Why,
};
use crate::stats::Thresholds;
use crate::units::counted;

/// How one comparison is made.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub thresholds: Thresholds,
    pub layout_seed: u32,
    /// The benchmarks to beat, if gains are to be measured precisely.
    pub rivals: Option<&'a [BenchmarkResult]>,
    /// Whether it decides the run. Each benchmark is then recorded as it ends, and so outlives an interrupt.
    pub is_deciding: bool,
}

impl Terms<'_> {
    /// The job's thresholds, on layouts that nothing has been timed in.
    pub fn deciding(job: &Job) -> Self {
        let (thresholds, layout_seed) = (Thresholds::of(job), fastrand::u32(..));
        Self { thresholds, layout_seed, rivals: None, is_deciding: true }
    }
}

/// Measures every benchmark that both sides have. `suite` was built in `candidate`.
pub fn compare(
    baseline: &Baseline,
    candidate: &Checkout,
    suite: &Suite,
    benchmark: &Benchmark,
    terms: Terms,
) -> Result<Evaluation, Stop> {
    let (setup, shard) = (&baseline.setup, baseline.standard.shard());
    let mut found = Evaluation::default().then(Ok(one_sided(baseline, suite)))?;
    let all = Vec::from_iter(baseline.suite.benchmarks());
    let own: Vec<_> = match shard {
        Some(shard) => all.iter().skip(shard.index - 1).step_by(shard.count).collect(),
        None => all.iter().collect(),
    };
    let unchanged = baseline.checkout.until(candidate.deadline);
    let pairing = Pairing {
        baseline,
        checkouts: Sides::new(&unchanged, candidate),
        changed: &setup.slot.trees()?.changed(baseline.checkout.tree, candidate.tree)?,
        benchmark,
        suite_size: all.len(),
        terms,
    };
    let _alone = setup
        .start_measuring(&format!("{} in interleaved pairs", counted(own.len(), "benchmark")))?;
    let (started, mut runs) = (Instant::now(), Vec::new());
    for (done, (program, id)) in (0..).zip(&own) {
        setup.events.emit(EventKind::Progress {
            task: id.to_string(),
            done,
            total: own.len() as u64,
        });
        let (part, metrics) = judge(&pairing, program, suite, id)?;
        runs.extend(metrics);
        found = found.join(part);
        if found.rejection.is_some() {
            break;
        }
    }
    if found.benchmarks.is_empty() && found.rejection.is_none() && shard.is_none() {
        return Err(why_nothing_was_measured(baseline, &found.unmeasured).into());
    }
    let constraints = sampler::hold(&runs, &setup.job.constraints).unwrap_or_default();
    let timings =
        Timings { measure_seconds: started.elapsed().as_secs_f64(), ..Timings::default() };
    Ok(Evaluation { constraints, timings, ..found })
}

/// The evidence from one benchmark, and the metrics of the candidate's runs of it.
fn judge(
    pairing: &Pairing,
    program: &Program,
    suite: &Suite,
    id: &str,
) -> anyhow::Result<(Evaluation, Vec<crate::harness::Metrics>)> {
    let (setup, standard) = (&pairing.baseline.setup, pairing.baseline.standard);
    let reject = |message| Evaluation::rejected(RejectionKind::Measurement, message);
    let unmeasured = |why, detail: &str| Evaluation {
        unmeasured: vec![Unmeasured::new(&program.target, id, why, detail)],
        ..Evaluation::default()
    };
    let Some(other) = suite.program(&program.target).filter(|it| it.ids.iter().any(|it| it == id))
    else {
        let removed = unmeasured(Why::Removed, "the change removes it");
        let gone = format!("the benchmark `{id}` is gone");
        return Ok((
            if standard.is_strict() { removed.join(reject(gone)) } else { removed },
            Vec::new(),
        ));
    };
    let Measured { result, metrics, constraints, is_implausible } =
        match pairing.measure(id, Sides::new(program, other)) {
            Ok(measured) => measured,
            Err(error) => {
                let failed = error.downcast::<SampleFailed>()?;
                let part = match failed.side {
                    Side::Baseline => unmeasured(Why::BrokenOnBaseline, &failed.message),
                    Side::Candidate => reject(format!("the benchmark `{id}` {failed}")),
                };
                return Ok((part, Vec::new()));
            }
        };
    if pairing.terms.is_deciding {
        setup
            .events
            .emit(EventKind::BenchmarkMeasured { benchmark: result.without_pairs().into() });
    }
    let mut found = Evaluation::measured(vec![result]);
    if is_implausible {
        let note = Note::ImplausibleSaving { benchmark: id.to_owned() };
        if standard.is_strict() {
            found = found.join(reject(note.to_string()));
        } else {
            note.tell(setup.events);
        }
    }
    if let Some(limit) = constraints.iter().find(|limit| !limit.satisfied) {
        let message = format!(
            "the constraint `{}` is broken: one run gave {}",
            limit.description, limit.worst
        );
        found = found.join(Evaluation::rejected(RejectionKind::Constraint, message));
    }
    Ok((found, metrics))
}

/// The targets and benchmarks that one side lacks or cannot list.
fn one_sided(baseline: &Baseline, new: &Suite) -> Evaluation {
    let old = &baseline.suite;
    let was_broken = |target: &String| old.broken.iter().any(|(broken, _)| broken == target);
    let verdict = match new.broken.iter().find(|(target, _)| !was_broken(target)) {
        Some((target, why)) => Evaluation::rejected(
            RejectionKind::Measurement,
            format!("the bench target {target} {why}"),
        ),
        None => Evaluation::default(),
    };
    if !baseline.standard.is_first_shard() {
        return verdict;
    }
    let mut unmeasured = old.skipped.clone();
    for (target, why) in &old.broken {
        unmeasured.push(Unmeasured::whole_target(target, Why::BrokenOnBaseline, why));
    }
    for (Program { target, .. }, id) in new.benchmarks() {
        if !was_broken(target) && !old.program(target).is_some_and(|known| known.ids.contains(id)) {
            unmeasured.push(Unmeasured::new(
                target,
                id,
                Why::Added,
                "the baseline does not have it",
            ));
        }
    }
    Evaluation { unmeasured, ..verdict }
}

fn why_nothing_was_measured(baseline: &Baseline, unmeasured: &[Unmeasured]) -> anyhow::Error {
    let Some(Unmeasured { id, detail, .. }) = unmeasured.iter().find(|it| it.failed_on_baseline())
    else {
        return anyhow!("nothing was measured: the change removes or renames every benchmark");
    };
    let (summary, output) = detail.split_once('\n').unwrap_or((detail, ""));
    let what = format!("the benchmark `{id}` fails on the baseline: it {summary}");
    baseline.broken(&what, &baseline.suite.command, output)
}
