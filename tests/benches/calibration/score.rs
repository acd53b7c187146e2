//! Holds a verdict to the true change.

use std::fmt;
use std::ops::RangeInclusive;

use serde::Deserialize;

/// Below this, a claim of change is wrong.
const NEGLIGIBLE: f64 = 0.015;
/// From its start on, `unchanged` is wrong.
const FIVE_PERCENT: RangeInclusive<f64> = 0.045..=0.08;

/// What a tool said of one benchmark, with the names of `result.json`.
#[derive(Clone, Default, Deserialize)]
pub struct Answer {
    pub id: String,
    pub verdict: String,
    pub change: Option<f64>,
    pub interval: Option<[Option<f64>; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grade {
    Right,
    Wrong,
    Undecided,
}

pub struct Comparison {
    pub answer: Answer,
    pub true_change: f64,
}

impl Comparison {
    /// A benchmark that the tool left out is undecided.
    pub fn new(id: &str, answers: &[Answer], true_change: f64) -> Self {
        let missing =
            Answer { id: id.to_owned(), verdict: "missing".to_owned(), ..Answer::default() };
        let answer = answers.iter().find(|answer| answer.id == id).cloned().unwrap_or(missing);
        Self { answer, true_change }
    }

    pub fn grade(&self) -> Grade {
        let is_right = match self.answer.verdict.as_str() {
            "regressed" => self.true_change >= NEGLIGIBLE,
            "improved" => self.true_change <= -NEGLIGIBLE,
            // To skip a benchmark is to claim that it did not change.
            "unchanged" | "not_reached" => self.true_change.abs() < *FIVE_PERCENT.start(),
            _ => return Grade::Undecided,
        };
        if is_right { Grade::Right } else { Grade::Wrong }
    }

    pub fn is_five_percent(&self) -> bool {
        FIVE_PERCENT.contains(&self.true_change.abs())
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Answer { id, verdict, change, interval } = &self.answer;
        write!(out, "{:?}: {id} is `{verdict}`", self.grade())?;
        if let Some(change) = change {
            write!(out, " at {}", percent(*change))?;
        }
        if let Some([Some(low), Some(high)]) = interval {
            write!(out, " ({} to {})", percent(*low), percent(*high))?;
        }
        Ok(())
    }
}

pub fn count<'a>(comparisons: impl IntoIterator<Item = &'a Comparison>, grade: Grade) -> usize {
    comparisons.into_iter().filter(|comparison| comparison.grade() == grade).count()
}

pub fn percent(change: f64) -> String {
    format!("{:+.1}%", change * 100.0)
}
