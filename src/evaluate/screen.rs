//! Puts a candidate's diff before the guard rules.

use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::Oid;

use super::Evaluator;
use crate::guard::{self, Context, FileChange};
use crate::record::{Evaluation, GuardAction, RejectionKind};

impl Evaluator<'_> {
    pub(super) fn screen(
        &self,
        tree: Oid,
        changed: &[PathBuf],
        evaluation: &mut Evaluation,
    ) -> Result<()> {
        let base = self.baseline.tree;
        let change = |path: &PathBuf| FileChange {
            path: path.to_string_lossy().into_owned(),
            before: self.trees.read(base, path),
            after: self.trees.read(tree, path),
        };
        let changes: Vec<FileChange> = changed.iter().map(change).collect();
        let context = Context {
            paths: &self.baseline_paths,
            read: &|path| self.trees.read(base, Path::new(path)),
        };
        evaluation.guards =
            guard::screen(&changes, context, &self.setup.job.allow, self.setup.author);
        if let Some(finding) =
            evaluation.guards.iter().find(|finding| finding.action == GuardAction::Blocked)
        {
            let message =
                format!("{} breaks the rule `{}`: {}", finding.path, finding.rule, finding.message);
            evaluation.reject(RejectionKind::Guard, message);
        }
        Ok(())
    }
}
