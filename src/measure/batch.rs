//! Times some benchmarks in one pair of processes after another, until each has its verdict.
//!
//! A process runs all the set-up that comes before its benchmark. Where that is slow, neighbours
//! share each process. Otherwise each benchmark is first rehearsed alone. Quick ones that need
//! nothing from the others then share processes too, since starting one takes as long as they do.

use std::ops::ControlFlow;

use anyhow::Result;

use super::looks::{FEWEST_UNITS, Looks};
use super::member::Member;
use super::schedule::{Listener, MAX_PADDING};
use super::survey::Survey;
use super::trace::{Depth, Trace};
use super::{Failed, LAYOUTS_PER_BLOCK, Machine, Plan};

/// So many pairs run, however slow the set-up is.
const PAIRS_DESPITE_SET_UP: usize = 8;
/// Beside a longer pair, starting its processes hardly counts.
const QUICK_PAIR_SECONDS: f64 = 0.03;

/// What a process does about the earlier benchmarks that are not in the batch.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Earlier {
    Skipped,
    Glanced,
    /// For as long as in the survey.
    Settled,
}

pub struct Batch<'a> {
    members: Vec<Member<'a>>,
    /// Of every benchmark of the target. One that failed has none.
    surveys: &'a [Option<Survey>],
    plan: &'a Plan,
    random: fastrand::Rng,
    earlier: Earlier,
    /// Whether each member was rehearsed alone, and so needs no other to run before it.
    is_pool: bool,
    /// The benchmark that the processes are at.
    current: usize,
}

