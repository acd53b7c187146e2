//! Prepares copies of the harness crates with the pacer in them. The shim compiles the
//! copies in their place. The project's benchmarks and its lock file stay as they are.
//!
//! Flags would not do: criterion lets a group override them and counts whole seconds before 0.4,
//! and libtest and bencher have none.

use std::path::Path;

use anyhow::{Result, ensure};
use cargo_metadata::Package;
use fs_err as fs;

use crate::cargo::Project;
use crate::files::remove_all;

pub(super) const PACER: &str = include_str!("../../templates/harness/pacer.rs");

/// Text to put in front of `anchor`, in one file of a harness crate.
struct Hook {
    packages: &'static [&'static str],
    file: &'static str,
    anchor: &'static str,
    text: &'static str,
    /// The crate's root, if the hook calls the pacer.
    root: Option<&'static str>,
}

const HOOKS: &[Hook] = &[
    Hook {
        packages: &["criterion", "codspeed-criterion-compat-walltime"],
        file: "src/analysis/mod.rs",
        anchor: "criterion.report.benchmark_start(",
        text: r#"if crate::step_engineer_pacer::is_active() {
            if crate::step_engineer_pacer::wants("step-engineer-lists-criterion", id.id()) {
                let measurement = &criterion.measurement;
                let unit = measurement.formatter().scale_for_machines(&mut [1.0]);
                crate::step_engineer_pacer::run(unit, &mut |iterations| {
                    let mut values = routine.bench(measurement, &[iterations], parameter);
                    measurement.formatter().scale_for_machines(&mut values);
                    values[0]
                });
            }
            return;
        }
        "#,
        root: Some("src/lib.rs"),
    },
    Hook {
        packages: &["bencher"],
        file: "lib.rs",
        anchor: "let mut st = try!(ConsoleTestState::new(opts));",
        text: r#"if step_engineer_pacer::is_active() {
            for test in tests.iter().filter(|test| !test.desc.ignore) {
                if step_engineer_pacer::wants("step-engineer-lists-bencher", &test.desc.name) {
                    step_engineer_pacer::run("ns", &mut |iterations| {
                        let mut bencher = Bencher { iterations: iterations, dur: Duration::new(0, 0), bytes: 0 };
                        match test.testfn {
                            StaticBenchFn(bench) => bench(&mut bencher),
                            DynBenchFn(ref bench) => bench.run(&mut bencher),
                        }
                        bencher.ns_elapsed() as f64
                    });
                }
            }
            return Ok(true);
        }
        "#,
        root: Some("lib.rs"),
    },
    // criterion asks gnuplot for its version in every process, even with `--noplot`, and that takes
    // longer than a slice. The answer is yes, since a benchmark that insists on gnuplot would panic.
    Hook {
        packages: &["criterion-plot"],
        file: "src/lib.rs",
        anchor: "let command_output = Command::new(\"gnuplot\")",
        text: r#"if std::env::var_os("STEP_ENGINEER_PACE").is_some() {
            return Ok(Version { major: 5, minor: 0, patch: String::new() });
        }
        "#,
        root: None,
    },
    // divan subtracts its loop's overhead, measured anew in each process. For a benchmark of a
    // nanosecond, the noise in that figure is larger than the threshold.
    Hook {
        packages: &["divan", "codspeed-divan-compat-walltime"],
        file: "src/time/timer.rs",
        anchor: "if cfg!(miri) {\n            return &TimedOverhead::ZERO;",
        text: "if std::env::var_os(\"STEP_ENGINEER_PADDING\").is_some() { return &TimedOverhead::ZERO; }\n",
        root: None,
    },
];

/// Everything here that goes into builds.
pub fn recipe() -> String {
    [PACER].into_iter().chain(HOOKS.iter().map(|hook| hook.text)).collect()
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
    let original = package.manifest_path.as_std_path().with_file_name("");
    let text = fs::read_to_string(original.join(hook.file)).unwrap_or_default();
    let Some(at) = text.find(hook.anchor) else {
        ensure!(
            hook.root.is_none(),
            "{} {} is not supported; use another version, or give the job's benchmark an `argv`",
            package.name,
            package.version
        );
        return Ok(());
    };
    let partial = copy.with_file_name("partial");
    remove_all(&partial)?;
    for entry in walkdir::WalkDir::new(&original)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        let file = partial.join(entry.path().strip_prefix(&original)?);
        fs::create_dir_all(file.with_file_name(""))?;
        fs::write(file, fs::read(entry.path())?)?;
    }
    fs::write(partial.join(hook.file), [&text[..at], hook.text, &text[at..]].concat())?;
    if let Some(root) = hook.root.map(|root| partial.join(root)) {
        let pacer = if package.edition >= cargo_metadata::Edition::E2024 {
            for_edition_2024(PACER)
        } else {
            PACER.to_owned()
        };
        fs::write(root.with_file_name("step_engineer_pacer.rs"), pacer)?;
        fs::write(
            &root,
            fs::read_to_string(&root)?
                + "\n#[allow(warnings, unsafe_code)]\nmod step_engineer_pacer;\n",
        )?;
    }
    Ok(fs::rename(partial, copy)?)
}

fn for_edition_2024(source: &str) -> String {
    let sections = regex::Regex::new(r#"link_section = "[^"]+""#).expect("a valid pattern");
    sections
        .replace_all(source, "unsafe($0)")
        .replace("\nextern \"C\" {", "\nunsafe extern \"C\" {")
}
