//! Stands between cargo and the programs that cargo starts. Its file name says which job it does.
//!
//! Setting `RUSTFLAGS` would discard the user's own flags, so ours are added here. A shell script
//! would not do: dash drops variables with names such as `CARGO_BIN_EXE_my-tool`.
//!
//! The project's own toolchain compiles this, so it uses only `std`, and no recent syntax.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::{env, fs, io};

fn main() {
    let mut argv: Vec<OsString> = env::args_os().collect();
    let own = PathBuf::from(argv.remove(0));
    let outcome = match own.file_name().and_then(OsStr::to_str) {
        Some("instrument") => instrument(&argv),
        Some("with-lines") => with_lines(&argv),
        Some("step-engineer-keep-doctest") => keep_doctest(&argv),
        _ => compile(&own.with_file_name(""), argv),
    };
    process::exit(outcome.unwrap_or_else(|error| {
        eprintln!("error: {} failed: {}", own.display(), error);
        1
    }));
}

/// Every rustc runs through this. It adds no flag that changes the code of the project.
fn compile(tools: &Path, argv: Vec<OsString>) -> io::Result<i32> {
    if argv.iter().any(|word| word == "--step-engineer-probe") {
        return compile_for_probe(argv);
    }
    let users_wrapper = env::var_os("STEP_ENGINEER_INNER_WRAPPER");
    let argv: Vec<OsString> =
        users_wrapper.into_iter().chain(with_paced_harness(tools, argv)).collect();
    let mut rustc = command(&argv);
    if is_unstable_test(&argv) {
        rustc.env("RUSTC_BOOTSTRAP", "1");
    }
    let output = match optimized_program(&argv) {
        Some(output) => output,
        None => return Err(rustc.exec()),
    };

    // The program keeps its objects and its link command, so that it can be linked again.
    let folder = output.with_file_name("");
    let mut link_file = OsString::from("link-args=");
    link_file.push(output.with_extension("link"));
    rustc.args(["-C", "save-temps", "--print"]).arg(link_file);
    // An older rustc puts one of the objects there, and the scratch folder does not last.
    rustc.env("TMPDIR", &folder);
    if has_bench_functions(&argv) {
        rustc.env("RUSTC_BOOTSTRAP", "1");
        let stand_in = tools.join("libtest/libpaced_test.rlib");
        if stand_in.exists() {
            let mut dependency = OsString::from("test=");
            dependency.push(stand_in);
            rustc.arg("--extern").arg(dependency);
        }
    }
    let status = rustc.status()?;
    remove_bitcode(&output)?;
    Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
}

/// A benchmark harness is compiled from its copy with the pacer in it.
fn with_paced_harness(tools: &Path, argv: Vec<OsString>) -> Vec<OsString> {
    let package = format!("{}-{}", variable("CARGO_PKG_NAME"), variable("CARGO_PKG_VERSION"));
    let copy = tools.join("paced").join(package);
    if !copy.is_dir() {
        return argv;
    }
    let original = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let moved = |word: OsString| {
        let root = ["lib.rs", "src/lib.rs"].iter().find(|root| original.join(root) == word);
        root.map_or(word, |root| copy.join(root).into())
    };
    argv.into_iter().map(moved).collect()
}

/// The executable that `argv` builds, if it may come to be timed.
fn optimized_program(argv: &[OsString]) -> Option<PathBuf> {
    let is_program = argv.iter().any(|word| word == "--test")
        || values(argv, "--cfg").any(|value| value == "test")
        || values(argv, "--crate-type").any(|value| value == "bin");
    let folder = Path::new(values(argv, "--out-dir").next()?);
    let in_target = folder.strip_prefix(env::var_os("CARGO_TARGET_DIR")?).unwrap_or(folder);
    if !is_program || is_build_script() || in_target.iter().any(|part| part == "debug") {
        return None;
    }
    output(argv)
}

/// What the files that `argv` builds are called, less any prefix and extension.
fn output(argv: &[OsString]) -> Option<PathBuf> {
    let name = env::var("CARGO_CRATE_NAME").ok()?;
    let suffix =
        values(argv, "-C").find_map(|value| value.to_str()?.strip_prefix("extra-filename="));
    Some(Path::new(values(argv, "--out-dir").next()?).join(name + suffix.unwrap_or("")))
}

