//! Picks the code that the first request carries.

use std::collections::HashSet;
use std::ops::Range;

use super::browse::{Shelf, excerpt};
use crate::search::HotLine;
use crate::search::draft::Draft;
use crate::search::syntax::Outline;

/// An excerpt with less room than this shows nothing of use.
const MIN_EXCERPT_BYTES: usize = 256;
/// The lines on each side of a hot line, where its function is unknown or too long.
const NEARBY_LINES: usize = 20;

/// The benchmarks' code, then the hot code, then other editable files, in about `max_bytes`.
pub(super) fn select(
    draft: &Draft,
    benchmarks: &[String],
    hot_lines: &[HotLine],
    max_bytes: usize,
) -> String {
    let mut selection = Selection { draft, text: String::new(), seen: HashSet::new() };
    for path in benchmarks {
        selection.add_start(path, max_bytes / 4);
    }
    let mut hot_paths: Vec<&str> = Vec::new();
    for hot in hot_lines {
        if !hot_paths.contains(&hot.path.as_str()) && !selection.seen.contains(hot.path.as_str()) {
            hot_paths.push(&hot.path);
        }
    }
    for (path, later) in hot_paths.iter().zip((0..hot_paths.len()).rev()) {
        // Half of what is left stays for the cooler files.
        let room = max_bytes.saturating_sub(selection.text.len()) / if later > 0 { 2 } else { 1 };
        let limit = selection.text.len() + room;
        if !selection.add_whole(path, limit) {
            selection.add_hot_functions(path, hot_lines, limit);
        }
    }
    let editable: Vec<_> =
        draft.paths().into_iter().filter(|path| draft.is_editable(path)).collect();
    for path in &editable {
        selection.add_whole(path, max_bytes);
    }
    if hot_paths.is_empty() {
        editable.iter().for_each(|path| selection.add_start(path, max_bytes));
    }
    selection.text
}

struct Selection<'d, 'a> {
    draft: &'d Draft<'a>,
    text: String,
    seen: HashSet<&'d str>,
}

/// Each method adds what fits before `self.text` reaches `limit` bytes.
impl<'d> Selection<'d, '_> {
    fn unseen_text(&self, path: &str, limit: usize) -> Option<String> {
        let has_room = self.text.len() + MIN_EXCERPT_BYTES <= limit;
        (has_room && !self.seen.contains(path)).then(|| self.draft.text(path).ok()).flatten()
    }

    fn add_whole(&mut self, path: &'d str, limit: usize) -> bool {
        let fits = |text: &String| self.text.len() + text.len() < limit;
        let Some(text) = self.unseen_text(path, limit).filter(fits) else { return false };
        self.add(path, &text, 0..usize::MAX, limit);
        true
    }

    fn add_start(&mut self, path: &'d str, limit: usize) {
        if let Some(text) = self.unseen_text(path, limit) {
            self.add(path, &text, 0..usize::MAX, limit);
        }
    }

    fn add_hot_functions(&mut self, path: &'d str, hot_lines: &[HotLine], limit: usize) {
        let Some(text) = self.unseen_text(path, limit) else { return };
        let functions = Outline::of(&text).map(|outline| outline.functions).unwrap_or_default();
        let mut shown: Vec<Range<usize>> = Vec::new();
        for hot in hot_lines.iter().filter(|hot| hot.path == path) {
            let line = hot.line.saturating_sub(1);
            let is_full = self.text.len() + MIN_EXCERPT_BYTES > limit;
            if is_full || shown.iter().any(|range| range.contains(&line)) {
                continue;
            }
            let function =
                functions.iter().find(|range| range.contains(&line) && range.len() <= 200);
            let nearby = line.saturating_sub(NEARBY_LINES)..line + NEARBY_LINES;
            let range = function.cloned().unwrap_or(nearby);
            self.add(path, &text, range.clone(), limit);
            shown.push(range);
        }
    }

    fn add(&mut self, path: &'d str, text: &str, range: Range<usize>, limit: usize) {
        self.text += &excerpt(path, text, range, limit - self.text.len());
        self.seen.insert(path);
    }
}
