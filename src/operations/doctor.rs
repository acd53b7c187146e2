//! Tries the sandbox on this machine, with a real build.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use fs_err as fs;
use tokio_util::sync::CancellationToken;

use crate::cargo::{CargoCommand, Scope, Subcommand};
use crate::checkout::{Access, Executable, Setup, Step, build, check_out_baseline};
use crate::job::Job;
use crate::note::Note;
use crate::record::EventSink;
use crate::sandbox;
use crate::workspace::{Cache, Selection, Snapshot, Source};

const MANIFEST: &str = "[package]\nname = \"doctor\"\nversion = \"0.0.0\"\nedition = \"2021\"\n\n[[bin]]\nname = \"doctor\"\npath = \"main.rs\"\n\n[workspace]\n";
const PROGRAM: &str = include_str!("../../templates/doctor.rs");

/// Reports each thing that works as a status, and fails on the first that does not.
pub fn test_sandbox(events: &dyn EventSink, cancel: &CancellationToken) -> Result<()> {
    events.status("Sandbox", &sandbox::probe()?);
    let folder = tempfile::tempdir()?;
    let (project, secret) =
        (fs::canonicalize(folder.path())?.join("project"), folder.path().join("secret"));
    fs::create_dir(&project)?;
    for (path, text) in [
        (project.join("Cargo.toml"), MANIFEST),
        (project.join("main.rs"), PROGRAM),
        (secret.clone(), "planted"),
    ] {
        fs::write(path, text)?;
    }
    let cache = Cache::from_environment()?;
    events.status("Cache", &cache.folder().display().to_string());
    let outcome = try_project(
        &Source { root: project.clone(), has_git: false },
        &cache,
        &secret,
        events,
        cancel,
    );
    cache.clean(Some(&project))?;
    outcome
}

fn try_project(
    source: &Source,
    cache: &Cache,
    secret: &Path,
    events: &dyn EventSink,
    cancel: &CancellationToken,
) -> Result<()> {
    let slot = cache.slot(&source.root)?;
    let trees = slot.trees()?;
    let tree = Snapshot::take(source, &Selection::default(), &slot, &trees)?.tree;
    let (job, scope) = (&Job::default(), &Scope::default());
    let setup = Setup {
        source,
        slot: &slot,
        job,
        folder: Path::new(""),
        scope,
        base_commit: None,
        withholds: false,
        toolchain: None,
        offline: true,
        secrets: &[],
        events,
        cancel,
    };
    let checkout = check_out_baseline(&setup, tree, &[])?;
    let built = build(&checkout, &CargoCommand::new(Subcommand::Build, ["--release"]), &|_| {})
        .map_err(|fault| {
            fault.or_error(|errors| {
                anyhow!("a small program does not build in the sandbox\n{errors}")
            })
        })?;
    let (artifact, executable) = built
        .artifacts
        .iter()
        .find_map(|artifact| Some((artifact, artifact.executable.as_deref()?)))
        .ok_or_else(|| anyhow!("cargo built no program"))?;
    events.status(
        "Built",
        &format!(
            "a program in the sandbox, with {}",
            checkout.environment.rust()?.version.lines().next().unwrap_or_default()
        ),
    );

    let finished = checkout.run(&Step::new([executable, secret], Access::Run))?;
    ensure!(
        finished.succeeded(),
        "the sandbox does not hold on this machine: the test program {}",
        finished.account()
    );
    for (status, subject) in finished.stdout.lines().filter_map(|line| line.split_once(' ')) {
        events.status(status, subject);
    }

    let executable = Executable::new(executable, artifact.link_file().as_deref(), &slot.scratch())?;
    match executable.layouts(&checkout, 0)? {
        Some(_) => events.status("Linked", "it again in layouts that differ"),
        None => Note::FixedLayouts.tell(events),
    }
    Ok(())
}
