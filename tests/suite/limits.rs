//! Input that is too large, too deep or endless, and the limits of the cache and the machine.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::{BINARY, Outcome, Project};

const JOB: &str = r#"
editable_files = ["score.txt", "d/**"]
metric = "score"
direction = "maximize"
checks = [{ name = "passes", argv = ["true"] }]
benchmark.argv = ["sh", "-c", 'echo "{\"metrics\": {\"score\": $(cat score.txt)}}"']
"#;
const PATCH: &str = "diff --git a/score.txt b/score.txt\n--- a/score.txt\n+++ b/score.txt\n@@ -1 +1 @@\n-100\n+200\n";

fn project() -> Project {
    let project = Project::empty();
    project.write("step.toml", JOB).write("score.txt", "100\n").commit();
    project
}

const CONFINED: &str = r#"ulimit -v 2000000 2>/dev/null; exec "$0" "$@""#;

/// The binary with 2 GB of address space, where the system can limit that.
fn confined(project: &Project, arguments: &[&str]) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", CONFINED, BINARY]);
    project.prepare(shell, arguments)
}

fn run(project: &Project, arguments: &[&str]) -> Outcome {
    project.finish(&mut confined(project, arguments))
}

/// `input` must fit in a pipe's buffer.
fn run_with_pipe(project: &Project, arguments: &[&str], input: &str) -> Outcome {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(input.as_bytes()).unwrap();
    drop(writer);
    project.finish(confined(project, arguments).stdin(reader))
}

/// Writes a file beside the project, and gives its path.
fn beside(project: &Project, name: &str, contents: &str) -> String {
    let path = project.home.path().join(name);
    fs::write(&path, contents).unwrap();
    path.to_str().unwrap().to_owned()
}

#[track_caller]
fn refuses_briefly(outcome: Outcome, cause: &str) {
    assert!(outcome.text.len() < 1500, "{} bytes: {:.300}", outcome.text.len(), outcome.text);
    assert!(outcome.text.lines().count() < 25, "{}", outcome.text);
    outcome.exits(2).says(cause);
}

fn patch_that_adds(path: &str) -> String {
    format!(
        "diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"
    )
}

#[test]
fn an_env_file_cannot_expand_without_bound() {
    let project = project();
    let doubling = format!("A=xxxxxxxx\n{}", "A=${A}${A}\n".repeat(49));
    let wide = format!("A={}\nB={}\n", "x".repeat(100_000), "${A}".repeat(100_000));
    for (text, cause) in [(doubling, "entry 16 is over 128 KiB"), (wide, "over 1,000 `$` signs")] {
        let file = beside(&project, "step.env", &text);
        refuses_briefly(run(&project, &["optimize", "--env-file", &file]), cause);
    }
}

#[test]
fn a_deep_path_is_refused_in_a_patch_a_job_and_a_project() {
    let project = project();
    let deep = "d/".repeat(30_000) + "x";
    let patch = beside(&project, "deep.patch", &patch_that_adds(&deep));
    refuses_briefly(run(&project, &["check", "--patch", &patch]), "at most 256 parts");
    let job = beside(&project, "deep.toml", &format!("include = ['{deep}']"));
    refuses_briefly(run(&project, &["check", &job]), "at most 256 parts");

    let patch = beside(&project, "deepest.patch", &patch_that_adds(&("d/".repeat(255) + "x")));
    run(&project, &["check", "--patch", &patch]).exits(0);
    project.write(&("d/".repeat(256) + "x"), "");
    refuses_briefly(run(&project, &["check"]), "at most 256 parts");
}

/// A scripted model that writes these files, and evaluates after the last.
fn model_that_writes(files: &[(&str, &str)]) -> ScriptedServer {
    let write = |(path, content): &(&str, &str)| {
        Turn::call("write_file", serde_json::json!({ "path": path, "content": content }))
    };
    let ending =
        ["evaluate_candidate", "finish"].map(|tool| Turn::call(tool, serde_json::json!({})));
    ScriptedServer::start(files.iter().map(write).chain(ending))
}

#[test]
fn a_deep_edit_is_refused_and_the_search_goes_on() {
    let project = project();
    let deep = "d/".repeat(300) + "x";
    let deeper = "d/".repeat(30_000) + "x";
    let model = model_that_writes(&[(&deep, "x"), (&deeper, "x"), ("score.txt", "200\n")]);
    let outcome = project.finish(confined(&project, &["optimize"]).envs(model.env())).exits(0);
    assert_eq!(outcome.text.matches("Refused").count(), 2, "{}", outcome.text);
    assert_eq!(outcome.artifact("accepted.patch").matches("diff --git").count(), 1);
}

