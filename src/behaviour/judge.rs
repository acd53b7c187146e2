//! Decides whether the two sides really differ on an input.
//!
//! The baseline is first held against itself. What varies there, such as the order of a hash map, an
//! address or a clock, is no evidence against the candidate.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::pair::{CANDIDATE, HANG};
use super::probe::{Ending, Observation, Outcome};
use crate::text::shorten;

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    Same,
    /// The baseline panics, and the candidate goes on.
    Answers,
    Differs(Difference),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// The first observation that the candidate does not repeat. Without one, only its ending differs.
    pub seen: Option<Seen>,
    pub ending: Ending,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Seen {
    pub variable: usize,
    pub path: String,
    pub baseline: String,
    /// `None` if the candidate did not get that far.
    pub candidate: Option<String>,
    /// The baseline gives the same characters each time, but in any order.
    pub is_unordered: bool,
}

impl Difference {
    /// What each side does, in one line.
    pub fn summary(&self) -> String {
        let (seen, short) = (self.seen.as_ref(), |text: &str| shorten(text, 80));
        let new = match (seen.and_then(|it| it.candidate.as_deref()), self.ending) {
            (Some(text), _) => format!("gives {}", short(text)),
            (None, Ending::Returned | Ending::Panicked) => "panics".to_owned(),
            (None, Ending::Hung) => format!("has not finished after {} s", HANG.as_secs()),
            (None, Ending::OutOfMemory) => {
                format!("needs over {} MiB", CANDIDATE.memory_bytes >> 20)
            }
            (None, Ending::Crashed) => "crashes".to_owned(),
        };
        let value = seen.map(|it| it.baseline.as_str()).filter(|text| *text != "()");
        let old = value.map_or("returns".to_owned(), |text| format!("gives {}", short(text)));
        format!("the old code {old} where the new code {new}")
    }
}

type Transcript<'a> = HashMap<(usize, &'a str), &'a str>;

fn transcript(outcome: &Outcome) -> Transcript<'_> {
    outcome
        .transcript
        .iter()
        .map(|it| ((it.variable, it.path.as_str()), it.text.as_str()))
        .collect()
}

fn sorted(text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.sort_unstable();
    bytes
}

/// `old` and `new` are runs of one input on each side, with transcripts.
pub fn judge(old: &[Outcome], new: &[Outcome], tolerance: f64) -> Finding {
    let (Some(first), false) = (old.first(), new.is_empty()) else { return Finding::Same };
    if !old.iter().all(Outcome::is_whole) {
        return Finding::Same;
    }
    let [before, after] = [old, new].map(|runs| Vec::from_iter(runs.iter().map(transcript)));
    // A candidate that differs only now and then may share a rare accident with the baseline.
    let is_often = |count: usize| count * 4 >= new.len();
    for Observation { variable, path, text } in &first.transcript {
        let key = (*variable, path.as_str());
        let is_unordered = !before.iter().all(|run| run.get(&key) == Some(&text.as_str()));
        let agrees = |run: &Transcript| match run.get(&key) {
            Some(other) if is_unordered => sorted(other) == sorted(text),
            Some(other) => is_close(text, other, tolerance),
            None => false,
        };
        let differing = Vec::from_iter((0..new.len()).filter(|run| !agrees(&after[*run])));
        if is_often(differing.len()) && before.iter().all(agrees) {
            let candidate = after[differing[0]].get(&key).map(|text| text.to_string());
            let (variable, path, baseline) = (*variable, path.clone(), text.clone());
            let seen = Some(Seen { variable, path, baseline, candidate, is_unordered });
            return Finding::Differs(Difference { seen, ending: new[differing[0]].ending });
        }
    }
    let always = |ending| old.iter().all(|run| run.ending == ending);
    let failures = Vec::from_iter(new.iter().filter(|run| run.ending != Ending::Returned));
    if always(Ending::Returned) && is_often(failures.len()) {
        Finding::Differs(Difference { seen: None, ending: failures[0].ending })
    } else if always(Ending::Panicked) && failures.is_empty() {
        Finding::Answers
    } else {
        Finding::Same
    }
}

/// Whether two texts are equal, but for floats that differ by at most `tolerance` of the larger, or of 1.
fn is_close(old: &str, new: &str, tolerance: f64) -> bool {
    static FLOAT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|-?\d+(?:\.\d+(?:e-?\d+)?|e-?\d+)"#)
            .expect("a valid pattern")
    });
    let is_near = |(old, new): (regex::Match, regex::Match)| match (
        old.as_str().parse::<f64>(),
        new.as_str().parse::<f64>(),
    ) {
        (Ok(old), Ok(new)) => (old - new).abs() <= tolerance * old.abs().max(new.abs()).max(1.0),
        _ => old.as_str() == new.as_str(),
    };
    old == new
        || (tolerance > 0.0
            && FLOAT.split(old).eq(FLOAT.split(new))
            && FLOAT.find_iter(old).zip(FLOAT.find_iter(new)).all(is_near))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One run for each text. `!` stands for a panic.
    fn runs(texts: &[&str]) -> Vec<Outcome> {
        let run = |text: &&str| Outcome {
            ending: if *text == "!" { Ending::Panicked } else { Ending::Returned },
            transcript: Vec::from_iter((*text != "!").then(|| Observation {
                variable: 1,
                path: "$0".to_owned(),
                text: text.to_string(),
            })),
            ..Outcome::default()
        };
        texts.iter().map(run).collect()
    }

    fn differs(old: &[&str], new: &[&str], tolerance: f64) -> bool {
        matches!(judge(&runs(old), &runs(new), tolerance), Finding::Differs(_))
    }

    #[test]
    fn only_what_the_baseline_repeats_is_held_against_the_candidate() {
        assert!(differs(&["[1, 2]", "[1, 2]"], &["[2, 1]", "[1, 2]"], 0.0));
        assert!(!differs(&["[1, 2]", "[2, 1]"], &["[2, 1]"], 0.0));
        assert!(differs(&["[1, 2]", "[2, 1]"], &["[2, 2]"], 0.0));
        assert!(!differs(&["0x10", "0x37"], &["0x99"], 0.0));
    }

    #[test]
    fn a_new_panic_differs_and_a_lost_one_is_noted() {
        assert!(differs(&["1"], &["!"], 0.0));
        assert_eq!(judge(&runs(&["!"]), &runs(&["1"]), 0.0), Finding::Answers);
        assert_eq!(judge(&runs(&["!"]), &runs(&["!"]), 0.0), Finding::Same);
    }

    #[test]
    fn a_tolerance_covers_floats_and_nothing_else() {
        assert!(!differs(&["(1.0, 1e20)"], &["(1.0000001, 1.0000001e20)"], 1e-6));
        assert!(differs(&["1.0"], &["1.0000001"], 0.0));
        for (old, new) in
            [("1.0", "1.1"), ("10000000", "10000001"), ("\"1.0\"", "\"1.00\""), ("1.0", "NaN")]
        {
            assert!(differs(&[old], &[new], 1e-6), "{old}");
        }
    }
}
