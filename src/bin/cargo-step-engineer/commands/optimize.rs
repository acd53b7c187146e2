//! `optimize`.

use anyhow::Result;
use step_engineer::demo;
use step_engineer::record::{Exit, Pipeline};
use step_engineer::request::{self, JobChoice, Request};
use step_engineer::store::RunStore;
use step_engineer::workspace::STATE_FOLDER;

use crate::cli::{Global, JobArgs, ModelArgs};
use crate::terminal::Terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo step-engineer optimize --env-file .env.local              Use the project's job
  cargo step-engineer optimize job.json                           Use a job file
  cargo step-engineer optimize -- cargo run --release -- big.txt  Speed up a program
  cargo step-engineer optimize --offline-demo resource_allocation A scripted run, with no model")]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// Replay a bundled example's scripted edit, with no model. JOB may name the example
    #[arg(long)]
    offline_demo: bool,
    #[command(flatten)]
    search: SearchArgs,
}

// The flags that `optimize` and `resume` share. Clap would print a doc comment as their summary.
#[derive(clap::Args)]
pub struct SearchArgs {
    /// Run this many searches side by side, under one budget
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=16), value_name = "N")]
    attempts: u8,
    /// Exit with 100 unless a patch is accepted
    #[arg(long)]
    strict: bool,
    /// Never pause: turn `questions` and `stall` off, and refuse a job with `review`
    #[arg(long, env = "CI", value_parser = clap::builder::FalseyValueParser::new())]
    unattended: bool,
    #[command(flatten)]
    model: ModelArgs,
}

impl SearchArgs {
    pub fn apply(self, request: Request, global: &Global) -> Request {
        let Self { attempts, strict, unattended, model } = self;
        Request {
            provider: model.options(global),
            attempts: attempts.into(),
            strict,
            unattended,
            ..request
        }
    }
}

pub fn run(args: Args, global: &Global, terminal: &Terminal) -> Result<Exit> {
    let Args { job, offline_demo, search } = args;
    let request = Request { offline_demo, ..job.request(global, Pipeline::Optimize)? };
    let mut request = search.apply(request, global);
    let (source, folder) = request::project_at(&request.start)?;
    if let JobChoice::InProject { name } = &request.job
        && offline_demo
        && (name.is_some() || !demo::has_scripted_solution(&source.root.join(folder)))
    {
        let own = RunStore::new(&source.root, None);
        own.prepare()?;
        request.start = demo::unpack(
            name.as_deref().unwrap_or(demo::DEFAULT_EXAMPLE),
            &source.root.join(STATE_FOLDER).join("examples"),
        )?;
        request.job = JobChoice::default();
        request.runs_dir.get_or_insert(own.folder().to_owned());
    }
    super::execute(request, terminal)
}
