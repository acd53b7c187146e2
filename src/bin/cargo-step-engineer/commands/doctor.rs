//! `doctor`.

use anyhow::Result;
use serde_json::json;
use step_engineer::operations;
use step_engineer::provider::{Endpoint, Settings};
use step_engineer::record::Exit;

use crate::cli::{Global, ModelArgs};
use crate::signals::cancel_on_signal;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Also have the model call a tool and read its result. This costs a few hundred tokens
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    model: ModelArgs,
}

pub fn run(args: Args, global: &Global, terminal: &Terminal) -> Result<Exit> {
    let settings = Settings::resolve(&args.model.options(global))?;
    terminal.status("Model", &settings.describe());
    let (events, cancel) = (&|kind| terminal.show(&kind), &cancel_on_signal()?);
    if args.live {
        operations::test_model(&settings, events, cancel)?;
    }
    operations::test_sandbox(events, cancel)?;
    if terminal.json {
        let model = settings.endpoint().map(Endpoint::label);
        terminal.print_json(
            &json!({ "sandbox_available": true, "model": model, "model_answered": args.live }),
        );
    } else if args.live {
        terminal.print("This machine and the model are ready.");
    } else {
        terminal.print(
            "This machine is ready. No request was sent, so a key and its quota are untested; `--live` tries them.",
        );
    }
    Ok(Exit::Success)
}
