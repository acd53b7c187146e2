//! `serve` and `ui`.

use anyhow::Result;
use step_engineer::record::Exit;

use crate::cli::Global;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct ServeArgs {}

pub fn serve(_: ServeArgs, _: &Global, _: &Terminal) -> Result<Exit> {
    anyhow::bail!("this command is not built yet")
}
#[derive(clap::Args)]
pub struct UiArgs {}

pub fn ui(_: UiArgs, _: &Global, _: &Terminal) -> Result<Exit> {
    anyhow::bail!("this command is not built yet")
}
