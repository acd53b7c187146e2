//! `merge`.

use std::path::PathBuf;

use anyhow::Result;
use step_engineer::failure::Failure;
use step_engineer::operations::merge;
use step_engineer::record::Exit;
use step_engineer::store::write_artifacts;

use crate::cli::Global;
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(after_help = "Example:
  cargo step-engineer merge shard-1 shard-2 --out whole")]
pub struct Args {
    /// The `--out` folder of each `check --shard K/N`
    #[arg(value_name = "DIR", required = true)]
    shards: Vec<PathBuf>,
}

pub fn run(args: Args, global: &Global, terminal: &Terminal) -> Result<Exit> {
    let out = global
        .out
        .as_ref()
        .ok_or_else(|| Failure::usage("name a folder for the joined run with `--out DIR`"))?;
    let whole = merge(&args.shards)?;
    write_artifacts(out, &whole, &[])?;
    if terminal.json {
        terminal.print_json(&whole);
    }
    terminal.result(&whole, out);
    Ok(whole.exit)
}
