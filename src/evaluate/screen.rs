//! Puts a candidate's diff before the guard rules.

use std::path::{Path, PathBuf};

use git2::Oid;

use super::Evaluator;
use crate::guard::{self, Context, FileChange};
use crate::record::{Evaluation, GuardAction, GuardFinding, RejectionKind};

impl Evaluator<'_> {
    /// Both sides of the files in which `tree` differs from the baseline.
    pub(super) fn changes(&self, tree: Oid, changed: &[PathBuf]) -> Vec<FileChange> {
        let change = |path: &PathBuf| FileChange {
            path: path.to_string_lossy().into_owned(),
            before: self.trees.read(self.baseline.tree, path),
            after: self.trees.read(tree, path),
        };
        changed.iter().map(change).collect()
    }

    pub(super) fn screen(
        &self,
        tree: Oid,
        changed: &[PathBuf],
        evaluation: &mut Evaluation,
    ) -> anyhow::Result<()> {
        let context = Context {
            paths: &self.baseline_paths,
            read: &|path| self.trees.read(self.baseline.tree, Path::new(path)),
        };
        let (changes, setup) = (self.changes(tree, changed), &self.setup);
        record(guard::screen(&changes, context, &setup.job.allow, setup.author), evaluation);
        Ok(())
    }
}

/// Adds `findings` to `evaluation`. The first that blocks rejects it.
pub(super) fn record(findings: Vec<GuardFinding>, evaluation: &mut Evaluation) {
    if let Some(finding) = findings.iter().find(|found| found.action == GuardAction::Blocked) {
        let subject = if finding.path.is_empty() { "the patch" } else { &finding.path };
        let message = format!("{subject} breaks the rule `{}`: {}", finding.rule, finding.message);
        evaluation.reject(RejectionKind::Guard, message);
    }
    evaluation.guards.extend(findings);
}
