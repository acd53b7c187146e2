//! Prepares copies of the harness crates with the pacer in them. The shim compiles the
//! copies in their place. The project's benchmarks and its lock file stay as they are.
//!
//! Flags would not do: no harness has one that keeps a process alive and lets it take turns.

use std::path::Path;

use anyhow::{Result, ensure};
use cargo_metadata::{Edition, Package};
use fs_err as fs;

use crate::cargo::Project;
use crate::files::remove_all;

pub(super) const PACER: &str = concat!(
    include_str!("../../templates/harness/pacer.rs"),
    include_str!("../../templates/harness/traps.rs")
);

/// What is changed in the source of one harness crate. Each change applies to whichever file it fits.
struct Hook {
    packages: &'static [&'static str],
    /// Each text goes in front of its anchor.
    insertions: &'static [(&'static str, &'static str)],
    loops: Option<Loops>,
    /// False if the crate is only spared some work, and calls no pacer.
    is_required: bool,
}

/// Puts the body of each timing method in a loop, so that the benchmark's set-up runs once for all its samples.
struct Loops {
    /// Text that only such a body holds.
    sign: &'static str,
    /// The field for the number of iterations. `BENCHER` stands for the value that has it.
    iterations: &'static str,
    /// An expression for the unit and the figure.
    report: &'static str,
}

const HOOKS: &[Hook] = &[
    Hook {
        packages: &["criterion", "codspeed-criterion-compat-walltime"],
        insertions: &[(
            "criterion.report.benchmark_start(id, report_context);",
            r#"if PACER::is_active() {
                if PACER::wants("step-engineer-lists-criterion", id.id()) {
                    routine.bench(&criterion.measurement, &[1], parameter);
                }
                return;
            }"#,
        )],
        loops: Some(Loops {
            sign: ".iterated = true",
            iterations: "BENCHER.iters",
            report: "{ let mut value = [BENCHER.measurement.to_f64(&BENCHER.value)];
                (BENCHER.measurement.formatter().scale_for_machines(&mut value), value[0]) }",
        }),
        is_required: true,
    },
    Hook {
        packages: &["bencher"],
        insertions: &[(
            "let mut st = try!(ConsoleTestState::new(opts));",
            r#"if PACER::is_active() {
                for test in tests.iter().filter(|test| !test.desc.ignore) {
                    if PACER::wants("step-engineer-lists-bencher", &test.desc.name) {
                        let mut bencher = Bencher { iterations: 1, dur: Duration::new(0, 0), bytes: 0 };
                        match test.testfn {
                            StaticBenchFn(bench) => bench(&mut bencher),
                            DynBenchFn(ref bench) => bench.run(&mut bencher),
                        }
                    }
                }
                return Ok(true);
            }"#,
        )],
        loops: Some(Loops {
            sign: "self.dur = start.elapsed()",
            iterations: "BENCHER.iterations",
            report: r#"("ns", BENCHER.ns_elapsed() as f64)"#,
        }),
        is_required: true,
    },
    Hook {
        packages: &["divan", "codspeed-divan-compat-walltime"],
        insertions: &[
            // divan knows a benchmark's full name only as the branches of the tree that it prints.
            ("pub(crate) struct TreePainter {", "pub(crate) static PATH: ::std::sync::Mutex<Vec<String>> = ::std::sync::Mutex::new(Vec::new());"),
            ("let is_top_level = self.depth == 0;", "{ let mut path = PATH.lock().unwrap(); path.truncate(self.depth); path.push(name.to_owned()); }"),
            (
                "let mut bench_context = BenchContext::new(",
                r#"if PACER::is_active() {
                    let depth = tree_painter.borrow().depth();
                    let mut path = crate::tree_painter::PATH.lock().unwrap()[..depth].to_vec();
                    path.push(if has_thread_branches { format!("t={thread_count}") } else { bench_display_name.to_owned() });
                    if PACER::wants("step-engineer-lists-divan", &path.join("::")) {
                        with_bencher(Bencher::new(&mut BenchContext::new(shared_context, options, thread_count)));
                    }
                    continue;
                }"#,
            ),
            ("impl TreePainter {", "impl TreePainter { pub(crate) fn depth(&self) -> usize { self.depth } }"),
            ("let mut current_mode = self.initial_mode();", "let mut turns = PACER::is_active().then(|| PACER::Turns::new(false));"),
            (
                "let sample_size = current_mode.sample_size();",
                "if let Some(turns) = &mut turns {
                    match turns.next(1) {
                        Some(iterations) => current_mode = BenchMode::Collect { sample_size: iterations as u32 },
                        None => break,
                    }
                }",
            ),
            (
                "if current_mode.is_tune() {\n                // Clear",
                r#"if let Some(turns) = &mut turns {
                    turns.report("ns", slowest_time.picos as f64 / 1000.0);
                    continue;
                }"#,
            ),
            // These are measured anew in each process, which takes longer than a short pair.
            ("if cfg!(miri) {\n            return &TimedOverhead::ZERO;", "if PACER::is_active() { return &TimedOverhead::ZERO; }"),
            ("static CACHED: [OnceLock<FineDuration>; Timer::COUNT]", "if PACER::is_active() { return FineDuration::default(); }"),
        ],
        loops: None,
        is_required: true,
    },
    // criterion asks gnuplot for its version in every process, even with `--noplot`, and that takes
    // longer than a short pair. The answer is yes, since a benchmark that insists on gnuplot would panic.
    Hook {
        packages: &["criterion-plot"],
        insertions: &[(
            "let command_output = Command::new(\"gnuplot\")",
            r#"if std::env::var_os("STEP_ENGINEER_PACE").is_some() {
                return Ok(Version { major: 5, minor: 0, patch: String::new() });
            }"#,
        )],
        loops: None,
        is_required: false,
    },
];

