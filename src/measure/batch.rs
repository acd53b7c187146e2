//! Times some benchmarks in one pair of processes after another, until each has its verdict.
//!
//! A process runs all the set-up that comes before its benchmark. Where that is slow, many
//! benchmarks share each process. Where it is quick, each has its own, and skips the others.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use anyhow::Result;

use super::schedule::{Comparison, Listener, MAX_PADDING, resources};
use super::series::Series;
use super::survey::Survey;
use super::trace::{Depth, Trace};
use super::{Failed, LAYOUTS_PER_BLOCK, Machine, Plan};
use crate::record::{Pair, Resources, Side, Sides};

/// With fewer, the degrees of freedom allow no verdict.
const FEWEST_UNITS: usize = 3;
const MAX_PAIRS: usize = 256;
/// So many pairs run, however slow the set-up is.
const PAIRS_DESPITE_SET_UP: usize = 8;
/// The share of its time after which a benchmark that cannot be a regression gives up.
const SHARE_WITHOUT_RISK: f64 = 0.6;

/// A benchmark, and the gain that it is to beat.
pub type Waiting = (usize, Option<f64>);

/// What a process does about the earlier benchmarks that are not in the batch.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Earlier {
    Skipped,
    Glanced,
    /// For as long as in the survey.
    Settled,
}

struct Member<'a> {
    benchmark: usize,
    rival_gain: Option<f64>,
    survey: &'a Survey,
    depth: Depth,
    pairs: Vec<Pair>,
    seconds: f64,
    is_done: bool,
}

impl Member<'_> {
    fn pair_seconds(&self) -> f64 {
        self.survey.pair_seconds(self.depth)
    }

    fn read(&self, trace: &Trace) -> Reading {
        let is_deep = matches!(self.depth, Depth::Seconds(_));
        Reading {
            figures: trace.figures(self.depth),
            gap: if is_deep { trace.gap(self.depth) } else { 0.0 },
            resources: resources(self.survey, trace.window(self.depth)),
        }
    }
}

/// What one pair of processes showed of one member.
struct Reading {
    figures: Sides<f64>,
    gap: f64,
    resources: Sides<Resources>,
}

pub struct Batch<'a> {
    members: Vec<Member<'a>>,
    /// Of every benchmark of the target. One that failed has none.
    surveys: &'a [Option<Survey>],
    plan: &'a Plan,
    random: fastrand::Rng,
    earlier: Earlier,
    /// The benchmark that the processes are at.
    current: usize,
}

impl<'a> Batch<'a> {
    /// The first of `waiting`: enough of them that they take as long as the set-up before them.
    pub fn next(
        waiting: &[Waiting],
        surveys: &'a [Option<Survey>],
        plan: &'a Plan,
        random: fastrand::Rng,
    ) -> Self {
        let mut batch = Self {
            members: Vec::new(),
            surveys,
            plan,
            random,
            earlier: Earlier::Skipped,
            current: 0,
        };
        for &(benchmark, rival_gain) in waiting {
            let survey =
                surveys[benchmark].as_ref().expect("a benchmark waits only after its survey");
            let (pairs, seconds) = (Vec::new(), survey.seconds);
            batch.members.push(Member {
                benchmark,
                rival_gain,
                survey,
                depth: survey.depth,
                pairs,
                seconds,
                is_done: false,
            });
            let timed: f64 = batch.members.iter().map(|member| member.pair_seconds()).sum();
            if timed >= batch.passing_seconds() || !plan.shares_processes {
                break;
            }
        }
        batch
    }

    pub fn size(&self) -> usize {
        self.members.len()
    }

    fn last(&self) -> usize {
        self.members.iter().rfind(|member| !member.is_done).map_or(0, |member| member.benchmark)
    }

    /// What a process takes to get to the last member, if it runs no benchmark on the way.
    fn passing_seconds(&self) -> f64 {
        let arrivals = self.surveys[..=self.last()].iter().flatten().map(|survey| survey.arrival);
        arrivals.map(|it| it.baseline.passing_seconds.max(it.candidate.passing_seconds)).sum()
    }

    /// Gives the members that must start again, because another one ended their processes.
    pub fn run(
        mut self,
        machine: &mut dyn Machine,
        listener: Listener,
    ) -> Result<ControlFlow<(), Vec<Waiting>>> {
        let failed: Failed = match self.take_pairs(machine, listener) {
            Ok(ControlFlow::Break(())) => return Ok(ControlFlow::Break(())),
            Ok(ControlFlow::Continue(())) => return Ok(ControlFlow::Continue(Vec::new())),
            Err(error) => error.downcast()?,
        };
        // If an earlier benchmark failed, the member that needed it cannot be measured.
        let mut unfinished = Vec::from_iter(self.members.iter().filter(|member| !member.is_done));
        let blamed =
            unfinished.iter().position(|member| member.benchmark >= self.current).unwrap_or(0);
        let flow = listener(unfinished.remove(blamed).benchmark, Err(failed))?;
        Ok(flow
            .map_continue(|()| unfinished.iter().map(|it| (it.benchmark, it.rival_gain)).collect()))
    }

