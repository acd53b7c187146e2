//! Which pull request and commit a run belongs to.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::Api;
use crate::failure::Failure;

/// The event that started a workflow. GitHub writes it, so it is trusted where an artifact is not.
#[derive(Debug, Default, Deserialize)]
pub struct Trigger {
    pull_request: Option<PullRequest>,
    workflow_run: Option<WorkflowRun>,
}

#[derive(Debug, Deserialize)]
pub(super) struct PullRequest {
    pub number: u64,
    pub head: Head,
    pub merge_commit_sha: Option<String>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Head {
    pub sha: String,
}

#[derive(Debug, Deserialize)]
pub(super) struct User {
    pub login: String,
}

#[derive(Debug, Deserialize)]
struct WorkflowRun {
    id: u64,
    head_sha: String,
    head_branch: Option<String>,
    head_repository: Repository,
}

#[derive(Debug, Deserialize)]
struct Repository {
    /// Null for a deleted account.
    owner: Option<User>,
}

impl Trigger {
    /// Reads the file that `GITHUB_EVENT_PATH` names.
    pub fn read(path: &Path) -> Result<Self> {
        crate::files::read_json(path).context("cannot read the event")
    }

    /// The id of the workflow run whose results this one only passes on.
    pub fn relayed_run(&self) -> Option<u64> {
        self.workflow_run.as_ref().map(|run| run.id)
    }

    /// The pull request as it is now. `None` if a relayed run's commit no longer heads an open one.
    pub(super) fn pull_request(
        &self,
        api: &Api,
        chosen: Option<u64>,
    ) -> Result<Option<PullRequest>> {
        if let Some(number) = chosen.or(self.pull_request.as_ref().map(|pull| pull.number)) {
            return api.get(&format!("pulls/{number}")).map(Some);
        }
        let run = self.workflow_run.as_ref().ok_or_else(|| {
            Failure::usage("no pull request started this workflow; name one with `--pr N`")
        })?;
        // The event lists no pull request for a fork, and the artifact's word for it is worthless.
        let (Some(owner), Some(branch)) = (&run.head_repository.owner, &run.head_branch) else {
            return Ok(None);
        };
        let branch = format!("{}:{branch}", owner.login);
        let open: Vec<PullRequest> = api.list("pulls", &[("state", "open"), ("head", &branch)])?;
        Ok(open.into_iter().find(|pull| pull.head.sha == run.head_sha))
    }

    /// The pull request's head when the event fired.
    pub(super) fn commit(&self) -> Option<&str> {
        let relayed = self.workflow_run.as_ref().map(|run| run.head_sha.as_str());
        relayed.or(self.pull_request.as_ref().map(|pull| pull.head.sha.as_str()))
    }
}
