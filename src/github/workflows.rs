//! The files that `init --github` writes.

use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::Regex;

use crate::failure::Failure;

const ACTION: &str = ".github/actions/step-engineer";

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

/// The workflows for the project in `folder`, each with its path from the repository's root.
///
/// They use the action in `tool`, which is this tool's repository as `OWNER/REPO@REF`. Without
/// one, a copy of the action comes with them. No file needs to be executable.
pub fn workflow_files(folder: &Path, tool: Option<&str>) -> Result<Vec<(PathBuf, String)>> {
    let workflows = [
        workflow!("step-engineer.yml"),
        workflow!("step-engineer-comment.yml"),
        workflow!("step-engineer-optimize.yml"),
    ];
    let action = [
        action!("action.yml"),
        action!("prepare.sh"),
        action!("namespaces.sh"),
        action!("run.sh"),
        action!("publish.sh"),
    ];
    let copied = format!("./{ACTION}");
    let uses = tool.map_or_else(|| Ok(copied.clone()), action_in)?;
    // A JSON string is also valid YAML.
    let folder = serde_json::to_string(&Path::new(".").join(folder))?;
    let workflows = workflows.map(|(path, text)| {
        let text = text.replace(&copied, &uses);
        (path.into(), text.replace("working-directory: .", &format!("working-directory: {folder}")))
    });
    let action = action.map(|(path, text)| (path.into(), text.to_owned()));
    Ok(workflows.into_iter().chain(action.into_iter().filter(|_| tool.is_none())).collect())
}

fn action_in(tool: &str) -> Result<String> {
    let pattern = Regex::new(r"^([\w.-]+/[\w.-]+)@([\w./-]+)$").expect("the pattern is valid");
    let (_, [repository, revision]) = pattern
        .captures(tool)
        .ok_or_else(|| {
            Failure::usage("`--action` takes OWNER/REPO@REF: this tool's repository on GitHub, and a tag or commit")
        })?
        .extract();
    Ok(format!("{repository}/{ACTION}@{revision}"))
}
