//! The files that a result gives rise to.

use std::path::Path;

use anyhow::Result;
use fs_err as fs;

use super::RESULT;
use crate::files::{remove_all, write_atomically};
use crate::record::{Evaluation, RunResult};
use crate::report;

/// Writes the reports and patches of `result`. `evaluations` are those of its search.
pub fn write_artifacts(
    folder: &Path,
    result: &RunResult,
    evaluations: &[Evaluation],
) -> Result<()> {
    fs::create_dir_all(folder)?;
    // A finalist that was passed over may decide the run after all.
    let last = result.final_validation.iter().filter(|last| !evaluations.contains(last));
    let evaluations: Vec<&Evaluation> = evaluations.iter().chain(last).collect();
    // The patches come first, in case the disk is nearly full, and result.json last, as the sign that all are there.
    for (at, (name, patch)) in result.patches().into_iter().enumerate() {
        if at < 2 || !patch.is_empty() {
            write_atomically(&folder.join(name), patch)?;
        } else {
            remove_all(&folder.join(name))?;
        }
    }
    let files = [
        ("evaluations.json", serde_json::to_string_pretty(&evaluations)?),
        ("report.md", report::markdown(result)),
        ("report.html", report::html(result)),
        ("junit.xml", report::junit(result)),
        (RESULT, serde_json::to_string_pretty(result)? + "\n"),
    ];
    files.iter().try_for_each(|(name, contents)| write_atomically(&folder.join(name), contents))
}
