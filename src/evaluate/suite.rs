//! Builds a tree's benchmarks and lists them.

use std::collections::BTreeSet;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use regex::Regex;

use super::{Program, Setup, Workbench};
use crate::cargo::{Access, Artifact, Built, Layouts, Step, command, identity};
use crate::failure::Failure;
use crate::harness::Harness;
use crate::job::Benchmark;
use crate::record::{Evaluation, Unmeasured, Why};

#[derive(Default)]
pub struct Suite {
    pub programs: Vec<Program>,
    /// Targets that were left out.
    pub skipped: Vec<Unmeasured>,
    /// Targets that failed when asked for their benchmarks, each with the reason.
    pub broken: Vec<(String, String)>,
}

/// The cargo command that builds `benchmark`, and the targets that it must leave out.
pub fn build_arguments(
    bench: &Workbench,
    benchmark: &Benchmark,
) -> Result<(Option<Vec<String>>, Vec<Unmeasured>)> {
    if !benchmark.argv.is_empty() {
        let compiling = command::compiling(&bench.site.expand(&benchmark.argv))
            .filter(|_| bench.project.is_some());
        return Ok((compiling, Vec::new()));
    }
    let project = bench.cargo()?;
    let (mut flags, mut skipped) = (BTreeSet::new(), Vec::new());
    for found in project
        .bench_targets()
        .iter()
        .filter(|found| benchmark.bench.as_ref().is_none_or(|name| *name == found.target.name))
    {
        if found.missing_features.is_empty() {
            flags.insert(if found.target.is_bench() {
                format!("--bench={}", found.target.name)
            } else {
                "--lib".to_owned()
            });
        } else {
            let detail = format!("needs `--features {}`", found.missing_features.join(","));
            skipped.push(Unmeasured {
                id: "*".to_owned(),
                target: format!("{}/{}", found.package.name, found.target.name),
                why: Why::Skipped,
                detail,
            });
        }
    }
    let command = ["bench", "--no-run"].map(str::to_owned).into_iter().chain(project.arguments());
    Ok(((!flags.is_empty()).then(|| command.chain(flags).collect()), skipped))
}

/// Refuses, before anything is built, a baseline that has nothing to measure.
pub fn require_targets(bench: &Workbench, benchmark: &Benchmark) -> Result<()> {
    let (arguments, skipped) = build_arguments(bench, benchmark)?;
    if arguments.is_some() || !benchmark.argv.is_empty() {
        return Ok(());
    }
    let project = bench.cargo()?;
    if let Some(target) = skipped.first() {
        anyhow::bail!("nothing to measure: {} {}", target.target, target.detail);
    }
    let names: Vec<String> =
        project.bench_targets().iter().map(|found| found.target.name.clone()).collect();
    if let Some(name) = benchmark.bench.as_ref().filter(|_| !names.is_empty()) {
        return Err(Failure::usage(format!(
            "the baseline has no bench target `{name}`; it has {}",
            names.join(", ")
        )));
    }
    let with_benches = project
        .metadata
        .workspace_packages()
        .into_iter()
        .find(|package| package.targets.iter().any(|target| target.is_bench()));
    let cure = with_benches.map_or_else(
        || "commit a benchmark under benches/, or give the job a benchmark with `argv`".to_owned(),
        |package| format!("pass `-p {}` or `--workspace`", package.name),
    );
    anyhow::bail!(
        "nothing to measure: the selected packages have no bench target on the baseline; {cure}"
    )
}