/// Compiles a library, and leaves beside it the arguments with which a program can use it. If asked,
/// rustdoc describes it meanwhile. `cargo rustdoc` would check every dependency again.
fn compile_for_probe(mut argv: Vec<OsString>) -> io::Result<i32> {
    let describes = argv.iter().any(|word| word == "--step-engineer-describe");
    argv.retain(|word| !word.to_string_lossy().starts_with("--step-engineer-"));
    let output = output(&argv).ok_or(io::ErrorKind::InvalidInput)?;
    let pairs = |flags: &[&str]| -> Vec<OsString> {
        let wanted = argv.windows(2).filter(|pair| flags.iter().any(|flag| pair[0] == **flag));
        wanted.flatten().cloned().collect()
    };

    let library = format!("lib{}.rlib", output.file_name().unwrap_or_default().to_string_lossy());
    let library = output.with_file_name(library);
    let mut words =
        vec![format!("--extern={}={}", variable("CARGO_CRATE_NAME"), library.display())];
    words.extend(pairs(&["-L", "--extern"]).iter().map(|word| word.to_string_lossy().into_owned()));
    // From 1.100, cargo names no folder for a direct dependency, which the program needs too.
    for dependency in values(&argv, "--extern").filter_map(|it| it.to_str()?.split_once('=')) {
        let (name, file) = (dependency.0, Path::new(dependency.1));
        words.push(format!("-Ldependency={}", file.with_file_name("").display()));
        if file.extension() == Some("rmeta".as_ref()) {
            words.push(format!("--extern={}={}", name, file.with_extension("rlib").display()));
        }
    }
    let joined = argv.iter().filter_map(|word| word.to_str()?.strip_prefix("-C"));
    let settings = values(&argv, "-C").filter_map(|value| value.to_str()).chain(joined);
    let shared = settings.filter(|it| it.starts_with("link") || it.starts_with("target-"));
    words.extend(shared.map(|setting| format!("-C{}", setting)));
    fs::write(output.with_extension("probe"), words.join("\n"))?;

    let mut rustdoc = Command::new("rustdoc");
    rustdoc.args(pairs(&["--crate-name", "--cfg", "--extern", "-L", "--target"]));
    rustdoc.args(argv.iter().filter(|word| {
        let word = word.to_string_lossy();
        word.starts_with("--edition=") || word.starts_with("--cfg=") || word.ends_with(".rs")
    }));
    rustdoc.args(["-Zunstable-options", "--output-format=json", "--cap-lints=allow", "-o"]);
    rustdoc.arg(output.with_extension("api")).env("RUSTC_BOOTSTRAP", "1");
    let describing = describes.then(|| rustdoc.stderr(Stdio::null()).spawn().ok()).flatten();
    let status = command(&argv).status()?;
    describing.map(|mut rustdoc| rustdoc.wait()).transpose()?;
    Ok(status.code().unwrap_or(1))
}

fn has_bench_functions(argv: &[OsString]) -> bool {
    let target = format!("{}.{}", variable("CARGO_PKG_NAME"), variable("CARGO_CRATE_NAME"));
    argv.iter().any(|word| word == "--test")
        && variable("STEP_ENGINEER_BENCH_TARGETS").split(' ').any(|listed| listed == target)
}

/// Whether `argv` builds the tests of a crate that asks for `#![feature(test)]`, in any profile.
fn is_unstable_test(argv: &[OsString]) -> bool {
    let name = variable("CARGO_CRATE_NAME");
    argv.iter().any(|word| word == "--test")
        && variable("STEP_ENGINEER_UNSTABLE_TESTS").split(',').any(|listed| listed == name)
}

/// `save-temps` keeps the bitcode of each stage too, which would take most of the folder.
fn remove_bitcode(output: &Path) -> io::Result<()> {
    let prefix = format!("{}.", output.file_name().unwrap_or_default().to_string_lossy());
    for entry in fs::read_dir(output.with_file_name(""))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with(&prefix) && name.contains("rcgu") && name.ends_with(".bc") {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// Adds coverage counters to a member of the workspace, unless its code runs while others compile.
fn instrument(argv: &[OsString]) -> io::Result<i32> {
    let mut rustc = command(argv);
    if !is_build_script() && !values(argv, "--crate-type").any(|value| value == "proc-macro") {
        rustc.args(["-C", "instrument-coverage"]);
    }
    Err(rustc.exec())
}

/// Gives a member of the workspace the line tables that a profile needs.
fn with_lines(argv: &[OsString]) -> io::Result<i32> {
    let split = if cfg!(target_os = "macos") { "unpacked" } else { "off" };
    let mut rustc = command(argv);
    rustc.args(["-Cdebuginfo=line-tables-only", "-Cstrip=none"]);
    Err(rustc.arg(format!("-Csplit-debuginfo={}", split)).exec())
}

/// Runs a test program. Its counts can be read only with its executable, and rustdoc removes a
/// doctest's as soon as it ends.
fn keep_doctest(argv: &[OsString]) -> io::Result<i32> {
    if argv[0].to_string_lossy().contains("/rustdoctest") {
        let counts = PathBuf::from(env::var_os("LLVM_PROFILE_FILE").unwrap_or_default());
        fs::copy(&argv[0], counts.with_file_name(format!("{}.doctest", process::id())))?;
    }
    Err(command(argv).exec())
}

fn command(argv: &[OsString]) -> Command {
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]);
    command
}

fn values<'a>(argv: &'a [OsString], flag: &'a str) -> impl Iterator<Item = &'a OsString> {
    argv.windows(2).filter(move |pair| pair[0] == flag).map(|pair| &pair[1])
}

fn is_build_script() -> bool {
    variable("CARGO_CRATE_NAME").starts_with("build_script_")
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
