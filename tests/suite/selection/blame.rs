//! A fault of the surroundings is no verdict on the change or on the baseline.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use super::fixture::{optimize, priced, propose_cost};
use super::simulated::{library, suite};
use crate::provider::scripted::{KEY, ScriptedServer, Turn};
use crate::support::{Outcome, Project};

#[test]
fn a_binary_may_have_a_hyphen_in_its_name() {
    let project = suite(1, 0.0);
    let manifest = project.read("Cargo.toml")
        + "[[bin]]\nname = 'my-tool'\npath = 'src/main.rs'\nbench = false\n";
    let test = r#"#[test]
fn prints() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_my-tool")).output().unwrap();
    assert_eq!(output.stdout, b"33\n");
}
"#;
    project
        .write("step.toml", "")
        .write("Cargo.toml", manifest)
        .write("src/main.rs", "fn main() { println!(\"33\") }\n")
        .write("tests/cli.rs", test)
        .commit();
    project.write("src/lib.rs", library(&[12_000]));
    let result = project.run(&["check"]).exits(100).has_verdict("regressed").result();
    let check = &result["final_validation"]["checks"][0];
    assert_eq!((&check["status"], &check["passed_tests"]), (&json!("passed"), &json!(1)));
}

#[test]
fn a_test_that_an_outside_dependency_broke_is_not_held_against_the_change() {
    let project = suite(1, 0.0);
    let manifest = project.read("Cargo.toml") + "[dev-dependencies]\nhelper.path = '../helper'\n";
    project
        .write("step.toml", "")
        .write("Cargo.toml", manifest)
        .write("../helper/Cargo.toml", "[package]\nname = 'helper'\nversion = '1.0.0'\n")
        .write("../helper/src/lib.rs", "pub const ANSWER: u8 = 42;\n")
        .write("tests/helped.rs", "#[test]\nfn answers() { assert_eq!(helper::ANSWER, 42) }\n")
        .commit();
    project.write("src/lib.rs", library(&[9_000])).run(&["check"]).exits(0);

    project.write("../helper/src/lib.rs", "pub const ANSWER: u8 = 7;\n");
    let outcome = project.run(&["check"]);
    assert_ne!(outcome.result()["verdict"], "rejected", "{}", outcome.text);
    let excused = &outcome.result()["final_validation"]["checks"][0]["already_failing"];
    assert!(excused.to_string().contains("answers"), "{}", outcome.text);
}

/// What a registry does wrong.
#[derive(Clone, Copy)]
enum Outage {
    Index,
    Download,
}

/// Starts a sparse registry on loopback that lists `helper` 1.0.0, and gives its address.
fn registry_with(outage: Outage) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let settings = json!({ "dl": format!("{address}/download") });
    let entry = json!({
        "name": "helper", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "0".repeat(64),
    });
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head.first().and_then(|line| line.split(' ').nth(1));
            let (status, body) = match (path, outage) {
                (Some("/config.json"), _) => (200, settings.to_string()),
                (Some("/he/lp/helper"), Outage::Download) => (200, entry.to_string()),
                _ => (500, "out of order".to_owned()),
            };
            let head = format!("HTTP/1.1 {status} Scripted\r\nContent-Length: {}", body.len());
            // Cargo may have left already, which is no fault of the test.
            let _ = write!(stream, "{head}\r\nConnection: close\r\n\r\n{body}");
        }
    });
    address
}

/// A committed project that knows the registry, and depends on nothing yet.
fn project_with(outage: Outage) -> Project {
    let project = suite(1, 0.0);
    let index = registry_with(outage);
    let settings = format!("net.retry = 0\nregistries.flaky.index = 'sparse+{index}/'\n");
    project.write(".cargo/config.toml", settings).commit();
    project
}

fn add_the_dependency(project: &Project) -> &Project {
    let dependency = "[dependencies]\nhelper = { version = '1', registry = 'flaky' }\n";
    project.write("Cargo.toml", project.read("Cargo.toml") + dependency)
}

#[track_caller]
fn check_cannot_complete(project: &Project) {
    let cargo_home = project.home.path().join("cargo-home");
    let outcome = project.finish(project.command(&["check"]).env("CARGO_HOME", cargo_home));
    assert_ne!(outcome.result()["verdict"], "rejected", "{}", outcome.text);
    outcome.exits(101).says("500");
}

#[test]
fn a_registrys_error_is_not_held_against_a_change_that_adds_a_dependency() {
    for outage in [Outage::Download, Outage::Index] {
        check_cannot_complete(add_the_dependency(&project_with(outage)));
    }
}

#[test]
fn a_registrys_error_is_not_a_broken_baseline() {
    let project = project_with(Outage::Index);
    add_the_dependency(&project).commit().write("src/lib.rs", library(&[9_000]));
    check_cannot_complete(&project);
}

fn refusing_model() -> ScriptedServer {
    ScriptedServer::answering(|_| Turn::error(401, "invalid_api_key", "Incorrect key."))
}

#[track_caller]
fn assert_has_no_verdict_of_unchanged(outcome: &Outcome) {
    let result = outcome.result();
    assert_ne!(result["verdict"], "unchanged", "{}", outcome.text);
    assert_eq!(result["accepted"], false);
}

#[test]
fn a_refused_first_request_is_exit_101_and_names_the_keys_variable() {
    let (project, model) = (priced(""), refusing_model());
    let outcome = optimize(project.commit(), &model).exits(101).says("STEP_API_KEY");
    assert_has_no_verdict_of_unchanged(&outcome);
    assert!(!(outcome.artifact("events.jsonl") + &outcome.text).contains(KEY));
}

#[test]
fn a_refused_key_is_named_by_the_variable_that_it_came_from() {
    let (project, model) = (priced(""), refusing_model());
    let mut command = project.commit().command(&["optimize", "--api-key-env", "TEAM_MODEL_KEY"]);
    command.env("STEP_BASE_URL", model.base_url()).env("TEAM_MODEL_KEY", KEY);
    let outcome = project.finish(&mut command).exits(101).says("TEAM_MODEL_KEY");
    assert_has_no_verdict_of_unchanged(&outcome);
}

#[test]
fn a_search_that_compares_nothing_is_not_unchanged() {
    let project = priced("");
    project.write("check.sh", ". ./cost.sh\n").commit();
    // The first model's one candidate fails its check, and the second model proposes none.
    for turns in [vec![propose_cost("exit 1")], Vec::new()] {
        let model = ScriptedServer::start(turns);
        let outcome = optimize(&project, &model);
        assert!(!model.requests().is_empty(), "{}", outcome.text);
        assert_has_no_verdict_of_unchanged(&outcome);
    }
}
