//! One comment for each job, updated in place.

use std::fmt;

use anyhow::Result;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::api::unless_refused;
use super::event::{PullRequest, User};
use super::{Api, Trigger, suggestions};
use crate::record::RunResult;
use crate::report;

const ACTIONS_LOGIN: &str = "github-actions[bot]";

/// Where a result goes. None of this comes from the result itself.
#[derive(Debug, Default)]
pub struct Destination {
    pub trigger: Trigger,
    /// Overrides the trigger's pull request.
    pub pull_request: Option<u64>,
    /// Which comment to update. The default is one for each pipeline and job.
    pub name: Option<String>,
    /// The login that the token writes as, for an app other than Actions.
    pub author: Option<String>,
    /// The page that has the run's files.
    pub run_url: Option<String>,
}

/// What became of a result.
#[derive(Debug, PartialEq, Eq)]
pub enum Delivery {
    Posted {
        pull_request: u64,
        updated: bool,
        suggestions: usize,
    },
    /// The comment holds a newer result, or the pull request has moved on.
    Superseded,
    /// The token may not write.
    ReadOnly,
}

/// An issue comment, or a review.
#[derive(Deserialize)]
struct Comment {
    id: u64,
    /// Null for a deleted account.
    user: Option<User>,
    body: Option<String>,
}

impl Comment {
    /// Anyone can write a marker, and quoted output can hold one, so only the last line of our
    /// own comments counts.
    fn marker(&self, author: &str) -> Option<Marker> {
        self.user.as_ref().filter(|user| user.login == author)?;
        Marker::parse(self.body.as_ref()?.lines().next_back()?)
    }
}

/// The hidden line by which a comment is found again.
#[derive(Debug, PartialEq)]
struct Marker {
    key: String,
    commit: String,
    started_millisecond: i64,
}

impl Marker {
    fn new(name: &str, commit: &str, result: &RunResult) -> Self {
        Self {
            key: hex::encode(&Sha256::digest(name)[..12]),
            commit: if is_commit(commit) { commit } else { "unknown" }.to_owned(),
            started_millisecond: result.started_at.as_millisecond(),
        }
    }

    fn parse(line: &str) -> Option<Self> {
        let ["<!--", "step-engineer", key, commit, started, "-->"] =
            line.split(' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        Some(Self {
            key: key.to_owned(),
            commit: commit.to_owned(),
            started_millisecond: started.parse().ok()?,
        })
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "<!-- step-engineer {} {} {} -->",
            self.key, self.commit, self.started_millisecond
        )
    }
}

fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Creates or updates the comment for `result`, and offers its patch as suggestions if it can.
pub fn post(api: &Api, result: &RunResult, destination: &Destination) -> Result<Delivery> {
    let Some(pull) = destination.trigger.pull_request(api, destination.pull_request)? else {
        return Ok(Delivery::Superseded);
    };
    let author = match &destination.author {
        Some(author) => author.clone(),
        None => api.login()?.unwrap_or_else(|| ACTIONS_LOGIN.to_owned()),
    };
    let job = format!("{:?} {}", result.header.pipeline, result.job);
    let commit = measured_commit(result, &destination.trigger, &pull);
    let marker = Marker::new(destination.name.as_ref().unwrap_or(&job), commit, result);

    let thread = format!("issues/{}/comments", pull.number);
    let existing = api.list::<Comment>(&thread, &[])?.into_iter().find_map(|comment| {
        comment
            .marker(&author)
            .filter(|found| found.key == marker.key)
            .map(|found| (comment.id, found))
    });
    let (method, path) = match &existing {
        Some((_, posted)) if is_newer(api, posted, &marker, &pull)? => {
            return Ok(Delivery::Superseded);
        }
        Some((id, _)) => (Method::PATCH, format!("issues/comments/{id}")),
        None => (Method::POST, thread),
    };
    let body = json!({ "body": body(result, destination, &marker) });
    if unless_refused(StatusCode::FORBIDDEN, api.send(method, &path, &body))?.is_none() {
        return Ok(Delivery::ReadOnly);
    }

    // A relayed patch is the pull request author's own data, and must not get a one-click button.
    let anchored = commit == pull.head.sha && !result.provenance.uncommitted_changes;
    let offer = anchored && result.accepted && destination.trigger.relayed_run().is_none();
    let suggestions = if offer { suggest(api, result, &pull, &author)? } else { 0 };
    Ok(Delivery::Posted { pull_request: pull.number, updated: existing.is_some(), suggestions })
}

