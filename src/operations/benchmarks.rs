//! Has a model write benchmarks for a project, outside any run.

use std::path::PathBuf;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::checkout::{Setup, check_out_baseline};
use crate::failure::Failure;
use crate::lab::write_benchmarks;
use crate::provider::{Client, Settings};
use crate::record::{EventSink, Usage};
use crate::request::{Located, Request, locate};
use crate::search::{Account, Line};
use crate::units::cost;
use crate::workspace::{Cache, STATE_FOLDER, Selection, Snapshot};

/// The files to write in the project, each with its text. The manifest is among them.
pub fn starter_benchmarks(
    request: &Request,
    events: &dyn EventSink,
    cancel: &CancellationToken,
) -> Result<Vec<(PathBuf, String)>> {
    let settings = Settings::resolve(&request.provider)?;
    let endpoint = settings.endpoint().ok_or_else(|| {
        Failure::usage("`--benchmarks` needs a model; set STEP_API_KEY, or pass `--base-url`")
    })?;
    let Located { source, folder, job, scope, .. } = &locate(request)?;
    let slot = &Cache::from_environment()?.slot(&source.root)?;
    let key_file = request.provider.env_file.iter().filter_map(|it| source.relative(it).ok());
    let selection = Selection {
        folder: folder.clone(),
        files: job.files.clone(),
        include: job.include.clone(),
        exclude: key_file.chain([STATE_FOLDER.into()]).collect(),
    };
    let trees = slot.trees()?;
    let tree = Snapshot::take(source, &selection, slot, &trees)?.tree;
    let setup = Setup {
        source,
        slot,
        job,
        folder,
        scope,
        base_commit: None,
        withholds: false,
        toolchain: None,
        offline: request.offline,
        secrets: settings.secrets(),
        events,
        cancel,
    };
    if !check_out_baseline(&setup, tree, &[])?.cargo()?.bench_targets.is_empty() {
        return Err(Failure::usage("the project has benchmarks already; leave `--benchmarks` out"));
    }
    let account = &Account::new(&job.budget, events, Usage::default());
    let full =
        write_benchmarks(&setup, tree, Line { client: &Client::new(endpoint)?, account, cancel })?;
    events.status("Spent", &cost(account.usage().estimated_cost_usd));
    let file = |path: PathBuf| {
        let text = String::from_utf8(trees.read(full, &path)?.unwrap_or_default())?;
        Ok((source.root.join(path), text))
    };
    trees.changed(tree, full)?.into_iter().map(file).collect()
}
