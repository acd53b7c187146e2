//! The first two stages of every run: copy the project, then build and check its baseline.

use std::path::PathBuf;

use anyhow::Result;
use git2::Oid;

use super::context::Context;
use crate::cargo::Toolchain;
use crate::checkout::{Checkout, Setup, check_out_baseline};
use crate::evaluate::{Baseline, Standard, require_targets};
use crate::failure::Failure;
use crate::files::digest;
use crate::job::Globs;
use crate::lab::ModelProbes;
use crate::process;
use crate::record::{EventKind, EventSink, Provenance, Stage};
use crate::request::{Located, Request};
use crate::search::Account;
use crate::workspace::{STATE_FOLDER, Selection, Snapshot, Trees, Updates, read_patch};

/// The user's project, as trees in our private repository.
pub struct Copied {
    pub trees: Trees,
    /// The files on disk.
    pub working: Oid,
    /// The base commit, or without one, the files on disk.
    pub base: Oid,
    head_commit: Option<String>,
    has_uncommitted_changes: bool,
}

impl Copied {
    /// The tree that `request` wants compared with the base.
    pub fn change(&self, request: &Request) -> Result<Oid> {
        match &request.patch {
            Some(path) => self.trees.apply(self.base, &read_patch(path)?),
            None if request.against_itself => Ok(self.base),
            None => Ok(self.working),
        }
    }

    /// The base's files that only final validation may meet.
    pub fn withheld_files(&self, located: &Located) -> Result<Updates> {
        let Self { trees, base, .. } = self;
        let patterns = &located.job.final_only_files;
        let (hidden, mut paths) = (Globs::new(&located.folder, patterns)?, trees.files(*base)?);
        paths.retain(|path| hidden.matches(path));
        if let Some(pattern) = hidden.unmatched(&paths) {
            return Err(Failure::usage(format!(
                "`final_only_files` has {pattern:?}, which matches no copied file; correct it, or add the file to `include`"
            )));
        }
        Ok(paths.into_iter().map(|path| (path.clone(), trees.entry(*base, &path))).collect())
    }

    pub fn with_base(self, base: Oid) -> Self {
        Self { base, ..self }
    }

    pub fn without(&self, withheld: &Updates, tree: Oid) -> Result<Oid> {
        self.trees.update(tree, &withheld.keys().map(|path| (path.clone(), None)).collect())
    }
}

pub fn copy(context: &Context) -> Result<Copied> {
    let Context { request, located, recorder, slot, .. } = context;
    let (source, selection, trees) = (&located.source, selection(context), slot.trees()?);
    recorder.status("Copying", &source.root.display().to_string());
    let snapshot = Snapshot::take(source, &selection, slot, &trees)?;
    if let Some(roots) = &request.roots {
        roots.confine_settings(&source.root, &trees.files(snapshot.tree)?)?;
    }
    let tree_at = |commit: &Option<String>| match commit {
        Some(commit) => snapshot.at_commit(commit, source, &selection, slot, &trees),
        None => Ok(snapshot.tree),
    };
    let (base, head_commit) = (tree_at(&located.base_commit)?, source.head());
    let head = if head_commit == located.base_commit { base } else { tree_at(&head_commit)? };
    let has_uncommitted_changes = head != snapshot.tree;
    Ok(Copied { trees, working: snapshot.tree, base, head_commit, has_uncommitted_changes })
}

fn selection(Context { request, located, .. }: &Context) -> Selection {
    let own = [&request.provider.env_file, &request.out, &request.runs_dir, &request.patch];
    let own = own.into_iter().flatten().filter_map(|path| located.source.relative(path).ok());
    let is_not_project = |path: &PathBuf| !located.folder.starts_with(path);
    Selection {
        folder: located.folder.clone(),
        files: located.job.files.clone(),
        include: located.job.include.clone(),
        exclude: own.filter(is_not_project).chain([STATE_FOLDER.into()]).collect(),
    }
}

/// Makes `tree` the baseline. It is `copied.base`, less any files that are withheld.
/// `changing` holds the files that a candidate changes, or may.
pub fn baseline<'a>(
    context: &Context<'a>,
    copied: &Copied,
    tree: Oid,
    changing: &[PathBuf],
    standard: Standard,
) -> Result<Baseline<'a>> {
    baseline_with(context, copied, tree, changing, standard, None)
}

/// Likewise, with `toolchain` in place of the one that rustup picks.
pub fn baseline_with<'a>(
    context: &Context<'a>,
    copied: &Copied,
    tree: Oid,
    changing: &[PathBuf],
    standard: Standard,
    toolchain: Option<&'a Toolchain>,
) -> Result<Baseline<'a>> {
    let setup = setup(context, tree != copied.base, toolchain);
    let checkout = check_out_baseline(&setup, tree, changing);
    // The report of a run that fails here still says what was to be compared.
    context.recorder.emit(prepared(context, copied, checkout.as_ref().ok())?);
    let checkout = checkout?;
    if !standard.may_edit_benchmarks() {
        require_targets(&checkout, &setup.job.benchmark)?;
    }
    if let Some(roots) = &context.request.roots {
        roots.confine_grants(&checkout)?;
    }
    context.begin(Stage::Baseline);
    Baseline::prepare(setup, standard, checkout)
}

pub fn setup<'a>(
    context: &Context<'a>,
    withholds: bool,
    toolchain: Option<&'a Toolchain>,
) -> Setup<'a> {
    let Located { source, folder, job, scope, base_commit, .. } = context.located;
    Setup {
        source,
        slot: context.slot,
        job,
        folder,
        scope,
        base_commit: base_commit.as_deref(),
        withholds,
        toolchain,
        offline: context.request.offline,
        secrets: context.settings.secrets(),
        events: context.recorder,
        cancel: context.cancel,
    }
}

/// `None` without a model.
pub fn probe_writer<'a>(
    context: &Context<'a>,
    account: &'a Account<'a>,
    baseline: &Baseline<'a>,
) -> Result<Option<ModelProbes<'a>>> {
    context.client()?.map(|client| ModelProbes::new(baseline, client, account)).transpose()
}

fn prepared(context: &Context, copied: &Copied, checkout: Option<&Checkout>) -> Result<EventKind> {
    let Located { folder, name, job, scope, base_commit, .. } = context.located;
    let toolchain = checkout.and_then(|it| it.environment.toolchain.as_ref()).map(Toolchain::name);
    Ok(EventKind::Prepared {
        job: name.clone(),
        objective: job.objective.clone(),
        improvement_threshold: job.minimum_relative_improvement,
        regression_threshold: job.regression_threshold,
        provenance: Provenance {
            base_commit: base_commit.clone(),
            head_commit: copied.head_commit.clone(),
            uncommitted_changes: copied.has_uncommitted_changes,
            job_digest: digest(serde_json::to_vec(&(job, scope, folder))?),
            toolchain: toolchain.unwrap_or_default().to_owned(),
            machine: process::describe_machine(),
            command: context.request.command.clone(),
        },
    })
}
