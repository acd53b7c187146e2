//! The jobs of the allowed projects, and the request that runs one.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::JobService;
use crate::job::Job;
use crate::record::Pipeline;
use crate::refusal::Cause;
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
pub struct TaskListing {
    pub id: String,
    /// The value for `task_path`.
    pub path: String,
    pub objective: String,
}

impl JobService {
    /// The jobs at each root. A job file that cannot be read is left to [`Self::validate`].
    pub fn tasks(&self) -> Vec<TaskListing> {
        self.roots().iter().flat_map(|root| self.tasks_at(root)).flatten().collect()
    }

    pub(crate) fn tasks_at(&self, root: &Path) -> Result<Vec<TaskListing>, Cause> {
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

    /// The job at `task_path`, if a search could start on it.
    pub(crate) fn job_at(&self, task_path: &str) -> Result<Job, Cause> {
        let request = self.request(Pipeline::Optimize, Task::Path(task_path.to_owned()))?;
        let located = self.shared.roots.locate(&request)?;
        located.require_named_files()?;
        Ok(located.job)
    }

    /// The path that names the job of run `id`. A job that came inline has none.
    pub(crate) fn task_path(&self, id: &str) -> Option<String> {
        let request = self.stored_request(id).ok()?;
        let (path, name) = place(&request.start, &request.job)?;
        Some(name.map_or_else(|| path.clone(), |name| format!("{path}#{name}")))
    }

    pub(super) fn request(&self, pipeline: Pipeline, task: Task) -> Result<Request, Cause> {
        let roots = &self.shared.roots;
        let (start, job) = match task {
            Task::Path(path) => self.choose(&path)?,
            Task::Inline(task) => self.with_goal(pipeline, task)?,
            Task::Job(job) => {
                let folder = job.source_dir.as_deref().filter(|folder| folder.is_absolute());
                let folder = folder.ok_or_else(|| {
                    Cause::Invalid("set `source_dir` to the project's absolute path".to_owned())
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

    fn choose(&self, task_path: &str) -> Result<(PathBuf, JobChoice), Cause> {
        let admit = |path: &str| self.shared.roots.admit("the task", Path::new(path));
        let (path, name) = match task_path.rsplit_once('#') {
            Some((path, name)) if !admit(task_path).is_ok_and(|whole| whole.exists()) => {
                (admit(path)?, Some(name.to_owned()))
            }
            _ => (admit(task_path)?, None),
        };
        if !path.exists() {
            return Err(Cause::NoSuchTask(task_path.to_owned()));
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
    ) -> Result<(PathBuf, JobChoice), Cause> {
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

/// The command line for the same run.
fn command(pipeline: Pipeline, start: &Path, job: &JobChoice) -> Vec<String> {
    let Some((path, name)) = place(start, job) else { return Vec::new() };
    ["cargo", "step-engineer", pipeline.as_str(), &path]
        .into_iter()
        .chain(name.into_iter().flat_map(|name| ["--job-name", name]))
        .map(str::to_owned)
        .collect()
}
