//! `clean`.

use anyhow::Result;
use step_engineer::record::{Exit, Status};
use step_engineer::units::{counted, quantity};
use step_engineer::workspace::{Cache, remove_all};

use crate::cli::Global;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Remove the cached builds of every project
    #[arg(long)]
    all: bool,
    /// Also remove this project's stored runs, with their patches
    #[arg(long)]
    runs: bool,
}

pub fn run(args: Args, global: &Global, terminal: &Terminal) -> Result<Exit> {
    let root = (!args.all).then(|| global.root()).transpose()?;
    let freed = Cache::from_environment()?.clean(root.as_deref())?;
    terminal.status("Removed", &format!("{} of cached builds", quantity(freed as f64, "bytes")));
    if args.runs {
        let store = global.store()?;
        let ended: Vec<_> =
            store.list().into_iter().filter(|run| run.status != Status::Running).collect();
        ended
            .iter()
            .try_for_each(|run| remove_all(&store.folder().join(store.resolve(&run.run_id)?)))?;
        terminal.status("Removed", &counted(ended.len(), "run"));
    }
    Ok(Exit::Success)
}
