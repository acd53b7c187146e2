//! `init`.

use anyhow::Result;
use fs_err as fs;
use step_engineer::failure::Failure;
use step_engineer::github;
use step_engineer::operations;
use step_engineer::record::Exit;
use step_engineer::request;

use crate::cli::Global;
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
}

pub fn run(args: Args, global: &Global, terminal: &Terminal) -> Result<Exit> {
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
    for (path, text) in new {
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(&path, text)?;
        terminal.status("Wrote", &path.display().to_string());
    }
    if args.github && args.action.is_none() {
        terminal.note(
            "the copied action needs a command that installs this tool: set the default of `install` \
             in its action.yml, or run this again with `--force --action OWNER/REPO@REF`",
        );
    }
    Ok(Exit::Success)
}
