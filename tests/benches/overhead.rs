//! What the harness costs beside bare cargo and git, side by side in one run.
//!
//! `cargo bench --bench overhead` needs an idle machine. Name `candidate` or `snapshot` after `--` to run one part.
#![allow(clippy::print_stdout)]

#[allow(dead_code)]
#[path = "../suite/support/mod.rs"]
mod support;

use std::process::Command;
use std::time::Instant;

use step_engineer::record::{Event, EventKind, RunResult, Stage};
use step_engineer::stats::median;
use step_engineer::workspace::{Cache, Selection, Snapshot, Source};
use support::{Project, library};

fn main() {
    let parts: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wants = |part| parts.is_empty() || parts.iter().any(|asked| asked == part);
    if wants("candidate") {
        candidate();
    }
    if wants("snapshot") {
        [5_000, 50_000].into_iter().for_each(snapshot);
    }
}

fn seconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

/// The bundled example, with a new edit each time.
fn candidate() {
    let mut project = Project::empty();
    project.root = step_engineer::demo::unpack("batch_aggregation", &project.root).unwrap();
    std::fs::remove_file(project.root.join("step.toml")).unwrap();
    let source = project.write(".gitignore", "/target\nCargo.lock\n").commit().read("src/lib.rs");
    let (mut bare, mut ours) = (Vec::new(), Vec::new());
    for round in 0..8 {
        project.write("src/lib.rs", format!("{source}\npub fn round() -> u32 {{ {round} }}\n"));
        bare.push(seconds(|| {
            for arguments in [&["test"][..], &["bench", "--no-run", "--bench=aggregate"]] {
                let output = Command::new("cargo")
                    .args(arguments)
                    .current_dir(&project.root)
                    .env_remove("CARGO_TARGET_DIR")
                    .output();
                assert!(output.unwrap().status.success());
            }
        }));
        let outcome = project.run(&["check"]).exits(0);
        let events: Vec<Event> = outcome
            .artifact("events.jsonl")
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        let start = events
            .iter()
            .find(|event| event.kind == EventKind::StageStarted { stage: Stage::Validate })
            .unwrap();
        let measuring =
            RunResult::from_events(&events).final_validation.unwrap().timings.measure_seconds;
        ours.push(events[events.len() - 1].at.duration_since(start.at).as_secs_f64() - measuring);
    }
    let (cold, bare, ours) = (bare[0], median(&bare[1..]), median(&ours[1..]));
    println!(
        "A warm candidate: {ours:.2} s. Bare cargo: {bare:.2} s warm ({:.2} times), {cold:.1} s cold ({:.0} times sooner).",
        ours / bare,
        cold / ours
    );
}

fn snapshot(files: usize) {
    let project = Project::demo();
    for number in 0..files {
        project.write(
            &format!("data/{}/{}/{number}.txt", number / 2500, number / 50 % 50),
            format!("file {number}\n").repeat(40),
        );
    }
    project.commit();
    let first = seconds(|| drop(project.run(&["check"]).exits(0)));
    let again =
        seconds(|| drop(project.write("src/lib.rs", library(4) + "\n").run(&["check"]).exits(0)));
    let peak = peak_memory(&project);

    // SAFETY: No other thread is running.
    unsafe { std::env::set_var("STEP_ENGINEER_CACHE_DIR", project.home.path().join("cache")) };
    let source = Source::discover(&project.root).unwrap();
    let slot = Cache::from_environment().unwrap().slot(&source.root).unwrap();
    let (mut git, mut ours) = (Vec::new(), Vec::new());
    for round in 0..11 {
        project.write("data/0/0/0.txt", round.to_string());
        git.push(seconds(|| drop(project.git(&["status", "--porcelain"]))));
        ours.push(seconds(|| {
            drop(
                Snapshot::take(&source, &Selection::default(), &slot, &slot.trees().unwrap())
                    .unwrap(),
            )
        }));
    }
    let (git, ours) = (median(&git) * 1e3, median(&ours) * 1e3);
    println!(
        "{files} files: a snapshot after one edit {ours:.0} ms, git status {git:.0} ms ({:.2} times). A whole check: {first:.1} s at first, {again:.1} s again; our peak memory {} MB.",
        ours / git,
        peak / 1_000_000
    );
}

/// Our own process's peak in a first run, when every file is stored and checked out. Linux only.
fn peak_memory(project: &Project) -> u64 {
    project.run(&["clean"]).exits(0);
    let mut child =
        project.command(&["check", "-q"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    let mut peak = None;
    while child.try_wait().unwrap().is_none() {
        peak = peak.max(step_engineer::process::peak_bytes_so_far(child.id() as i32));
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    peak.unwrap_or(0)
}
