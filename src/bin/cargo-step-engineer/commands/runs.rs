//! `runs`, `report` and `apply`.

use anyhow::Result;
use step_engineer::operations;
use step_engineer::record::{Exit, Status};
use step_engineer::report;
use step_engineer::store::RunSummary;
use step_engineer::text::{one_line, plain};

use crate::cli::Global;
use crate::terminal::Terminal;

/// A write for each line would cost as much as reading the runs.
const LINES_PER_WRITE: usize = 256;

#[derive(clap::Args)]
pub struct ReportArgs {
    /// A run's id, or `latest`
    #[arg(default_value = "latest")]
    run: String,
}

#[derive(clap::Args)]
pub struct ApplyArgs {
    /// A run's id, or `latest`
    run: String,
    /// Apply it even if files that it does not touch have changed since the run
    #[arg(long)]
    allow_drift: bool,
}

pub fn list(global: &Global, terminal: &Terminal) -> Result<Exit> {
    let store = global.store()?;
    let mut runs = store.newest_first(None).peekable();
    if runs.peek().is_none() && !terminal.json {
        terminal.status("Found", "no runs");
    }
    let line = |run: RunSummary| {
        Ok(if terminal.json { serde_json::to_string(&run)? } else { row(&run) } + "\n")
    };
    while runs.peek().is_some() {
        terminal.print(&runs.by_ref().take(LINES_PER_WRITE).map(line).collect::<Result<String>>()?);
    }
    Ok(Exit::Success)
}

fn row(run: &RunSummary) -> String {
    let outcome = match run.status {
        Status::Running if run.waiting.is_some() => "waiting",
        Status::Running => "running",
        Status::Finished if run.accepted => "accepted",
        Status::Finished => run.verdict.as_str(),
        Status::Failed => "failed",
        Status::Interrupted => "interrupted",
    };
    let (id, job) = (one_line(&run.run_id), one_line(&run.job));
    format!("{id}  {:8}  {outcome:12}  {job}", run.pipeline.as_str())
}

pub fn report(args: ReportArgs, global: &Global, terminal: &Terminal) -> Result<Exit> {
    let store = global.store()?;
    let id = store.resolve(&args.run)?;
    let result = store.load(&id)?;
    store.folder_with_artifacts(&id)?;
    global.out.iter().try_for_each(|folder| store.render(&id, folder))?;
    if terminal.json {
        terminal.print_json(&result);
    } else {
        terminal.print(&plain(&report::markdown(&result)));
    }
    Ok(Exit::Success)
}

pub fn apply(args: ApplyArgs, global: &Global, terminal: &Terminal) -> Result<Exit> {
    let store = global.store()?;
    for path in
        operations::apply(&store, &store.resolve(&args.run)?, &global.root()?, args.allow_drift)?
    {
        terminal.status("Patched", &path.display().to_string());
    }
    Ok(Exit::Success)
}
