//! Finds, before a search is paid for, what would make it pointless.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::coverage::Coverage;
use super::{Baseline, behaviour, checks};
use crate::checkout::Role;
use crate::failure::{Failure, Fault};
use crate::job::Globs;
use crate::note::Note;
use crate::record::BenchmarkId;

const MAX_WARNINGS: usize = 5;

/// Warns of each benchmark whose hot code no check runs, since no edit to that code could be accepted.
/// Where behaviour is compared, generated inputs may run it.
pub fn warn_of_unchecked_code(baseline: &Baseline) -> Result<()> {
    let setup = &baseline.setup;
    if baseline.checkout.project.is_none() || behaviour::is_required(baseline) {
        return Ok(());
    }
    let _building = setup.start_building("Tracing", "what the baseline's checks reach")?;
    let coverage = Coverage::new(setup)?;
    let counted = coverage.of_baseline(baseline, Role::CountedBaseline, baseline.checkout.tree)?;
    if !counted.has_counters() {
        return Ok(());
    }
    let rerun = coverage
        .checks(&counted, &checks::planned(setup, baseline.standard, &counted.checkout)?)?;
    if rerun.gap.is_some() {
        return Ok(());
    }
    let mut warnings = 0;
    for (program, id) in counted.suite.benchmarks() {
        let work = coverage.benchmark(&counted, BenchmarkId { target: &program.target, id }, 2);
        if let Ok(work) = Fault::tolerate(work)?
            && let Some((path, line)) = work.unchecked_hot_spot(&rerun.counts)
        {
            let (benchmark, path) = (id.clone(), path.to_string());
            Note::UncheckedHotCode { benchmark, path, line }.tell(setup.events);
            warnings += 1;
        }
        if warnings == MAX_WARNINGS {
            break;
        }
    }
    Ok(())
}

/// The sandbox can only grant, so it cannot hide a file beneath a folder that it grants.
pub fn require_hidden_holdout(baseline: &Baseline) -> Result<()> {
    let (setup, policy) = (&baseline.setup, &baseline.checkout.environment.policy);
    if !setup.withholds {
        return Ok(());
    }
    let (root, hidden) =
        (&setup.source.root, Globs::new(setup.folder, &setup.job.final_only_files)?);
    let is_withheld = |path: &Path| {
        path.strip_prefix(root).is_ok_and(|path| hidden.matches(path) || path.starts_with(".git"))
    };
    let holds_withheld = |grant: &&PathBuf| {
        let mut entries = walkdir::WalkDir::new(grant).into_iter().flatten();
        grant.starts_with(root) && entries.any(|entry| is_withheld(entry.path()))
    };
    let whole = [root, setup.slot.folder()].into_iter().find(|folder| policy.can_read(folder));
    match whole.or_else(|| policy.read.iter().find(holds_withheld).map(PathBuf::as_path)) {
        Some(path) => Err(Failure::usage(format!(
            "project code can read {}, so `final_only_files` would not be withheld; narrow \
             `sandbox.read`, or move it out of system folders such as /usr",
            path.display()
        ))),
        None => Ok(()),
    }
}
