//! Builds a tree's benchmarks and lists them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use regex::Regex;

use super::Program;
use crate::cargo::executable::identity;
use crate::cargo::{BenchTarget, CargoCommand, Subcommand, label};
use crate::checkout::{
    Access, Artifact, Built, Checkout, Executable, Library, Setup, Step, build, run_variables,
};
use crate::failure::{Failure, Fault};
use crate::harness::Harness;
use crate::job::{Benchmark, Globs};
use crate::record::{Evaluation, Unmeasured, Why};

const UNKNOWN_HARNESS: &str = "has a harness that cannot be read, and it may run for a fixed time; have it print \
    `NAME: 123 ns/iter`, or, if it does a fixed amount of work, name it in the job's `benchmark.argv`";

#[derive(Default)]
pub struct Suite {
    pub programs: Vec<Program>,
    /// The files that the project's libraries, binaries and build scripts were compiled from.
    pub(super) library_sources: BTreeSet<PathBuf>,
    pub(super) libraries: Vec<Library>,
    /// Targets that were left out.
    pub(super) skipped: Vec<Unmeasured>,
    /// Targets that failed when asked for their benchmarks, each with the reason.
    pub(super) broken: Vec<(String, String)>,
    /// What runs it in the user's own project.
    pub(super) command: String,
    /// Of building it.
    pub(super) cost: Evaluation,
    /// For comparisons that may share layouts.
    pub(super) layout_seed: u32,
}

impl Suite {
    /// If it does not build, the project's fault has the compiler's errors.
    pub fn build(setup: &Setup, checkout: &Checkout, benchmark: &Benchmark) -> Result<Self, Fault> {
        let (built, broken) = build_all(setup, checkout, benchmark)?;
        let building = Building { setup, checkout, benchmark, built: &built };
        let mut suite = Self {
            command: users_command(checkout, benchmark)?,
            broken,
            cost: Evaluation::of_build(&built),
            library_sources: built.library_sources(),
            libraries: checkout.project.iter().flat_map(|it| built.libraries(it)).collect(),
            layout_seed: fastrand::u32(..),
            ..Self::default()
        };
        if !benchmark.argv.is_empty() {
            suite.programs.push(building.argv_program()?);
            return Ok(suite);
        }
        suite.skipped = skipped(checkout, benchmark)?;
        let mut artifacts = Vec::from_iter(
            built.artifacts.iter().filter(|it| it.is_test && it.executable.is_some()),
        );
        artifacts.sort_by_key(|it| (&it.package, &it.target.name, it.target.is_bench()));
        for artifact in artifacts {
            let program = building.linked_program(artifact)?;
            let target = program.target.clone();
            match Fault::tolerate(building.with_ids(program))? {
                Ok(program)
                    if program.harness == Harness::Printing && program.listed.is_empty() =>
                {
                    suite.skipped.push(Unmeasured::whole_target(
                        &target,
                        Why::UnknownHarness,
                        UNKNOWN_HARNESS,
                    ));
                }
                Ok(program) => suite.programs.push(program),
                Err(why) => suite.broken.push((target, why)),
            }
        }
        Ok(suite)
    }

    pub fn program(&self, target: &str) -> Option<&Program> {
        self.programs.iter().find(|program| program.target == target)
    }

    /// Each benchmark's id, with its program.
    pub(super) fn benchmarks(&self) -> impl Iterator<Item = (&Program, &String)> {
        self.programs.iter().flat_map(|program| program.ids.iter().map(move |id| (program, id)))
    }
}

/// The bench targets that `benchmark` picks.
fn targets<'a>(
    checkout: &'a Checkout,
    benchmark: &'a Benchmark,
) -> Result<impl Iterator<Item = &'a BenchTarget>> {
    let all = checkout.cargo()?.bench_targets.iter();
    Ok(all.filter(|target| benchmark.bench.as_ref().is_none_or(|name| *name == target.name)))
}

fn skipped(checkout: &Checkout, benchmark: &Benchmark) -> Result<Vec<Unmeasured>> {
    let describe = |target: &BenchTarget| {
        let detail = format!("needs `--features {}`", target.missing_features.join(","));
        Unmeasured::whole_target(&target.label, Why::Skipped, &detail)
    };
    Ok(targets(checkout, benchmark)?
        .filter(|it| !it.missing_features.is_empty())
        .map(describe)
        .collect())
}

