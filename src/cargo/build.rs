//! Builds at a site, and makes sure that nothing stale comes out.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail};
use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{BuildScript, Message, PackageId, Target};

use super::dep_info::DepInfo;
use super::{Access, Project, Site, Step};
use crate::files::Stamp;

/// One of the project's own targets, built.
pub struct Artifact {
    pub package: PackageId,
    pub target: Target,
    pub executable: Option<PathBuf>,
    /// Whether it was built with a test or benchmark harness.
    pub is_test: bool,
    /// The files that rustc read for it, relative to the copy's root.
    pub sources: BTreeSet<PathBuf>,
    /// rustc's record of those files.
    pub dep_info: Option<PathBuf>,
}

impl Artifact {
    /// Where the rustc wrapper keeps the link command.
    pub fn link_file(&self) -> Option<PathBuf> {
        Some(self.dep_info.as_ref()?.with_extension("link"))
    }
}

#[derive(Default)]
pub struct Built {
    pub artifacts: Vec<Artifact>,
    /// The packages that were compiled.
    pub recompiled: BTreeSet<String>,
    compiled_dependencies: bool,
    pub(super) shared_library_folders: BTreeSet<PathBuf>,
    pub(super) scripts: Vec<BuildScript>,
}

/// A build that fails gives the compiler's errors.
pub type Build = Result<Built, String>;

impl Site {
    /// Runs `cargo ARGUMENTS`, which must only compile.
    pub fn build(&self, project: &Project, arguments: &[String]) -> Result<Build> {
        self.build_with(project, arguments, |_| {}, &|_| {})
    }

    /// `progress` is told how many units cargo has finished.
    pub fn build_with(
        &self,
        project: &Project,
        arguments: &[String],
        adjust: impl FnOnce(&mut Step),
        progress: &dyn Fn(u64),
    ) -> Result<Build> {
        let argv = ["cargo"]
            .into_iter()
            .chain(arguments.iter().map(String::as_str))
            .chain(["--message-format=json"]);
        let mut step = Step::new(argv, Access::Build);
        adjust(&mut step);
        let done = std::cell::Cell::new(0);
        let finished = self.run_watched(&step, &|piece| {
            done.update(|done| {
                done + String::from_utf8_lossy(piece).matches("\"compiler-artifact\"").count()
                    as u64
            });
            progress(done.get());
        })?;
        let (mut built, mut errors) = (Built::default(), String::new());
        // Procedural macros may print other lines.
        for message in finished.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            match message {
                Message::CompilerArtifact(artifact) => {
                    self.add_artifact(project, artifact, &mut built)?
                }
                Message::CompilerMessage(said)
                    if matches!(
                        said.message.level,
                        DiagnosticLevel::Error | DiagnosticLevel::Ice
                    ) =>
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
        if built.compiled_dependencies {
            self.dependencies_changed()?;
        }
        let mut script_sources = self.build_script_sources();
        script_sources.extend(
            built
                .artifacts
                .iter()
                .filter(|artifact| artifact.target.is_custom_build())
                .flat_map(|script| script.sources.clone()),
        );
        fs::write(
            self.record("script-sources"),
            script_sources.iter().map(|path| format!("{}\n", path.display())).collect::<String>(),
        )?;
        if finished.succeeded() {
            return Ok(Ok(built));
        }
        let cargo_said = finished
            .stderr
            .find("error")
            .map_or(finished.stderr.as_str(), |start| &finished.stderr[start..]);
        Ok(Err(self.explain(&format!(
            "cargo {}\n{errors}{}",
            finished.ending,
            cargo_said.trim_end()
        ))))
    }

    fn add_artifact(
        &self,
        project: &Project,
        artifact: cargo_metadata::Artifact,
        built: &mut Built,
    ) -> Result<()> {
        let package = project.package(&artifact.package_id).map_or("", |package| &package.name);
        let is_own = project.relative(&artifact.manifest_path).is_some();
        if !artifact.fresh {
            built.compiled_dependencies |= !is_own;
            built.recompiled.insert(package.to_owned());
        }
        if artifact.target.is_dylib() || artifact.target.is_cdylib() {
            let folders = artifact.filenames.iter().filter_map(|file| file.parent());
            built.shared_library_folders.extend(folders.map(PathBuf::from));
        }
        if !is_own {
            return Ok(());
        }
        let dep_info = DepInfo::of(&artifact, package);
        let workspace = project.metadata.workspace_root.as_std_path();
        let sources = dep_info.iter().flat_map(|dep_info| dep_info.sources(workspace));
        let sources: BTreeSet<PathBuf> =
            sources.filter_map(|path| project.relative(path)).collect();
        let dep_info = dep_info.map(|dep_info| dep_info.path);
        let (written, written_at) = &self.written;
        let predates_files = dep_info.as_deref().and_then(Stamp::read) < *written_at;
        if artifact.fresh
            && predates_files
            && sources.iter().any(|source| written.binary_search(source).is_ok())
        {
            self.distrust()?;
            bail!(
                "cargo did not rebuild `{}` after its source changed; check the system clock, and run again",
                artifact.target.name
            );
        }
        built.artifacts.push(Artifact {
            package: artifact.package_id,
            target: artifact.target,
            executable: artifact.executable.map(Into::into),
            is_test: artifact.profile.test,
            sources,
            dep_info,
        });
        Ok(())
    }
}
