//! One benchmark of a batch: the pairs that it has had, and whether they are enough.

use super::depth::{self, Gap};
use super::looks::Looks;
use super::schedule::{Comparison, resources};
use super::series::Series;
use super::survey::Survey;
use super::trace::{Depth, Trace};
use super::{Nature, Plan};
use crate::record::{Pair, Resources, Side, Sides};

/// The share of its time after which a benchmark that cannot be a regression gives up.
const SHARE_WITHOUT_RISK: f64 = 0.6;
/// The share of its time that a benchmark may spend on finding out whether a shorter run would do.
const SHARE_FOR_DOUBTS: f64 = 0.5;

pub struct Member<'a> {
    pub benchmark: usize,
    pub survey: &'a Survey,
    pub depth: Depth,
    /// What its iterations have taken so far.
    pub seconds: f64,
    pub is_done: bool,
    rival_gain: Option<f64>,
    /// The lesser depths that may yet do, least first, each with its gap in several pairs of processes.
    doubts: Vec<(Depth, Vec<Gap>)>,
    /// What the last pair of processes showed.
    figures: Sides<f64>,
    resources: Sides<Resources>,
    pairs: Vec<Pair>,
}

impl<'a> Member<'a> {
    /// A gain that may reach `rival_gain` is measured precisely.
    pub fn new(benchmark: usize, survey: &'a Survey, rival_gain: Option<f64>) -> Self {
        let Survey { trace, steady, depth, .. } = survey;
        let first_gap = |lesser: &Depth| (*lesser, vec![Gap::between(trace, *lesser, *steady)]);
        Self {
            benchmark,
            survey,
            depth: *depth,
            seconds: survey.seconds,
            is_done: false,
            rival_gain,
            doubts: survey.doubted.iter().map(first_gap).collect(),
            figures: trace.figures(*depth),
            resources: resources(survey, trace.window(*depth)),
            pairs: Vec::new(),
        }
    }

    /// The same benchmark, with no pairs.
    pub fn anew(&self) -> Self {
        Self::new(self.benchmark, self.survey, self.rival_gain)
    }

    /// Forgets what the pairs so far said of its depth, since they lacked what it needs.
    pub fn forget_pairs(&mut self) {
        *self = Self { seconds: self.seconds, ..self.anew() };
    }

    pub fn pair_seconds(&self) -> f64 {
        self.survey.pair_seconds(self.depth)
    }

    /// Takes in what a pair of processes showed in `seconds`.
    pub fn read(&mut self, trace: &Trace, seconds: f64) {
        self.seconds += seconds;
        for (lesser, gaps) in &mut self.doubts {
            gaps.push(Gap::between(trace, *lesser, self.depth));
        }
        while let Some((lesser, gaps)) = self.doubts.first() {
            match depth::is_deep_enough(gaps, self.survey.change()) {
                Some(true) => {
                    self.depth = *lesser;
                    self.doubts.clear();
                }
                Some(false) => {
                    self.doubts.remove(0);
                }
                None => break,
            }
        }
        self.figures = trace.figures(self.depth);
        self.resources = resources(self.survey, trace.window(self.depth));
    }

    /// Whether one more pair should show if a shorter run would do.
    pub fn has_doubts(&self, plan: &Plan) -> bool {
        !self.doubts.is_empty()
            && self.seconds + self.pair_seconds() < SHARE_FOR_DOUBTS * plan.max_seconds
    }

    /// Keeps the depth as it is from now on, so that all pairs measure the same thing.
    pub fn fix_depth(&mut self) {
        self.doubts.clear();
    }

    /// Whether the last pair, in the survey's layout, gave what the survey did, as far as processes ever agree.
    pub fn repeats_survey(&self) -> bool {
        let Survey { trace, steady, .. } = self.survey;
        let known = trace.figures(self.depth);
        let tolerance = 0.1 + trace.window(*steady).spread().min(0.2);
        let is_close = |side| (self.figures.on(side) / known.on(side)).ln().abs() < 2f64.ln();
        Side::BOTH.into_iter().all(is_close)
            && depth::shows_change(trace, self.depth, *steady, self.figures, tolerance)
    }

    /// Counts the last pair of processes as evidence.
    pub fn count_pair(&mut self, layout: usize) {
        let Sides { baseline, candidate } = self.figures;
        self.pairs.push(Pair { baseline, candidate, layout });
    }

    /// The outcome, if the pairs so far settle it or there is no time for more.
    /// `is_over` says that the whole batch must end.
    pub fn conclude(
        &self,
        looks: &Looks,
        is_over: bool,
        nature: Nature,
        plan: &Plan,
    ) -> Option<Comparison> {
        let with_next_block = self.seconds + looks.block as f64 * self.pair_seconds();
        let is_last = looks.may_end() && (is_over || with_next_block > plan.max_seconds);
        if !looks.is_due() && !is_last {
            return None;
        }
        let has_fixed_layout = nature.is_native && !nature.varies_layout;
        let series = Series::of_pairs(&self.pairs, looks.block, nature.is_cost, has_fixed_layout);
        let mut judgement = series.judge(plan, looks.number, is_last, self.rival_gain);
        if !judgement.is_settled && !is_last {
            if judgement.may_be_slower || self.seconds <= SHARE_WITHOUT_RISK * plan.max_seconds {
                return None;
            }
            judgement = series.judge(plan, looks.number, true, self.rival_gain);
        }
        let layouts = if nature.varies_layout { self.pairs.len() } else { 1 };
        Some(Comparison::new(self.survey, series, judgement, layouts, self.resources))
    }
}