/// The commit of the pull request's branch that the run measured.
fn measured_commit<'a>(
    result: &'a RunResult,
    trigger: &'a Trigger,
    pull: &'a PullRequest,
) -> &'a str {
    match (trigger.commit(), &result.provenance.head_commit) {
        (Some(commit), _) => commit,
        (None, Some(commit)) if pull.merge_commit_sha.as_ref() == Some(commit) => &pull.head.sha,
        (None, commit) => commit.as_deref().unwrap_or_default(),
    }
}

/// Commits decide before clocks do, because running an old commit again gives it a late start.
fn is_newer(api: &Api, posted: &Marker, ours: &Marker, pull: &PullRequest) -> Result<bool> {
    #[derive(Deserialize)]
    struct Comparison {
        status: String,
    }

    let started_later = posted.started_millisecond > ours.started_millisecond;
    if posted.commit == ours.commit {
        return Ok(started_later);
    }
    if [&posted.commit, &ours.commit].contains(&&pull.head.sha) {
        return Ok(posted.commit == pull.head.sha);
    }
    if !is_commit(&posted.commit) || !is_commit(&ours.commit) {
        return Ok(started_later);
    }
    let answer = api.get(&format!("compare/{}...{}?per_page=1", ours.commit, posted.commit));
    Ok(match unless_refused(StatusCode::NOT_FOUND, answer)? {
        Some(Comparison { status }) if status != "diverged" => status == "ahead",
        _ => started_later,
    })
}

fn body(result: &RunResult, destination: &Destination, marker: &Marker) -> String {
    let mut footer = Vec::new();
    if is_commit(&marker.commit) {
        footer.push(format!("For commit {}.", marker.commit));
    }
    footer.extend(destination.run_url.iter().map(|url| format!("[Log, report and patch]({url}).")));
    if destination.trigger.relayed_run().is_some() {
        footer.push(
            "This comes from the pull request's own workflow run, which its author can alter."
                .to_owned(),
        );
    }
    format!("{}\n{}\n\n{marker}", report::markdown(result), footer.join(" "))
}

/// Posts the accepted patch as one review, once for each commit. Returns how many parts it has.
fn suggest(api: &Api, result: &RunResult, pull: &PullRequest, author: &str) -> Result<usize> {
    let files: Vec<_> = api.list(&format!("pulls/{}/files", pull.number), &[])?;
    let Some(comments) = suggestions::for_whole_patch(result.accepted_patch(), &files) else {
        return Ok(0);
    };
    let marker = Marker::new(result.accepted_patch(), &pull.head.sha, result);
    let reviews = format!("pulls/{}/reviews", pull.number);
    let posted = api.list::<Comment>(&reviews, &[])?;
    let mut posted = posted.iter().filter_map(|review| review.marker(author));
    if posted.any(|found| found.key == marker.key && found.commit == marker.commit) {
        return Ok(0);
    }
    let review = json!({
        "commit_id": pull.head.sha,
        "event": "COMMENT",
        "body": format!(
            "These suggestions are the whole accepted patch. Commit them as one batch: \
             only the whole was checked and measured.\n\n{marker}"
        ),
        "comments": comments,
    });
    // GitHub may cut the diff differently. The comment has the patch, so nothing is lost.
    let answer = unless_refused(
        StatusCode::UNPROCESSABLE_ENTITY,
        api.send(Method::POST, &reviews, &review),
    )?;
    Ok(answer.map_or(0, |()| comments.len()))
}
