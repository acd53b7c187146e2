//! Asks a model for benchmarks, for a library that has none.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use cargo_metadata::Package;
use git2::Oid;
use serde_json::json;
use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Item, Table, value};

use super::files::{Files, in_job};
use crate::cargo::is_library;
use crate::checkout::{Checkout, Role, Setup, check_out, check_out_baseline};
use crate::evaluate::{Baseline, Standard, trial};
use crate::failure::Failure;
use crate::job::paths::from_job;
use crate::job::{Benchmark, Job};
use crate::search::{Errand, Line, Reception, Shelf, Submission, excerpt, render};
use crate::text::shorten;
use crate::workspace::Updates;

const SYSTEM: &str = include_str!("../../templates/prompts/benchmarks-system.md");
const OPENING: &str = include_str!("../../templates/prompts/benchmarks-opening.md");
const VISIBLE: &str = "speed";
const WITHHELD: &str = "speed_withheld";
const CRITERION: &str = "0.7";
const HEADER: &str = "// A model wrote these benchmarks, for cargo step-engineer.\n\n";
const MAX_SOURCE_BYTES: usize = 56 << 10;

/// `job`, for a tree to which benchmarks were added in the package at `package`, as `write` adds them.
/// `folder` is the job's.
pub fn job_with_benchmarks(job: &Job, folder: &Path, package: &Path) -> Job {
    let named = |name: &str| Benchmark { bench: Some(name.to_owned()), ..job.benchmark.clone() };
    let mut final_only_files = job.final_only_files.clone();
    final_only_files.push(from_job(folder, &source_of(package, WITHHELD)));
    Job {
        benchmark: named(VISIBLE),
        final_benchmark: Some(named(WITHHELD)),
        final_only_files,
        ..job.clone()
    }
}

/// The folder of the package to which a change of these `paths` adds benchmarks.
pub fn benchmarked_package(paths: &[PathBuf]) -> Option<&Path> {
    paths.iter().find(|path| path.ends_with("Cargo.toml"))?.parent()
}

fn source_of(package: &Path, name: &str) -> PathBuf {
    package.join(format!("benches/{name}.rs"))
}

/// `tree` with two sets of benchmarks that have passed their trial.
pub fn write_benchmarks(setup: &Setup, tree: Oid, line: Line) -> Result<Oid> {
    let checkout = check_out_baseline(setup, tree, &[])?;
    let project = checkout.cargo()?;
    let Some(package) = project.selected().find(|it| it.targets.iter().any(is_library)) else {
        bail!(
            "nothing to measure: there is no benchmark, and no library to write some for; \
             name a command, as in `optimize -- cargo run --release -- ARGS`"
        );
    };
    let folder = project.folder_of(package).context("the package lies outside the project")?;
    let files = Files::new(*setup, &checkout)?;
    setup.events.status("Asking", "the model for benchmarks, since the project has none");
    let errand = Errand {
        line,
        shelf: &files,
        system: SYSTEM,
        opening: opening(setup, &files, package, &folder)?,
        parts: &["benchmarks", "withheld"],
        effort: setup.job.reasoning_effort,
        deadline: None,
    };
    let (mut taken, mut last_objection) = (None, "it handed in none".to_owned());
    errand.run(&mut |submission| {
        let full = with_benchmarks(setup, tree, &folder, submission)?;
        let Some(objection) = objection(setup, full, &folder, submission)? else {
            taken = Some(full);
            return Ok(Reception::Taken);
        };
        setup.events.status("Refused", objection.lines().next().unwrap_or_default());
        last_objection = shorten(&objection, 6000);
        Ok(Reception::Returned(last_objection.clone()))
    })?;
    taken.with_context(|| {
        format!(
            "nothing to measure: the model wrote no usable benchmarks; commit one under benches/, or run again\n{last_objection}"
        )
    })
}

/// The README, the manifest, the library from its root on, and then tests.
fn opening(setup: &Setup, files: &Files, package: &Package, folder: &Path) -> Result<String> {
    let prefix = in_job(setup, folder).unwrap_or_default();
    let rank = |path: &str| match path {
        "README.md" => Some((0, 4 << 10)),
        "Cargo.toml" => Some((1, 2 << 10)),
        "src/lib.rs" => Some((2, 20 << 10)),
        _ if !path.ends_with(".rs") => None,
        _ if path.starts_with("src/") => Some((3, 8 << 10)),
        _ => path.starts_with("tests/").then_some((4, 4 << 10)),
    };
    let ranked = files.paths().into_iter().filter_map(|path| {
        Some((rank(Path::new(path).strip_prefix(&prefix).ok()?.to_str()?)?, path))
    });
    let mut ranked = Vec::from_iter(ranked);
    ranked.sort();
    let mut sources = String::new();
    for ((_, most), path) in ranked {
        if let Ok(text) = files.text(path)
            && sources.len() + 256 < MAX_SOURCE_BYTES
        {
            sources +=
                &excerpt(path, &text, 0..usize::MAX, most.min(MAX_SOURCE_BYTES - sources.len()));
        }
    }
    let own = package.dependencies.iter().find(|it| it.name == "criterion");
    let context = json!({
        "package": package.name,
        "edition": package.edition,
        "criterion": own.map_or(CRITERION.to_owned(), |it| it.req.to_string()),
        "objective": setup.job.objective,
        "sources": sources,
    });
    render(OPENING, context)
}