#[test]
fn endless_input_is_refused() {
    let project = project();
    refuses_briefly(run(&project, &["check", "--patch", "/dev/zero"]), "64 MiB");
    refuses_briefly(run(&project, &["check", "/dev/zero"]), "1 MiB");
    refuses_briefly(run(&project, &["optimize", "--env-file", "/dev/zero"]), "1 MiB");
    let lines = beside(&project, "lines.patch", &"+\n".repeat(2_000_001));
    refuses_briefly(run(&project, &["check", "--patch", &lines]), "2,000,000 lines");
}

#[test]
fn small_input_may_come_from_a_pipe() {
    let project = project();
    run_with_pipe(&project, &["check", "--patch", "/dev/stdin"], PATCH)
        .exits(0)
        .has_verdict("improved");
    let model = model_that_writes(&[("score.txt", "200\n")]);
    let settings: String =
        model.env().into_iter().map(|(name, value)| format!("{name}={value}\n")).collect();
    run_with_pipe(&project, &["optimize", "--env-file", "/dev/stdin"], &settings)
        .exits(0)
        .has_verdict("improved");
    project.write("score.txt", "200\n");
    let reversed = JOB.replace("maximize", "minimize");
    let as_json = serde_json::to_string(&reversed.parse::<toml::Table>().unwrap()).unwrap();
    for job in [reversed, as_json] {
        run_with_pipe(&project, &["check", "/dev/stdin"], &job).exits(100).has_verdict("regressed");
    }
}