impl<'a> Batch<'a> {
    /// Takes the first of `waiting`: enough of them that they take as long as the set-up before them.
    pub fn next(
        waiting: &mut Vec<Member<'a>>,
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
            is_pool: false,
            current: 0,
        };
        while !waiting.is_empty() {
            batch.members.push(waiting.remove(0));
            if batch.pair_seconds() >= batch.passing_seconds() || !plan.shares_processes {
                break;
            }
        }
        batch
    }

    /// Whether a batch that has been rehearsed may share its processes with others of its kind.
    pub fn may_pool(&self) -> bool {
        self.plan.shares_processes
            && self.members.len() == 1
            && self.earlier == Earlier::Skipped
            && self.pair_seconds() + self.set_up_seconds() < QUICK_PAIR_SECONDS
    }

    pub fn pooled_with(mut self, later: Self) -> Self {
        self.members.extend(later.members);
        Self { is_pool: true, ..self }
    }

    fn last(&self) -> usize {
        self.members.iter().rfind(|member| !member.is_done).map_or(0, |member| member.benchmark)
    }

    fn pair_seconds(&self) -> f64 {
        self.members.iter().map(Member::pair_seconds).sum()
    }

    /// What a process takes to get to the last member, if it runs no benchmark on the way.
    fn passing_seconds(&self) -> f64 {
        let arrivals = self.surveys[..=self.last()].iter().flatten().map(|survey| survey.arrival);
        arrivals.map(|it| it.baseline.passing_seconds.max(it.candidate.passing_seconds)).sum()
    }

    /// What a process spends outside the members' loops.
    fn set_up_seconds(&self) -> f64 {
        let own = |member: &Member| member.survey.arrival.baseline.set_up_seconds;
        self.passing_seconds() + self.members.iter().map(own).sum::<f64>()
    }

    fn timed_seconds(&self) -> f64 {
        self.members.iter().map(|member| member.seconds).sum()
    }

    /// The benchmark to blame for processes that failed, and the other members, which must start again.
    pub fn after_failure(self) -> (usize, Vec<Member<'a>>) {
        let unfinished = self.members.iter().filter(|member| !member.is_done);
        let mut unfinished = Vec::from_iter(unfinished.map(Member::anew));
        // If an earlier benchmark failed, the member that needed it cannot be measured.
        let blamed =
            unfinished.iter().position(|member| member.benchmark >= self.current).unwrap_or(0);
        (unfinished.remove(blamed).benchmark, unfinished)
    }

    /// Finds out, in the survey's layout, what must run before the members and how deep they must go.
    pub fn rehearse(&mut self, machine: &mut dyn Machine) -> Result<()> {
        let skips_some = self.surveys[..=self.last()].iter().flatten().count() > self.members.len();
        if skips_some && machine.nature().max_iterations > 1 {
            self.find_what_must_run_earlier(machine)?;
        }
        // A few deep pairs cost less than running every pair deep. Where set-up is slow, though,
        // it is the number of processes that costs.
        while self.members.iter().any(|member| member.has_doubts(self.plan))
            && self.passing_seconds() <= self.pair_seconds()
        {
            self.take_pair(machine, 0)?;
        }
        self.members.iter_mut().for_each(Member::fix_depth);
        Ok(())
    }

    /// If a member's figures are not those of its survey, it depends on what the earlier benchmarks leave behind.
    fn find_what_must_run_earlier(&mut self, machine: &mut dyn Machine) -> Result<()> {
        // State is there each time, and noise is not.
        for (earlier, tries) in [(Earlier::Skipped, 3), (Earlier::Glanced, 2)] {
            self.earlier = earlier;
            for _ in 0..tries {
                match self.take_pair(machine, 0) {
                    Ok(()) if self.members.iter().all(Member::repeats_survey) => return Ok(()),
                    Err(error) if !error.is::<Failed>() => return Err(error),
                    _ => self.members.iter_mut().for_each(Member::forget_pairs),
                }
            }
        }
        tracing::debug!(benchmark = self.last(), "it depends on the earlier benchmarks");
        self.earlier = Earlier::Settled;
        self.take_pair(machine, 0)
    }

    /// Takes pairs in other layouts, after the last one of the rehearsal.
    pub fn run(
        &mut self,
        machine: &mut dyn Machine,
        listener: Listener,
    ) -> Result<ControlFlow<()>> {
        let mut looks = Looks::new(self.block(machine), self.plan);
        let depths = Vec::from_iter(self.members.iter().map(|it| (it.benchmark, it.depth)));
        tracing::debug!(?depths, looks.block, earlier = ?self.earlier, "taking pairs");
        let (started, spent_before) = (machine.now(), self.timed_seconds());
        machine.prepare(&looks.coming_layouts())?;
        loop {
            let overhead = machine.now() - started - (self.timed_seconds() - spent_before);
            let layout = looks.next_layout();
            looks.taken += 1;
            let is_over = looks.is_exhausted()
                || (looks.taken >= PAIRS_DESPITE_SET_UP
                    && overhead > self.plan.max_seconds * self.members.len() as f64);
            for member in self.members.iter_mut().filter(|member| !member.is_done) {
                member.count_pair(layout);
                let outcome = member.conclude(&looks, is_over, machine.nature(), self.plan);
                let Some(comparison) = outcome else { continue };
                member.is_done = true;
                if listener(member.benchmark, Ok(comparison))?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            if self.members.iter().all(|member| member.is_done) {
                return Ok(ControlFlow::Continue(()));
            }
            if looks.is_due() {
                looks.pass();
                machine.prepare(&looks.coming_layouts())?;
            }
            self.take_pair(machine, looks.next_layout())?;
        }
    }

    /// Blocks cancel the effect of alignment, and are used if there is time for enough of them.
    /// Threads vary far more than alignments do, and need the degrees of freedom.
    fn block(&self, machine: &dyn Machine) -> usize {
        let pairs = (2 * FEWEST_UNITS * LAYOUTS_PER_BLOCK) as f64;
        let budget = self.plan.max_seconds;
        let has_time = pairs * self.set_up_seconds() <= budget * self.members.len() as f64
            && self.members.iter().all(|it| it.seconds + pairs * it.pair_seconds() <= budget);
        let is_threaded = |it: &Member| it.survey.trace.window(it.survey.steady).is_threaded();
        let has_blocks =
            has_time && machine.nature().varies_layout && !self.members.iter().all(is_threaded);
        if has_blocks { LAYOUTS_PER_BLOCK } else { 1 }
    }

    /// Outside a pool, members that are done still run, so that those after them find the same state each time.
    fn take_pair(&mut self, machine: &mut dyn Machine, layout: usize) -> Result<()> {
        machine.start(layout, self.random.usize(..MAX_PADDING))?;
        let last = self.last();
        for (benchmark, survey) in self.surveys[..=last].iter().enumerate() {
            let Some(survey) = survey else { continue };
            let member = self.members.iter_mut().find(|member| member.benchmark == benchmark);
            let depth = match (self.earlier, &member) {
                (Earlier::Settled, _) if benchmark < last => survey.steady,
                (_, Some(member)) if member.is_done && self.is_pool => continue,
                (_, Some(member)) => member.depth,
                (Earlier::Skipped, None) => continue,
                (_, None) => Depth::Glance,
            };
            self.current = benchmark;
            let arrival = machine.enter(benchmark)?;
            let started = machine.now();
            let trace = Trace::to_depth(machine, arrival, depth, self.random.u64(..))?;
            if let Some(member) = member {
                member.read(&trace, machine.now() - started);
            }
        }
        machine.stop()
    }
}
