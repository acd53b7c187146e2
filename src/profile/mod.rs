//! Finds where a benchmark spends its time, with a profiler that the machine already has.
//!
//! Most hot instructions belong to inlined library code, so each address is traced through its
//! inlined frames to the line of the project that caused it.

mod callgrind;
mod costs;
mod sample;

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use git2::Oid;

use self::costs::{Costs, Place};
use crate::cargo::{Site, Step};
use crate::evaluate::{Evaluator, Program, Setup, Workbench};
use crate::files::write_atomically;
use crate::harness::{Harness, Pace};
use crate::job::paths::from_job;
use crate::process::{self, Finished, Limits, MachineLock};
use crate::record::{BaselineFigure, Evaluation};
use crate::search::Profile;

const WITH_LINES: &str = include_str!("../../templates/harness/with-lines.sh");
/// Callgrind runs a program some fifty times slower, so a longer run would take over half a minute.
const SLOWEST_SECONDS: f64 = if cfg!(target_os = "macos") { 30.0 } else { 0.6 };
/// How long the iterations would take at full speed.
const RUN_SECONDS: f64 = if cfg!(target_os = "macos") { 1.5 } else { 0.02 };

/// The inner error says why there is no profile.
pub fn profile(
    evaluator: &mut Evaluator,
    tree: Oid,
    figures: &[BaselineFigure],
    wanted: Option<&str>,
) -> Result<Result<Profile, String>> {
    let tool = if cfg!(target_os = "macos") { "/usr/bin/sample" } else { "valgrind" };
    let Ok(tool) = which::which(tool) else {
        return Ok(Err(format!("no profiler is installed; install {tool} to get one")));
    };
    let Some(figure) = choose(figures, wanted) else {
        return Ok(Err("no benchmark has that id".to_owned()));
    };
    let is_it = |program: &&Program| {
        program.target == figure.target
            && program.layouts.is_some()
            && program.harness != Harness::Gungraun
    };
    if !evaluator.baseline_programs().iter().any(|program| is_it(&program)) {
        return Ok(Err("only a timed Rust program that cargo builds can be profiled".to_owned()));
    }
    let setup = evaluator.setup;
    let _building = MachineLock::for_building(setup.cancel, setup.events)?;
    setup.events.status("Profiling", &figure.id);
    let programs = match build_with_lines(evaluator, tree)? {
        Ok(programs) => programs,
        Err(why) => return Ok(Err(why)),
    };
    let Some(program) = programs.iter().find(is_it) else {
        return Ok(Err("the benchmark fails to start".to_owned()));
    };
    Profiling { setup, bench: &evaluator.candidate, tool, program, id: &figure.id }.run()
}

/// By default, the slowest benchmark that is not too slow to profile.
fn choose<'f>(figures: &'f [BaselineFigure], wanted: Option<&str>) -> Option<&'f BaselineFigure> {
    let seconds = |figure: &BaselineFigure| match figure.unit.as_str() {
        "ns" => figure.value / 1e9,
        "s" => figure.value,
        _ => 0.0,
    };
    let Some(id) = wanted else {
        let fast_enough = figures.iter().filter(|figure| seconds(figure) <= SLOWEST_SECONDS);
        return fast_enough.max_by(|a, b| seconds(a).total_cmp(&seconds(b))).or(figures.first());
    };
    figures.iter().find(|figure| figure.id == id)
}

/// Cargo keeps the builds of a workspace wrapper apart from the others, and shares their dependencies.
fn build_with_lines(evaluator: &mut Evaluator, tree: Oid) -> Result<Result<Vec<Program>, String>> {
    let Evaluator { setup, trees, baseline, candidate, environment, .. } = evaluator;
    if let Err(complaint) = candidate.stage(setup, trees, baseline, tree)? {
        return Ok(Err(complaint));
    }
    let wrapper = environment.tools.join("with-lines");
    write_atomically(&wrapper, WITH_LINES)?;
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755))?;
    let mut with_lines = (**environment).clone();
    with_lines.policy.env.insert("RUSTC_WORKSPACE_WRAPPER".to_owned(), wrapper.into());
    candidate.site.set_environment(Arc::new(with_lines))?;
    let mut build = Evaluation::default();
    let suite =
        evaluator.build_suite(&evaluator.candidate, &evaluator.setup.job.benchmark, &mut build);
    evaluator.candidate.site.set_environment(evaluator.environment.clone())?;
    let why = build.rejection.map(|rejection| rejection.message).unwrap_or_default();
    Ok(suite?.map(|suite| suite.programs).ok_or(why))
}

struct Profiling<'a> {
    setup: Setup<'a>,
    bench: &'a Workbench,
    tool: PathBuf,
    program: &'a Program,
    id: &'a str,
}

