//! Finds the text that a failed replacement most likely meant.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

const MAX_LINES: usize = 40;

/// The lines of `text`, counted from 0, that are most like `wanted`.
pub(super) fn nearest_lines(text: &str, wanted: &str) -> Range<usize> {
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let wanted: Vec<_> = wanted.lines().map(str::trim).take(MAX_LINES).collect();
    let start = by_equal_lines(&lines, &wanted).or_else(|| by_likeness(&lines, &wanted));
    let start = start.unwrap_or(0);
    start.saturating_sub(1)..(start + wanted.len() + 1).min(lines.len())
}

/// Each line that both sides have votes for the start that it implies, by its length.
fn by_equal_lines(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let offsets: HashMap<_, _> =
        wanted.iter().zip(0..).filter(|(line, _)| line.len() > 3).collect();
    let mut votes = HashMap::new();
    for (index, line) in lines.iter().enumerate() {
        if let Some(&offset) = offsets.get(line) {
            *votes.entry(index.saturating_sub(offset)).or_insert(0) += line.len();
        }
    }
    votes.into_iter().max_by_key(|&(start, votes)| (votes, Reverse(start))).map(|(start, _)| start)
}

fn by_likeness(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let (offset, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.len())?;
    let longest = &longest[..longest.floor_char_boundary(200)];
    let scores = lines.iter().map(|line| strsim::sorensen_dice(line, longest)).enumerate();
    let (index, _) = scores.min_by(|first, second| second.1.total_cmp(&first.1))?;
    Some(index.saturating_sub(offset))
}