/// The inner error is the compiler's.
pub fn build(
    setup: &Setup,
    bench: &Workbench,
    benchmark: &Benchmark,
    evaluation: &mut Evaluation,
) -> Result<Result<Suite, String>> {
    let (arguments, skipped) = build_arguments(bench, benchmark)?;
    let built =
        match arguments.map(|arguments| setup.build(bench, &arguments, evaluation)).transpose()? {
            Some(Err(errors)) => return Ok(Err(errors)),
            Some(Ok(built)) => built,
            None => Built::default(),
        };
    let mut suite = Suite { skipped, ..Suite::default() };
    if !benchmark.argv.is_empty() {
        suite.programs.push(argv_program(setup, bench, benchmark, &built)?);
        return Ok(Ok(suite));
    }
    let filter = Regex::new(benchmark.filter.as_deref().unwrap_or(""))?;
    let mut artifacts: Vec<&Artifact> = built
        .artifacts
        .iter()
        .filter(|artifact| artifact.is_test && artifact.executable.is_some())
        .collect();
    artifacts.sort_by_key(|artifact| {
        (&artifact.package, &artifact.target.name, artifact.target.is_bench())
    });
    for artifact in artifacts {
        let mut program = linked_program(setup, bench, benchmark, &built, artifact)?;
        let ids = match program.harness.listing() {
            None => {
                program.step.argv.push("--bench".into());
                vec![artifact.target.name.clone()]
            }
            Some(listing) => {
                let finished = bench.site.run(&program.step_for(listing, None, 0))?;
                if !finished.succeeded() {
                    suite.broken.push((program.target, bench.site.explain(&finished.account())));
                    continue;
                }
                program.harness.read_list(&finished.stdout)
            }
        };
        // An id such as `u64[max]` is picked by its own text too.
        program.ids =
            ids.into_iter().filter(|id| filter.is_match(id) || id == filter.as_str()).collect();
        suite.programs.push(program);
    }
    Ok(Ok(suite))
}

/// An executable that is run directly, as cargo would run it.
fn linked_program(
    setup: &Setup,
    bench: &Workbench,
    benchmark: &Benchmark,
    built: &Built,
    artifact: &Artifact,
) -> Result<Program> {
    let project = bench.cargo()?;
    let package = &project.metadata[&artifact.package];
    let path = artifact.executable.clone().unwrap_or_default();
    let layouts = Layouts::new(&path, artifact.link_file().as_deref(), &setup.slot.scratch())?;
    let mut step = Step::new(Vec::<String>::new(), Access::Run);
    (step.folder, step.env, step.timeout) = (
        project.folder_of(package),
        built.run_variables(artifact, project, &bench.site)?,
        Duration::from_secs_f64(benchmark.timeout_seconds),
    );
    let loads_own_libraries = built.artifacts.iter().any(|other| other.target.is_dylib());
    let is_inline = artifact.is_test && !artifact.target.is_bench();
    Ok(Program {
        target: format!(
            "{}/{}",
            package.name,
            if is_inline { "(lib)" } else { &artifact.target.name }
        ),
        harness: Harness::of_executable(layouts.bytes()),
        ids: Vec::new(),
        step,
        identity: (!loads_own_libraries).then(|| identity(layouts.bytes())),
        layouts: Some(layouts),
        sources: artifact.sources.clone(),
        is_inline,
    })
}

fn argv_program(
    setup: &Setup,
    bench: &Workbench,
    benchmark: &Benchmark,
    built: &Built,
) -> Result<Program> {
    let argv = bench.site.expand(&benchmark.argv);
    let name = benchmark.name.clone().unwrap_or_else(|| "benchmark".to_owned());
    let harness = Harness::Program { metric: setup.job.metric.clone() };
    let executables: Vec<&Artifact> =
        built.artifacts.iter().filter(|artifact| artifact.executable.is_some()).collect();
    // `cargo run` is mostly cargo, so its program is run directly, and can then be linked again.
    if let ([artifact], Some("run" | "r")) = (&executables[..], command::subcommand(&argv)) {
        let mut program = linked_program(setup, bench, benchmark, built, artifact)?;
        program.step.argv =
            argv.iter().skip_while(|word| *word != "--").skip(1).map(Into::into).collect();
        program.step.folder = None;
        // A binary is the code under test. An example is the benchmark's own code.
        let sources = if artifact.target.is_bin() { BTreeSet::new() } else { program.sources };
        return Ok(Program { target: name.clone(), ids: vec![name], harness, sources, ..program });
    }
    let in_copy = |word: &String| {
        Some(
            bench
                .site
                .job_folder()
                .join(word)
                .strip_prefix(bench.site.root())
                .ok()?
                .components()
                .collect::<PathBuf>(),
        )
    };
    let editable = crate::job::Globs::new(setup.folder, &setup.job.editable_files)?;
    let is_script = |path: &PathBuf| {
        path != Path::new("") && bench.site.root().join(path).is_file() && !editable.matches(path)
    };
    let access = if bench.project.is_some() { Access::Check } else { Access::Run };
    Ok(Program {
        target: name.clone(),
        harness,
        ids: vec![name],
        sources: argv.iter().filter_map(in_copy).filter(is_script).collect(),
        step: Step {
            timeout: Duration::from_secs_f64(benchmark.timeout_seconds),
            ..Step::new(argv, access)
        },
        layouts: None,
        identity: None,
        is_inline: false,
    })
}