/// One cargo command of a benchmark.
struct Part<'a> {
    command: CargoCommand,
    /// Empty for the job's own `argv`.
    targets: Vec<&'a BenchTarget>,
}

/// The cargo commands that run `benchmark`: that of the selected packages, then each companion's.
fn parts<'a>(checkout: &'a Checkout, benchmark: &'a Benchmark) -> Result<Vec<Part<'a>>> {
    if !benchmark.argv.is_empty() {
        let command =
            checkout.project.as_ref().and(CargoCommand::parse(&checkout.expand(&benchmark.argv)));
        return Ok(Vec::from_iter(command.map(|command| Part { command, targets: Vec::new() })));
    }
    let mut groups: BTreeMap<_, Vec<&BenchTarget>> = BTreeMap::new();
    for target in targets(checkout, benchmark)?.filter(|it| it.missing_features.is_empty()) {
        groups.entry(&target.companion_arguments).or_default().push(target);
    }
    let selected = checkout.cargo()?.arguments();
    let parts = groups.into_iter().map(|(arguments, targets)| {
        let flags: BTreeSet<&String> = targets.iter().map(|target| &target.flag).collect();
        let options = arguments.as_ref().unwrap_or(&selected).iter().chain(flags);
        Part { command: CargoCommand::new(Subcommand::Bench, options), targets }
    });
    Ok(parts.collect())
}

/// Nobody asked for a companion, so one that does not build is only a broken target, as long as
/// something else builds. Each such target comes with the reason.
fn build_all(
    setup: &Setup,
    checkout: &Checkout,
    benchmark: &Benchmark,
) -> Result<(Built, Vec<(String, String)>), Fault> {
    let (mut built, mut broken) = (Built::default(), Vec::new());
    let parts = parts(checkout, benchmark)?;
    for Part { command, targets } in &parts {
        let Some(command) = command.compiling() else { continue };
        let is_optional = parts.len() > 1 && targets[0].companion_arguments.is_some();
        match build(checkout, &command, setup.events) {
            Err(Fault::Project(why)) if is_optional => {
                let why = format!("does not build\n{why}");
                broken.extend(targets.iter().map(|target| (target.label.clone(), why.clone())));
            }
            outcome => built.join(outcome?),
        }
    }
    Ok((built, broken))
}

/// What runs `benchmark` in the user's own project.
pub(super) fn users_command(checkout: &Checkout, benchmark: &Benchmark) -> Result<String> {
    let commands = if benchmark.argv.is_empty() {
        parts(checkout, benchmark)?.iter().map(|part| part.command.argv()).collect()
    } else {
        vec![benchmark.argv.clone()]
    };
    let spell = |argv: &Vec<String>| {
        // A package id names the copy, which the user does not have.
        let words = argv.iter().filter(|word| !word.starts_with("--package=path+"));
        shlex::try_join(words.map(String::as_str))
    };
    Ok(commands.iter().map(spell).collect::<Result<Vec<_>, _>>()?.join(" && "))
}

/// Refuses, before anything is built, a baseline that has nothing to measure.
pub fn require_targets(checkout: &Checkout, benchmark: &Benchmark) -> Result<()> {
    if !benchmark.argv.is_empty() || !parts(checkout, benchmark)?.is_empty() {
        return Ok(());
    }
    let lacking = skipped(checkout, benchmark)?;
    if !lacking.is_empty() {
        let needs = lacking.iter().map(|it| format!("{} {}", it.target, it.detail));
        bail!("nothing to measure: {}", Vec::from_iter(needs).join("; "));
    }
    let project = checkout.cargo()?;
    let names: Vec<&str> = project.bench_targets.iter().map(|it| it.name.as_str()).collect();
    if let (Some(name), [_, ..]) = (&benchmark.bench, &names[..]) {
        let names = names.join(", ");
        return Err(Failure::usage(format!(
            "the baseline has no bench target `{name}`; it has {names}"
        )));
    }
    let mut members = project.metadata.workspace_packages().into_iter();
    let cure = match members.find(|package| project.has_benchmarks(package)) {
        Some(package) => format!("pass `-p {}` or `--workspace`", package.name),
        None => return Err(NoBenchmarks.into()),
    };
    bail!("{NO_TARGET}; {cure}")
}

const NO_TARGET: &str =
    "nothing to measure: the selected packages have no bench target on the baseline";

#[derive(Debug, thiserror::Error)]
#[error(
    "{NO_TARGET}; commit a benchmark under benches/, name a command after `--`, or have a model write benchmarks with `init --benchmarks`"
)]
pub struct NoBenchmarks;