    fn take_pairs(
        &mut self,
        machine: &mut dyn Machine,
        listener: Listener,
    ) -> Result<ControlFlow<()>> {
        let (nature, plan) = (machine.nature(), self.plan);
        let first = self.first_pair(machine)?;
        let mut readings = self.lessen_depths(machine, first)?;
        let block = self.block(machine);
        let depths = Vec::from_iter(self.members.iter().map(|it| (it.benchmark, it.depth)));
        tracing::debug!(?depths, block, earlier = ?self.earlier, "taking pairs");
        // Without blocks, each pair has an order of functions and an alignment of its own.
        let layout = |pair: usize| if block == 1 { pair * (LAYOUTS_PER_BLOCK + 1) } else { pair };
        let (started, spent_before) = (machine.now(), self.timed_seconds());
        let (mut taken, mut look) = (0, 0);
        let mut wanted = plan.min_pairs.div_ceil(block).max(FEWEST_UNITS) * block;
        machine.prepare(&Vec::from_iter((1..wanted).map(layout)))?;
        loop {
            for (member, Reading { figures, .. }) in self.members.iter_mut().zip(&readings) {
                member.pairs.push(Pair {
                    baseline: figures.baseline,
                    candidate: figures.candidate,
                    layout: layout(taken),
                });
            }
            taken += 1;
            let overhead = machine.now() - started - (self.timed_seconds() - spent_before);
            let is_over = taken + block > MAX_PAIRS
                || (taken >= PAIRS_DESPITE_SET_UP
                    && overhead > plan.max_seconds * self.size() as f64);
            let may_end = taken % block == 0 && taken >= plan.min_pairs.max(FEWEST_UNITS * block);
            for (member, reading) in
                self.members.iter_mut().zip(&readings).filter(|(it, _)| !it.is_done)
            {
                let with_next_block = member.seconds + block as f64 * member.pair_seconds();
                let is_last = may_end && (is_over || with_next_block > plan.max_seconds);
                if taken < wanted && !is_last {
                    continue;
                }
                let has_fixed_layout = nature.is_native && !nature.varies_layout;
                let series =
                    Series::of_pairs(&member.pairs, block, nature.is_cost, has_fixed_layout);
                let judgement = series.judge(plan, look, is_last, member.rival_gain);
                let gives_up = !judgement.may_be_slower
                    && member.seconds > SHARE_WITHOUT_RISK * plan.max_seconds;
                let judgement = if gives_up && !judgement.is_settled {
                    series.judge(plan, look, true, member.rival_gain)
                } else {
                    judgement
                };
                if judgement.is_settled || is_last || gives_up {
                    member.is_done = true;
                    let layouts = if nature.varies_layout { taken } else { 1 };
                    let comparison = Comparison::new(
                        member.survey,
                        series,
                        judgement,
                        layouts,
                        reading.resources,
                    );
                    if listener(member.benchmark, Ok(comparison))?.is_break() {
                        return Ok(ControlFlow::Break(()));
                    }
                }
            }
            if self.members.iter().all(|member| member.is_done) {
                return Ok(ControlFlow::Continue(()));
            }
            if taken == wanted {
                look += 1;
                wanted += (wanted / block / 3).max(1) * block;
                machine.prepare(&Vec::from_iter((taken..wanted).map(layout)))?;
            }
            readings = self.take_pair(machine, layout(taken))?;
        }
    }

    fn timed_seconds(&self) -> f64 {
        self.members.iter().map(|member| member.seconds).sum()
    }

    /// Blocks cancel the effect of alignment, and are used if there is time for enough of them.
    fn block(&self, machine: &dyn Machine) -> usize {
        let pairs = (2 * FEWEST_UNITS * LAYOUTS_PER_BLOCK) as f64;
        let budget = self.plan.max_seconds;
        let own = |member: &Member| member.survey.arrival.baseline.set_up_seconds;
        let set_up = self.passing_seconds() + self.members.iter().map(own).sum::<f64>();
        let has_time = pairs * set_up <= budget * self.size() as f64
            && self.members.iter().all(|it| it.seconds + pairs * it.pair_seconds() <= budget);
        if has_time && machine.nature().varies_layout { LAYOUTS_PER_BLOCK } else { 1 }
    }

