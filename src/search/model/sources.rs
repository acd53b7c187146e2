//! Picks the code that the first request carries.

use std::collections::HashSet;
use std::ops::Range;

use super::browse::{Shelf, excerpt};
use super::hot_spots::HotSpot;

/// An excerpt with less room than this shows nothing of use.
const MIN_EXCERPT_BYTES: usize = 256;

/// The benchmarks' code, and then editable code, in about `max_bytes`. If the hot files do not fit,
/// their hot functions come whole, the hottest first.
pub(super) fn select(
    shelf: &dyn Shelf,
    benchmarks: &[String],
    spots: &[HotSpot],
    max_bytes: usize,
) -> String {
    let mut selection = Selection { shelf, text: String::new(), seen: HashSet::new() };
    for path in benchmarks {
        selection.add(path, 0..usize::MAX, max_bytes / 4);
    }
    let hot_paths = HashSet::<&String>::from_iter(spots.iter().map(|spot| &spot.path));
    let hot_bytes: usize = hot_paths.iter().map(|path| selection.code_of(path).0).sum();
    let do_files_fit = selection.text.len() + hot_bytes < max_bytes;
    for spot in spots {
        if do_files_fit {
            selection.add_whole(&spot.path, max_bytes);
        } else if selection.fits(spot, max_bytes) || std::ptr::eq(spot, &spots[0]) {
            selection.add(&spot.path, spot.lines.clone(), max_bytes);
        }
    }
    let editable = Vec::from_iter(shelf.paths().into_iter().filter(|it| shelf.is_editable(it)));
    // Code that is known to be cold is cheaper to read on demand.
    let limit = if spots.is_empty() { max_bytes } else { max_bytes / 3 };
    editable.iter().for_each(|path| selection.add_whole(path, limit));
    for path in editable.iter().filter(|_| spots.is_empty()) {
        if !selection.seen.contains(path.as_str()) {
            selection.add(path, 0..usize::MAX, max_bytes);
        }
    }
    selection.text
}

struct Selection<'a> {
    shelf: &'a dyn Shelf,
    text: String,
    seen: HashSet<&'a str>,
}

/// Each method adds what fits before `self.text` reaches `limit` bytes.
impl<'a> Selection<'a> {
    /// The bytes and lines of a file, up to a test module at its end.
    fn code_of(&self, path: &str) -> (usize, usize) {
        let text = self.shelf.text(path).unwrap_or_default();
        let module = text.rfind("\n#[cfg(test)]\nmod ").filter(|at| {
            let rest = text[*at..].trim_end();
            rest.ends_with("\n}") && rest.matches("\n}").count() == 1
        });
        let code = &text[..module.unwrap_or(text.len())];
        (code.len(), code.lines().count())
    }

    fn fits(&self, spot: &HotSpot, limit: usize) -> bool {
        let text = self.shelf.text(&spot.path).unwrap_or_default();
        let lines = text.lines().skip(spot.lines.start).take(spot.lines.len());
        self.text.len() + lines.map(|line| line.len() + 1).sum::<usize>() < limit
    }

    fn add_whole(&mut self, path: &'a str, limit: usize) {
        if self.seen.contains(path) || self.text.len() + MIN_EXCERPT_BYTES > limit {
            return;
        }
        let (bytes, lines) = self.code_of(path);
        if self.text.len() + bytes < limit {
            self.add(path, 0..lines, limit);
        }
    }

    fn add(&mut self, path: &'a str, range: Range<usize>, limit: usize) {
        if self.text.len() + MIN_EXCERPT_BYTES <= limit
            && let Ok(text) = self.shelf.text(path)
        {
            self.text += &excerpt(path, &text, range, limit - self.text.len());
            self.seen.insert(path);
        }
    }
}