/// What the programs of a suite are made from.
struct Building<'a> {
    setup: &'a Setup<'a>,
    checkout: &'a Checkout,
    benchmark: &'a Benchmark,
    built: &'a Built,
}

impl Building<'_> {
    fn timeout(&self) -> Duration {
        Duration::from_secs_f64(self.benchmark.timeout_seconds)
    }

    /// An executable that is run directly, as cargo would run it.
    fn linked_program(&self, artifact: &Artifact) -> Result<Program> {
        let project = self.checkout.cargo()?;
        let package = &project.metadata[&artifact.package];
        let path = artifact.executable.clone().unwrap_or_default();
        let executable =
            Executable::new(&path, artifact.link_file().as_deref(), &self.setup.slot.scratch())?;
        let loads_own_libraries = self.built.artifacts.iter().any(|other| other.target.is_dylib());
        let is_inline = artifact.is_test && !artifact.target.is_bench();
        Ok(Program {
            target: label(package, &artifact.target),
            harness: Harness::of_executable(executable.bytes()),
            listed: Vec::new(),
            ids: Vec::new(),
            step: Step {
                folder: project.folder_of(package),
                env: run_variables(self.checkout, self.built, artifact)?,
                timeout: self.timeout(),
                ..Step::new(Vec::<String>::new(), Access::Run)
            },
            identity: (!loads_own_libraries).then(|| identity(executable.bytes())),
            executable: Some(executable),
            sources: artifact.sources.clone(),
            is_inline,
        })
    }

    /// `program` with the benchmarks that it lists and the job's filter picks.
    fn with_ids(&self, program: Program) -> Result<Program, Fault> {
        let finished = self.checkout.run(&program.step_for(program.harness.listing(), None, 0))?;
        if !finished.succeeded() {
            return Err(Fault::Project(self.checkout.explain(&finished.account())));
        }
        let listed = program.harness.read_list(&finished.stdout);
        let filter = Regex::new(self.benchmark.filter.as_deref().unwrap_or(""))?;
        // An id such as `u64[max]` is picked by its own text too.
        let is_picked = |id: &&String| filter.is_match(id) || *id == filter.as_str();
        Ok(Program { ids: listed.iter().filter(is_picked).cloned().collect(), listed, ..program })
    }

    fn argv_program(&self) -> Result<Program> {
        let Self { setup, checkout, benchmark, built } = self;
        let argv = checkout.expand(&benchmark.argv);
        let name = benchmark.name.clone().unwrap_or_else(|| "benchmark".to_owned());
        let (target, ids) = (name.clone(), vec![name]);
        let harness = Harness::Program { metric: setup.job.metric.clone() };
        let executables =
            Vec::from_iter(built.artifacts.iter().filter(|it| it.executable.is_some()));
        // `cargo run` is mostly cargo, so its program is run directly, and can then be linked again.
        if let Some(CargoCommand { subcommand: Subcommand::Run, passed_on, .. }) =
            CargoCommand::parse(&argv)
            && let [artifact] = executables[..]
        {
            let program = self.linked_program(artifact)?;
            let argv = passed_on.into_iter().map(Into::into).collect();
            let step = Step { argv, folder: None, ..program.step };
            // A binary is the code under test. An example is the benchmark's own code.
            let sources = if artifact.target.is_bin() { BTreeSet::new() } else { program.sources };
            return Ok(Program {
                target,
                listed: ids.clone(),
                ids,
                harness,
                sources,
                step,
                ..program
            });
        }
        let in_copy = |word: &String| {
            Some(
                checkout
                    .job_folder()
                    .join(word)
                    .strip_prefix(checkout.root())
                    .ok()?
                    .components()
                    .collect(),
            )
        };
        let editable = Globs::new(setup.folder, &setup.job.editable_files)?;
        let is_script = |path: &PathBuf| {
            path != Path::new("") && checkout.root().join(path).is_file() && !editable.matches(path)
        };
        let access = if checkout.project.is_some() { Access::Check } else { Access::Run };
        Ok(Program {
            target,
            harness,
            listed: ids.clone(),
            ids,
            sources: argv.iter().filter_map(in_copy).filter(is_script).collect(),
            step: Step { timeout: self.timeout(), ..Step::new(argv, access) },
            executable: None,
            identity: None,
            is_inline: false,
        })
    }
}
