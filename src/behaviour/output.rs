//! What one run of a command gave, and whether the two sides differ in it.

use super::judge::{Finding, judge};
use super::probe::{Observation, Outcome};
use crate::files::digest;

/// Past these, a stream is compared only as a whole.
const MAX_LINES: usize = 20_000;

#[derive(Default)]
pub struct Output(Vec<Observation>);

impl Output {
    /// `name` completes "in …". Lines are held against each other one by one, so that a line
    /// which holds a time does not excuse the rest.
    pub fn add_stream(&mut self, name: &str, bytes: &[u8]) {
        let lines = Vec::from_iter(bytes.split_inclusive(|byte| *byte == b'\n'));
        for (number, line) in (1..).zip(lines.iter().take(MAX_LINES)) {
            let text =
                str::from_utf8(line).map_or_else(|_| line.escape_ascii().to_string(), Into::into);
            self.add(format!("line {number} of {name}"), text.trim_end_matches('\n').to_owned());
        }
        self.add(format!("the number of lines of {name}"), lines.len().to_string());
        self.add(format!("the digest of {name}"), digest(bytes));
        // The order of a hash map may vary, and what it holds may not.
        let mut sorted = lines;
        sorted.sort_unstable();
        self.add(format!("the digest of the sorted lines of {name}"), digest(sorted.concat()));
    }

    pub fn add(&mut self, what: String, text: String) {
        self.0.push(Observation { variable: 0, path: what, text });
    }

    /// Whether two runs of one side agree on most of what they give.
    pub fn is_steady(&self, again: &Self) -> bool {
        let same = self.0.iter().zip(&again.0).filter(|(first, second)| first == second);
        let is_sorted = |it: &&Observation| it.path.starts_with("the digest of the sorted");
        2 * same.count() > self.0.len()
            || self.0.iter().filter(is_sorted).eq(again.0.iter().filter(is_sorted))
    }

    /// One line on the first thing that every run of `old` gives, and `new` does not.
    pub fn difference(old: &[Self], new: &[Self], tolerance: f64) -> Option<String> {
        let outcome = |output: &Self| {
            // A digest cannot show that two floats are close.
            let is_kept =
                |it: &&Observation| tolerance == 0.0 || !it.path.starts_with("the digest");
            let transcript = output.0.iter().filter(is_kept).cloned().collect();
            Outcome { transcript, ..Outcome::default() }
        };
        let [old, new] = [old, new].map(|runs| Vec::from_iter(runs.iter().map(outcome)));
        let Finding::Differs(mut difference) = judge(&old, &new, tolerance) else { return None };
        let seen = difference.seen.as_mut()?;
        seen.candidate.get_or_insert_with(|| "nothing".to_owned());
        Some(format!("for {}, {}", seen.path.clone(), difference.summary()))
    }
}
