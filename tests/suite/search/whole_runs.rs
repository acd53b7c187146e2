//! A scripted model, through the real binary, cargo, rustfmt and profiler.

use std::process::Stdio;
use std::sync::mpsc;

use step_engineer::record::StopReason;

use super::wordy::{HOT_COPY, WASTEFUL, added_lines, search, wordy};
use crate::provider::scripted::{ScriptedServer, Turn};

const LIB: &str = "src/lib.rs";

#[test]
fn a_patch_is_guided_by_the_profile_formatted_and_validated_after_a_provider_failure() {
    let untidy = WASTEFUL.replace(&format!("({HOT_COPY})"), "(  line  )");
    let turns =
        [Turn::write_and_evaluate(LIB, &untidy), Turn::error(402, "insufficient_credit", "")];
    let server = ScriptedServer::start(turns);
    let result = search(&wordy(&WASTEFUL.replace('\n', "\r\n"), ""), &["optimize"], &server.env());
    assert_eq!(result.stop_reason, Some(StopReason::ProviderError));
    assert_eq!(added_lines(result.accepted_patch()), ["    if is_marked(line) {"]);
    assert!(result.accepted_patch().contains("(line) {\r\n"));

    let requests = server.requests();
    let opening = requests[0].texts()[1];
    assert!(opening.contains(WASTEFUL) && opening.contains("let lines = vec!"), "{opening}");
    if cfg!(target_os = "linux") {
        let has_valgrind = which::which("valgrind").is_ok();
        let expected =
            if has_valgrind { "% src/lib.rs:4: if is_marked(" } else { "install valgrind" };
        assert!(opening.contains(expected), "{opening}");
    }
}

#[test]
fn a_killed_run_resumes_from_its_saved_best() {
    let project = wordy(WASTEFUL, "");
    let (asked_again, second_request) = mpsc::channel();
    let server = ScriptedServer::answering(move |request| {
        if request.texts().len() == 2 {
            return Turn::edit_and_evaluate(LIB, HOT_COPY, "line");
        }
        asked_again.send(()).unwrap();
        Turn::Stall(Vec::new())
    });
    let mut command = project.command(&["optimize"]);
    let mut child = command.envs(server.env()).stderr(Stdio::null()).spawn().unwrap();
    while second_request.recv_timeout(std::time::Duration::from_secs(1)).is_err() {
        assert!(child.try_wait().unwrap().is_none(), "the run ended too early");
    }
    let refusal = |expected| project.run(&["resume", "latest"]).exits(2).says(expected);
    refusal("still running");
    child.kill().unwrap();
    child.wait().unwrap();

    project.write(LIB, format!("{WASTEFUL}// The user's own work.\n"));
    refusal("src/lib.rs has changed");
    project.write(LIB, WASTEFUL);

    let server = ScriptedServer::start([]);
    let result = search(
        &project,
        &["resume", "latest", "--guidance", "Keep it short.", "--attempts=2"],
        &server.env(),
    );
    assert_eq!(added_lines(result.accepted_patch()), ["    if is_marked(line) {"]);
    assert!(result.notes.iter().any(|note| note.contains("resumes run")));
    let requests = server.requests();
    assert_eq!((requests.len(), result.usage.model_turns), (2, 2));
    for expected in
        ["scripted (src/lib.rs) -> improved", "+    if is_marked(line)", "Keep it short."]
    {
        assert!(requests[0].texts()[1].contains(expected), "{expected}");
    }
}
