//! One module for each command, or for a few small ones that belong together.

pub mod answer;
pub mod check;
pub mod clean;
pub mod comment;
pub mod doctor;
pub mod init;
pub mod job;
pub mod merge;
pub mod optimize;
pub mod resume;
pub mod runs;
pub mod serve;
pub mod verify;

use anyhow::Result;
use clap::CommandFactory;
use step_engineer::record::Exit;
use step_engineer::request::Request;
use step_engineer::run::Run;

use crate::cli::{Cli, Command};
use crate::signals::cancel_on_signal;
use crate::terminal::Terminal;

pub fn run(Cli { command, global }: Cli, terminal: &Terminal) -> Result<Exit> {
    let global = &global;
    match command {
        Command::Check(args) => check::run(args, global, terminal),
        Command::Optimize(args) => optimize::run(args, global, terminal),
        Command::Verify(args) => verify::run(args, global, terminal),
        Command::Resume(args) => resume::run(args, global, terminal),
        Command::Init(args) => init::run(args, global, terminal),
        Command::Doctor(args) => doctor::run(args, global, terminal),
        Command::Validate(args) => job::validate(args, global, terminal),
        Command::Schema => job::schema(terminal),
        Command::Runs => runs::list(global, terminal),
        Command::Report(args) => runs::report(args, global, terminal),
        Command::Apply(args) => runs::apply(args, global, terminal),
        Command::Clean(args) => clean::run(args, global, terminal),
        Command::Comment(args) => comment::run(args, global, terminal),
        Command::Merge(args) => merge::run(args, global, terminal),
        Command::Serve(args) => serve::serve(args, global, terminal),
        Command::Ui(args) => serve::ui(args, global, terminal),
        Command::Answer(args) => answer::run(args, global, terminal),
        Command::Completions { shell } => {
            // Under the binary's own name, so that cargo's completions stay in place.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "cargo-step-engineer", &mut script);
            terminal.print(&String::from_utf8_lossy(&script));
            Ok(Exit::Success)
        }
    }
}

/// Runs a pipeline in the foreground.
fn execute(request: Request, terminal: &Terminal) -> Result<Exit> {
    let cancel = cancel_on_signal()?;
    let observer = terminal.clone();
    let run = Run::start(request, Box::new(move |event| observer.event(event)))?;
    let folder = run.folder().to_owned();
    let result = run.execute(&cancel, None)?;
    terminal.result(&result, &folder);
    Ok(result.exit)
}
