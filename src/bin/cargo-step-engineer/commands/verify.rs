//! `verify`.

use anyhow::Result;
use step_engineer::record::{Exit, Pipeline};

use crate::cli::{ChangeArgs, Global};
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo step-engineer verify                   This branch and its uncommitted work
  cargo step-engineer verify --patch fix.diff  A patch, on top of the working tree")]
pub struct Args {
    #[command(flatten)]
    change: ChangeArgs,
}

pub fn run(Args { change }: Args, global: &Global, terminal: &Terminal) -> Result<Exit> {
    super::execute(change.request(global, Pipeline::Verify)?, terminal)
}
