//! What can be run: the pipelines, and what is wrong with a task.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::record::{Pipeline, PromptKind, Stage};
use crate::service::{JobService, Refusal};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PipelineListing {
    pub id: Pipeline,
    /// Pipelines are built in, so this equals `id`.
    pub path: Pipeline,
    pub stages: Vec<StageListing>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct StageListing {
    pub id: Stage,
    pub needs: Option<Stage>,
    /// What the stage may ask, if the job's `gates` say so.
    pub gate_kinds: Vec<PromptKind>,
}

impl From<Pipeline> for PipelineListing {
    fn from(pipeline: Pipeline) -> Self {
        let kinds = [PromptKind::Question, PromptKind::Stall, PromptKind::Review];
        let stages = pipeline.stages();
        let listing = |(index, &id): (usize, &Stage)| StageListing {
            id,
            needs: index.checked_sub(1).map(|before| stages[before]),
            gate_kinds: kinds.into_iter().filter(|kind| kind.stage() == id).collect(),
        };
        Self {
            id: pipeline,
            path: pipeline,
            stages: stages.iter().enumerate().map(listing).collect(),
        }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Validation {
    /// `pipeline`, `task` or `full`.
    pub scope: &'static str,
    pub ok: bool,
    pub summary: Tally,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Tally {
    pub errors: usize,
    pub warnings: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub severity: Severity,
    pub code: &'static str,
    pub path: String,
    pub message: String,
    /// `pipeline` or `task`.
    pub category: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
}

impl Finding {
    fn error(category: &'static str, path: &str, refusal: impl Into<Refusal>) -> Self {
        let Refusal { code, error: message, .. } = refusal.into();
        Self { severity: Severity::Error, code, path: path.to_owned(), message, category }
    }
}

impl JobService {
    /// The pipeline called `name`.
    pub fn pipeline(name: &str) -> Result<Pipeline, Refusal> {
        let found = Pipeline::ALL.into_iter().find(|it| it.as_str() == name);
        found.ok_or_else(|| {
            Refusal::not_found(format!(
                "there is no pipeline `{name}`; name `optimize`, `check` or `verify`"
            ))
        })
    }

    /// Tests a pipeline's name, or else a task, or else every task. With `strict`, a warning fails it.
    pub fn validate(&self, pipeline: Option<&str>, task: Option<&str>, strict: bool) -> Validation {
        let (scope, findings): (_, Vec<_>) = match (pipeline, task) {
            (Some(name), _) => {
                let refusal = Self::pipeline(name).err();
                ("pipeline", Vec::from_iter(refusal.map(|it| Finding::error("pipeline", name, it))))
            }
            (None, Some(path)) => ("task", Vec::from_iter(self.finding_on(path))),
            (None, None) => {
                let roots = self.roots().iter();
                ("full", roots.flat_map(|root| self.findings_at(root)).collect())
            }
        };
        let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
        let summary = Tally { errors, warnings: findings.len() - errors };
        Validation { scope, ok: errors == 0 && (!strict || findings.is_empty()), summary, findings }
    }

    fn findings_at(&self, root: &Path) -> Vec<Finding> {
        match self.tasks_at(root) {
            Ok(tasks) => tasks.iter().filter_map(|task| self.finding_on(&task.path)).collect(),
            Err(refusal) => vec![Finding::error("task", &root.display().to_string(), refusal)],
        }
    }

    fn finding_on(&self, path: &str) -> Option<Finding> {
        match self.job_at(path) {
            Err(refusal) => Some(Finding::error("task", path, refusal)),
            Ok(job) => {
                (job.final_checks.is_empty() && job.final_only_files.is_empty()).then(|| Finding {
                    severity: Severity::Warning,
                    code: "no_holdout",
                    path: path.to_owned(),
                    message:
                        "the model sees every check; add `final_checks` and `final_only_files`"
                            .to_owned(),
                    category: "task",
                })
            }
        }
    }
}
