//! `verify`.

use std::path::PathBuf;

use anyhow::Result;
use step_engineer::record::{Exit, Pipeline};
use step_engineer::request::Request;

use crate::cli::{Global, JobArgs};
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo step-engineer verify                   This branch and its uncommitted work
  cargo step-engineer verify --patch fix.diff  A patch, on top of the working tree")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// The revision to compare with [default: the merge base with the default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Judge this patch, applied to the working tree, or to --base if that is given
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
}

pub fn run(Args { job, base, patch }: Args, global: &Global, terminal: &Terminal) -> Result<Exit> {
    let patch = patch.map(std::path::absolute).transpose()?;
    super::execute(Request { base, patch, ..job.request(global, Pipeline::Verify)? }, terminal)
}
