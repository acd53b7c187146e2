//! The evaluator, as a proposer sees it.

use std::collections::BTreeSet;
use std::path::{Component, Path};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use git2::Oid;

use crate::cargo::OutOfTime;
use crate::evaluate::{Contest, Evaluator, Setup};
use crate::failure::Failure;
use crate::guard;
use crate::job::Globs;
use crate::job::paths::{from_job, in_tree};
use crate::record::{BaselineFigure, Evaluation, EventKind};
use crate::run::resume::Checkpoint;
use crate::search::{Best, Edits, Fix, Lab, Profile};
use crate::workspace::{Trees, Updates};
use crate::{profile, rust_tools};

pub struct ProjectLab<'a> {
    setup: Setup<'a>,
    evaluator: Mutex<Evaluator<'a>>,
    /// A second handle, so that one attempt can read while another is evaluated.
    trees: Mutex<Trees>,
    baseline: Oid,
    figures: Vec<BaselineFigure>,
    visible: BTreeSet<String>,
    benchmark_sources: Vec<String>,
    editable: Globs,
    withheld: Globs,
    checkpoint: Mutex<Checkpoint>,
    /// The evaluation of the saved best.
    best: Mutex<Option<Evaluation>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `None` if the search's deadline cut the work short.
fn in_time<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.is::<OutOfTime>() => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl<'a> ProjectLab<'a> {
    pub fn new(
        evaluator: Evaluator<'a>,
        figures: Vec<BaselineFigure>,
        withheld: Globs,
        checkpoint: Checkpoint,
    ) -> Result<Self> {
        let (setup, baseline) = (evaluator.setup, evaluator.baseline.tree);
        let in_job = |path: &Path| Some(path.strip_prefix(setup.folder).ok()?.to_str()?.to_owned());
        let is_shown = |path: &&String| {
            !guard::is_credential(path)
                && evaluator
                    .trees
                    .entry(baseline, Path::new(path))
                    .is_some_and(|entry| !entry.is_link())
        };
        let visible: BTreeSet<String> = evaluator
            .baseline_paths
            .iter()
            .filter(is_shown)
            .filter_map(|path| in_job(Path::new(path)))
            .collect();
        let programs = evaluator.baseline_programs().iter().filter(|program| !program.is_inline);
        let sources: BTreeSet<String> =
            programs.flat_map(|program| &program.sources).filter_map(|path| in_job(path)).collect();
        let mut patterns = setup.job.editable_files.clone();
        if patterns.is_empty() {
            let folders = evaluator
                .baseline
                .project
                .iter()
                .flat_map(|project| project.source_paths())
                .filter_map(|folder| in_job(&folder));
            patterns = folders
                .map(|folder| {
                    Path::new(&globset::escape(&folder))
                        .join("**/*.rs")
                        .to_string_lossy()
                        .into_owned()
                })
                .collect();
        }
        let lab = Self {
            setup,
            trees: Mutex::new(setup.slot.trees()?),
            evaluator: Mutex::new(evaluator),
            baseline,
            figures,
            benchmark_sources: sources.into_iter().filter(|path| visible.contains(path)).collect(),
            visible,
            editable: Globs::new(Path::new(""), &patterns)?,
            withheld,
            checkpoint: Mutex::new(checkpoint),
            best: Mutex::default(),
        };
        if !lab.visible.iter().any(|path| lab.may_edit(path).is_ok()) {
            return Err(Failure::usage(
                "`editable_files` matches no file that may be edited; name the sources to change. Manifests, tests and benchmarks are protected",
            ));
        }
        Ok(lab)
    }

    /// The baseline with `edits` made.
    fn tree_of(&self, edits: &Edits) -> Result<Oid> {
        let trees = lock(&self.trees);
        let store = |(path, contents): (&String, &Vec<u8>)| {
            let path = in_tree(self.setup.folder, path);
            let entry = trees.store(contents, trees.entry(self.baseline, &path))?;
            Ok((path, Some(entry)))
        };
        trees.update(self.baseline, &edits.iter().map(store).collect::<Result<Updates>>()?)
    }

    /// Refuses edits from an earlier run that the job, as it is now, would not let a proposer make.
    pub fn admit(&self, edits: &Edits) -> Result<()> {
        // The guard rules judge a change to the manifest.
        let manifest = self.root_manifest().map(|(path, _)| path);
        for path in edits.keys().filter(|path| Some(*path) != manifest.as_ref()) {
            self.may_edit(path).map_err(|why| {
                Failure::usage(format!(
                    "the saved best changes {path}, but {why}; run `optimize` afresh"
                ))
            })?;
        }
        Ok(())
    }

    /// Runs a tool on a candidate. Running out of time is one more reason for it to give nothing.
    fn inspect<T>(
        &self,
        edits: &Edits,
        deadline: Instant,
        tool: impl FnOnce(&mut Evaluator<'a>, Oid) -> Result<Result<T, String>>,
    ) -> Result<Result<T, String>> {
        let tree = self.tree_of(edits)?;
        let mut evaluator = lock(&self.evaluator);
        evaluator.candidate.site.deadline = Some(deadline);
        let outcome = tool(&mut evaluator, tree);
        evaluator.candidate.site.deadline = None;
        Ok(in_time(outcome)?.unwrap_or_else(|| Err("it ran out of time".to_owned())))
    }

    /// Makes `finalist` the saved best, and puts it through final validation.
    pub fn validate(&self, finalist: &Best, withheld: &Updates) -> Result<Evaluation> {
        if lock(&self.best).as_ref() != Some(&finalist.evaluation) {
            self.save_best(&finalist.edits, &finalist.evaluation)?;
        }
        lock(&self.evaluator).validate(self.tree_of(&finalist.edits)?, withheld)
    }
}

impl Lab for ProjectLab<'_> {
    fn files(&self) -> Vec<String> {
        self.visible.iter().cloned().collect()
    }

    fn read(&self, path: &str) -> Result<Vec<u8>> {
        ensure!(self.visible.contains(path), "there is no file {path}");
        let bytes = lock(&self.trees)
            .read(self.baseline, &self.setup.folder.join(path))
            .with_context(|| format!("there is no file {path}"))?;
        let text = String::from_utf8_lossy(&bytes);
        ensure!(
            !self.setup.secrets.iter().any(|secret| text.contains(secret)),
            "{path} holds a key, so it is not shown"
        );
        Ok(bytes)
    }

    fn may_edit(&self, path: &str) -> Result<(), String> {
        let full = self.setup.folder.join(path);
        if path.chars().any(char::is_control)
            || !Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
        {
            return Err("give a plain path inside the project".to_owned());
        }
        if let Some(reason) = guard::protected(&full.to_string_lossy()) {
            return Err(reason.to_owned());
        }
        let trees = lock(&self.trees);
        let is_link = trees.entry(self.baseline, &full).is_some_and(|entry| entry.is_link());
        let is_beneath_a_file =
            full.ancestors().skip(1).any(|above| trees.entry(self.baseline, above).is_some());
        let folder = format!("{path}/");
        let is_folder = self
            .visible
            .range(folder.clone()..)
            .next()
            .is_some_and(|next| next.starts_with(&folder));
        // A withheld path gets the same answer as any other, so that the answer does not reveal it.
        if !self.editable.matches(path)
            || self.withheld.matches(&full)
            || is_link
            || is_beneath_a_file
            || is_folder
        {
            return Err("it is not among the job's `editable_files`".to_owned());
        }
        Ok(())
    }

    fn baseline(&self) -> Vec<BaselineFigure> {
        self.figures.clone()
    }

    fn benchmark_sources(&self) -> Vec<String> {
        self.benchmark_sources.clone()
    }

    fn evaluate(&self, edits: &Edits, deadline: Instant) -> Result<Option<Evaluation>> {
        let tree = self.tree_of(edits)?;
        let mut evaluator = lock(&self.evaluator);
        let best = lock(&self.best).clone();
        // A best with an open question gives way to any gain.
        let rival = best.as_ref().filter(|best| !best.has_open_question());
        let contest = Contest { deadline, rivals: rival.map_or(&[], |best| &best.benchmarks) };
        let Some(mut evaluation) = in_time(evaluator.evaluate(tree, Some(contest)))? else {
            return Ok(None);
        };
        // The audit costs a build, so only a new best gets one. Final validation makes up for one that is cut short.
        if evaluation.displaces(best.as_ref()) {
            in_time(evaluator.audit_candidate(deadline, &mut evaluation))?;
        }
        self.setup
            .events
            .emit(EventKind::CandidateEvaluated { evaluation: Box::new(evaluation.clone()) });
        Ok(Some(evaluation))
    }

    fn save_best(&self, edits: &Edits, evaluation: &Evaluation) -> Result<()> {
        *lock(&self.best) = Some(evaluation.clone());
        let tree = self.tree_of(edits)?;
        let patch = lock(&self.trees).patch(self.baseline, tree)?;
        self.setup.events.emit(EventKind::BestSaved { tree: tree.to_string(), patch });
        lock(&self.checkpoint).save_best(edits)
    }

    fn save_tried(&self, line: &str) -> Result<()> {
        lock(&self.checkpoint).add_tried(line)
    }

    fn profile(
        &self,
        edits: &Edits,
        benchmark: Option<&str>,
        deadline: Instant,
    ) -> Result<Result<Profile, String>> {
        let mut outcome = self.inspect(edits, deadline, |evaluator, tree| {
            profile::profile(evaluator, tree, &self.figures, benchmark)
        })?;
        if let Ok(profile) = &mut outcome {
            profile
                .lines
                .retain(|hot| self.visible.contains(&hot.path) || edits.contains_key(&hot.path));
        }
        Ok(outcome)
    }

    fn format(&self, path: &str, text: &[u8]) -> Result<Option<Vec<u8>>> {
        rust_tools::rustfmt(&lock(&self.evaluator), &in_tree(self.setup.folder, path), text)
    }

    fn lint(
        &self,
        edits: &Edits,
        lints: &[&str],
        deadline: Instant,
    ) -> Result<Result<Vec<Fix>, String>> {
        self.inspect(edits, deadline, |evaluator, tree| rust_tools::clippy(evaluator, tree, lints))
    }

    fn root_manifest(&self) -> Option<(String, String)> {
        let evaluator = lock(&self.evaluator);
        let project = evaluator.baseline.project.as_ref()?;
        let path = project.relative(project.metadata.workspace_root.join("Cargo.toml"))?;
        let text = String::from_utf8(evaluator.trees.read(self.baseline, &path)?).ok()?;
        Some((from_job(self.setup.folder, &path), text))
    }
}
