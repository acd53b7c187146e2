//! The lines in which two sides of a file differ. Indenting a line does not change it.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use super::FileChange;
use crate::record::Sides;

/// One side of one edit. Lines count from 1.
pub struct Stretch {
    /// Where it begins, or if it is empty, the line that follows it.
    pub start: usize,
    pub lines: Vec<usize>,
}

/// The edits among the lines that `counts`.
pub fn changed_lines(change: &FileChange, counts: fn(&str) -> bool) -> Vec<Sides<Stretch>> {
    let texts = Sides::new(&change.before, &change.after)
        .map(|side| String::from_utf8_lossy(side.as_deref().unwrap_or_default()));
    let [(old, old_numbers), (new, new_numbers)] =
        [&texts.baseline, &texts.candidate].map(|text| {
            let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| counts(line));
            lines.collect::<(Vec<&str>, Vec<usize>)>()
        });
    // A diff that runs out of time only counts more lines as changed.
    let deadline = Some(Instant::now() + Duration::from_secs(5));
    let edits = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
    let stretch = |numbers: &[usize], range: std::ops::Range<usize>| Stretch {
        start: numbers.get(range.start).copied().unwrap_or(usize::MAX),
        lines: numbers[range].to_vec(),
    };
    let edits = edits.iter().filter(|edit| edit.tag() != DiffTag::Equal);
    edits
        .map(|it| {
            Sides::new(stretch(&old_numbers, it.old_range()), stretch(&new_numbers, it.new_range()))
        })
        .collect()
}
