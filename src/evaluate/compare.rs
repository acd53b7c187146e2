//! Compares two suites, benchmark by benchmark.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::time::Instant;

use anyhow::anyhow;

use super::evidence::Stop;
use super::pairing::{Measured, Pairing, Target};
use super::{Baseline, Program, Suite, constraints, inputs};
use crate::checkout::Checkout;
use crate::job::{Benchmark, Job};
use crate::measure::Failed;
use crate::note::Note;
use crate::record::{
    BenchmarkId, BenchmarkResult, Evaluation, EventKind, Flag, RejectionKind, Side, Sides, Timings,
    Unmeasured, Verdict, Why,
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
    /// Whether an undecided benchmark that may be slower keeps the suite from being `improved`.
    pub doubt_blocks: bool,
    /// How many benchmarks share the error rate, if a suite is compared in parts.
    pub suite_size: Option<usize>,
    /// Leaves every other benchmark out.
    pub only: Option<BenchmarkId<'a>>,
}

impl Terms<'_> {
    /// The job's thresholds, on layouts that nothing has been timed in.
    pub fn deciding(job: &Job) -> Self {
        let (thresholds, layout_seed) = (Thresholds::of(job), fastrand::u32(..));
        Self {
            thresholds,
            layout_seed,
            rivals: None,
            is_deciding: true,
            doubt_blocks: true,
            suite_size: None,
            only: None,
        }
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
    let unchanged = baseline.checkout.until(candidate.deadline);
    let pairing = Pairing {
        baseline,
        checkouts: Sides::new(&unchanged, candidate),
        changed: &setup.slot.trees()?.changed(baseline.checkout.tree, candidate.tree)?,
        benchmark,
        suite_size: terms.suite_size.unwrap_or_else(|| baseline.suite.benchmarks().count()),
        terms,
    };
    let targets = targets(&pairing, suite);
    let mut found = Evaluation::default().then(Ok(one_sided(baseline, suite, &targets)))?;
    let total: usize = targets.iter().map(|target| target.own.len()).sum();
    let _alone =
        setup.start_measuring(&format!("{} in interleaved pairs", counted(total, "benchmark")))?;
    let (started, mut runs, mut done) = (Instant::now(), Vec::new(), 0);
    for target in targets.iter().filter(|target| !target.own.is_empty()) {
        let name = &target.programs.baseline.target;
        let progress = |done| EventKind::Progress { task: name.clone(), done, total: total as u64 };
        setup.events.emit(progress(done));
        pairing.measure(target, &mut |id, outcome| {
            runs.extend(outcome.iter().flat_map(|measured| measured.metrics.clone()));
            found = std::mem::take(&mut found).join(judge(&pairing, name, id, outcome));
            done += 1;
            setup.events.emit(progress(done));
            if found.rejection.is_some() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        if found.rejection.is_some() {
            break;
        }
    }
    if found.benchmarks.is_empty() && found.rejection.is_none() && shard.is_none() {
        return Err(why_nothing_was_measured(baseline, &found.unmeasured).into());
    }
    let constraints = constraints::hold(&runs, &setup.job.constraints).unwrap_or_default();
    let timings =
        Timings { measure_seconds: started.elapsed().as_secs_f64(), ..Timings::default() };
    Ok(Evaluation { constraints, timings, ..found })
}

/// The targets that both sides have, with their benchmarks matched.
fn targets<'a>(pairing: &Pairing<'a>, new: &'a Suite) -> Vec<Target<'a>> {
    let shard = pairing.baseline.standard.shard();
    let (mut targets, mut number) = (Vec::new(), 0);
    for old in &pairing.baseline.suite.programs {
        let Some(new) = new.program(&old.target) else { continue };
        let programs = Sides::new(old, new);
        let is_same_source = !inputs::source_changed(pairing.changed, programs, pairing.checkouts);
        let position = |id: &String| {
            let here = old.position(id)?;
            // The same source gives another id only if the id differs in each process.
            let is_unstable = is_same_source
                && old.listed.len() == new.listed.len()
                && !old.listed.contains(&new.listed[here]);
            Some(Sides::new(here, new.position(id).or(is_unstable.then_some(here))?))
        };
        let positions = Vec::from_iter(old.ids.iter().filter_map(position));
        let mut own = BTreeSet::new();
        for position in &positions {
            let key = BenchmarkId { target: &old.target, id: &old.listed[position.baseline] };
            if shard.is_none_or(|shard| number % shard.count + 1 == shard.index)
                && pairing.terms.only.is_none_or(|only| only == key)
            {
                own.insert(key.id);
            }
            number += 1;
        }
        targets.push(Target { programs, positions, own });
    }
    targets
}

/// The evidence from one benchmark.
fn judge(
    pairing: &Pairing,
    target: &str,
    id: &str,
    outcome: Result<Measured, Failed>,
) -> Evaluation {
    let (setup, standard) = (&pairing.baseline.setup, pairing.baseline.standard);
    let reject = |message| Evaluation::rejected(RejectionKind::Measurement, message);
    let Measured { mut result, constraints, is_implausible, .. } = match outcome {
        Ok(measured) => measured,
        Err(Failed { side: Side::Baseline, message }) => {
            let unmeasured = vec![Unmeasured::new(target, id, Why::BrokenOnBaseline, &message)];
            return Evaluation { unmeasured, ..Evaluation::default() };
        }
        Err(failed) => return reject(format!("the benchmark `{id}` {failed}")),
    };
    let mut unrelated = pairing.baseline.unrelated.get().into_iter().flatten();
    if result.verdict == Verdict::Unchanged && unrelated.any(|it| (&*it.0, &*it.1) == (target, id))
    {
        result.flags.push(Flag::Unrelated);
    }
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
    found
}

/// The targets and benchmarks that one side lacks or cannot list.
fn one_sided(baseline: &Baseline, new: &Suite, targets: &[Target]) -> Evaluation {
    let old = &baseline.suite;
    let reject = |message| Evaluation::rejected(RejectionKind::Measurement, message);
    let was_broken = |target: &String| old.broken.iter().any(|(broken, _)| broken == target);
    let mut verdict = match new.broken.iter().find(|(target, _)| !was_broken(target)) {
        Some((target, why)) => reject(format!("the bench target {target} {why}")),
        None => Evaluation::default(),
    };
    if !baseline.standard.is_first_shard() {
        return verdict;
    }
    let mut unmeasured = old.skipped.clone();
    for (target, why) in &old.broken {
        unmeasured.push(Unmeasured::whole_target(target, Why::BrokenOnBaseline, why));
    }
    let is_matched = |side, program: &Program, id: &String| {
        let target =
            targets.iter().find(|target| target.programs.baseline.target == program.target);
        target.is_some_and(|it| it.positions.iter().any(|at| program.listed[*at.on(side)] == *id))
    };
    for (program, id) in old.benchmarks().filter(|(it, id)| !is_matched(Side::Baseline, it, id)) {
        unmeasured.push(Unmeasured::new(
            &program.target,
            id,
            Why::Removed,
            "the change removes it",
        ));
        if baseline.standard.is_strict() {
            verdict = verdict.join(reject(format!("the benchmark `{id}` is gone")));
        }
    }
    for (program, id) in new.benchmarks().filter(|(it, id)| !is_matched(Side::Candidate, it, id)) {
        if !was_broken(&program.target) {
            unmeasured.push(Unmeasured::new(
                &program.target,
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
