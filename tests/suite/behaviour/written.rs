//! Probes from a scripted model, for a function that takes a path.

use serde_json::json;

use super::{edited, toolbox};
use crate::provider::scripted::{Received, ScriptedServer, Turn};
use crate::support::{Outcome, Project};

const BODY: &str = "path.file_name().is_some()";
const RIGHT: (&str, &str) = (BODY, "!path.file_name().is_none()");
const PROBE: &str = "pub fn name(text: &str) -> bool { demo::file_name(text.as_ref()) }";

fn submit(source: &str) -> Turn {
    Turn::call("submit", json!({ "source": source }))
}

fn verify(project: &Project, edit: (&str, &str), model: &ScriptedServer) -> Outcome {
    project.write("src/lib.rs", edited(&[edit]));
    project.finish(project.command(&["verify", "--base", "HEAD"]).envs(model.env()))
}

fn is_searching(request: &Received) -> bool {
    request.body["tools"].to_string().contains("evaluate_candidate")
}

#[test]
fn a_probe_counts_once_it_builds_agrees_with_itself_and_reaches_the_code() {
    let unsteady = "pub fn name(text: &str) -> (bool, u32) { \
        (demo::file_name(text.as_ref()), std::process::id()) }";
    let model = ScriptedServer::start([
        submit("pub fn name(text: &str) -> bool { demo::missing(text) }"),
        submit("pub fn name(path: &std::path::Path) -> bool { true }"),
        submit("pub fn name(text: &str) -> usize { text.len() }"),
        submit(unsteady),
        submit(PROBE),
    ]);
    let project = toolbox();
    let outcome = verify(&project, RIGHT, &model).exits(0).says("a model wrote 1 probe");
    assert_eq!(outcome.result()["model_turns"], 5);
    let requests = model.requests();
    for (request, words) in requests[1..].iter().zip(["`missing`", "not plain data", "no input"]) {
        assert!(request.feedback().contains(words), "{}", request.feedback());
    }
    let last = requests[4].body.to_string();
    assert!(last.contains(BODY) && !last.contains(RIGHT.1) && !is_searching(&requests[4]));
}

#[test]
fn a_written_probe_finds_a_fault_and_is_part_of_its_test() {
    let (project, model) = (toolbox(), ScriptedServer::start([submit(PROBE)]));
    let result = verify(&project, (BODY, "path.iter().count() > 0"), &model).exits(100).result();
    let test = result["behaviour"]["counterexample"]["test"].as_str().unwrap();
    assert!(!super::differences::passes(&project, test), "{test}");
    project.write("src/lib.rs", super::LIBRARY);
    assert!(super::differences::passes(&project, test), "{test}");
}

#[test]
fn a_run_goes_on_when_that_conversation_gives_nothing() {
    for turn in [Turn::finish(), Turn::text("No."), Turn::error(401, "invalid_api_key", "no")] {
        let model = ScriptedServer::start([turn]);
        verify(&toolbox(), RIGHT, &model).exits(100).says("reaches `file_name`");
    }
}

#[test]
fn a_search_asks_once_and_pays_from_its_own_budget() {
    let model = ScriptedServer::answering(|request| match request.texts().len() {
        _ if !is_searching(request) => submit(PROBE),
        2 => Turn::write_and_evaluate("src/lib.rs", &edited(&[RIGHT])),
        _ => Turn::finish(),
    });
    let project = toolbox();
    let result = project.finish(project.command(&["optimize"]).envs(model.env())).exits(0).result();
    assert_eq!((&result["accepted"], &result["model_turns"]), (&json!(true), &json!(3)));
}
