//! Compiles a library with instrumentation, and a probe against it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel, DiagnosticSpan};
use fs_err as fs;

use crate::cargo::{CargoCommand, Subcommand};
use crate::checkout::{Access, Checkout, Library, Setup, Step, build};
use crate::failure::Fault;
use crate::files::{digest, remove_all};

const RUNTIME: [(&str, &str); 3] = [
    ("lib.rs", include_str!("../../../templates/probe/lib.rs")),
    ("feedback.rs", include_str!("../../../templates/probe/feedback.rs")),
    ("run.rs", include_str!("../../../templates/probe/run.rs")),
];
const SOURCE: &str = "probe.rs";
/// Generic code is compiled where it is used, so the probe needs these as the library does.
const INSTRUMENTATION: [&str; 8] = [
    "-Cinstrument-coverage",
    "-Coverflow-checks=on",
    "-Cpasses=sancov-module",
    "-Cllvm-args=-sanitizer-coverage-level=1",
    "-Cllvm-args=-sanitizer-coverage-inline-8bit-counters",
    "-Cllvm-args=-sanitizer-coverage-trace-compares",
    "-Cdebuginfo=0",
    "-Ccodegen-units=16",
];

/// A library, built for probing.
pub struct Instrumented {
    /// rustc's arguments for a program that uses it. The shim wrote them.
    arguments: PathBuf,
}

/// Why a probe does not compile.
pub struct Errors {
    /// The lines of its source that are to blame, each with the compiler's words.
    pub lines: Vec<(usize, String)>,
    pub account: String,
    /// As the compiler prints them.
    pub rendered: String,
}

impl Instrumented {
    /// With `describes`, rustdoc also writes what [`Self::description`] reads.
    pub fn build(
        setup: &Setup,
        checkout: &Checkout,
        library: &Library,
        describes: bool,
    ) -> Result<Self, Fault> {
        let manifest = checkout.root().join(&library.folder).join("Cargo.toml");
        let options = [
            &format!("--manifest-path={}", manifest.display()),
            "--lib",
            "--crate-type=rlib",
            // With `--profile=bench`, `cargo rustc` would build the benchmark harness.
            "--release",
            "--no-default-features",
            &format!("--features={}", library.features.join(",")),
            // A panic must be caught, and optimizing across crates would take most of the time.
            "--config=profile.release.panic='unwind'",
            "--config=profile.release.lto=false",
        ];
        let marks = ["--step-engineer-probe"]
            .into_iter()
            .chain(describes.then_some("--step-engineer-describe"));
        let passed_on = marks.chain(INSTRUMENTATION).map(str::to_owned).collect();
        let command = CargoCommand { passed_on, ..CargoCommand::new(Subcommand::Rustc, options) };
        let built = build(checkout, &command, setup.events)?;
        let own = built.artifacts.iter().rfind(|it| !it.target.is_custom_build());
        let dep_info = own.and_then(|it| it.dep_info.as_ref());
        let dep_info =
            dep_info.ok_or_else(|| Fault::Project("cargo built no library".to_owned()))?;
        Ok(Self { arguments: dep_info.with_extension("probe") })
    }

    pub fn description(&self) -> Option<serde_json::Value> {
        let folder = fs::read_dir(self.arguments.with_extension("api")).ok()?;
        serde_json::from_slice(&fs::read(folder.flatten().next()?.path()).ok()?).ok()
    }

    /// Compiles `source` in `folder`, and gives the executable.
    pub fn link(
        &self,
        checkout: &Checkout,
        source: &str,
        folder: &Path,
    ) -> Result<Result<PathBuf, Errors>> {
        fs::write(folder.join(SOURCE), source)?;
        let mut arguments = vec![
            format!("@{}", self.arguments.display()),
            format!("--extern=step_engineer_probe={}", runtime(checkout)?.display()),
        ];
        let own = [SOURCE, "-Copt-level=1", "-Cstrip=debuginfo", "--error-format=json"];
        arguments.extend(own.into_iter().chain(INSTRUMENTATION).map(str::to_owned));
        let finished = checkout.run(&rustc(checkout, folder, arguments)?)?;
        if finished.succeeded() {
            return Ok(Ok(folder.join(SOURCE).with_extension("")));
        }
        let said = finished
            .stderr
            .lines()
            .filter_map(|line| serde_json::from_str::<Diagnostic>(line).ok());
        let errors = Vec::from_iter(said.filter(|it| it.level == DiagnosticLevel::Error));
        let blame = |error: &Diagnostic| {
            let notes = error.children.iter().flat_map(|note| &note.spans);
            let mut spans = error.spans.iter().filter(|span| span.is_primary).chain(notes);
            Some((spans.find_map(line_in_source)?, error.message.clone()))
        };
        let account = errors.first().map_or_else(|| finished.account(), |it| it.message.clone());
        let rendered = errors.iter().filter_map(|error| error.rendered.as_deref()).collect();
        Ok(Err(Errors { lines: errors.iter().filter_map(blame).collect(), account, rendered }))
    }
}

fn line_in_source(span: &DiagnosticSpan) -> Option<usize> {
    if span.file_name == SOURCE {
        Some(span.line_start)
    } else {
        line_in_source(&span.expansion.as_ref()?.span)
    }
}

fn rustc(checkout: &Checkout, folder: &Path, arguments: Vec<String>) -> Result<Step> {
    let target = format!("--target={}", checkout.environment.triple()?);
    let argv = ["rustc", "--edition=2021", "--cap-lints=allow", &target].map(str::to_owned);
    Ok(Step {
        folder: Some(folder.to_owned()),
        write: vec![folder.to_owned()],
        ..Step::new(argv.into_iter().chain(arguments), Access::Run)
    })
}

/// The fixed part of every probe. It is compiled once for each toolchain.
fn runtime(checkout: &Checkout) -> Result<PathBuf> {
    let version = digest(RUNTIME.map(|(_, source)| source).concat());
    let finished = checkout.environment.tools().join(format!("probe-{}", &version[..12]));
    if !finished.exists() {
        let folder = finished.with_extension("part");
        remove_all(&folder)?;
        fs::create_dir_all(&folder)?;
        RUNTIME.iter().try_for_each(|(name, source)| fs::write(folder.join(name), source))?;
        let arguments =
            ["lib.rs", "--crate-type=rlib", "--crate-name=step_engineer_probe", "-Copt-level=2"];
        let compiled =
            checkout.run(&rustc(checkout, &folder, arguments.map(str::to_owned).into())?)?;
        compiled.succeeded().then_some(()).with_context(|| {
            format!("this toolchain cannot compile a probe; use a newer one, or set `behaviour = \"checks\"`\n{}", compiled.account())
        })?;
        fs::rename(folder, &finished)?;
    }
    Ok(finished.join("libstep_engineer_probe.rlib"))
}
