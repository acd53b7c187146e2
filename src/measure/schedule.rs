//! Takes the benchmarks of one target through their survey, and then through their pairs.

use std::ops::ControlFlow;

use anyhow::Result;

use super::batch::Batch;
use super::member::Member;
use super::series::{Judgement, Series};
use super::survey::Survey;
use super::trace::Depth;
use super::window::Window;
use super::{Failed, Machine, leftovers};
use crate::record::{Flag, Pair, Resources, Sides, Verdict};
use crate::stats::{Change, Thresholds};

/// The parts into which a survey that stands alone is cut.
const SURVEY_PARTS: usize = 12;
pub(super) const MAX_PADDING: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub thresholds: Thresholds,
    /// How many benchmarks share the suite's error rate.
    pub suite_size: usize,
    /// So many pairs run, however long they take.
    pub min_pairs: usize,
    /// For the iterations of one benchmark. Set-up and linking have as much again.
    pub max_seconds: f64,
    /// Whether a process may run several of the benchmarks that are timed, after the survey.
    pub shares_processes: bool,
    pub seed: u64,
}

/// Why a benchmark runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// For a verdict. A gain that may reach `rival_gain` is measured precisely.
    Timed { rival_gain: Option<f64> },
    /// Briefly: for a figure, and for what it leaves to the benchmarks after it.
    Brief,
}

#[derive(Clone, Debug)]
pub struct Comparison {
    pub verdict: Verdict,
    pub figures: Sides<f64>,
    /// It was not timed, and should be: what an earlier benchmark leaves behind changes its figures.
    pub is_swayed: bool,
    /// With its 95% interval.
    pub change: Change,
    /// The pairs that the verdict rests on.
    pub pairs: Vec<Pair>,
    pub layouts: usize,
    pub flags: Vec<Flag>,
    pub resources: Sides<Resources>,
    /// The candidate claims a saving that the parent's clock does not show.
    pub is_implausible: bool,
}

pub type Outcome = Result<Comparison, Failed>;

/// Is told of each benchmark as it ends, and says whether to go on.
pub(super) type Listener<'a> = &'a mut dyn FnMut(usize, Outcome) -> Result<ControlFlow<()>>;

/// Compares the benchmarks of one target, which has one for each of `purposes`, in its own order.
pub fn compare(
    machine: &mut dyn Machine,
    purposes: &[Purpose],
    plan: &Plan,
    listener: Listener,
) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(plan.seed);
    let padding = random.usize(..MAX_PADDING);
    let ControlFlow::Continue(surveys) =
        survey_all(machine, purposes, plan, padding, &mut random, listener)?
    else {
        return Ok(());
    };
    let surveyed = || surveys.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref()?)));
    let suspects = surveyed().filter(|(at, survey)| is_suspect(purposes, *at, survey, plan));
    let swayed = leftovers::swayed(machine, suspects.collect(), plan, padding)?;

    let mut waiting = Vec::new();
    for (benchmark, survey) in surveyed() {
        let comparison = match purposes[benchmark] {
            Purpose::Brief => Comparison::untimed(survey, swayed.contains(&benchmark)),
            Purpose::Timed { .. } if survey.stands_alone => alone(machine, survey, plan),
            Purpose::Timed { rival_gain } => {
                waiting.push(Member::new(benchmark, survey, rival_gain));
                continue;
            }
        };
        if listener(benchmark, Ok(comparison))?.is_break() {
            return Ok(());
        }
    }
    take_pairs(machine, waiting, &surveys, plan, random, listener)
}

/// Gives a survey for each benchmark that works. The listener is told of the others.
fn survey_all(
    machine: &mut dyn Machine,
    purposes: &[Purpose],
    plan: &Plan,
    padding: usize,
    random: &mut fastrand::Rng,
    listener: Listener,
) -> Result<ControlFlow<(), Vec<Option<Survey>>>> {
    let last_timed = purposes.iter().rposition(|purpose| *purpose != Purpose::Brief);
    let mut survey = |machine: &mut dyn Machine, benchmark: usize| {
        if purposes[benchmark] != Purpose::Brief {
            return Survey::thorough(machine, benchmark, plan, random.u64(..));
        }
        let mut survey =
            Survey::brief(machine, benchmark, last_timed > Some(benchmark), random.u64(..))?;
        if is_suspect(purposes, benchmark, &survey, plan) {
            survey.glance_again(machine)?;
        }
        Ok(survey)
    };
    let mut surveys = Vec::new();
    machine.prepare(&[0])?;
    machine.start(0, padding)?;
    for benchmark in 0..purposes.len() {
        match survey(machine, benchmark) {
            Ok(survey) => surveys.push(Some(survey)),
            Err(error) => {
                if listener(benchmark, Err(error.downcast()?))?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                surveys.push(None);
                machine.start(0, padding)?;
            }
        }
    }
    machine.stop()?;
    Ok(ControlFlow::Continue(surveys))
}