#[test]
fn a_list_may_hold_9999_recursive_globs() {
    let project = project();
    let globs: Vec<String> = (0..9999).map(|number| format!("**/m{number}/**/*.txt")).collect();
    let job = JOB.replace(r#"["score.txt", "d/**"]"#, &format!("{globs:?}\ninclude = {globs:?}"));
    // An ignored file that is hidden is copied only if a glob names it.
    let job = job.replace(
        r#"["true"]"#,
        r#"["test", "-f", "a/m9998/b/.c.txt", "-a", "!", "-f", "a/m9999/.c.txt"]"#,
    );
    project.write("step.toml", job).write(".gitignore", "a/\n").commit();
    project.write("a/m9998/b/.c.txt", "").write("a/m9999/.c.txt", "").write("score.txt", "200\n");
    let outcome = run(&project, &["check"]).exits(0).has_verdict("improved");
    assert_eq!(outcome.result()["final_validation"]["checks"][0]["status"], "passed");
}

#[test]
fn no_error_echoes_much_of_its_input() {
    let project = project();
    let (long, tall) = ("x".repeat(100_000), r"x\n".repeat(30_000));
    for (name, job, cause) in [
        ("key.toml", format!("{long} = 1"), "nearest valid key"),
        ("value.toml", format!("repetitions = '{long}'"), "expected u32"),
        ("filter.toml", format!("benchmark.filter = \"({tall}\""), "regular expression"),
        ("argv.toml", format!("benchmark.argv = ['a {long}']"), "no shell splits it"),
        ("nested.toml", format!("files = {}", "[".repeat(100_000)), "nested.toml:1"),
        ("key.json", format!(r#"{{"{tall}": 1}}"#), "nearest valid key"),
        ("value.json", format!(r#"{{"direction": "{long}"}}"#), "nearest valid value"),
        ("folder.json", format!(r#"{{"source_dir": "{long}"}}"#), "too long"),
    ] {
        refuses_briefly(run(&project, &["check", &beside(&project, name, &job)]), cause);
    }
    let env_file = beside(&project, "step.env", &format!("{long} {long}"));
    refuses_briefly(run(&project, &["optimize", "--env-file", &env_file]), "entry 1");
    let patch = beside(&project, "long.patch", &patch_that_adds(&long));
    refuses_briefly(run(&project, &["check", "--patch", &patch]), "255 bytes");
    for flag in ["--base", "--shard", "--patch", "--manifest-path", "--color"] {
        refuses_briefly(run(&project, &["check", flag, &long]), "bytes cut");
    }
    for arguments in
        [&["check", &long][..], &[&long], &["check", &format!("--{long}")], &["report", &long]]
    {
        refuses_briefly(run(&project, arguments), "bytes cut");
    }
}

/// Writes `mib` MiB of zeros, then `ending`.
fn write_large(project: &Project, path: &str, mib: u64, ending: &str) {
    project.write(path, "");
    let mut file = File::options().append(true).open(project.root.join(path)).unwrap();
    file.set_len(mib << 20).unwrap();
    file.write_all(ending.as_bytes()).unwrap();
}

/// Runs the binary to success, and gives its peak resident memory in MiB, children included. A child
/// starts with its parent's peak, so a small process stands between it and the tests.
fn peak_mib(project: &Project, arguments: &[&str], env: Vec<(String, String)>) -> u64 {
    let mut python = Command::new("python3");
    let script = "import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";
    python.args(["-c", script, "sh", "-c", CONFINED, BINARY]);
    let output = project.prepare(python, arguments).envs(env).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let peak: u64 = String::from_utf8(output.stdout).unwrap().trim().parse().unwrap();
    peak >> if cfg!(target_os = "macos") { 20 } else { 10 }
}

fn memory_stays_below_a_file_of(mib: u64) {
    let project = project();
    let check =
        format!(r#"["sh", "-c", "test -x data/big -a $(wc -c < data/big) = {}"]"#, (mib << 20) + 3);
    write_large(&project, "data/big", mib, "old");
    fs::set_permissions(project.root.join("data/big"), fs::Permissions::from_mode(0o755)).unwrap();
    project.write("step.toml", JOB.replace(r#"["true"]"#, &check)).commit();

    let model = model_that_writes(&[("score.txt", "200\n")]);
    let optimize = peak_mib(&project, &["optimize"], model.env().to_vec());
    let apply = peak_mib(&project, &["apply", "latest"], Vec::new());
    assert_eq!(project.read("score.txt"), "200\n");
    write_large(&project, "data/big", mib, "new");
    let check = peak_mib(&project, &["check"], Vec::new());
    assert!(optimize.max(apply).max(check) < 96, "{optimize}, {apply} and {check} MiB");
}

#[test]
fn memory_does_not_follow_a_file_of_100_mib() {
    memory_stays_below_a_file_of(100);
}

#[test]
#[ignore = "writes several gigabytes"]
fn memory_does_not_follow_a_file_of_500_mib() {
    memory_stays_below_a_file_of(500);
}

#[test]
fn a_large_changed_source_is_a_finding_and_a_patch_cannot_touch_or_make_one() {
    let project = project();
    let refuses_as_patch = || {
        let patch = project.git(&["diff", "--binary", "HEAD"]) + "\n\n";
        let patch = beside(&project, "large.patch", &patch);
        refuses_briefly(
            run(&project, &["check", "--base", "HEAD", "--patch", &patch]),
            "over 16 MiB",
        );
    };
    write_large(&project, "big.rs", 17, "old");
    project.git(&["add", "big.rs"]);
    refuses_as_patch();
    project.commit();
    write_large(&project, "big.rs", 17, "new");
    refuses_as_patch();
    let result = run(&project, &["check"]).result();
    let finding = &result["final_validation"]["guards"][0];
    assert_eq!([&finding["rule"], &finding["path"]], ["unscreened", "big.rs"]);
}

#[test]
fn a_run_keeps_its_own_cache_slot_and_says_when_it_is_too_large() {
    let (first, second) = (project(), project());
    let cache = first.home.path().join("cache");
    let slots_after = |project: &Project| -> Vec<PathBuf> {
        let mut command = project.command(&["check"]);
        command.env("STEP_ENGINEER_CACHE_DIR", &cache).env("STEP_ENGINEER_CACHE_MIB", "0");
        project.finish(&mut command).exits(0).says("Raise STEP_ENGINEER_CACHE_MIB");
        let entries = fs::read_dir(cache.join("projects")).unwrap().flatten();
        entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
    };
    let (own, next) = (slots_after(&first), slots_after(&second));
    assert_eq!((own.len(), next.len()), (1, 1));
    assert_ne!(own, next);
    assert!(!second.run(&["check"]).exits(0).text.contains("STEP_ENGINEER_CACHE_MIB"));
}

fn lock_folder(project: &Project) -> PathBuf {
    project.home.path().join(format!("step-engineer-{}", rustix::process::geteuid().as_raw()))
}

#[test]
fn a_run_waits_for_the_machine_whatever_its_tmpdir() {
    let project = project();
    project.run(&["check"]).exits(0);
    let lock = File::open(lock_folder(&project).join("machine.lock")).unwrap();
    lock.lock().unwrap();
    let elsewhere = tempfile::tempdir().unwrap();
    let mut command = project.command(&["check"]);
    let mut child = command
        .env("TMPDIR", elsewhere.path())
        .stderr(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    let waiting = lines.by_ref().map(Result::unwrap).find(|line| line.contains("Blocking"));
    lock.unlock().unwrap();
    assert!(child.wait().unwrap().success());
    let waiting = waiting.unwrap();
    assert!(waiting.contains("waiting for ") && waiting.contains(", process "), "{waiting}");
}

#[test]
fn the_machine_lock_follows_no_link() {
    let project = project();
    let target = tempfile::tempdir().unwrap();
    symlink(target.path(), lock_folder(&project)).unwrap();
    project.run(&["check"]).exits(101).says("set STEP_ENGINEER_LOCK_DIR");
    fs::remove_file(lock_folder(&project)).unwrap();
    fs::create_dir(lock_folder(&project)).unwrap();
    symlink(target.path().join("file"), lock_folder(&project).join("machine.lock")).unwrap();
    project.run(&["check"]).exits(101).says("machine.lock");
    assert_eq!(fs::read_dir(target.path()).unwrap().count(), 0);
}
