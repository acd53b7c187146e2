//! `init`.

use std::path::PathBuf;

use anyhow::Result;
use fs_err as fs;
use step_engineer::failure::Failure;
use step_engineer::github;
use step_engineer::operations;
use step_engineer::record::{Exit, Pipeline};
use step_engineer::request::{self, Request};

use crate::cli::{Global, ModelArgs};
use crate::signals::cancel_on_signal;
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo step-engineer init                                   A job, from the project's targets
  cargo step-engineer init --github --action OWNER/REPO@REF  The gate on every pull request")]
pub struct Args {
    /// Also write the GitHub workflows. A job that exists is kept
    #[arg(long)]
    github: bool,
    /// This tool's repository on GitHub. The workflows use its action, which builds the tool
    #[arg(long, requires = "github", value_name = "OWNER/REPO@REF")]
    action: Option<String>,
    /// Replace the job, or with --github the workflows
    #[arg(long)]
    force: bool,
    /// Only have a model write criterion benchmarks, for a library that has none
    #[arg(long, conflicts_with_all = ["github", "force"])]
    benchmarks: bool,
    #[command(flatten)]
    model: ModelArgs,
}

pub fn run(args: Args, global: &Global, terminal: &Terminal) -> Result<Exit> {
    if args.benchmarks {
        let request = global.request(Pipeline::Optimize)?;
        let request = Request { provider: args.model.options(global), ..request };
        let (events, cancel) = (&|kind| terminal.show(&kind), &cancel_on_signal()?);
        write(operations::starter_benchmarks(&request, events, cancel)?, terminal)?;
        return Ok(Exit::Success);
    }
    let (source, folder) = request::project_at(&global.start()?)?;
    let replaces_job = args.force && !args.github;
    let job = if replaces_job { None } else { request::find_jobs(&source, &folder, None)? };
    let mut kept = Vec::from_iter(job.map(|job| source.root.join(job.path)));
    let mut new = Vec::new();
    if kept.is_empty() {
        let folder = source.root.join(&folder);
        new.push((folder.join("step.toml"), operations::starter_job(&folder)?));
    }
    if args.github {
        for (path, text) in github::workflow_files(&folder, args.action.as_deref())? {
            match source.root.join(path) {
                path if path.exists() && !args.force => kept.push(path),
                path => new.push((path, text)),
            }
        }
    }
    if new.is_empty() {
        return Err(Failure::usage(match args.github {
            true => "the workflows exist; pass `--force` to replace them".to_owned(),
            false => format!(
                "{} holds this project's job; pass `--force` to write a step.toml that takes its place",
                kept[0].display()
            ),
        }));
    }
    for path in kept {
        terminal.status("Kept", &path.display().to_string());
    }
    write(new, terminal)?;
    if args.github && args.action.is_none() {
        terminal.note(
            "the copied action needs a command that installs this tool: set the default of `install` \
             in its action.yml, or run this again with `--force --action OWNER/REPO@REF`",
        );
    }
    Ok(Exit::Success)
}

fn write(files: Vec<(PathBuf, String)>, terminal: &Terminal) -> Result<()> {
    for (path, text) in files {
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(&path, text)?;
        terminal.status("Wrote", &path.display().to_string());
    }
    Ok(())
}
