//! Signals, limits and company.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::{SCORE_JOB, score_project};
use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::{Project, library};

fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    panic!("gave up waiting until {what}");
}

fn is_running(text: &str) -> bool {
    String::from_utf8_lossy(
        &Command::new("ps").args(["-Aww", "-o", "args"]).output().unwrap().stdout,
    )
    .contains(text)
}

fn start(command: &mut Command) -> Child {
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn signal(child: &Child, signal: i32) {
    // SAFETY: `kill` takes no pointers, and the child is ours and not yet reaped.
    unsafe { libc::kill(child.id() as i32, signal) };
}

#[test]
fn any_signal_leaves_no_process_and_keeps_the_best_patch() {
    for number in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL] {
        let (project, sleeper) =
            (score_project(), format!("sleep 9{}", fastrand::u32(100_000..1_000_000)));
        project
            .write(
                "check.sh",
                format!("if grep -q 300 score.txt; then trap '' TERM; {sleeper} & wait; fi"),
            )
            .commit();
        let server = ScriptedServer::start(
            ["200\n", "300\n"].map(|text| Turn::write_and_evaluate("score.txt", text)),
        );
        let mut child = start(project.command(&["optimize"]).envs(server.env()));
        wait_until("the check hangs", || is_running(&sleeper));
        project.run(&["runs"]).says("running");
        signal(&child, number);

        assert_eq!(child.wait().unwrap().code(), (number != libc::SIGKILL).then_some(130));
        wait_until("the check is gone", || !is_running(&sleeper));
        project.run(&["runs"]).says("interrupted");
        let report = project.run(&["report", "latest"]).exits(0);
        assert!(report.artifact("best-development.patch").contains("+200"));
        assert_eq!(report.artifact("accepted.patch"), "");
        project.run(&["check"]).exits(0);
    }
}

#[test]
fn a_check_that_hangs_or_eats_memory_or_disk_is_stopped_and_its_setting_named() {
    let cases = [
        ("sleep 600", 2, "timeout_seconds"),
        ("x=$(yes | head -c 200000000); sleep 600", 120, "max_memory_mib"),
        ("for n in 1 2 3; do head -c 900000 /dev/zero > $TMPDIR/$n; done", 120, "max_scratch_mib"),
    ];
    for (script, seconds, setting) in cases {
        let project = score_project();
        let job = SCORE_JOB
            .replace("\"check.sh\"]", &format!("\"check.sh\"], timeout_seconds = {seconds}"));
        project
            .write("step.toml", job + "sandbox = { max_memory_mib = 64, max_scratch_mib = 1 }\n")
            .commit();
        project.write("check.sh", script).run(&["check"]).exits(100).says(setting);
    }
}

#[test]
fn runs_at_once_on_one_project_each_get_their_own_verdict() {
    let project = score_project();
    project.write("check.sh", "sleep 0.3").commit().write("score.txt", "50\n");
    let mut children = [&["check"][..], &["check", "--self"], &["check"]]
        .map(|arguments| start(&mut project.command(arguments)));
    assert_eq!(
        children.each_mut().map(|child| child.wait().unwrap().code()),
        [Some(100), Some(0), Some(100)]
    );
    assert_eq!(project.run(&["runs"]).text.lines().count(), 3);
}

#[test]
#[ignore = "takes two minutes"]
fn kill_at_twenty_random_moments_leaves_nothing_wrong() {
    let project = Project::demo();
    let before = project.commit().fingerprint();
    let search = || ScriptedServer::start([Turn::write_and_evaluate("src/lib.rs", &library(1))]);
    let started = std::time::Instant::now();
    project.finish(project.command(&["optimize"]).envs(search().env())).exits(0);
    let (whole, mut random) = (started.elapsed(), fastrand::Rng::with_seed(9));
    for round in 0..20 {
        if round % 4 == 0 {
            project.run(&["clean"]).exits(0);
        }
        let server = search();
        let mut child = start(project.command(&["optimize"]).envs(server.env()));
        std::thread::sleep(whole.mul_f64(random.f64() * 0.8));
        signal(&child, libc::SIGKILL);
        child.wait().unwrap();
        wait_until("its processes are gone", || {
            !is_running(project.home.path().file_name().unwrap().to_str().unwrap())
        });
        assert!(!project.run(&["runs"]).exits(0).text.contains("running"));
        project.run(&["report", "latest"]).exits(0);
        assert_eq!(project.fingerprint(), before);
        // Every other round goes straight to the next kill, so that faults pile up.
        if round % 2 == 1 {
            assert_eq!(
                project
                    .finish(project.command(&["optimize"]).envs(search().env()))
                    .exits(0)
                    .result()["accepted"],
                true
            );
        }
    }
}

#[test]
#[ignore = "mounts a small disk, so it needs root on Linux"]
fn a_full_disk_is_never_a_verdict_and_the_next_run_works() {
    let project = Project::demo();
    project.commit().write("src/lib.rs", library(1));
    let cache = project.home.path().join("cache");
    std::fs::create_dir(&cache).unwrap();
    let mount = |options: String| {
        assert!(
            Command::new("mount")
                .args(["-t", "tmpfs", "-o", &options, "tmpfs"])
                .arg(&cache)
                .status()
                .unwrap()
                .success()
        )
    };
    mount("size=64k".to_owned());
    let outcomes = ["64k", "1m", "3m", "6m", "12m", "20m", "900m"].map(|size| {
        mount(format!("remount,size={size}"));
        project.run(&["check"])
    });
    Command::new("umount").arg(&cache).status().unwrap();
    let [full @ .., roomy] = outcomes;
    roomy.exits(0).has_verdict("improved");
    for outcome in full.into_iter().filter(|outcome| outcome.code != 0) {
        assert!(outcome.exits(101).text.contains("space"));
    }
}
