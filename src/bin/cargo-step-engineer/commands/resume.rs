//! `resume`.

use anyhow::Result;
use step_engineer::record::{Exit, Pipeline};
use step_engineer::request::Request;
use step_engineer::run::resume;

use super::optimize::SearchArgs;
use crate::cli::Global;
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo step-engineer resume latest                                Go on with a fresh budget
  cargo step-engineer resume latest --guidance 'Avoid the table.'  Steer the model")]
pub struct Args {
    /// A run's id, or `latest`
    run: String,
    /// Words for the model, beside the job's objective
    #[arg(long, value_name = "TEXT")]
    guidance: Option<String>,
    #[command(flatten)]
    search: SearchArgs,
}

pub fn run(args: Args, global: &Global, terminal: &Terminal) -> Result<Exit> {
    let store = global.store()?;
    let mut earlier = resume(&store, &store.resolve(&args.run)?)?;
    earlier.briefing.guidance = args.guidance;
    let Request { command, offline, out, .. } = global.request(Pipeline::Optimize)?;
    let (offline, runs_dir) = (offline || earlier.offline, Some(store.folder().to_owned()));
    let request = Request { command, offline, out, runs_dir, ..earlier };
    super::execute(args.search.apply(request, global), terminal)
}