impl Profiling<'_> {
    fn run(&self) -> Result<Result<Profile, String>> {
        let Self { program, id, .. } = *self;
        let site = &self.bench.site;
        let (observation, finished) = match program.observe(site, id, None, None, 0)? {
            Ok(calibration) => calibration,
            Err(why) => return Ok(Err(format!("the benchmark {why}"))),
        };
        let once = observation.cost.map_or(finished.wall.as_secs_f64(), |cost| {
            cost.iteration_seconds + cost.set_up_seconds
        });
        if once > SLOWEST_SECONDS {
            return Ok(Err(format!("one run takes {once:.1} s, which is too slow to profile")));
        }
        let pace = observation.cost.map(|cost| Pace {
            warm_up: 0,
            iterations: (RUN_SECONDS / cost.iteration_seconds).clamp(1.0, 1e9) as u64,
            samples: 1,
        });
        let step = program.step_for(program.harness.sampling(id, pace), None, 0);
        let folder = tempfile::tempdir_in(self.setup.slot.scratch())?;
        let (recorded, method) = if cfg!(target_os = "macos") {
            (self.sample(step, folder.path())?, "sample, share of time")
        } else {
            (self.callgrind(step, folder.path())?, "callgrind, share of instructions")
        };
        let nothing = || "the profiler recorded nothing".to_owned();
        Ok(recorded.and_then(|costs| costs.rank(id, method).ok_or_else(nothing)))
    }

    fn callgrind(&self, mut step: Step, folder: &Path) -> Result<Result<Costs, String>> {
        let (executable, output) = (PathBuf::from(&step.argv[0]), folder.join("callgrind.out"));
        let arguments = callgrind::arguments(&output, self.program.harness == Harness::Criterion);
        let prefix =
            [self.tool.clone().into()].into_iter().chain(arguments.into_iter().map(Into::into));
        step.argv.splice(0..0, prefix);
        step.write.push(folder.to_owned());
        let finished = self.bench.site.run(&step)?;
        let mut locate = self.locator(&executable)?;
        let executable = executable.canonicalize()?;
        Ok(read_report(&self.bench.site, &finished, &output).map(|report| {
            callgrind::parse(&report, |object, address| {
                (Path::new(object) == executable).then(|| locate(address)).flatten()
            })
        }))
    }

    /// The benchmark runs in the sandbox. `sample` needs its task port, which the sandbox refuses
    /// to everything in it, so it watches from outside. It runs none of the project's code.
    fn sample(&self, mut step: Step, folder: &Path) -> Result<Result<Costs, String>> {
        let name = format!("hot{:08x}", fastrand::u32(..));
        let (executable, output) = (folder.join(&name), folder.join("sample.txt"));
        fs::copy(&step.argv[0], &executable)?;
        step.argv[0] = executable.clone().into();
        step.read.push(executable.clone());
        let mut command = process::anonymous_command(&self.tool);
        command.args(sample::arguments(&name, RUN_SECONDS.ceil() as u64 + 1, &output));
        let (limits, cancel) = (Limits::timeout(Duration::from_secs(20)), self.setup.cancel);
        let finished = thread::scope(|scope| {
            let sampler = scope.spawn(|| process::run(command, &limits, cancel, &|_| {}));
            self.bench.site.run(&step)?;
            sampler.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        let locate = self.locator(&executable)?;
        let only_timing_loops = self.program.harness == Harness::Criterion;
        let report = read_report(&self.bench.site, &finished, &output);
        Ok(report.map(|report| sample::parse(&report, &name, only_timing_loops, locate)))
    }

    /// Finds the innermost line of the project at an offset into `executable`.
    fn locator(&self, executable: &Path) -> Result<impl FnMut(u64) -> Option<Place>> {
        let symbols = addr2line::Loader::new(executable)
            .map_err(|error| anyhow!("cannot read {}: {error}", executable.display()))?;
        let (root, job_folder) = (self.bench.site.root().canonicalize()?, self.setup.folder);
        let mut known = HashMap::new();
        Ok(move |offset: u64| {
            let look_up = || {
                let address = offset.checked_add(symbols.relative_address_base())?;
                let mut frames = symbols.find_frames(address).ok()?;
                std::iter::from_fn(|| frames.next().ok()?).find_map(|frame| {
                    let location = frame.location?;
                    let path = Path::new(location.file?).strip_prefix(&root).ok()?;
                    Some((from_job(job_folder, path), location.line? as usize))
                })
            };
            known.entry(offset).or_insert_with(look_up).clone()
        })
    }
}

fn read_report(site: &Site, profiler: &Finished, path: &Path) -> Result<String, String> {
    if !profiler.succeeded() {
        return Err(format!("the profiler {}", site.explain(&profiler.account())));
    }
    // The benchmark can write beside the report, and must not make it a link to something else.
    let is_plain = fs::symlink_metadata(path).is_ok_and(|file| file.is_file());
    let bytes = is_plain.then(|| fs::read(path).ok()).flatten();
    Ok(String::from_utf8_lossy(&bytes.ok_or("the profiler wrote no report")?).into_owned())
}
