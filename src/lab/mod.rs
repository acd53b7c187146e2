//! The harness, as a proposer sees it.

mod benchmarks;
mod files;
mod inquiry;
mod probes;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use git2::Oid;

pub use self::benchmarks::{benchmarked_package, job_with_benchmarks, write_benchmarks};
use self::files::{Files, in_job};
pub use self::probes::ModelProbes;
use crate::checkout::{Checkout, OutOfTime, Role};
use crate::evaluate::{Baseline, audit_candidate, evaluate_proposal};
use crate::failure::{Failure, Fault};
use crate::job::paths::{from_job, in_tree};
use crate::profile::Profiler;
use crate::record::{BaselineFigure, BenchmarkResult, Evaluation};
use crate::search::{Edits, Fix, Inquiry, LEAST_SHARE, Lab, Patch, Profile};
use crate::workspace::{Trees, Updates};
use crate::{profile, rust_tools};

/// The most that the first profiles may take in all.
const SURVEY_TIME: Duration = Duration::from_secs(45);

pub struct ProjectLab<'a> {
    baseline: &'a Baseline<'a>,
    figures: Vec<BaselineFigure>,
    files: Files<'a>,
    /// Held while a command may run, since the sessions share one candidate's folder.
    turn: Mutex<()>,
}

/// The tree `baseline` with `edits` made. Their paths start from `job_folder`.
fn tree_of(trees: &Trees, baseline: Oid, job_folder: &Path, edits: &Edits) -> Result<Oid> {
    let store = |(path, contents): (&String, &Vec<u8>)| {
        let path = in_tree(job_folder, path);
        let entry = trees.store(contents, trees.entry(baseline, &path))?;
        Ok((path, Some(entry)))
    };
    trees.update(baseline, &edits.iter().map(store).collect::<Result<Updates>>()?)
}

pub fn patch_of(trees: &Trees, baseline: Oid, job_folder: &Path, edits: &Edits) -> Result<Patch> {
    let tree = tree_of(trees, baseline, job_folder, edits)?;
    Ok(Patch { tree: tree.to_string(), text: trees.patch(baseline, tree)? })
}

/// `None` if the search's deadline cut the work short.
fn in_time<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.is::<OutOfTime>() => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl<'a> ProjectLab<'a> {
    pub fn new(baseline: &'a Baseline<'a>, figures: Vec<BaselineFigure>) -> Result<Self> {
        let files = Files::new(baseline.setup, &baseline.checkout)?;
        if !files.visible.iter().any(|path| files.may_edit(path).is_ok()) {
            return Err(Failure::usage(
                "`editable_files` matches no file that may be edited; name the sources to change. Manifests, tests and benchmarks are protected",
            ));
        }
        Ok(Self { baseline, figures, files, turn: Mutex::default() })
    }

    pub fn tree_of(&self, edits: &Edits) -> Result<Oid> {
        tree_of(&self.files.trees(), self.baseline.checkout.tree, self.baseline.setup.folder, edits)
    }

    /// Refuses edits from an earlier run that the job, as it is now, would not let a proposer make.
    pub fn admit(&self, edits: &Edits) -> Result<()> {
        // The guard rules judge a change to the manifest.
        let manifest = self.root_manifest().map(|(path, _)| path);
        for path in edits.keys().filter(|path| Some(*path) != manifest.as_ref()) {
            self.may_edit(path).map_err(|why| {
                Failure::usage(format!(
                    "a saved candidate changes {path}, but {why}; run `optimize` afresh"
                ))
            })?;
        }
        Ok(())
    }

    /// `label` is as the proposer was shown it, or else an id alone.
    fn figure(&self, label: &str) -> Result<&BaselineFigure, Fault> {
        let mut all = self.figures.iter();
        let found = all.clone().find(|it| it.label(&self.figures) == label);
        let found = found.or_else(|| all.find(|it| it.id == label));
        found.ok_or_else(|| Fault::Project("no benchmark has that id".to_owned()))
    }

    fn profile_with(
        &self,
        profiler: &Profiler,
        figure: &BaselineFigure,
        edits: &Edits,
    ) -> Result<Profile, Fault> {
        let mut profile = profiler.run(figure)?;
        let is_shown = |path| self.files.visible.contains(path) || edits.contains_key(path);
        profile.lines = profile.lines.iter().filter(|hot| is_shown(&hot.path)).cloned().collect();
        Ok(Profile { benchmark: figure.label(&self.figures), ..profile })
    }

    fn runs_editable_code(&self, profile: &Profile) -> bool {
        let paths = BTreeSet::from_iter(profile.lines.iter().map(|hot| &hot.path));
        let editable = Vec::from_iter(paths.into_iter().filter(|it| self.may_edit(it).is_ok()));
        let own = profile.lines.iter().filter(|hot| editable.contains(&&hot.path));
        own.map(|hot| hot.share).sum::<f64>() >= LEAST_SHARE
    }

    fn take_turn(&self) -> MutexGuard<'_, ()> {
        self.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs a tool on a candidate. Running out of time is one more reason for it to give nothing.
    fn inspect<T>(
        &self,
        edits: &Edits,
        deadline: Instant,
        tool: impl FnOnce(&Checkout) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let (tree, _turn) = (self.tree_of(edits)?, self.take_turn());
        let _building = self.baseline.setup.wait_to_build()?;
        match tool(&self.baseline.check_out(Role::Candidate, tree)?.until(Some(deadline))) {
            Err(Fault::Tool(error)) if error.is::<OutOfTime>() => {
                Err(Fault::Project("it ran out of time".to_owned()))
            }
            outcome => outcome,
        }
    }
}

