//! `clean`.

use anyhow::Result;
use step_engineer::record::{Exit, Unit};
use step_engineer::units::{counted, quantity};
use step_engineer::workspace::Cache;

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
    terminal
        .status("Removed", &format!("{} of cached builds", quantity(freed as f64, &Unit::Bytes)));
    if args.runs {
        terminal.status("Removed", &counted(global.store()?.remove_ended()?, "run"));
    }
    Ok(Exit::Success)
}
