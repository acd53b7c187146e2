//! `answer`.

use anyhow::Result;
use step_engineer::record::Exit;

use crate::cli::Global;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, _: &Global, _: &Terminal) -> Result<Exit> {
    anyhow::bail!("this command is not built yet")
}
