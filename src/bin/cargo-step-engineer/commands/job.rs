//! `validate` and `schema`.

use anyhow::Result;
use step_engineer::job::Job;
use step_engineer::record::{Exit, Pipeline};
use step_engineer::request;
use step_engineer::text::one_line;

use crate::cli::{Global, JobArgs};
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct ValidateArgs {
    #[command(flatten)]
    job: JobArgs,
}

pub fn validate(args: ValidateArgs, global: &Global, terminal: &Terminal) -> Result<Exit> {
    let located = request::locate(&args.job.request(global, Pipeline::Optimize)?)?;
    located.require_named_files()?;
    if terminal.json {
        terminal.print_json(&located.job);
    } else {
        terminal.print(&format!("The job `{}` is valid.", one_line(&located.name)));
    }
    Ok(Exit::Success)
}

pub fn schema(terminal: &Terminal) -> Result<Exit> {
    terminal.print(&serde_json::to_string_pretty(&schemars::schema_for!(Job))?);
    Ok(Exit::Success)
}
