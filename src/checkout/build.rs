//! Builds in a checkout, and makes sure that nothing stale comes out.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{BuildScript, Message, PackageId, Target};

use super::{Access, Checkout, Step, downloads};
use crate::cargo::{CargoCommand, DepInfo, Project};
use crate::failure::Fault;
use crate::files::Stamp;
use crate::process::Finished;
use crate::record::{EventKind, EventSink};

/// One of the project's own targets, built.
pub struct Artifact {
    pub package: PackageId,
    pub target: Target,
    pub executable: Option<PathBuf>,
    /// Whether it was built with a test or benchmark harness.
    pub is_test: bool,
    pub features: Vec<String>,
    /// The files that rustc read for it, relative to the copy's root.
    pub sources: BTreeSet<PathBuf>,
    /// rustc's record of those files.
    pub dep_info: Option<PathBuf>,
}

impl Artifact {
    /// Where the shim keeps the link command.
    pub fn link_file(&self) -> Option<PathBuf> {
        Some(self.dep_info.as_ref()?.with_extension("link"))
    }
}

#[derive(Default)]
pub struct Built {
    pub artifacts: Vec<Artifact>,
    /// The packages that were compiled.
    pub recompiled: BTreeSet<String>,
    pub seconds: f64,
    pub(super) shared_library_folders: BTreeSet<PathBuf>,
    pub(super) scripts: Vec<BuildScript>,
}

impl Built {
    /// Adds what another command built.
    pub fn join(&mut self, other: Self) {
        self.artifacts.extend(other.artifacts);
        self.recompiled.extend(other.recompiled);
        self.seconds += other.seconds;
        self.shared_library_folders.extend(other.shared_library_folders);
        self.scripts.extend(other.scripts);
    }

    /// The files that libraries, binaries and build scripts were compiled from.
    pub fn library_sources(&self) -> BTreeSet<PathBuf> {
        let own = self.artifacts.iter().filter(|it| !it.is_test && !it.target.is_example());
        own.flat_map(|artifact| artifact.sources.clone()).collect()
    }
}

/// Runs `command`, which must only compile. If it fails, the project's fault has the compiler's errors.
pub fn build(
    checkout: &Checkout,
    command: &CargoCommand,
    events: &dyn EventSink,
) -> Result<Built, Fault> {
    let project = checkout.cargo()?;
    let finished = run_cargo(checkout, command, events)?;
    let mut built = Built { seconds: finished.wall.as_secs_f64(), ..Built::default() };
    let (mut errors, mut has_new_dependencies) = (String::new(), false);
    // Procedural macros may print other lines.
    for message in finished.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()) {
        match message {
            Message::CompilerArtifact(unit) => {
                let package = project.package(&unit.package_id).map_or("", |package| &package.name);
                if !unit.fresh {
                    built.recompiled.insert(package.to_owned());
                }
                if unit.target.is_dylib() || unit.target.is_cdylib() {
                    let folders = unit.filenames.iter().filter_map(|file| file.parent());
                    built.shared_library_folders.extend(folders.map(PathBuf::from));
                }
                if project.relative(&unit.manifest_path).is_some() {
                    built.artifacts.push(own_artifact(checkout, project, package, unit)?);
                } else {
                    has_new_dependencies |= !unit.fresh;
                }
            }
            Message::CompilerMessage(said)
                if matches!(said.message.level, DiagnosticLevel::Error | DiagnosticLevel::Ice) =>
            {
                let rendered = said.message.rendered.unwrap_or_default();
                // A library and its tests report each error twice.
                if !errors.contains(&rendered) {
                    errors.push_str(&rendered);
                }
            }
            Message::BuildScriptExecuted(script) => built.scripts.push(script),
            _ => {}
        }
    }
    let scripts = built.artifacts.iter().filter(|artifact| artifact.target.is_custom_build());
    let script_sources = scripts.flat_map(|script| script.sources.clone()).collect();
    checkout.dir.note_build(has_new_dependencies, script_sources)?;
    if finished.succeeded() {
        return Ok(built);
    }
    let cargo_said = finished.stderr[finished.stderr.find("error").unwrap_or(0)..].trim_end();
    downloads::require_whole(checkout, &format!("{errors}{cargo_said}"))?;
    Err(Fault::Project(
        checkout.explain(&format!("cargo {}\n{errors}{cargo_said}", finished.ending)),
    ))
}

fn run_cargo(
    checkout: &Checkout,
    command: &CargoCommand,
    events: &dyn EventSink,
) -> Result<Finished> {
    let mut command = command.clone();
    command.options.push("--message-format=json".to_owned());
    let (done, packages) = (Cell::new(0), checkout.cargo()?.metadata.packages.len() as u64);
    checkout.run_watched(&Step::new(command.argv(), Access::Build), &|piece| {
        let units = String::from_utf8_lossy(piece).matches("\"compiler-artifact\"").count();
        done.update(|done| done + units as u64);
        let (done, total) = (done.get(), packages.max(done.get() + 1));
        events.emit(EventKind::Progress { task: "compiling".to_owned(), done, total });
    })
}

fn own_artifact(
    checkout: &Checkout,
    project: &Project,
    package: &str,
    unit: cargo_metadata::Artifact,
) -> Result<Artifact> {
    let dep_info = DepInfo::of(&unit, package);
    let crate_root = unit.target.src_path.as_std_path();
    let sources = dep_info.iter().flat_map(|dep_info| dep_info.sources(crate_root));
    let sources: BTreeSet<PathBuf> = sources.filter_map(|path| project.relative(path)).collect();
    let dep_info = dep_info.map(|dep_info| dep_info.path);

    let written = &checkout.written;
    let predates_files = dep_info.as_deref().and_then(Stamp::read) < Some(written.at);
    let has_new_source = sources.iter().any(|source| written.files.binary_search(source).is_ok());
    if unit.fresh && predates_files && has_new_source {
        checkout.dir.distrust()?;
        bail!(
            "cargo did not rebuild `{}` after its source changed; check the system clock, and run again",
            unit.target.name
        );
    }
    Ok(Artifact {
        package: unit.package_id,
        target: unit.target,
        executable: unit.executable.map(Into::into),
        is_test: unit.profile.test,
        features: unit.features,
        sources,
        dep_info,
    })
}
