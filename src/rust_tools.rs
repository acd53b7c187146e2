//! Runs rustfmt and clippy in the sandbox.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cargo_metadata::Message;
use cargo_metadata::diagnostic::{Applicability, Diagnostic};

use crate::checkout::{Access, Checkout, Setup, Step};
use crate::failure::Fault;
use crate::job::paths::from_job;
use crate::search::Fix;

/// A component of the run's own toolchain.
fn component(checkout: &Checkout, name: &str) -> Option<PathBuf> {
    let toolchain = checkout.environment.toolchain.as_ref()?;
    Some(toolchain.sysroot.join("bin").join(name)).filter(|path| path.exists())
}

/// Formats `text` as if it stood at `path` of `checkout`, with the project's edition and settings.
pub fn rustfmt(
    setup: &Setup,
    checkout: &Checkout,
    path: &Path,
    text: &[u8],
) -> Result<Option<Vec<u8>>> {
    let packages = checkout.project.iter().flat_map(|project| {
        let packages = project.metadata.packages.iter();
        packages.filter_map(|package| Some((project.folder_of(package)?, package.edition)))
    });
    let nearest = packages.filter(|(folder, _)| path.starts_with(folder)).max();
    let (Some(rustfmt), Some((_, edition))) = (component(checkout, "rustfmt"), nearest) else {
        return Ok(None);
    };
    // Given a path, rustfmt would also want every module that the file declares.
    let input = tempfile::NamedTempFile::new_in(setup.slot.scratch())?;
    fs_err::write(&input, text)?;
    let step = Step {
        input: Some(Arc::new(input.reopen()?.into())),
        folder: path
            .ancestors()
            .find(|folder| checkout.root().join(folder).is_dir())
            .map(Path::to_owned),
        timeout: Duration::from_secs(30),
        ..Step::new(
            [rustfmt.as_os_str(), "--edition".as_ref(), edition.as_str().as_ref()],
            Access::Run,
        )
    };
    let _building = setup.wait_to_build()?;
    let finished = checkout.run(&step)?;
    // It prints nothing for a file that its settings tell it to skip.
    Ok((finished.succeeded() && !finished.stdout.is_empty()).then(|| finished.stdout.into_bytes()))
}

/// The machine-applicable fixes of `lints` in `checkout`.
pub fn clippy(setup: &Setup, checkout: &Checkout, lints: &[&str]) -> Result<Vec<Fix>, Fault> {
    let Some(clippy) = component(checkout, "cargo-clippy") else {
        return Err(Fault::Project(
            "it is not installed; run `rustup component add clippy`".to_owned(),
        ));
    };
    setup.events.status("Linting", "with clippy");
    let project = checkout.cargo()?;
    let mut step = Step::new([clippy], Access::Build);
    step.argv.extend(["clippy", "--message-format=json"].map(Into::into));
    step.argv.extend(project.arguments().into_iter().map(Into::into));
    // Whatever lints the project turns on or denies, only these are reported, and none is an error.
    step.argv.extend(["--", "--cap-lints=allow"].map(Into::into));
    step.argv.extend(lints.iter().map(|lint| format!("--force-warn={lint}").into()));
    let finished = checkout.run(&step)?;
    if !finished.succeeded() {
        let cause = finished.stderr.lines().find(|line| line.starts_with("error"));
        return Err(Fault::Project(format!(
            "it {}: {}",
            finished.ending,
            checkout.explain(cause.unwrap_or_default())
        )));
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
    Ok(fixes.collect())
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
