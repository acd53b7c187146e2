//! Formats a candidate before each evaluation, so that the code which is handed over is the code
//! that was measured.

use anyhow::Result;

use super::Edits;
use super::draft::with_line_endings_of;
use super::session::Shared;

/// Runs rustfmt on each Rust file that is new, or was clean in the baseline.
pub(super) fn formatted(shared: &Shared, edits: &Edits) -> Result<Edits> {
    let mut formatted = edits.clone();
    for (path, text) in formatted.iter_mut().filter(|(path, _)| path.ends_with(".rs")) {
        let Some(tidy) = rustfmt(shared, path, text)?.filter(|tidy| tidy != text) else {
            continue;
        };
        let was_clean = match shared.baseline_file(path)? {
            Some(before) => rustfmt(shared, path, &before)? == Some(before),
            None => true,
        };
        if was_clean {
            *text = tidy;
        }
    }
    Ok(formatted)
}

/// rustfmt writes `\n` to its output, whatever its input had.
fn rustfmt(shared: &Shared, path: &str, text: &[u8]) -> Result<Option<Vec<u8>>> {
    let as_input = |tidy: Vec<u8>| {
        with_line_endings_of(&String::from_utf8_lossy(text), &String::from_utf8_lossy(&tidy))
    };
    Ok(shared.search.lab.format(path, text)?.map(|tidy| as_input(tidy).into_bytes()))
}
