//! Times some benchmarks in one pair of processes after another, until each has its verdict.
//!
//! A process runs all the set-up that comes before its benchmark. Where that is slow, many
//! benchmarks share each process. Where it is quick, each has its own, and skips the others.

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
    pairs: Vec<Pair>,
    seconds: f64,
    is_done: bool,
}

/// What one pair of processes showed of one member.
struct Reading {
    figures: Sides<f64>,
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
                pairs,
                seconds,
                is_done: false,
            });
            let timed: f64 = batch.members.iter().map(|member| member.survey.pair_seconds()).sum();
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
        let block = self.block(machine);
        // Without blocks, each pair has an order of functions and an alignment of its own.
        let layout = |pair: usize| if block == 1 { pair * (LAYOUTS_PER_BLOCK + 1) } else { pair };
        let mut readings = self.first_pair(machine)?;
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
                let with_next_block = member.seconds + block as f64 * member.survey.pair_seconds();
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
            && self
                .members
                .iter()
                .all(|it| it.seconds + pairs * it.survey.pair_seconds() <= budget);
        if has_time && machine.nature().varies_layout { LAYOUTS_PER_BLOCK } else { 1 }
    }

    /// Repeats the survey's layout. If that gives other figures, a member depends on what the earlier
    /// benchmarks leave behind, and they run too.
    fn first_pair(&mut self, machine: &mut dyn Machine) -> Result<Vec<Reading>> {
        let skips_some = self.surveys[..=self.last()].iter().flatten().count() > self.size();
        if !skips_some || machine.nature().max_iterations == 1 {
            return Ok(self
                .members
                .iter()
                .map(|member| read(member.survey, &member.survey.trace))
                .collect());
        }
        for earlier in [Earlier::Skipped, Earlier::Glanced] {
            self.earlier = earlier;
            // Noise seldom strikes twice.
            for _ in 0..2 {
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
        self.earlier = Earlier::Settled;
        self.take_pair(machine, 0)
    }

    /// Members that are done still run, so that those after them find the same state each time.
    fn take_pair(&mut self, machine: &mut dyn Machine, layout: usize) -> Result<Vec<Reading>> {
        machine.start(layout, self.random.usize(..MAX_PADDING))?;
        let (last, mut readings) = (self.last(), Vec::new());
        for (benchmark, survey) in self.surveys[..=last].iter().enumerate() {
            let Some(survey) = survey else { continue };
            let member = self.members.iter_mut().find(|member| member.benchmark == benchmark);
            let depth = match self.earlier {
                Earlier::Settled if benchmark < last => survey.steady,
                Earlier::Settled => survey.depth,
                _ if member.is_some() => survey.depth,
                Earlier::Glanced => Depth::Glance,
                Earlier::Skipped => continue,
            };
            self.current = benchmark;
            let arrival = machine.enter(benchmark)?;
            let started = machine.now();
            let trace = Trace::to_depth(machine, arrival, depth, self.random.u64(..))?;
            if let Some(member) = member {
                member.seconds += machine.now() - started;
                readings.push(read(survey, &trace));
            }
        }
        machine.stop()?;
        Ok(readings)
    }
}

fn read(survey: &Survey, trace: &Trace) -> Reading {
    Reading {
        figures: trace.figures(survey.depth),
        resources: resources(survey, trace.window(survey.depth)),
    }
}

/// Whether a new process in the same layout gave what the survey did, as far as processes ever agree.
fn repeats(survey: &Survey, reading: &Reading) -> bool {
    let known = survey.trace.figures(survey.depth);
    let is_close = |side: Side| (reading.figures.on(side) / known.on(side)).ln().abs() < 2f64.ln();
    is_close(Side::Baseline)
        && is_close(Side::Candidate)
        && survey.agrees(survey.depth, reading.figures, 0.1)
}
