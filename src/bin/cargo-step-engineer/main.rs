//! The command line. It turns arguments into requests, and events into terminal output.

mod cli;
mod commands;
mod signals;
mod terminal;

use std::process::ExitCode;

use step_engineer::failure::Failure;

fn main() -> ExitCode {
    let cli = cli::Cli::from_environment();
    let terminal = terminal::Terminal::new(&cli.global);
    let exit = commands::run(cli, &terminal).unwrap_or_else(|error| {
        terminal.error(&format!("{error:#}"));
        Failure::exit_for(&error)
    });
    ExitCode::from(exit.code())
}