    /// Repeats the survey's layout. If that gives other figures, a member depends on what the earlier
    /// benchmarks leave behind, and they run too.
    fn first_pair(&mut self, machine: &mut dyn Machine) -> Result<Vec<Reading>> {
        if !self.skips_some() || machine.nature().max_iterations == 1 {
            return Ok(self
                .members
                .iter()
                .map(|member| member.read(&member.survey.trace))
                .collect());
        }
        // State is there each time, and noise is not.
        for (earlier, tries) in [(Earlier::Skipped, 3), (Earlier::Glanced, 2)] {
            self.earlier = earlier;
            for _ in 0..tries {
                match self.take_pair(machine, 0) {
                    Ok(readings)
                        if self
                            .members
                            .iter()
                            .zip(&readings)
                            .all(|(it, new)| repeats(it.survey, new)) =>
                    {
                        return Ok(readings);
                    }
                    Err(error) if !error.is::<Failed>() => return Err(error),
                    _ => {}
                }
            }
        }
        tracing::debug!(benchmark = self.last(), "it depends on the earlier benchmarks");
        self.earlier = Earlier::Settled;
        self.take_pair(machine, 0)
    }

    /// On a noisy machine, one pair of processes may find a gap between a glance and the steady state
    /// that is not there. A few more cost less than running every pair deep. Gives the last readings.
    fn lessen_depths(
        &mut self,
        machine: &mut dyn Machine,
        mut readings: Vec<Reading>,
    ) -> Result<Vec<Reading>> {
        let mut doubts = BTreeMap::new();
        for (index, Member { survey, depth, .. }) in self.members.iter().enumerate() {
            if matches!(depth, Depth::Seconds(_)) && survey.may_glance() {
                let gaps = [survey.trace.gap(survey.steady), readings[index].gap];
                doubts.insert(index, gaps[..1 + usize::from(self.skips_some())].to_vec());
            }
        }
        // Where set-up is slow, it is the number of processes that costs, and not their depth.
        if self.passing_seconds() > self.members.iter().map(Member::pair_seconds).sum() {
            return Ok(readings);
        }
        loop {
            let mut is_lessened = false;
            doubts.retain(|index, gaps| {
                let member = &mut self.members[*index];
                let trust = member.survey.trusts_glance(gaps);
                if trust == Some(true) {
                    member.depth = Depth::Glance;
                    is_lessened = true;
                }
                trust.is_none()
            });
            if doubts.is_empty() && !is_lessened {
                return Ok(readings);
            }
            readings = self.take_pair(machine, 0)?;
            doubts.iter_mut().for_each(|(index, gaps)| gaps.push(readings[*index].gap));
        }
    }

    fn skips_some(&self) -> bool {
        self.surveys[..=self.last()].iter().flatten().count() > self.size()
    }

    /// Members that are done still run, so that those after them find the same state each time.
    fn take_pair(&mut self, machine: &mut dyn Machine, layout: usize) -> Result<Vec<Reading>> {
        machine.start(layout, self.random.usize(..MAX_PADDING))?;
        let (last, mut readings) = (self.last(), Vec::new());
        for (benchmark, survey) in self.surveys[..=last].iter().enumerate() {
            let Some(survey) = survey else { continue };
            let member = self.members.iter_mut().find(|member| member.benchmark == benchmark);
            let depth = match (self.earlier, &member) {
                (Earlier::Settled, _) if benchmark < last => survey.steady,
                (_, Some(member)) => member.depth,
                (Earlier::Skipped, None) => continue,
                (_, None) => Depth::Glance,
            };
            self.current = benchmark;
            let arrival = machine.enter(benchmark)?;
            let started = machine.now();
            let trace = Trace::to_depth(machine, arrival, depth, self.random.u64(..))?;
            if let Some(member) = member {
                member.seconds += machine.now() - started;
                readings.push(member.read(&trace));
            }
        }
        machine.stop()?;
        Ok(readings)
    }
}

/// Whether a new process in the same layout gave what the survey did, as far as processes ever agree.
fn repeats(survey: &Survey, reading: &Reading) -> bool {
    let known = survey.trace.figures(survey.depth);
    let tolerance = 0.1 + survey.trace.window(survey.steady).spread().min(0.2);
    let is_close = |side: Side| (reading.figures.on(side) / known.on(side)).ln().abs() < 2f64.ln();
    is_close(Side::Baseline)
        && is_close(Side::Candidate)
        && survey.agrees(survey.depth, reading.figures, tolerance)
}
