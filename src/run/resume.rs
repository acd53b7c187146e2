//! What a search leaves behind for a later one, and the request that takes it up.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::files::write_atomically;
use crate::job::paths::in_tree;
use crate::record::{Pipeline, Status};
use crate::request::{Request, locate};
use crate::search::{Briefing, Edits, Origin};
use crate::store::{RunStore, SourceManifest};

const FILE_NAME: &str = "search.json";

/// The contents of `search.json`. It is rewritten after every evaluation, so it survives a crash.
#[derive(Default, Serialize, Deserialize)]
pub struct Checkpoint {
    #[serde(skip)]
    path: PathBuf,
    /// The saved best: the text of each file that it changes.
    best: BTreeMap<String, String>,
    tried: Vec<String>,
    /// How often the runs that this one continues met the withheld checks.
    earlier_holdout_attempts: u32,
}

impl Checkpoint {
    /// Starts with what the run took over, so that a run which fails early can be resumed in turn.
    pub fn create(run_folder: &Path, briefing: &Briefing) -> Result<Self> {
        let mut checkpoint = Self {
            path: run_folder.join(FILE_NAME),
            tried: briefing.tried.clone(),
            earlier_holdout_attempts: briefing
                .origin
                .as_ref()
                .map_or(0, |run| run.holdout_attempts),
            ..Self::default()
        };
        checkpoint.save_best(&briefing.start)?;
        Ok(checkpoint)
    }

    /// A run that failed before its search left none.
    fn read(run_folder: &Path) -> Result<Self> {
        let path = run_folder.join(FILE_NAME);
        if !path.exists() {
            return Ok(Self::default());
        }
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().with_context(|| format!("could not read {}; run `optimize` afresh", path.display()))
    }

    pub fn save_best(&mut self, edits: &Edits) -> Result<()> {
        let as_text = |(path, bytes): (&String, &Vec<u8>)| {
            (path.clone(), String::from_utf8_lossy(bytes).into_owned())
        };
        self.best = edits.iter().map(as_text).collect();
        self.write()
    }

    pub fn add_tried(&mut self, line: &str) -> Result<()> {
        self.tried.push(line.to_owned());
        self.write()
    }

    fn write(&self) -> Result<()> {
        write_atomically(&self.path, serde_json::to_vec_pretty(self)?)
    }
}

/// The request for a new run that continues run `id`: the same job, read again, with a fresh budget,
/// the saved best and a digest of what was tried.
///
/// The model's settings are never stored, so the caller sets `provider`, and `runs_dir` and `out`.
pub fn resume(store: &RunStore, id: &str) -> Result<Request> {
    let (result, folder) = (store.load(id)?, store.folder().join(id));
    if result.header.pipeline != Pipeline::Optimize {
        return Err(Failure::usage(format!("run {id} is a `check`; name a run of `optimize`")));
    }
    if result.status == Status::Running {
        return Err(Failure::usage(format!(
            "run {id} is still running; wait for it, or cancel it"
        )));
    }
    let mut request = Request::read(&folder)?;
    let Checkpoint { best, mut tried, earlier_holdout_attempts, .. } = Checkpoint::read(&folder)?;
    // The verdict alone is passed on, since any detail could reveal a withheld check.
    if result.final_validation.is_some() && !result.accepted {
        tried.push(format!("the saved best, in final validation -> {}", result.verdict.as_str()));
    }
    let origin = Origin {
        run_id: id.to_owned(),
        holdout_attempts: earlier_holdout_attempts + result.holdout_attempts,
    };
    let start = still_to_apply(best, &request, &folder, id)?;
    request.briefing = Briefing { start, tried, origin: Some(origin), ..Briefing::default() };
    Ok(request)
}

/// `best` without the files that the project already has. Whole files would undo any other change
/// to them, so that is refused.
fn still_to_apply(
    best: BTreeMap<String, String>,
    request: &Request,
    run_folder: &Path,
    id: &str,
) -> Result<Edits> {
    let mut edits = Edits::new();
    if best.is_empty() {
        return Ok(edits);
    }
    let (located, manifest) = (locate(request)?, SourceManifest::read(run_folder)?);
    let drifted = manifest.drifted(&located.source.root);
    for (path, text) in best {
        let full = in_tree(&located.folder, &path).to_string_lossy().into_owned();
        let now = fs::read(located.source.root.join(&full)).ok();
        if now.as_deref() == Some(text.as_bytes()) {
            continue;
        }
        if drifted.contains(&full.as_str())
            || (now.is_some() && !manifest.files.contains_key(&full))
        {
            return Err(Failure::usage(format!(
                "{full} has changed since run {id}, whose saved best changes it too; undo that, or run `optimize` afresh"
            )));
        }
        edits.insert(path, text.into_bytes());
    }
    Ok(edits)
}
