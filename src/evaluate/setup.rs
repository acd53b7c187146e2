//! What stays the same for every evaluation of a run.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::Workbench;
use crate::cargo::{Build, Scope};
use crate::failure::Failure;
use crate::guard::Author;
use crate::job::{Direction, Job};
use crate::record::{Evaluation, EventKind, EventSink, Shard};
use crate::stats::Thresholds;
use crate::workspace::{CacheSlot, Source};

#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub source: &'a Source,
    pub slot: &'a CacheSlot,
    pub job: &'a Job,
    /// The job's folder, relative to the source's root.
    pub folder: &'a Path,
    pub scope: &'a Scope,
    pub author: Author,
    /// The commit that the baseline came from, if it is not the working tree.
    pub base_commit: Option<&'a str>,
    pub shard: Option<Shard>,
    /// Times identical executables all the same.
    pub measures_noise: bool,
    pub offline: bool,
    pub secrets: &'a [String],
    pub events: &'a dyn EventSink,
    pub cancel: &'a CancellationToken,
}

impl Setup<'_> {
    pub(super) fn withholds(&self) -> bool {
        self.author == Author::Proposer && !self.job.final_only_files.is_empty()
    }

    /// Builds at `bench`, and charges the work to `evaluation`.
    pub(super) fn build(
        &self,
        bench: &Workbench,
        arguments: &[String],
        evaluation: &mut Evaluation,
    ) -> Result<Build> {
        let (started, project) = (Instant::now(), bench.cargo()?);
        let total = project.metadata.packages.len() as u64;
        let progress = |done: u64| {
            self.events.emit(EventKind::Progress {
                task: "compiling".to_owned(),
                done,
                total: total.max(done + 1),
            })
        };
        let build = bench.site.build_with(project, arguments, |_| {}, &progress)?;
        evaluation.timings.build_seconds += started.elapsed().as_secs_f64();
        evaluation.recompiled.extend(build.iter().flat_map(|built| built.recompiled.clone()));
        evaluation.recompiled.sort();
        evaluation.recompiled.dedup();
        Ok(build)
    }

    /// The error for a baseline on which `command` failed with `output`.
    pub(super) fn broken(&self, what: &str, command: &str, output: &str) -> anyhow::Error {
        let folder = shlex::try_quote(&self.source.root.join(self.folder).to_string_lossy())
            .map(String::from)
            .unwrap_or_default();
        let checkout = self
            .base_commit
            .map(|commit| format!(" with commit {commit} checked out"))
            .unwrap_or_default();
        let mut message =
            format!("{what}\n{output}\nnote: to reproduce{checkout}: cd {folder} && {command}");
        let is_named = |path: &&PathBuf| {
            path.file_name().is_some_and(|name| {
                name != "target"
                    && name != "Cargo.lock"
                    && output.contains(&*name.to_string_lossy())
            })
        };
        if let Some(ignored) = self
            .source
            .ignored()
            .iter()
            .filter(is_named)
            .find_map(|path| path.strip_prefix(self.folder).ok())
        {
            message += &format!(
                "\nhelp: git ignores {0:?}, so it was not copied. If it is needed, set `include = [{0:?}]` in step.toml",
                ignored
            );
        } else if self.source.root.join(".gitmodules").exists() && output.contains("No such file") {
            message +=
                "\nhelp: if a submodule is empty, run `git submodule update --init --recursive`";
        }
        Failure::BrokenBaseline(message).into()
    }

    pub(super) fn thresholds(&self) -> Thresholds {
        let job = self.job;
        Thresholds {
            improvement: job.minimum_relative_improvement,
            regression: job.regression_threshold,
            higher_is_better: job.direction == Direction::Maximize,
        }
    }

    /// Shards share one run of the checks.
    pub(super) fn runs_checks(&self) -> bool {
        self.shard.is_none_or(|shard| shard.index == 1) && !self.measures_noise
    }
}