/// Whether a benchmark that is not timed comes after one that is, and shows a change.
fn is_suspect(purposes: &[Purpose], benchmark: usize, survey: &Survey, plan: &Plan) -> bool {
    purposes[benchmark] == Purpose::Brief
        && survey.change().abs() > leftovers::suspect_change(plan)
        && purposes[..benchmark].iter().any(|purpose| *purpose != Purpose::Brief)
}

/// Takes each of `waiting` through its pairs. Those that may share a pool come last.
fn take_pairs<'a>(
    machine: &mut dyn Machine,
    mut waiting: Vec<Member<'a>>,
    surveys: &'a [Option<Survey>],
    plan: &'a Plan,
    mut random: fastrand::Rng,
    listener: Listener,
) -> Result<()> {
    let mut pool = Vec::new();
    loop {
        let (batch, outcome) = if waiting.is_empty() {
            let Some(mut batch) = pool.drain(..).reduce(Batch::pooled_with) else { return Ok(()) };
            let outcome = batch.run(machine, listener);
            (batch, outcome)
        } else {
            let mut batch = Batch::next(&mut waiting, surveys, plan, random.fork());
            let rehearsal = batch.rehearse(machine);
            if rehearsal.is_ok() && batch.may_pool() {
                pool.push(batch);
                continue;
            }
            let outcome = rehearsal.and_then(|()| batch.run(machine, listener));
            (batch, outcome)
        };
        let flow = match outcome {
            Ok(flow) => flow,
            Err(error) => {
                let failed = error.downcast()?;
                let (blamed, others) = batch.after_failure();
                waiting.splice(..0, others);
                listener(blamed, Err(failed))?
            }
        };
        if flow.is_break() {
            return Ok(());
        }
    }
}

/// Judges a benchmark on its survey alone.
fn alone(machine: &dyn Machine, survey: &Survey, plan: &Plan) -> Comparison {
    let (all, steady) = (Window(&survey.trace.turns), survey.trace.window(survey.steady));
    // Rare work needs every period that was seen. What comes before the first lump is left out as warm-up.
    let judged = if steady.is_smooth() || all.lumps().len() < 4 { steady } else { all };
    let parts = judged.parts(SURVEY_PARTS);
    let parts = if parts.len() < 2 { all.parts(SURVEY_PARTS) } else { parts };
    let series = Series::of_parts(&parts, machine.nature().is_native);
    let judgement = series.judge(plan, 0, true, None);
    Comparison::new(
        survey,
        series,
        judgement,
        1,
        resources(survey, survey.trace.window(survey.steady)),
    )
}

/// What a side uses for one iteration of `window`.
pub(super) fn resources(survey: &Survey, window: Window) -> Sides<Resources> {
    let (cpu, one_time) =
        (window.per_iteration(|sample| sample.cpu_seconds), survey.one_time_seconds());
    Sides::of(|side| Resources {
        cpu_seconds: *cpu.on(side),
        peak_memory_bytes: window.0[window.0.len() - 1].on(side).peak_bytes as u64,
        one_time_seconds: *one_time.on(side),
    })
}

impl Comparison {
    fn untimed(survey: &Survey, is_swayed: bool) -> Self {
        let figures = survey.trace.figures(survey.steady);
        Self {
            verdict: Verdict::Unchanged,
            figures: Sides::of(|_| figures.baseline),
            is_swayed,
            change: Change::default(),
            pairs: Vec::new(),
            layouts: 0,
            flags: Vec::new(),
            resources: resources(survey, survey.trace.window(survey.steady)),
            is_implausible: false,
        }
    }

    pub(super) fn new(
        survey: &Survey,
        series: Series,
        judgement: Judgement,
        layouts: usize,
        resources: Sides<Resources>,
    ) -> Self {
        let Judgement { verdict, change, .. } = judgement;
        let mut figures = series.figures(change.estimate);
        let steady = survey.trace.figures(survey.steady);
        if matches!(survey.steady, Depth::Seconds(_)) && !survey.stands_alone {
            // A short run shows the change, but only the long one shows the size.
            figures = Sides::new(steady.baseline, steady.baseline * (1.0 + change.estimate));
        }
        let Sides { baseline: old, candidate: new } = resources.map(|used| used.one_time_seconds);
        let is_unsettled = survey.flags.contains(&Flag::Unsettled);
        let signs = [
            (judgement.has_fixed_layout, Flag::FixedLayout),
            (
                judgement.may_be_slower || (is_unsettled && verdict != Verdict::Regressed),
                Flag::MayBeSlower,
            ),
            (old.max(new) > 2.0 * old.min(new) + 0.005, Flag::OneTimeCost),
        ];
        let flags = signs.into_iter().filter(|(holds, _)| *holds).map(|(_, flag)| flag);
        Self {
            verdict: if is_unsettled && verdict != Verdict::Regressed {
                Verdict::Inconclusive
            } else {
                verdict
            },
            figures,
            is_swayed: false,
            change,
            pairs: series.pairs,
            layouts,
            flags: survey.flags.iter().copied().chain(flags).collect(),
            resources,
            is_implausible: survey.is_implausible(),
        }
    }
}
