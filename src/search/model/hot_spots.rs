//! Charges a profile's lines to the functions of the source that hold them.
//!
//! A profiler names symbols, and the hottest is often the harness's loop, into which all was inlined.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::browse::Shelf;
use crate::search::Profile;
use crate::search::syntax::Outline;
use crate::text::shorten;

/// A benchmark with less of its time in editable code is not worth the model's attention.
pub const LEAST_SHARE: f64 = 0.01;
/// The lines on each side of a hot line that no function holds, as in a macro.
const NEARBY_LINES: usize = 20;
const HARNESS_WORDS: [&str; 5] = ["criterion", "Bencher", "divan", "test::", "pacer"];

#[derive(Clone, Debug)]
pub struct HotSpot {
    pub path: String,
    pub name: String,
    /// From 0.
    pub lines: Range<usize>,
    /// Summed over the benchmarks.
    pub share: f64,
}

impl HotSpot {
    pub fn place(&self) -> String {
        format!("{} ({}:{})", self.name, self.path, self.lines.start + 1)
    }
}

/// The editable functions in `profiles`, the hottest first.
pub fn rank<'p>(
    shelf: &dyn Shelf,
    profiles: impl IntoIterator<Item = &'p Profile>,
) -> Vec<HotSpot> {
    let (mut outlines, mut spots) = (HashMap::new(), BTreeMap::new());
    for hot in profiles.into_iter().flat_map(|profile| &profile.lines) {
        let outline = outlines.entry(&hot.path).or_insert_with(|| {
            let text = shelf.text(&hot.path).ok().filter(|_| shelf.is_editable(&hot.path))?;
            Some(Outline::of(&text).unwrap_or_default())
        });
        let (Some(outline), line) = (outline, hot.line.saturating_sub(1)) else { continue };
        let holder = outline.functions.iter().find(|(_, lines)| lines.contains(&line)).cloned();
        let block = line / NEARBY_LINES * NEARBY_LINES;
        let nearby = block.saturating_sub(NEARBY_LINES)..block + 2 * NEARBY_LINES;
        let (name, lines) = holder.unwrap_or(("code".to_owned(), nearby));
        let blank = HotSpot { path: hot.path.clone(), name, lines: lines.clone(), share: 0.0 };
        spots.entry((&hot.path, lines.start)).or_insert(blank).share += hot.share;
    }
    let mut ranked = Vec::from_iter(spots.into_values());
    ranked.sort_by(|a, b| b.share.total_cmp(&a.share));
    ranked
}

/// `rows` is how many functions, and how many lines, are listed.
pub fn describe(shelf: &dyn Shelf, profile: &Profile, rows: usize) -> String {
    let row = |share: f64, what: &str| format!("{:4.1}% {}\n", share * 100.0, shorten(what, 160));
    let mut text = format!("Profile of {} ({})\n", profile.benchmark, profile.method);
    let spots = rank(shelf, [profile]);
    text.extend(spots.iter().take(rows).map(|spot| row(spot.share, &spot.place())));
    let symbols = profile.functions.iter().filter(|symbol| {
        symbol.share >= 2.0 * LEAST_SHARE
            && !HARNESS_WORDS.iter().any(|word| symbol.name.contains(word))
            && !spots.iter().any(|spot| symbol.name.ends_with(&format!("::{}", spot.name)))
    });
    let symbols = String::from_iter(symbols.take(rows).map(|it| row(it.share, &it.name)));
    let lines = profile.lines.iter().take(rows).filter(|hot| hot.share >= LEAST_SHARE).map(|hot| {
        let source = shelf.text(&hot.path).unwrap_or_default();
        let code = source.lines().nth(hot.line.saturating_sub(1)).unwrap_or_default().trim();
        row(hot.share, &format!("{}:{}: {code}", hot.path, hot.line))
    });
    for (title, rows) in [("Of that, in what they call", symbols), ("Lines", lines.collect())] {
        if !rows.is_empty() {
            text += &format!("{title}:\n{rows}");
        }
    }
    text
}
