//! The tools that only look at files.

use std::ops::Range;

use regex::RegexBuilder;

use crate::search::draft::Objection;
use crate::search::feedback::rows;
use crate::text::shorten;

const MAX_READ_BYTES: usize = 48 << 10;
const MAX_MATCHES: usize = 50;

/// Files that a model may look at, by their paths from the job's folder.
pub trait Shelf {
    fn paths(&self) -> Vec<&String>;
    fn text(&self, path: &str) -> Result<String, Objection>;
    fn is_editable(&self, path: &str) -> bool;
}

/// Up to `limit` paths, the editable ones first.
pub(super) fn list(shelf: &dyn Shelf, prefix: &str, limit: usize) -> String {
    let paths = paths(shelf, prefix).into_iter().map(|(is_editable, path)| match is_editable {
        true => format!("{path} (editable)"),
        false => path.clone(),
    });
    or_else(rows(paths, limit), "No path starts with that prefix.")
}

fn paths<'d>(shelf: &'d dyn Shelf, prefix: &str) -> Vec<(bool, &'d String)> {
    let prefix = if prefix == "." { "" } else { prefix.trim_start_matches("./") };
    let matching = shelf.paths().into_iter().filter(|path| path.starts_with(prefix));
    let mut paths: Vec<_> = matching.map(|path| (shelf.is_editable(path), path)).collect();
    paths.sort_by_key(|(is_editable, _)| !is_editable);
    paths
}

fn or_else(text: String, when_empty: &str) -> String {
    if text.is_empty() { when_empty.to_owned() } else { text }
}

pub(super) fn read(
    shelf: &dyn Shelf,
    path: &str,
    start_line: Option<usize>,
    max_lines: Option<usize>,
) -> Result<String, Objection> {
    let text = shelf.text(path)?;
    let start = start_line.unwrap_or(1).saturating_sub(1);
    let total = text.lines().count();
    if start >= total.max(1) {
        return Err(format!("{path} has only {total} lines"));
    }
    let end = start.saturating_add(max_lines.unwrap_or(usize::MAX).max(1));
    Ok(excerpt(path, &text, start..end, MAX_READ_BYTES))
}

/// As many whole lines of `range`, counted from 0, as fit. They carry no numbers, so that the model
/// can copy them into an edit.
pub fn excerpt(path: &str, text: &str, range: Range<usize>, max_bytes: usize) -> String {
    let mut body = String::new();
    let mut end = range.start;
    for line in text.lines().skip(range.start).take(range.len()) {
        if !body.is_empty() && body.len() + line.len() >= max_bytes {
            break;
        }
        body += &shorten(line, max_bytes);
        body.push('\n');
        end += 1;
    }
    let (first, total) = (range.start + 1, text.lines().count());
    format!("<file path=\"{path}\" lines=\"{first}-{end} of {total}\">\n{body}</file>\n")
}

pub(super) fn search(shelf: &dyn Shelf, pattern: &str, prefix: &str) -> Result<String, Objection> {
    let regex = RegexBuilder::new(pattern).size_limit(1 << 20).build().map_err(|error| {
        shorten(&format!("the pattern is not a regular expression: {error}"), 600)
    })?;
    let matches = paths(shelf, prefix).into_iter().flat_map(|(_, path)| {
        let text = shelf.text(path).unwrap_or_default();
        let found = text.lines().zip(1..).filter(|(line, _)| regex.is_match(line));
        found.map(|(line, number)| format!("{path}:{number}: {}", line.trim())).collect::<Vec<_>>()
    });
    Ok(or_else(rows(matches, MAX_MATCHES), "Nothing matches."))
}
