//! The files that `init --github` writes.

use std::path::PathBuf;

macro_rules! workflow {
    ($name:literal) => {
        (
            concat!(".github/workflows/", $name),
            include_str!(concat!("../../templates/workflows/", $name)),
        )
    };
}

macro_rules! action {
    ($name:literal) => {
        (
            concat!(".github/actions/step-engineer/", $name),
            include_str!(concat!("../../.github/actions/step-engineer/", $name)),
        )
    };
}

/// The workflows and the action that they use, each with its path from the repository's root.
/// None needs to be executable.
pub fn workflow_files() -> Vec<(PathBuf, &'static str)> {
    let files = [
        workflow!("step-engineer.yml"),
        workflow!("step-engineer-comment.yml"),
        workflow!("step-engineer-optimize.yml"),
        action!("action.yml"),
        action!("prepare.sh"),
        action!("run.sh"),
        action!("publish.sh"),
    ];
    files.into_iter().map(|(path, contents)| (path.into(), contents)).collect()
}
