//! The baseline's files, as a proposer may see and change them.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use git2::Oid;

use crate::checkout::{Checkout, Environment, Setup};
use crate::guard;
use crate::job::Globs;
use crate::search::Shelf;
use crate::workspace::{Trees, is_credential};

/// Paths here start from the job's folder.
pub struct Files<'a> {
    pub visible: BTreeSet<String>,
    setup: Setup<'a>,
    environment: Arc<Environment>,
    /// The ignored files that the job did not ask for. Git would not take a patch to one.
    unasked: BTreeSet<PathBuf>,
    trees: Mutex<Trees>,
    baseline: Oid,
    editable: Globs,
    withheld: Globs,
}

impl<'a> Files<'a> {
    pub fn new(setup: Setup<'a>, baseline: &Checkout) -> Result<Self> {
        let (tree, trees) = (baseline.tree, setup.slot.trees()?);
        let environment = Arc::clone(&baseline.environment);
        let paths = Vec::from_iter(trees.files(tree)?.iter().map(|it| it.display().to_string()));
        let asked = Globs::new(setup.folder, &[&setup.job.include[..], &setup.job.files].concat())?;
        let ignored = environment.ignored.copied.iter();
        let unasked: BTreeSet<PathBuf> = ignored.filter(|it| !asked.matches(it)).cloned().collect();
        let is_shown = |path: &&String| {
            // An ignored file may be private, unless it is a generated source.
            let is_private = unasked.contains(Path::new(path)) && !path.ends_with(".rs");
            !is_credential(path)
                && !is_private
                && trees.entry(tree, Path::new(path)).is_some_and(|entry| !entry.is_link())
        };
        let visible =
            paths.iter().filter(is_shown).filter_map(|path| in_job(&setup, path)).collect();
        let patterns = match (&setup.job.editable_files[..], &baseline.project) {
            ([], Some(project)) => {
                let folders =
                    project.source_paths().into_iter().filter_map(|it| in_job(&setup, it));
                let sources =
                    folders.map(|folder| Path::new(&globset::escape(&folder)).join("**/*.rs"));
                sources.map(|pattern| pattern.to_string_lossy().into_owned()).collect()
            }
            (named, _) => named.to_vec(),
        };
        Ok(Self {
            visible,
            setup,
            environment,
            unasked,
            trees: Mutex::new(trees),
            baseline: tree,
            editable: Globs::new(Path::new(""), &patterns)?,
            withheld: Globs::new(setup.folder, &setup.job.final_only_files)?,
        })
    }

    pub fn trees(&self) -> MutexGuard<'_, Trees> {
        self.trees.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        ensure!(self.visible.contains(path), "there is no file {path}");
        let bytes = self
            .trees()
            .read(self.baseline, &self.setup.folder.join(path))?
            .with_context(|| format!("there is no file {path}"))?;
        let text = String::from_utf8_lossy(&bytes);
        ensure!(
            !self.setup.secrets.iter().any(|secret| text.contains(secret))
                && !self.environment.credentials.has_key_in(&text),
            "{path} holds a key, so it is not shown"
        );
        Ok(bytes)
    }

    pub fn may_edit(&self, path: &str) -> Result<(), String> {
        let full = self.setup.folder.join(path);
        if path.chars().any(char::is_control)
            || !Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
        {
            return Err("give a plain path inside the project".to_owned());
        }
        if let Some(reason) = guard::protected(&full.to_string_lossy()) {
            return Err(reason.to_owned());
        }
        if guard::is_among(&full.to_string_lossy(), &self.environment.settings) {
            return Err(guard::CARGO_SETTING.to_owned());
        }
        if self.unasked.contains(&full) {
            return Err("git ignores it, so it is probably generated".to_owned());
        }
        let trees = self.trees();
        let read = |path: &str| trees.read(self.baseline, Path::new(path)).ok()?;
        if self.editable.matches(path) && guard::is_generated(&full.to_string_lossy(), &read) {
            return Err(guard::GENERATED.to_owned());
        }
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
}

impl Shelf for Files<'_> {
    fn paths(&self) -> Vec<&String> {
        self.visible.iter().collect()
    }

    fn text(&self, path: &str) -> Result<String, String> {
        let bytes = self.read(path).map_err(|error| error.to_string())?;
        String::from_utf8(bytes).map_err(|_| format!("{path} is not UTF-8 text"))
    }

    fn is_editable(&self, _: &str) -> bool {
        false
    }
}

/// `path` of the tree, if it is in the job's folder.
pub fn in_job(setup: &Setup, path: impl AsRef<Path>) -> Option<String> {
    Some(path.as_ref().strip_prefix(setup.folder).ok()?.to_str()?.to_owned())
}
