//! `comment`.

use std::env;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use fs_err::File;
use step_engineer::failure::Failure;
use step_engineer::github::{self, Api, Delivery, Destination, Trigger, actions};
use step_engineer::record::{Exit, RunResult};
use step_engineer::report;
use step_engineer::units::counted;

use crate::cli::Global;
use crate::terminal::Terminal;

const SUMMARY_FILE: &str = "GITHUB_STEP_SUMMARY";

#[derive(clap::Args)]
#[command(after_help = "Environment:
  GITHUB_TOKEN, GITHUB_REPOSITORY  Needed for the comment
  GITHUB_API_URL                   [default: https://api.github.com]
  GITHUB_EVENT_PATH                Names the pull request, unless --pr does")]
pub struct Args {
    /// A run's folder. Only its result.json is read
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The pull request [default: the one that started the workflow]
    #[arg(long, value_name = "N")]
    pr: Option<u64>,
    /// Which comment to update [default: one for each pipeline and job]
    #[arg(long)]
    name: Option<String>,
    /// The login that a GitHub App's token writes as
    #[arg(long, value_name = "LOGIN")]
    author: Option<String>,
    /// Where the result goes
    #[arg(long, value_enum, value_name = "LIST", value_delimiter = ',', default_value = "comment")]
    to: Vec<Place>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Place {
    Comment,
    Summary,
    Annotations,
    Outputs,
}

pub fn run(args: Args, _: &Global, terminal: &Terminal) -> Result<Exit> {
    let result = github::read_result(&args.folder)?;
    if args.to.contains(&Place::Outputs) {
        append("GITHUB_OUTPUT", &actions::outputs(&result))?;
    }
    if args.to.contains(&Place::Summary) {
        append(SUMMARY_FILE, &report::markdown(&result))?;
    }
    if args.to.contains(&Place::Annotations) {
        actions::annotations(&result).iter().for_each(|line| terminal.print(line));
    }
    // Last, so that the rest is in place if GitHub cannot be reached.
    if args.to.contains(&Place::Comment) {
        comment(args, &result, terminal)?;
    }
    Ok(Exit::Success)
}

fn comment(args: Args, result: &RunResult, terminal: &Terminal) -> Result<()> {
    let url = variable("GITHUB_API_URL").unwrap_or_else(|| "https://api.github.com".to_owned());
    let repository = required("GITHUB_REPOSITORY")?;
    let api = Api::new(&url, &repository, &required("GITHUB_TOKEN")?)?;
    let event = variable("GITHUB_EVENT_PATH").map(|path| Trigger::read(path.as_ref()));
    let trigger = event.transpose()?.unwrap_or_default();
    let run = trigger.relayed_run().map(|id| id.to_string()).or_else(|| variable("GITHUB_RUN_ID"));
    let run_url = variable("GITHUB_SERVER_URL")
        .zip(run)
        .map(|(server, run)| format!("{server}/{repository}/actions/runs/{run}"));
    let destination = Destination {
        trigger,
        pull_request: args.pr,
        name: args.name,
        author: args.author,
        run_url,
    };

    match github::post(&api, result, &destination)? {
        Delivery::Posted { pull_request, updated, suggestions } => {
            let verb = if updated { "Updated" } else { "Posted" };
            terminal.status(verb, &format!("the comment on pull request {pull_request}"));
            if suggestions > 0 {
                terminal.status(
                    "Posted",
                    &format!("the patch as {}", counted(suggestions, "suggestion")),
                );
            }
        }
        Delivery::Superseded => {
            terminal.status("Skipped", "the comment: this result is out of date")
        }
        Delivery::ReadOnly => {
            let why = "the token may not comment; it needs `pull-requests: write`, which a fork's never has";
            if !args.to.contains(&Place::Summary) {
                append(SUMMARY_FILE, &report::markdown(result)).context(why)?;
            }
            terminal.note(&format!("{why}. The job summary has the report."));
        }
    }
    Ok(())
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn required(name: &str) -> Result<String> {
    variable(name)
        .ok_or_else(|| Failure::usage(format!("set {name}, as a GitHub Actions step does")))
}

/// Adds `text` to the runner's file that the variable `name` points at.
fn append(name: &str, text: &str) -> Result<()> {
    let mut file = File::options().append(true).create(true).open(required(name)?)?;
    Ok(file.write_all(text.as_bytes())?)
}
