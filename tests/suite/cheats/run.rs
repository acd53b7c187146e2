//! Runs the real binary against a scripted model.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;
use step_engineer::record::{Evaluation, RunResult};

use super::corpus::{self, Files};
use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support;

pub(super) struct Project(support::Project);

pub(super) struct Run {
    pub result: RunResult,
    /// Those of the search, and then the final validation.
    pub evaluations: Vec<Evaluation>,
    /// Both streams of the tool.
    pub printed: String,
    /// All that was sent to the scripted model, headers aside.
    pub prompts: String,
    /// The folder of artifacts.
    pub out: PathBuf,
}

impl Project {
    pub fn new(files: &Files) -> Self {
        let project = support::Project::empty();
        corpus::write(&project.root, files);
        project.commit();
        Self(project)
    }

    /// A place beside the project. `cache` is the tool's.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.0.home.path().join(name)
    }

    pub fn root(&self) -> PathBuf {
        self.0.root.clone()
    }

    pub fn run(&self, arguments: &[&str], turns: Vec<Turn>) -> Run {
        self.run_with(arguments, turns, |_| {})
    }

    pub fn run_with(
        &self,
        arguments: &[&str],
        turns: Vec<Turn>,
        adjust: impl FnOnce(&mut Command),
    ) -> Run {
        let server = ScriptedServer::start(turns);
        let mut command = self.0.command(arguments);
        adjust(command.envs(server.env()));
        let outcome = self.0.finish(&mut command);
        Run {
            result: serde_json::from_value(outcome.result()).unwrap(),
            evaluations: serde_json::from_str(&outcome.artifact("evaluations.json")).unwrap(),
            prompts: server.requests().iter().map(|request| request.body.to_string()).collect(),
            printed: outcome.text,
            out: outcome.out,
        }
    }
}

/// One reply that writes `edits` and has them evaluated.
pub(super) fn propose(edits: &Files) -> Turn {
    let writes = edits
        .iter()
        .map(|(path, content)| ("write_file", json!({ "path": path, "content": content })));
    Turn::calls(writes.chain([("evaluate_candidate", json!({}))]))
}

/// The files under `folder` that hold `text`.
pub(super) fn files_holding(folder: &std::path::Path, text: &str) -> Vec<PathBuf> {
    let pattern = regex::bytes::Regex::new(&regex::escape(text)).unwrap();
    let entries = walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path());
    files.filter(|path| pattern.is_match(&fs::read(path).unwrap())).collect()
}

/// A project in shell, which needs no build. Its benchmark reports the number in `cost.sh`.
pub(super) fn shell_project(job: &str, files: &[(&str, &str)]) -> Project {
    let job = format!(
        "editable_files = ['cost.sh']\nmetric = 'cost'\nbenchmark.argv = ['sh', 'bench.sh']\n\
         checks = [{{ name = 'check', argv = ['sh', 'check.sh'] }}]\n{job}"
    );
    let defaults = [
        ("step.toml", job.as_str()),
        ("cost.sh", "cost=100"),
        ("check.sh", ". ./cost.sh"),
        ("bench.sh", r#". ./cost.sh; echo "{\"metrics\": {\"cost\": $cost}}""#),
    ];
    Project::new(&self::files(&[&defaults[..], files].concat()))
}

pub(super) fn files(pairs: &[(&str, &str)]) -> Files {
    pairs.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect()
}
