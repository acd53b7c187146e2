//! Retries, and recovery from a failed validation.

use serde_json::json;

use super::client::{Client, at, stages, with};
use super::fixture::{SECRET, UNLUCKY, eventually, hang, lower_to, priced};
use crate::provider::scripted::{ScriptedServer, Turn};

#[test]
fn only_a_new_patch_recovers_a_failed_validation_and_nothing_reveals_the_holdout() {
    let project = priced(r#"gates = ["review"]"#);
    let model = ScriptedServer::start([lower_to(UNLUCKY), Turn::finish(), lower_to(20)]);
    let mut client = Client::serving(&project, &model, &[]);
    let id = client.optimize();
    assert_eq!(stages(&client.wait(&id)), "succeeded succeeded succeeded failed skipped succeeded");
    let answer = json!({ "answer": { "promptId": "prompt-1", "kind": "artifact_backed", "decision": "accept" } });
    client.refused("answer_gate", with(at(&id, "review"), answer), 409, "not_waiting");
    client.refused("retry_stage", at(&id, "validate"), 409, "manual_recovery_required");
    client.refused("recover_manual_stage", at(&id, "search"), 409, "not_recoverable");
    let guided = |guidance: &str| with(at(&id, "validate"), json!({ "guidance": guidance }));
    client.refused("recover_manual_stage", guided(&"x".repeat(4001)), 400, "invalid_request");
    assert_eq!(client.call("recover_manual_stage", guided("Stay even."))["attemptIndex"], 2);

    let review = client.wait(&id);
    assert_eq!(
        (&review["waiting_kind"], &review["holdout_attempts"]),
        (&json!("artifact_backed"), &json!(2))
    );
    project.run(&["answer", &id, "accept"]).exits(0);
    client.wait(&id);
    assert!(client.artifact(&id, "accepted.patch").contains("+20"));
    assert!(client.artifact(&id, "report.md").contains("2 holdout attempts"));
    assert!(model.requests()[2].texts()[1].contains("Stay even."));
    let verification = client.call("get_stage_verification", at(&id, "validate"));
    let outcomes = [0, 1].map(|index| &verification["attempts"][index]["verification_outcome"]);
    assert_eq!(outcomes, ["rejected", "improved"]);
    assert_eq!(verification["manual_recovery"]["guidance"], json!(["Stay even."]));

    let files = walkdir::WalkDir::new(project.root.join(".step-engineer")).into_iter().flatten();
    let stored = files.filter_map(|file| std::fs::read_to_string(file.path()).ok());
    let mut seen =
        stored.chain(model.requests().into_iter().map(|request| request.body.to_string()));
    assert!(!seen.any(|text| text.contains(SECRET)));
}

#[test]
fn stopped_recovery_stays_stopped() {
    let (project, model) = (priced(""), ScriptedServer::start([lower_to(UNLUCKY)]));
    let mut client = Client::serving(&project, &model, &[]);
    let id = client.optimize();
    client.wait(&id);
    client.call("stop_manual_recovery", at(&id, "validate"));
    client.refused("recover_manual_stage", at(&id, "validate"), 409, "recovery_stopped");
    assert_eq!(
        client.call("get_stage_verification", at(&id, "validate"))["manual_recovery"]["status"],
        "stopped"
    );
    assert_eq!(client.wait(&id)["status"], "failed");
}

#[test]
fn an_abandoned_or_killed_search_is_retried_from_its_saved_best() {
    let (project, model) = (priced(""), ScriptedServer::start([lower_to(50), hang(), hang()]));
    let mut client = Client::serving(&project, &model, &[]);
    let id = client.optimize();
    eventually(|| model.requests().len() == 2);
    client.refused("retry_stage", at(&id, "search"), 409, "stage_not_failed");
    client.refused("abandon_stage", at(&id, "baseline"), 409, "stage_not_running");
    client.call("abandon_stage", at(&id, "search"));
    assert_eq!(stages(&client.wait(&id)), "succeeded succeeded failed skipped skipped skipped");
    assert_eq!(client.call("retry_stage", at(&id, "search"))["attemptIndex"], 2);

    eventually(|| model.requests().len() == 3);
    client.child.kill().unwrap();
    drop(client);
    let mut client = Client::serving(&project, &model, &[]);
    assert!(client.artifact(&id, "result.json").contains("was killed"));
    assert_eq!(client.call("retry_stage", at(&id, "search"))["attemptIndex"], 3);
    assert_eq!(client.wait(&id)["accepted"], true);
    assert!(client.artifact(&id, "accepted.patch").contains("+50"));
    let second = client.call("list_stage_events", with(at(&id, "search"), json!({ "attempt": 2 })));
    assert_eq!(second.to_string().matches("search-started").count(), 1);
}
