//! `check`.

use anyhow::Result;
use step_engineer::record::{Exit, Pipeline, Shard};
use step_engineer::request::Request;

use crate::cli::{ChangeArgs, Global};
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo step-engineer check                   This branch and its uncommitted work
  cargo step-engineer check --base HEAD~1     The last commit
  cargo step-engineer check --patch fix.diff  A patch, on top of the working tree
  cargo step-engineer check --self            This machine's noise floor")]
pub struct Args {
    #[command(flatten)]
    change: ChangeArgs,
    /// Compare the base with itself, to show this machine's noise floor
    #[arg(long = "self", conflicts_with = "patch")]
    against_itself: bool,
    /// Fail on an inconclusive benchmark too
    #[arg(long)]
    strict: bool,
    /// The most time that one benchmark is measured for [default: the job's, or 10]
    #[arg(long, value_name = "SECONDS", overrides_with = "max_seconds")]
    max_seconds: Option<f64>,
    /// Measure part K of N, for `merge` to join. Part 1 also runs the checks
    #[arg(long, value_name = "K/N", value_parser = shard)]
    shard: Option<Shard>,
}

fn shard(text: &str) -> Result<Shard, &'static str> {
    let shard = text.split_once('/').and_then(|(index, count)| {
        Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? })
    });
    shard
        .filter(|shard| (1..=shard.count).contains(&shard.index))
        .ok_or("write K/N with K from 1 to N, such as 2/4")
}

pub fn run(args: Args, global: &Global, terminal: &Terminal) -> Result<Exit> {
    let Args { change, against_itself, strict, max_seconds, shard } = args;
    super::execute(
        Request {
            against_itself,
            strict,
            max_seconds,
            shard,
            ..change.request(global, Pipeline::Check)?
        },
        terminal,
    )
}