impl Lab for ProjectLab<'_> {
    fn files(&self) -> Vec<String> {
        self.files.visible.iter().cloned().collect()
    }

    fn read(&self, path: &str) -> Result<Vec<u8>> {
        self.files.read(path)
    }

    fn may_edit(&self, path: &str) -> Result<(), String> {
        self.files.may_edit(path)
    }

    fn require_sound(&self) -> Result<()> {
        // Another session may be writing a worktree.
        let _turn = self.take_turn();
        self.baseline.setup.slot.soundness.require()
    }

    fn baseline(&self) -> Vec<BaselineFigure> {
        self.figures.clone()
    }

    fn benchmark_sources(&self) -> Vec<String> {
        let programs = self.baseline.suite.programs.iter().filter(|program| !program.is_inline);
        let sources = programs.flat_map(|program| &program.sources);
        let sources: BTreeSet<String> =
            sources.filter_map(|it| in_job(&self.baseline.setup, it)).collect();
        sources.intersection(&self.files.visible).cloned().collect()
    }

    fn patch(&self, edits: &Edits) -> Result<Patch> {
        patch_of(
            &self.files.trees(),
            self.baseline.checkout.tree,
            self.baseline.setup.folder,
            edits,
        )
    }

    fn evaluate(
        &self,
        edits: &Edits,
        rivals: &[BenchmarkResult],
        deadline: Instant,
    ) -> Result<Option<Evaluation>> {
        let (tree, _turn) = (self.tree_of(edits)?, self.take_turn());
        let evaluation = in_time(evaluate_proposal(self.baseline, tree, rivals, deadline))?;
        self.baseline.setup.slot.soundness.require()?;
        Ok(evaluation)
    }

    fn audit(
        &self,
        edits: &Edits,
        evaluation: Evaluation,
        deadline: Instant,
    ) -> Result<Evaluation> {
        let (tree, _turn) = (self.tree_of(edits)?, self.take_turn());
        let audited = audit_candidate(self.baseline, tree, evaluation.clone(), deadline);
        Ok(in_time(audited)?.unwrap_or(evaluation))
    }

    fn profile(
        &self,
        edits: &Edits,
        benchmark: Option<&str>,
        deadline: Instant,
    ) -> Result<Profile, Fault> {
        let figure = match benchmark {
            Some(label) => self.figure(label)?,
            None => profile::by_interest(&self.figures)[0],
        };
        self.baseline.setup.events.status("Profiling", &figure.id);
        self.inspect(edits, deadline, |checkout| {
            self.profile_with(&Profiler::new(self.baseline, checkout)?, figure, edits)
        })
    }

    fn profiles(&self, edits: &Edits, deadline: Instant) -> Result<Vec<Profile>, Fault> {
        self.baseline.setup.events.status("Profiling", "the benchmarks");
        let (mut profiles, mut unrelated, mut why_not) = (Vec::new(), Vec::new(), None);
        self.inspect(edits, deadline, |checkout| {
            let (profiler, started) = (Profiler::new(self.baseline, checkout)?, Instant::now());
            // The first is always tried, and each later one only while there is time to spare.
            let time = SURVEY_TIME.min(deadline.saturating_duration_since(started) / 2);
            for figure in profile::by_interest(&self.figures) {
                match Fault::tolerate(self.profile_with(&profiler, figure, edits))? {
                    Ok(profile) if self.runs_editable_code(&profile) => profiles.push(profile),
                    Ok(_) => unrelated.push((figure.target.clone(), figure.id.clone())),
                    Err(why) => why_not = why_not.take().or(Some(why)),
                }
                if started.elapsed() > time {
                    break;
                }
            }
            Ok(())
        })?;
        if profiles.is_empty() {
            let why = why_not.unwrap_or("it finds no time in editable code".to_owned());
            return Err(Fault::Project(why));
        }
        self.baseline.unrelated.get_or_init(|| unrelated);
        Ok(profiles)
    }

    fn unrelated_benchmarks(&self) -> Vec<String> {
        let unrelated = self.baseline.unrelated.get().map_or(&[][..], Vec::as_slice);
        let is_among =
            |it: &&BaselineFigure| unrelated.contains(&(it.target.clone(), it.id.clone()));
        self.figures.iter().filter(is_among).map(|it| it.label(&self.figures)).collect()
    }

    fn language(&self) -> Vec<String> {
        let Some(project) = &self.baseline.checkout.project else { return Vec::new() };
        let describe = |package: &cargo_metadata::Package| {
            let oldest = package.rust_version.as_ref();
            let oldest =
                oldest.map(|it| format!(", and must build with Rust {}.{}", it.major, it.minor));
            format!(
                "{} is in edition {}{}",
                package.name,
                package.edition,
                oldest.unwrap_or_default()
            )
        };
        project.selected().take(8).map(describe).collect()
    }

    fn inquire(&self, edits: &Edits, inquiry: Inquiry, deadline: Instant) -> Result<String, Fault> {
        self.answer(edits, inquiry, deadline)
    }

    fn format(&self, path: &str, text: &[u8]) -> Result<Option<Vec<u8>>> {
        let (Baseline { setup, checkout, .. }, _turn) = (self.baseline, self.take_turn());
        rust_tools::rustfmt(setup, checkout, &in_tree(setup.folder, path), text)
    }

    fn lint(&self, edits: &Edits, lints: &[&str], deadline: Instant) -> Result<Vec<Fix>, Fault> {
        self.inspect(edits, deadline, |checkout| {
            rust_tools::clippy(&self.baseline.setup, checkout, lints)
        })
    }

    fn root_manifest(&self) -> Option<(String, String)> {
        let Baseline { setup, checkout, .. } = self.baseline;
        let project = checkout.project.as_ref()?;
        let path = project.relative(project.metadata.workspace_root.join("Cargo.toml"))?;
        let text = String::from_utf8(self.files.trees().read(checkout.tree, &path).ok()??).ok()?;
        Some((from_job(setup.folder, &path), text))
    }
}
