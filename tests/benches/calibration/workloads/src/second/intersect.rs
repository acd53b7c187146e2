//! Intersects two sorted lists of document numbers, as a search index does.

use crate::{scaled, trace};

pub fn count_common(rare: &[u32], frequent: &[u32]) -> usize {
    trace();
    let mut position = 0;
    let mut common = 0;
    for &document in &rare[..scaled(4000)] {
        while frequent.get(position).is_some_and(|&other| other < document) {
            position += 1;
        }
        common += usize::from(frequent.get(position) == Some(&document));
    }
    common
}
