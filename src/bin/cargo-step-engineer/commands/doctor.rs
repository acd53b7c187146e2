//! `doctor`.

use anyhow::Result;
use step_engineer::pipeline;
use step_engineer::provider::Settings;
use step_engineer::record::Exit;

use crate::cli::{Global, ModelArgs};
use crate::signals::cancel_on_signal;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
}

pub fn run(args: Args, global: &Global, terminal: &Terminal) -> Result<Exit> {
    terminal.status("Model", &Settings::resolve(&args.model.options(global))?.describe());
    pipeline::test_sandbox(&|kind| terminal.show(&kind), &cancel_on_signal()?)?;
    terminal
        .print("This machine is ready. No request was sent, so a key and its quota are untested.");
    Ok(Exit::Success)
}
