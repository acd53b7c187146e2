//! What can be run: the two pipelines, and the jobs of the allowed projects.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{JobService, Refusal};
use crate::job::Job;
use crate::record::{Pipeline, PromptKind, Stage};
use crate::request::{self, JobChoice, Request};

/// What a run works on.
#[derive(Clone, Debug)]
pub enum Task {
    /// A job file, as `FILE` or `FILE#NAME`, or a project's folder.
    Path(String),
    /// A project's job with another objective.
    Inline(InlineTask),
    /// A whole job, whose `source_dir` is absolute.
    Job(Box<Job>),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InlineTask {
    /// The run's label. If the project has a job of this name, that job is used, and else its default job.
    pub id: String,
    /// Replaces the job's objective.
    pub goal: String,
    /// Background for the model.
    pub context: Option<String>,
    /// Words for the model. Only the job's own checks and constraints are enforced.
    pub constraints: Option<String>,
    /// The project's folder. Default: the first allowed root.
    pub checkout: Option<PathBuf>,
}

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
        let kinds =
            [PromptKind::FreeText, PromptKind::FeedbackLoopDecision, PromptKind::ArtifactBacked];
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
pub struct TaskListing {
    pub id: String,
    /// The value for `task_path`.
    pub path: String,
    pub objective: String,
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
    fn error(category: &'static str, path: &str, refusal: Refusal) -> Self {
        let Refusal { code, error: message, .. } = refusal;
        Self { severity: Severity::Error, code, path: path.to_owned(), message, category }
    }
}

impl JobService {
    /// The pipeline called `name`.
    pub fn pipeline(name: &str) -> Result<Pipeline, Refusal> {
        let found =
            [Pipeline::Optimize, Pipeline::Check].into_iter().find(|it| it.as_str() == name);
        found.ok_or_else(|| {
            Refusal::not_found(format!("there is no pipeline `{name}`; name `optimize` or `check`"))
        })
    }

    /// The jobs at each root. A job file that cannot be read is left to [`Self::validate`].
    pub fn tasks(&self) -> Vec<TaskListing> {
        self.shared.roots.folders().iter().flat_map(|root| self.tasks_at(root)).flatten().collect()
    }

    fn tasks_at(&self, root: &Path) -> Result<Vec<TaskListing>, Refusal> {
        self.shared.roots.admit_job_files(root)?;
        let (source, folder) = request::project_at(root)?;
        let Some(file) = request::find_jobs(&source, &folder, None)? else {
            let default = TaskListing {
                id: "default".to_owned(),
                path: root.display().to_string(),
                objective: Job::default().objective,
            };
            return Ok(Vec::from_iter(root.join("Cargo.toml").exists().then_some(default)));
        };
        let path = self.shared.roots.admit("the job file", &source.root.join(&file.path))?;
        let listing = |(id, job): (String, Job)| TaskListing {
            path: format!("{}#{id}", path.display()),
            id,
            objective: job.objective,
        };
        Ok(file.jobs.into_iter().map(listing).collect())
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
                let roots = self.shared.roots.folders().iter();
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
        let job = || {
            let request = self.request(Pipeline::Optimize, Task::Path(path.to_owned()))?;
            let located = self.shared.roots.locate(&request)?;
            located.require_named_files()?;
            Ok(located.job)
        };
        match job() {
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

    pub(super) fn request(&self, pipeline: Pipeline, task: Task) -> Result<Request, Refusal> {
        let roots = &self.shared.roots;
        let (start, job) = match task {
            Task::Path(path) => self.choose(&path)?,
            Task::Inline(task) => self.with_goal(pipeline, task)?,
            Task::Job(job) => {
                let folder = job.source_dir.as_deref().filter(|folder| folder.is_absolute());
                let folder = folder.ok_or_else(|| {
                    Refusal::invalid("set `source_dir` to the project's absolute path")
                })?;
                let start = roots.admit("`source_dir`", folder)?;
                (start, JobChoice::Inline { name: "submitted".to_owned(), job })
            }
        };
        Ok(Request {
            pipeline,
            command: command(pipeline, &start, &job),
            start,
            job,
            ..Request::default()
        })
    }

    fn choose(&self, task_path: &str) -> Result<(PathBuf, JobChoice), Refusal> {
        let admit = |path: &str| self.shared.roots.admit("the task", Path::new(path));
        let (path, name) = match task_path.rsplit_once('#') {
            Some((path, name)) if !admit(task_path).is_ok_and(|whole| whole.exists()) => {
                (admit(path)?, Some(name.to_owned()))
            }
            _ => (admit(task_path)?, None),
        };
        if !path.exists() {
            return Err(Refusal::not_found(format!(
                "there is no task {task_path}; `list_tasks` lists them"
            )));
        }
        Ok(if path.is_dir() {
            (path, JobChoice::InProject { name })
        } else if path.ends_with("step.toml") || path.ends_with("Cargo.toml") {
            // As the project's own job, so that `check` reads it from the base.
            (path.with_file_name(""), JobChoice::InProject { name })
        } else {
            (path.with_file_name(""), JobChoice::InFile { path, name })
        })
    }

    fn with_goal(
        &self,
        pipeline: Pipeline,
        task: InlineTask,
    ) -> Result<(PathBuf, JobChoice), Refusal> {
        let InlineTask { id, goal, context, constraints, checkout } = task;
        let roots = &self.shared.roots;
        let start = roots.admit("the checkout", &checkout.unwrap_or_default())?;
        let is_named = self.tasks_at(&start)?.iter().any(|task| task.id == id);
        let job = JobChoice::InProject { name: is_named.then(|| id.clone()) };
        let located = roots.locate(&Request { pipeline, start, job, ..Request::default() })?;
        let extras = [("Context", context), ("Constraints", constraints)];
        let extras =
            extras.into_iter().filter_map(|(label, text)| Some(format!("\n\n{label}: {}", text?)));
        let folder = located.source.root.join(located.folder);
        let job = Job {
            objective: [goal].into_iter().chain(extras).collect(),
            source_dir: Some(folder.clone()),
            ..located.job
        };
        Ok((folder, JobChoice::Inline { name: id, job: Box::new(job) }))
    }
}

/// The file or folder that holds a job, and the job's name there. A job that came inline has neither.
fn place<'a>(start: &'a Path, job: &'a JobChoice) -> Option<(String, Option<&'a str>)> {
    let (path, name) = match job {
        JobChoice::InProject { name } => (start, name),
        JobChoice::InFile { path, name } => (path.as_path(), name),
        JobChoice::Inline { .. } => return None,
    };
    Some((path.display().to_string(), name.as_deref()))
}

/// The `task_path` that names the job of `request`.
pub(super) fn task_path(request: &Request) -> Option<String> {
    let (path, name) = place(&request.start, &request.job)?;
    Some(name.map_or_else(|| path.clone(), |name| format!("{path}#{name}")))
}

/// The command line for the same run.
fn command(pipeline: Pipeline, start: &Path, job: &JobChoice) -> Vec<String> {
    let Some((path, name)) = place(start, job) else { return Vec::new() };
    ["cargo", "step-engineer", pipeline.as_str(), &path]
        .into_iter()
        .chain(name.into_iter().flat_map(|name| ["--job-name", name]))
        .map(str::to_owned)
        .collect()
}
