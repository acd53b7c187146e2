//! `check`, and `optimize` from end to end.

mod cargo;
mod checks;
mod commands;
mod edited;
mod faults;
mod finding;
mod folding;
mod harnesses;
mod jobs;
mod published;
mod reach;
mod shapes;
mod statistics;
mod steady_state;
mod surroundings;
mod verdicts;

use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::{Outcome, Project};

/// A job with no compiler and no noise: its score is the number in `score.txt`, and its check wants that file.
const SCORE_JOB: &str = r#"editable_files = ["score.txt"]
metric = "score"
direction = "maximize"
checks = [{ name = "exists", argv = ["sh", "check.sh"] }]
benchmark = { argv = ["sh", "bench.sh"] }
"#;

fn score_project() -> Project {
    let project = Project::empty();
    project
        .write("step.toml", SCORE_JOB)
        .write("score.txt", "100\n")
        .write("check.sh", "test -s score.txt\n");
    project.write("bench.sh", r#"echo "{\"metrics\": {\"score\": $(tr -d '\r' < score.txt), \"size\": $(wc -c < score.txt)}}""#);
    project
}

/// `optimize` against a scripted model that tries each of `contents` for `path`.
fn optimize(project: &Project, path: &str, contents: &[&str]) -> Outcome {
    let server =
        ScriptedServer::start(contents.iter().map(|text| Turn::write_and_evaluate(path, text)));
    project.finish(project.command(&["optimize"]).envs(server.env()))
}
