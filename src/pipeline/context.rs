//! What the stages of a run work with.

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::evaluate::{Evaluator, Setup};
use crate::files::digest;
use crate::guard::Author;
use crate::process;
use crate::provider::Settings;
use crate::record::{EventKind, EventSink, Pipeline, Provenance, Stage};
use crate::request::{Located, Request};
use crate::search::{Operator, Proposer};
use crate::store::Recorder;
use crate::workspace::{CacheSlot, Selection, Snapshot, Trees};

/// What the stages of a run work with.
pub struct Context<'a> {
    pub request: &'a Request,
    pub located: &'a Located,
    pub settings: &'a Settings,
    pub recorder: &'a Recorder,
    pub slot: &'a CacheSlot,
    pub selection: Selection,
    pub cancel: &'a CancellationToken,
    pub operator: Option<&'a dyn Operator>,
    /// Takes the place of the one that the request and the settings call for.
    pub proposer: Option<&'a dyn Proposer>,
}

impl<'a> Context<'a> {
    pub fn snapshot(&self) -> Result<(Trees, Snapshot)> {
        self.recorder.status("Copying", &self.located.source.root.display().to_string());
        let trees = self.slot.trees()?;
        let snapshot = Snapshot::take(&self.located.source, &self.selection, self.slot, &trees)?;
        if let Some(roots) = &self.request.roots {
            roots.confine_settings(&self.located.source.root, &trees.files(snapshot.tree)?)?;
        }
        Ok((trees, snapshot))
    }

    /// Ends the stage that prepares, and builds and checks the baseline.
    pub fn evaluator(
        &self,
        trees: Trees,
        snapshot: &Snapshot,
        baseline: git2::Oid,
    ) -> Result<Evaluator<'a>> {
        let Located { source, folder, name, job, scope, base_commit, .. } = self.located;
        let head_commit = source.head();
        let head_tree = head_commit
            .as_ref()
            .map(|head| {
                if base_commit.as_ref() == Some(head) {
                    Ok(baseline)
                } else {
                    snapshot.at_commit(head, source, &self.selection, self.slot, &trees)
                }
            })
            .transpose()?;
        let setup = Setup {
            source,
            slot: self.slot,
            job,
            folder,
            scope,
            author: if self.request.pipeline == Pipeline::Check {
                Author::Person
            } else {
                Author::Proposer
            },
            base_commit: base_commit.as_deref(),
            shard: self.request.shard,
            measures_noise: self.request.against_itself,
            offline: self.request.offline,
            secrets: self.settings.secrets(),
            events: self.recorder,
            cancel: self.cancel,
        };
        let evaluator = Evaluator::new(setup, trees, baseline);
        let toolchain = evaluator
            .iter()
            .flat_map(|evaluator| &evaluator.environment.toolchain)
            .flat_map(|toolchain| toolchain.version.lines())
            .next();
        self.recorder.emit(EventKind::Prepared {
            job: name.clone(),
            objective: job.objective.clone(),
            improvement_threshold: job.minimum_relative_improvement,
            regression_threshold: job.regression_threshold,
            provenance: Provenance {
                base_commit: base_commit.clone(),
                head_commit,
                uncommitted_changes: head_tree.is_some_and(|head| head != snapshot.tree),
                job_digest: digest(serde_json::to_vec(&(job, scope, folder))?),
                toolchain: toolchain.unwrap_or_default().to_owned(),
                machine: process::describe_machine(),
                command: self.request.command.clone(),
            },
        });
        let mut evaluator = evaluator?;
        if let Some(roots) = &self.request.roots {
            roots.confine_grants(&evaluator.baseline)?;
        }
        self.recorder.emit(EventKind::StageStarted { stage: Stage::Baseline });
        evaluator.prepare_baseline()?;
        Ok(evaluator)
    }
}
