//! Builds at a site, and makes sure that nothing stale comes out.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Message, PackageId, Target};

use super::{Access, Project, Site, Step};
use crate::workspace::Stamp;

/// One of the project's own targets, built.
pub struct Artifact {
    pub package: PackageId,
    pub target: Target,
    pub executable: Option<PathBuf>,
    /// Whether it was built with a test or benchmark harness.
    pub is_test: bool,
    /// The files that rustc read for it, relative to the copy's root.
    pub sources: BTreeSet<PathBuf>,
    /// rustc's record of those files. The link command lies beside it.
    pub dep_info: Option<PathBuf>,
}

#[derive(Default)]
pub struct Built {
    pub artifacts: Vec<Artifact>,
    /// The packages that were compiled.
    pub recompiled: BTreeSet<String>,
    compiled_dependencies: bool,
    /// Where the programs' shared libraries may be.
    pub library_path: Vec<PathBuf>,
    /// Each build script's package and output folder.
    pub out_dirs: Vec<(PackageId, PathBuf)>,
}

/// A build that fails gives the compiler's errors.
pub type Build = Result<Built, String>;

/// The cargo command that compiles what another command would run.
pub struct Compiling {
    pub arguments: Vec<String>,
}

impl Compiling {
    /// For `cargo test`, `bench`, `nextest run` and `run`. Compiling apart from running keeps the
    /// build, while all that the project's code writes afterwards is swept.
    pub fn before(argv: &[String]) -> Option<Self> {
        let words: Vec<&str> =
            argv.iter().map(String::as_str).take_while(|word| *word != "--").collect();
        let (command, rest): (&[&str], _) = match &words[..] {
            ["cargo", "test" | "t", rest @ ..] => (&["test", "--no-run"], rest),
            ["cargo", "bench", rest @ ..] => (&["bench", "--no-run"], rest),
            ["cargo", "run" | "r", rest @ ..] => (&["build"], rest),
            ["cargo", "nextest", "run", ..] => (&["test", "--no-run"], &[][..]),
            _ => return None,
        };
        let rest = rest.iter().filter(|word| !["--doc", "--no-run"].contains(word));
        Some(Self { arguments: command.iter().chain(rest).map(ToString::to_string).collect() })
    }
}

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
                Message::BuildScriptExecuted(script) => {
                    let folders = script.linked_paths.iter().map(|path| {
                        PathBuf::from(
                            path.as_str()
                                .split_once('=')
                                .map_or(path.as_str(), |(_, folder)| folder),
                        )
                    });
                    built
                        .library_path
                        .extend(folders.filter(|folder| folder.starts_with(self.target_folder())));
                    built.out_dirs.push((script.package_id, script.out_dir.into()));
                }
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
        let is_own = project.relative(&artifact.manifest_path).is_some();
        if !artifact.fresh {
            built.compiled_dependencies |= !is_own;
            let package =
                project.metadata.packages.iter().find(|package| package.id == artifact.package_id);
            built.recompiled.extend(package.map(|package| package.name.to_string()));
        }
        if !is_own {
            return Ok(());
        }
        let dep_info = artifact.filenames.iter().find_map(|file| dep_info_of(file.as_std_path()));
        let text =
            dep_info.as_ref().and_then(|path| fs::read_to_string(path).ok()).unwrap_or_default();
        let sources: BTreeSet<PathBuf> = read_dep_info(&text)
            .filter_map(|path| {
                project
                    .relative(normalize(&project.metadata.workspace_root.as_std_path().join(path)))
            })
            .collect();
        let (written, written_at) = &self.written;
        let predates_files = dep_info.as_deref().and_then(Stamp::read) < *written_at;
        if artifact.fresh
            && predates_files
            && sources.iter().any(|source| written.binary_search(source).is_ok())
        {
            self.distrust()?;
            ensure!(
                false,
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

/// rustc's `.d` file for an output. Cargo reports some outputs under a second name with no hash,
/// and then the original is the file of the same size and time.
fn dep_info_of(output: &Path) -> Option<PathBuf> {
    let look =
        |path: &Path| fs::metadata(path).and_then(|file| Ok((file.len(), file.modified()?))).ok();
    let beside = |output: &Path| {
        let stem = output.file_stem()?.to_str()?;
        let stem = if output.extension().is_some() { stem.strip_prefix("lib")? } else { stem };
        let is_hashed = stem.rsplit_once('-').is_some_and(|(_, hash)| hash.len() == 16);
        Some(output.with_file_name(format!("{stem}.d"))).filter(|path| is_hashed && path.exists())
    };
    beside(output).or_else(|| {
        let (folder, name) = (output.parent()?, output.file_stem()?.to_str()?.replace('-', "_"));
        let siblings = [folder.to_owned(), folder.join("deps")]
            .into_iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten();
        let named_alike = siblings
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(&name))
            .map(|entry| entry.path());
        named_alike.filter(|path| look(path) == look(output)).find_map(|path| beside(&path))
    })
}

/// rustc gives each file a rule of its own, with nothing after the colon.
fn read_dep_info(text: &str) -> impl Iterator<Item = String> {
    text.lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.strip_suffix(':'))
        .map(|path| path.replace("\\ ", " "))
}

fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(part);
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dep_info_gives_each_source_once() {
        let text = "out/b.d: benches/b.rs benches/../a\\ b.txt\n\nbenches/b.rs:\nbenches/../a\\ b.txt:\n\n# env-dep:X=y:\n";
        let sources: Vec<_> = read_dep_info(text).map(|path| normalize(Path::new(&path))).collect();
        assert_eq!(sources, [Path::new("benches/b.rs"), Path::new("a b.txt")]);
    }
}
