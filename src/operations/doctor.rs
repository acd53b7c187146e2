//! Tries the sandbox on this machine, with a real build.

use std::fs;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use tokio_util::sync::CancellationToken;

use crate::cargo::{Access, Layouts, Scope, Step};
use crate::evaluate::{Setup, Workbench};
use crate::guard::Author;
use crate::job::Job;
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
        (folder.path().canonicalize()?.join("project"), folder.path().join("secret"));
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
        author: Author::Person,
        base_commit: None,
        shard: None,
        measures_noise: false,
        offline: true,
        secrets: &[],
        events,
        cancel,
    };
    let (bench, environment) = Workbench::baseline(&setup, &trees, tree)?;
    let built = bench
        .site
        .build(bench.cargo()?, &["build".to_owned(), "--release".to_owned()])?
        .map_err(|errors| anyhow!("a small program does not build in the sandbox\n{errors}"))?;
    let (artifact, executable) = built
        .artifacts
        .iter()
        .find_map(|artifact| Some((artifact, artifact.executable.as_deref()?)))
        .ok_or_else(|| anyhow!("cargo built no program"))?;
    events.status(
        "Built",
        &format!(
            "a program in the sandbox, with {}",
            environment.rust()?.version.lines().next().unwrap_or_default()
        ),
    );

    let finished = bench.site.run(&Step::new([executable, secret], Access::Run))?;
    ensure!(
        finished.succeeded(),
        "the sandbox does not hold on this machine: the test program {}",
        finished.account()
    );
    finished.stdout.lines().for_each(|refusal| events.status("Refused", refusal));

    if Layouts::new(executable, artifact.link_file().as_deref(), &slot.scratch())?
        .can_vary(&bench.site)?
    {
        events.status("Linked", "it again in layouts that differ");
    } else {
        events.note("This linker gives no other code layouts, so intervals will be wider. Run with `-v` to see why.");
    }
    Ok(())
}