/// Everything here that goes into builds.
pub fn recipe() -> String {
    [PACER, include_str!("hooks.rs")].concat()
}

/// Copies each harness that `project` depends on into `tools`, unless it is there.
pub fn copy_harnesses(project: &Project, tools: &Path) -> Result<()> {
    // Only a downloaded crate is sure to stay as it was when it was copied.
    for package in project.metadata.packages.iter().filter(|package| package.source.is_some()) {
        let copy = tools.join("paced").join(format!("{}-{}", package.name, package.version));
        let hook = HOOKS.iter().find(|hook| hook.packages.contains(&package.name.as_str()));
        if let Some(hook) = hook
            && !copy.exists()
        {
            copy_with_hook(package, hook, &copy)?;
        }
    }
    Ok(())
}

fn copy_with_hook(package: &Package, hook: &Hook, copy: &Path) -> Result<()> {
    let (original, partial) =
        (package.manifest_path.as_std_path().with_file_name(""), copy.with_file_name("partial"));
    let root = package.targets.iter().find(|target| target.is_lib()).map(|target| &target.src_path);
    let has_2015_paths = package.edition == Edition::E2015;
    let pacer_path =
        if has_2015_paths { "::step_engineer_pacer" } else { "crate::step_engineer_pacer" };
    let (mut unused, mut has_loops) = (hook.insertions.to_vec(), false);
    remove_all(&partial)?;
    for entry in
        walkdir::WalkDir::new(&original).into_iter().flatten().filter(|it| it.file_type().is_file())
    {
        let file = partial.join(entry.path().strip_prefix(&original)?);
        fs::create_dir_all(file.with_file_name(""))?;
        // A crate's own tests may hold an anchor too.
        if file.extension().is_none_or(|extension| extension != "rs") || file.ends_with("tests.rs")
        {
            fs::write(file, fs::read(entry.path())?)?;
            continue;
        }
        let mut text = fs::read_to_string(entry.path())?.replace("\r\n", "\n");
        unused.retain(|(anchor, insertion)| {
            let Some(at) = text.find(anchor) else { return true };
            text.insert_str(at, &insertion.replace("PACER", pacer_path));
            false
        });
        if let Some(loops) = hook.loops.as_ref().filter(|loops| text.contains(loops.sign)) {
            text = loops.around_bodies(&text, pacer_path);
            has_loops |= text.contains("Turns::new");
        }
        if hook.is_required && root.is_some_and(|root| root == entry.path()) {
            text += "\n#[allow(warnings, unsafe_code)]\nmod step_engineer_pacer;\n";
            let pacer = if package.edition >= Edition::E2024 {
                for_edition_2024(PACER)
            } else {
                PACER.to_owned()
            };
            fs::write(file.with_file_name("step_engineer_pacer.rs"), pacer)?;
        }
        fs::write(file, text)?;
    }
    ensure!(
        !hook.is_required || (unused.is_empty() && has_loops == hook.loops.is_some()),
        "{} {} is not supported; use another version, or give the job's benchmark an `argv`",
        package.name,
        package.version
    );
    Ok(fs::rename(partial, copy)?)
}

impl Loops {
    /// Each of these methods has a `where` clause, so its braces stand on lines of their own.
    fn around_bodies(&self, text: &str, pacer_path: &str) -> String {
        let method = regex::Regex::new(r"(?s)\n    \{\n(.*?)\n    \}\n").expect("a valid pattern");
        let rewrite = |found: &regex::Captures| {
            let body = &found[1];
            if !body.contains(self.sign) {
                return found[0].to_owned();
            }
            let bencher = if body.contains("AsyncBencher {") { "self.b" } else { "self" };
            let [iterations, report] =
                [self.iterations, self.report].map(|it| it.replace("BENCHER", bencher));
            let is_custom =
                body.contains("routine(self.iters)") || body.contains("routine(b.iters)");
            format!(
                "\n{{ let mut turns = {pacer_path}::Turns::new({is_custom});
                while let Some(iterations) = turns.next({iterations}) {{
                    {iterations} = iterations;
                    {{\n{body}\n}};
                    let (unit, value) = {report};
                    turns.report(unit, value);
                }} }}\n"
            )
        };
        method.replace_all(text, rewrite).into_owned()
    }
}

fn for_edition_2024(source: &str) -> String {
    let sections = regex::Regex::new(r#"link_section = "[^"]+""#).expect("a valid pattern");
    sections
        .replace_all(source, "unsafe($0)")
        .replace("\nextern \"C\" {", "\nunsafe extern \"C\" {")
}
