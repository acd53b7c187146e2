//! Finds, before a search is paid for, what would make it pointless.

use anyhow::Result;

use super::audit::Instrumented;
use super::coverage::Coverage;
use super::{Evaluator, checks};
use crate::failure::Failure;
use crate::job::Globs;
use crate::process::MachineLock;
use crate::record::Evaluation;
use crate::workspace::Updates;

const MAX_WARNINGS: usize = 5;

impl Evaluator<'_> {
    /// Refuses a holdout that is within reach, and warns of each benchmark whose
    /// hot code no check runs, since no edit to that code could be accepted.
    pub fn audit_baseline(&self) -> Result<()> {
        self.require_hidden_holdout()?;
        let setup = &self.setup;
        if self.baseline.project.is_none() {
            return Ok(());
        }
        let _building = MachineLock::for_building(setup.cancel, setup.events)?;
        setup.events.status("Tracing", "what the baseline's checks reach");
        let coverage = Coverage::new(*setup, &self.environment)?;
        let Some(Instrumented { bench, suite }) =
            self.instrumented_baseline(&coverage, &Updates::new())?
        else {
            return Ok(());
        };
        let checks = checks::of_job(setup, &bench)?;
        let rerun = coverage.checks(&bench, &checks, &suite, &mut Evaluation::default())?;
        let mut warnings = 0;
        for program in suite.programs.iter().filter(|_| rerun.gap.is_none()) {
            for id in &program.ids {
                if warnings < MAX_WARNINGS
                    && let Ok(work) = coverage.benchmark(&bench, program, id, 2)?
                    && let Some((path, line)) = work.unchecked_hot_spot(&rerun.counts)
                {
                    warnings += 1;
                    setup.events.note(&format!(
                        "No check before final validation reaches the hot code of `{id}`, at \
                         {path}:{line}. An edit that no check runs is not accepted, so add a test."
                    ));
                }
            }
        }
        Ok(())
    }

    /// The sandbox can only grant, so it cannot hide a file beneath a folder that it grants.
    fn require_hidden_holdout(&self) -> Result<()> {
        let (setup, policy) = (&self.setup, &self.environment.policy);
        if !setup.withholds() {
            return Ok(());
        }
        let hidden = Globs::new(setup.folder, &setup.job.final_only_files)?;
        let holds_withheld = |path: &std::path::Path| {
            let entries = walkdir::WalkDir::new(path).into_iter().flatten();
            entries.into_iter().any(|entry| {
                entry
                    .path()
                    .strip_prefix(&setup.source.root)
                    .is_ok_and(|relative| hidden.matches(relative) || relative.starts_with(".git"))
            })
        };
        let whole = [setup.source.root.as_path(), setup.slot.folder()];
        let inside = policy.read.iter().filter(|grant| grant.starts_with(&setup.source.root));
        let exposed = whole.into_iter().find(|folder| policy.can_read(folder));
        match exposed.or_else(|| inside.map(AsRef::as_ref).find(|grant| holds_withheld(grant))) {
            Some(path) => Err(Failure::usage(format!(
                "project code can read {}, so `final_only_files` would not be withheld; narrow \
                 `sandbox.read`, or move it out of system folders such as /usr",
                path.display()
            ))),
            None => Ok(()),
        }
    }
}
