//! `verify`.

use anyhow::Result;
use step_engineer::Request;
use step_engineer::record::{Exit, Pipeline};

use crate::cli::{ChangeArgs, Global, ModelArgs};
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo step-engineer verify                   This branch and its uncommitted work
  cargo step-engineer verify --patch fix.diff  A patch, on top of the working tree")]
pub struct Args {
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten, next_help_heading = "Model, if one is to write probes")]
    model: ModelArgs,
}

pub fn run(Args { change, model }: Args, global: &Global, terminal: &Terminal) -> Result<Exit> {
    let request = change.request(global, Pipeline::Verify)?;
    super::execute(Request { provider: model.options(global), ..request }, terminal)
}
