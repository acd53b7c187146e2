//! The one place that ranks a search's candidates.
//!
//! Speed alone would not do. A guard may have noted new code that no visible check runs, and only
//! final validation can settle that question. Such a candidate must not hide a sound gain from the
//! proposer, yet it may be the fastest. So a sound win is the best, and the fastest is validated first.

use super::Edits;
use crate::guard::UNSAFE_CONDITION;
use crate::record::{BenchmarkResult, Evaluation, GuardAction, Verdict};
use crate::stats::is_faster;

/// Each one that final validation tries weakens the holdout as evidence.
const MAX_FINALISTS: usize = 3;

/// A candidate that passed its checks and improved on the baseline.
#[derive(Clone, Debug)]
pub struct Win {
    pub edits: Edits,
    pub evaluation: Evaluation,
    /// The session that proposed it.
    pub(super) session: usize,
}

#[derive(Default)]
pub(super) struct Standings {
    /// In the order of their evaluation. Of two that are as fast, the earlier one leads.
    wins: Vec<Win>,
    /// The greatest gain among candidates that only a small loss keeps from being wins.
    trade_off: Option<Win>,
}

impl Standings {
    pub fn enter(&mut self, edits: &Edits, evaluation: &Evaluation, session: usize) {
        let win = || Win { edits: edits.clone(), evaluation: evaluation.clone(), session };
        let gains_more =
            |it: &Win| evaluation.relative_improvement > it.evaluation.relative_improvement;
        if evaluation.verdict == Verdict::Improved {
            self.wins.push(win());
        } else if evaluation.is_trade_off() && self.trade_off.as_ref().is_none_or(gains_more) {
            self.trade_off = Some(win());
        }
    }

    /// It stands only while it gains more than the best.
    pub fn trade_off(&self) -> Option<&Win> {
        let gain = |win: &Win| win.evaluation.relative_improvement;
        self.trade_off.as_ref().filter(|it| self.best().is_none_or(|best| gain(it) > gain(best)))
    }

    pub fn best(&self) -> Option<&Win> {
        self.wins.iter().reduce(|best, next| {
            if displaces(&next.evaluation, &best.evaluation) { next } else { best }
        })
    }

    /// Whether a candidate with this evaluation would become the best.
    pub fn would_lead(&self, evaluation: &Evaluation) -> bool {
        evaluation.verdict == Verdict::Improved
            && self.best().is_none_or(|best| displaces(evaluation, &best.evaluation))
    }

    /// The benchmarks that a candidate must beat. A best with an open question gives way to any gain.
    pub fn rivals(&self) -> Vec<BenchmarkResult> {
        let sound = self.best().filter(|best| !has_open_question(&best.evaluation));
        sound.map(|best| best.evaluation.benchmarks.clone()).unwrap_or_default()
    }

    /// Any trade-off, whose loss may yet prove to be noise, and then the fastest wins.
    pub fn finalists(&self) -> Vec<Win> {
        self.trade_off().cloned().into_iter().chain(self.fastest_wins()).collect()
    }

    /// The fastest comes first. The best is always among them.
    fn fastest_wins(&self) -> Vec<Win> {
        let Some(best) = self.best() else { return Vec::new() };
        let is_best = |win: &Win| win.edits == best.edits;
        let mut rest = vec![best];
        rest.extend(self.wins.iter().filter(|win| !is_best(win)));
        let mut finalists = Vec::new();
        while finalists.len() < MAX_FINALISTS && !rest.is_empty() {
            let fastest = (1..rest.len()).fold(0, |fastest, next| {
                if beats(&rest[next].evaluation, &rest[fastest].evaluation) {
                    next
                } else {
                    fastest
                }
            });
            finalists.push(rest.remove(fastest).clone());
        }
        if !finalists.iter().any(is_best) {
            finalists.push(best.clone());
        }
        finalists
    }
}

/// Whether `challenger` is a win, and faster than `holder`.
pub(super) fn beats(challenger: &Evaluation, holder: &Evaluation) -> bool {
    challenger.verdict == Verdict::Improved && is_faster(&challenger.benchmarks, &holder.benchmarks)
}

fn displaces(challenger: &Evaluation, holder: &Evaluation) -> bool {
    match (has_open_question(challenger), has_open_question(holder)) {
        (false, true) => true,
        (true, false) => false,
        _ => beats(challenger, holder),
    }
}

/// Whether a guard's note, or code that was not compared, may still reject the candidate.
fn has_open_question(evaluation: &Evaluation) -> bool {
    let mut notes = evaluation.guards.iter().filter(|it| it.action == GuardAction::Noted);
    notes.any(|note| note.rule != UNSAFE_CONDITION) || evaluation.has_unchecked_behaviour()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::GuardFinding;

    /// The gains of the best and of the finalists. A negative gain stands for one with an open question.
    fn rank(gains: &[i32]) -> (i32, Vec<i32>) {
        let mut standings = Standings::default();
        for &gain in gains {
            let change = -f64::from(gain.abs()) / 100.0;
            let (interval, verdict) = ([change - 0.01, change + 0.01], Verdict::Improved);
            let mut evaluation = Evaluation::measured(vec![BenchmarkResult {
                change,
                interval,
                verdict,
                ..Default::default()
            }]);
            if gain < 0 {
                let (rule, path, message) = Default::default();
                let action = GuardAction::Noted;
                evaluation.guards.push(GuardFinding { rule, path, line: None, message, action });
            }
            standings.enter(&Edits::from([(gain.to_string(), Vec::new())]), &evaluation, 0);
        }
        let gain = |win: &Win| win.edits.keys().next().unwrap().parse().unwrap();
        (gain(standings.best().unwrap()), standings.finalists().iter().map(gain).collect())
    }

    #[test]
    fn an_open_question_hides_no_other_gain_and_is_still_tried_first() {
        assert_eq!(rank(&[-90, 20]), (20, vec![-90, 20]));
        assert_eq!(rank(&[10, -90, -80, -70, 20]), (20, vec![-90, -80, -70, 20]));
        assert_eq!(rank(&[-10, -30, -20]), (-30, vec![-30, -20, -10]));
        assert_eq!(rank(&[-30, 30]), (30, vec![30, -30]));
    }

    #[test]
    fn a_win_that_never_led_is_a_finalist_too() {
        assert_eq!(rank(&[10, 90, 5, 30, 20]), (90, vec![90, 30, 20]));
    }
}
