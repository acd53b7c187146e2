//! Puts a candidate's diff before the guard rules.

use std::path::Path;

use anyhow::Result;
use git2::Oid;

use super::Baseline;
use crate::checkout::Setup;
use crate::guard::{self, FileChange, Surroundings};
use crate::record::{Evaluation, GuardAction, GuardFinding, RejectionKind};

/// Both sides of the files in which two trees differ.
pub fn changes(setup: &Setup, old: Oid, new: Oid) -> Result<Vec<FileChange>> {
    let trees = setup.slot.trees()?;
    trees
        .changed(old, new)?
        .iter()
        .map(|path| FileChange::between(&trees, old, new, path))
        .collect()
}

pub fn screen(baseline: &Baseline, tree: Oid) -> Result<Evaluation> {
    let (setup, old) = (&baseline.setup, baseline.checkout.tree);
    let trees = setup.slot.trees()?;
    let context = Surroundings {
        paths: &baseline.paths,
        read: &|path| trees.read(old, Path::new(path)).ok()?,
    };
    let changes = changes(setup, old, tree)?;
    let (author, settings) = (baseline.standard.author(), &baseline.checkout.environment.settings);
    let mut findings = guard::changed_settings(&changes, settings, author);
    findings.extend(guard::screen(&changes, context, &setup.job.allow, author));
    Ok(judge(findings))
}

/// The first of `guards` that blocks rejects the candidate.
pub fn judge(guards: Vec<GuardFinding>) -> Evaluation {
    let Some(finding) = guards.iter().find(|found| found.action == GuardAction::Blocked) else {
        return Evaluation { guards, ..Evaluation::default() };
    };
    let subject = if finding.path.is_empty() { "the patch" } else { &finding.path };
    let message = format!("{subject} breaks the rule `{}`: {}", finding.rule, finding.message);
    Evaluation { guards, ..Evaluation::rejected(RejectionKind::Guard, message) }
}
