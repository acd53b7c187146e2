//! Gathers the literals and files from which inputs are seeded.

use std::path::Path;

use super::input::Words;
use crate::checkout::{Checkout, Library, Setup};
use crate::guard::FileChange;

const MAX_FILES: usize = 400;

/// Those of the library's package, its tests and benchmarks included, and the files of its fuzzing corpora.
pub fn of_package(
    setup: &Setup,
    baseline: &Checkout,
    library: &Library,
    paths: &[String],
) -> anyhow::Result<Words> {
    let trees = setup.slot.trees()?;
    let own = || paths.iter().map(Path::new).filter(|path| path.starts_with(&library.folder));
    let read = |path: &Path| {
        let entry = trees.entry(baseline.tree, path)?;
        (!trees.is_large(entry).ok()?).then(|| trees.read(baseline.tree, path).ok()?)?
    };
    let sources = own().filter(|path| path.extension() == Some("rs".as_ref()));
    let sources = sources.take(MAX_FILES).filter_map(read).map(|text| Words::of_source(&text));
    let corpus = own().filter(|path| path.iter().any(|part| part == "corpus" || part == "seeds"));
    let texts = corpus.take(MAX_FILES).filter_map(read).collect();
    Ok(Words::join(sources.chain([Words { texts, ..Words::default() }])))
}

/// The literals that the patch adds or removes.
pub fn of_patch(changes: &[FileChange]) -> Words {
    let of_change = |change: &FileChange| {
        let words = |side: &Option<Vec<u8>>| Words::of_source(side.as_deref().unwrap_or_default());
        let (old, new) = (words(&change.before), words(&change.after));
        [new.clone().without(&old), old.without(&new)]
    };
    Words::join(changes.iter().filter(|change| change.path.ends_with(".rs")).flat_map(of_change))
}
