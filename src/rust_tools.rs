//! Runs rustfmt and clippy in the sandbox.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use cargo_metadata::Message;
use cargo_metadata::diagnostic::{Applicability, Diagnostic};
use git2::Oid;

use crate::cargo::{Access, Step};
use crate::evaluate::Evaluator;
use crate::job::paths::from_job;
use crate::process::MachineLock;
use crate::search::Fix;

/// A component of the run's own toolchain.
fn component(evaluator: &Evaluator, name: &str) -> Option<PathBuf> {
    let toolchain = evaluator.environment.toolchain.as_ref()?;
    Some(toolchain.sysroot.join("bin").join(name)).filter(|path| path.exists())
}

/// Formats `text` as if it stood at `path` of the tree, with the project's edition and settings.
pub fn rustfmt(evaluator: &Evaluator, path: &Path, text: &[u8]) -> Result<Option<Vec<u8>>> {
    let (setup, baseline) = (evaluator.setup, &evaluator.baseline);
    let package = baseline.project.iter().flat_map(|project| {
        let packages = project.metadata.packages.iter();
        packages.filter_map(|package| Some((project.folder_of(package)?, package.edition)))
    });
    let nearest = package.filter(|(folder, _)| path.starts_with(folder)).max();
    let (Some(rustfmt), Some((_, edition))) = (component(evaluator, "rustfmt"), nearest) else {
        return Ok(None);
    };
    let input = tempfile::NamedTempFile::new_in(setup.slot.scratch())?;
    fs::write(&input, text)?;
    // Given a path, rustfmt would also want every module that the file declares.
    let script = r#"exec "$0" --edition "$1" < "$2""#;
    let mut step = Step::new(["sh", "-c", script], Access::Run);
    step.argv.extend([rustfmt.into(), edition.as_str().into(), input.path().into()]);
    step.read.push(input.path().to_owned());
    let exists = |folder: &&Path| baseline.site.root().join(folder).is_dir();
    step.folder = path.ancestors().find(exists).map(Path::to_owned);
    step.timeout = Duration::from_secs(30);
    let _building = MachineLock::for_building(setup.cancel, setup.events)?;
    let finished = baseline.site.run(&step)?;
    // It prints nothing for a file that its settings tell it to skip.
    Ok((finished.succeeded() && !finished.stdout.is_empty()).then(|| finished.stdout.into_bytes()))
}

/// The machine-applicable fixes of `lints` in `tree`. The inner error says why clippy gave none.
pub fn clippy(
    evaluator: &mut Evaluator,
    tree: Oid,
    lints: &[&str],
) -> Result<Result<Vec<Fix>, String>> {
    let Some(clippy) = component(evaluator, "cargo-clippy") else {
        return Ok(Err("it is not installed; run `rustup component add clippy`".to_owned()));
    };
    let Evaluator { setup, trees, baseline, candidate, .. } = evaluator;
    let _building = MachineLock::for_building(setup.cancel, setup.events)?;
    setup.events.status("Linting", "with clippy");
    if let Err(complaint) = candidate.stage(setup, trees, baseline, tree)? {
        return Ok(Err(complaint));
    }
    let project = candidate.cargo()?;
    let mut step = Step::new([clippy], Access::Build);
    step.argv.extend(["clippy", "--message-format=json"].map(Into::into));
    step.argv.extend(project.arguments().into_iter().map(Into::into));
    // Whatever lints the project turns on or denies, only these are reported, and none is an error.
    step.argv.extend(["--", "--cap-lints=allow"].map(Into::into));
    step.argv.extend(lints.iter().map(|lint| format!("--force-warn={lint}").into()));
    let finished = candidate.site.run(&step)?;
    if !finished.succeeded() {
        let cause = finished.stderr.lines().find(|line| line.starts_with("error"));
        return Ok(Err(format!("it {}: {}", finished.ending, cause.unwrap_or_default())));
    }
    let path_of = |file: &str| {
        let path = project.relative(project.metadata.workspace_root.join(file))?;
        Some(from_job(setup.folder, &path))
    };
    let messages = finished.stdout.lines().filter_map(|line| serde_json::from_str(line).ok());
    let fixes = messages.filter_map(|message| match message {
        Message::CompilerMessage(said) => fix_of(&said.message, path_of),
        _ => None,
    });
    Ok(Ok(fixes.collect()))
}

/// A diagnostic's first suggestion that is machine-applicable in all its parts, and in one file.
fn fix_of(diagnostic: &Diagnostic, path_of: impl Fn(&str) -> Option<String>) -> Option<Fix> {
    diagnostic.children.iter().find_map(|suggestion| {
        let file = &suggestion.spans.first()?.file_name;
        let replacements = suggestion.spans.iter().map(|span| {
            let is_sure = span.suggestion_applicability == Some(Applicability::MachineApplicable);
            let text = span
                .suggested_replacement
                .clone()
                .filter(|_| is_sure && span.file_name == *file)?;
            Some((span.byte_start as usize..span.byte_end as usize, text))
        });
        Some(Fix {
            replacements: replacements.collect::<Option<_>>()?,
            lint: diagnostic.code.as_ref()?.code.clone(),
            path: path_of(file)?,
        })
    })
}
