//! `init`.

use std::fs;

use anyhow::{Context, Result};
use step_engineer::failure::Failure;
use step_engineer::record::Exit;
use step_engineer::{github, pipeline};

use crate::cli::Global;
use crate::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Also write the GitHub workflows and their action
    #[arg(long)]
    github: bool,
    /// Replace files that exist
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, global: &Global, terminal: &Terminal) -> Result<Exit> {
    let (source, folder) = pipeline::project_at(&global.start()?)?;
    let folder = source.root.join(folder);
    let mut files = vec![(folder.join("step.toml"), pipeline::starter_job(&folder)?)];
    if args.github {
        files.extend(
            github::workflow_files()
                .into_iter()
                .map(|(path, text)| (source.root.join(path), text.to_owned())),
        );
    }
    let (kept, new): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|(path, _)| path.exists() && !args.force);
    if new.is_empty() {
        return Err(Failure::usage(format!(
            "{} exists; pass `--force` to replace it",
            kept[0].0.display()
        )));
    }
    for (path, _) in kept {
        terminal.status("Kept", &path.display().to_string());
    }
    for (path, text) in new {
        fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("could not write {}", path.display()))?;
        terminal.status("Wrote", &path.display().to_string());
    }
    Ok(Exit::Success)
}