fn with_benchmarks(setup: &Setup, tree: Oid, folder: &Path, sources: &Submission) -> Result<Oid> {
    let (trees, path) = (setup.slot.trees()?, folder.join("Cargo.toml"));
    let text = String::from_utf8(trees.read(tree, &path)?.unwrap_or_default())?;
    let mut manifest: DocumentMut = text.parse()?;
    let mut criterion = InlineTable::new();
    criterion.insert("version", CRITERION.into());
    criterion.insert("default-features", false.into());
    criterion.insert("features", toml_edit::Array::from_iter(["cargo_bench_support"]).into());
    let dependencies = manifest.entry("dev-dependencies").or_insert(Table::new().into());
    let dependencies =
        dependencies.as_table_like_mut().context("`dev-dependencies` is no table")?;
    dependencies.entry("criterion").or_insert(value(criterion));

    let mut updates = Updates::new();
    let is_taken = |name| trees.entry(tree, &source_of(folder, name)).is_some();
    if [VISIBLE, WITHHELD].into_iter().any(is_taken) {
        bail!(
            "benches/{VISIBLE}.rs exists, and cargo does not build it; declare it in Cargo.toml, or rename it"
        );
    }
    let targets = manifest.entry("bench").or_insert(Item::ArrayOfTables(ArrayOfTables::new()));
    let targets = targets.as_array_of_tables_mut().context("`bench` is no array of tables")?;
    for (name, source) in [VISIBLE, WITHHELD].into_iter().zip(sources) {
        // With a path, cargo does not mind that the withheld one is absent during the search.
        let fields = [("name", value(name)), ("path", value(format!("benches/{name}.rs")))];
        targets.push(Table::from_iter(fields.into_iter().chain([("harness", value(false))])));
        let text = format!("{HEADER}{}\n", source.trim());
        updates.insert(source_of(folder, name), Some(trees.store(text.as_bytes(), None)?));
    }
    updates.insert(path, Some(trees.store(manifest.to_string().as_bytes(), None)?));
    trees.update(tree, &updates)
}

/// Tries both sets in `full`, each in the folder where the run will build it.
fn objection(
    setup: &Setup,
    full: Oid,
    folder: &Path,
    sources: &Submission,
) -> Result<Option<String>> {
    if sources[0] == sources[1] || !sources.iter().all(|source| source.contains("black_box")) {
        return Ok(Some("the two sets must differ, and each must use `black_box`".to_owned()));
    }
    let job =
        Job { checks: Some(Vec::new()), ..job_with_benchmarks(setup.job, setup.folder, folder) };
    let hidden = Job { benchmark: job.final_benchmark.clone().unwrap_or_default(), ..job.clone() };
    let setup = Setup { job: &job, withholds: true, ..*setup };
    let visible =
        setup.slot.trees()?.update(full, &[(source_of(folder, WITHHELD), None)].into())?;
    let origin = check_out_baseline(&setup, visible, &[])?;
    if let Some(why) = try_set(setup, origin.clone(), Role::CountedBaseline)? {
        return Ok(Some(format!("In `benchmarks`: {why}")));
    }
    let checkout = check_out(&setup, &origin, Role::Holdout, full)
        .map_err(|fault| fault.or_error(anyhow::Error::msg))?;
    let why = try_set(Setup { job: &hidden, ..setup }, checkout, Role::CountedHoldout)?;
    Ok(why.map(|why| format!("In `withheld`: {why}")))
}

fn try_set(setup: Setup, checkout: Checkout, counted: Role) -> Result<Option<String>> {
    let baseline = match Baseline::prepare(setup, Standard::Search, checkout) {
        Ok(baseline) => baseline,
        Err(error) if matches!(error.downcast_ref(), Some(Failure::Interrupted)) => {
            return Err(error);
        }
        Err(error) => return Ok(Some(format!("{error:#}"))),
    };
    let objections = trial::objections(&baseline, counted)?;
    Ok((!objections.is_empty()).then(|| objections.join("\n")))
}
