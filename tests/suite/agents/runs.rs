//! Starting, watching, reading and cancelling runs.

use std::process::Stdio;

use serde_json::json;

use super::client::{Client, at, stages, with};
use super::fixture::{eventually, hang, lower_to, priced};
use crate::provider::scripted::ScriptedServer;

#[test]
fn a_submitted_job_gives_a_patch_and_evidence_and_leaves_the_project_alone() {
    let (project, model) = (priced(""), ScriptedServer::start([lower_to(50)]));
    let before = project.fingerprint();
    let mut client = Client::serving(&project, &model, &[]);
    let job = with(
        toml::from_str(&project.read("step.toml")).unwrap(),
        json!({ "source_dir": project.root }),
    );
    let id = client.call("submit_optimization", json!({ "job": job }))["run_id"].take();
    let id = id.as_str().unwrap();
    let run = client.wait(id);
    assert_eq!(stages(&run), "succeeded succeeded succeeded succeeded skipped succeeded", "{run}");
    assert_eq!(client.call("get_optimization_status", json!({ "run_id": id })), run);
    assert_eq!(client.call("cancel_optimization", json!({ "run_id": id }))["status"], "succeeded");
    assert_eq!(client.call("wait_run", json!({ "runId": id }))["reason"], "already");

    let result = client.call("get_optimization_result", json!({ "run_id": id }));
    assert_eq!((&result["accepted"], &result["relative_improvement"]), (&json!(true), &json!(0.5)));
    let patch =
        std::fs::read_to_string(result["artifacts"]["accepted.patch"].as_str().unwrap()).unwrap();
    assert!(patch.contains("+50") && client.artifact(id, "accepted.patch") == patch);
    let events = client.call("list_stage_events", at(id, "search")).to_string();
    assert!(events.contains("best-saved") && !events.contains("judged"));
    assert_eq!(
        client.call("get_envelope", at(id, "validate"))["envelope"]["payload"]["verdict"],
        "improved"
    );
    client.refused("get_envelope", at(id, "review"), 404, "not_found");
    client.refused("get_stage_verification", at(id, "deploy"), 404, "not_found");

    let uri = format!("step-engineer://runs/{id}");
    assert_eq!(client.request("resources/list", json!({}))["result"]["resources"][0]["uri"], uri);
    let read = client.request("resources/read", json!({ "uri": uri }));
    assert_eq!(read["result"]["contents"][0]["text"], run.to_string());
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn the_catalog_lists_and_validates_jobs_and_bad_arguments_are_refused() {
    let (project, model) = (priced(""), ScriptedServer::start([]));
    let mut client = Client::serving(&project, &model, &[]);
    for tool in client.request("tools/list", json!({}))["result"]["tools"].as_array().unwrap() {
        let name = tool["name"].as_str().unwrap();
        let reads = ["get_", "list_", "describe_", "read_", "wait_", "validate"]
            .iter()
            .any(|verb| name.starts_with(verb));
        assert_eq!(tool["annotations"]["readOnlyHint"], reads, "{name}");
        assert!(
            ["inputSchema", "outputSchema"].iter().all(|key| tool[key]["type"] == "object"),
            "{name}"
        );
    }
    let optimize = client.call("describe_pipeline", json!({ "pipeline": "optimize" }));
    assert_eq!(
        optimize["stages"][4],
        json!({ "id": "review", "needs": "validate", "gate_kinds": ["artifact_backed"] })
    );
    assert_eq!(client.call("list_pipelines", json!({}))["pipelines"][0], optimize);
    let task = client.call("list_tasks", json!({}))["tasks"][0]["path"].take();
    assert_eq!(client.call("validate", json!({ "task": task, "strict": true }))["ok"], true);

    client.refused("start_run", json!({ "pipeline": "optimize" }), 400, "invalid_request");
    client.refused(
        "start_run",
        json!({ "pipeline": "deploy", "task_path": task }),
        404,
        "not_found",
    );
    client.refused(
        "submit_optimization",
        json!({ "job": { "source_dir": "." } }),
        400,
        "invalid_request",
    );
    client.refused("list_runs", json!({ "state": "failed" }), 400, "invalid_request");
    let job = json!({ "job": { "budget": { "max_seconds": "long" } } });
    let refusal = client.refused("submit_optimization", job, 400, "invalid_request");
    assert!(refusal["error"].as_str().unwrap().contains("job.budget.max_seconds"), "{refusal}");
    for id in ["latest", "", "..", "../runs"] {
        client.refused("get_run", json!({ "runId": id }), 404, "not_found");
    }
    project.write("step.toml", "repetition = 3");
    let validation = client.call("validate", json!({}));
    assert_eq!((&validation["ok"], &validation["summary"]["errors"]), (&json!(false), &json!(1)));
    assert!(validation["findings"][0]["message"].as_str().unwrap().contains("`repetitions`"));
}

#[test]
fn verify_accepts_only_a_gain_and_asks_no_model() {
    let (project, model) = (priced(""), ScriptedServer::start([]));
    let mut client = Client::serving(&project, &model, &[]);
    for (cost, status) in [("200\n", "failed"), ("50\n", "succeeded")] {
        project.write("cost.txt", cost);
        let started = client.call("start_run", json!({ "pipeline": "verify", "task_path": "." }));
        let run = client.wait(started["runId"].as_str().unwrap());
        let outcome = (&run["status"], &run["accepted"]);
        assert_eq!(outcome, (&json!(status), &json!(status == "succeeded")), "{run}");
    }
    assert_eq!(model.requests().len(), 0);
}

#[test]
fn a_check_fails_on_a_regression_and_can_be_run_again() {
    let (project, model) = (priced(""), ScriptedServer::start([]));
    project.write("cost.txt", "200\n");
    let mut client = Client::serving(&project, &model, &[]);
    let first =
        client.call("start_run", json!({ "pipeline": "check", "task_path": "." }))["runId"].take();
    let run = client.wait(first.as_str().unwrap());
    assert_eq!(
        (stages(&run).as_str(), &run["status"]),
        ("succeeded succeeded failed succeeded", &json!("failed"))
    );
    assert_eq!((&run["pipeline_path"], &run["task_path"]), (&json!("check"), &json!(project.root)));
    project.write("cost.txt", "90\n");
    let second = client.call("rerun", json!({ "runId": first }))["runId"].take();
    let run = client.wait(second.as_str().unwrap());
    assert_eq!(run["verdict"], "improved");
    for (filter, expected) in [
        (json!({}), vec![&second, &first]),
        (json!({ "status": "failed" }), vec![&first]),
        (json!({ "since": run["created_at"] }), vec![&second]),
        (json!({ "limit": 1 }), vec![&second]),
        (json!({ "pipeline": "optimize" }), vec![]),
    ] {
        let runs = client.call("list_runs", filter);
        assert_eq!(
            runs["runs"].as_array().unwrap().iter().map(|run| &run["run_id"]).collect::<Vec<_>>(),
            expected
        );
    }
    assert!(model.requests().is_empty());
}

#[test]
fn busy_slots_refuse_and_neither_a_timeout_nor_an_aborted_wait_ends_a_run() {
    let ([project, second, third], model) =
        ([""; 3].map(priced), ScriptedServer::answering(|_| hang()));
    let roots = [&project, &second, &third].map(|it| format!("--allow-root={}", it.root.display()));
    let mut client =
        Client::serving(&project, &model, &[&roots[0], &roots[1], &roots[2], "--max-concurrent=2"]);
    let id = client.optimize();
    let start = |root| json!({ "pipeline": "optimize", "task": { "id": "mine", "goal": "Halve it.", "checkout": root } });
    assert_eq!(
        client.refused("start_run", start(&project.root), 409, "busy_checkout")["conflictingRunId"],
        id
    );
    let other = client.call("start_run", start(&second.root))["runId"].take();
    assert_eq!(
        client.refused("start_run", start(&third.root), 409, "busy_capacity")["activeRunIds"],
        json!([id, other])
    );
    eventually(|| model.requests().len() == 2);
    assert!(model.requests().iter().any(|request| request.texts()[1].contains("Halve it.")));

    assert_eq!(
        client.call("wait_run", json!({ "runId": id, "timeout_ms": 1 }))["reason"],
        "timeout"
    );
    for timeout in [0, 240_001] {
        client.refused(
            "wait_run",
            json!({ "runId": id, "timeout_ms": timeout }),
            400,
            "invalid_request",
        );
    }
    let wait = json!({ "name": "wait_run", "arguments": { "runId": id }, "_meta": { "progressToken": "t" } });
    let request = client.send("tools/call", wait);
    assert_eq!(client.notified("notifications/progress")["message"], "search");
    client.write(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": request } }));
    assert_eq!(client.call("get_health", json!({}))["slotsAvailable"], 0);
    assert_eq!(
        client.call("cancel_optimization", json!({ "run_id": other }))["stop_reason"],
        "cancelled"
    );
    assert_eq!(client.call("get_health", json!({}))["activeRunIds"], json!([id]));

    client.send("tools/call", json!({ "name": "wait_run", "arguments": { "runId": id } }));
    assert!(client.close().last().unwrap().to_string().contains("aborted"));
    drop(client);
    let mut client = Client::serving(&project, &model, &[]);
    let run = client.wait(&id);
    assert_eq!((&run["status"], &run["error"]), (&json!("failed"), &json!("interrupted")));
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_run_from_the_command_line_is_seen_and_can_be_cancelled() {
    let (project, model) = (priced(""), ScriptedServer::start([hang()]));
    let mut command = project.command(&["optimize", "-q"]);
    let mut child = command.envs(model.env()).stderr(Stdio::null()).spawn().unwrap();
    eventually(|| model.requests().len() == 1);
    let mut client = Client::serving(&project, &model, &[]);
    let id = client.call("list_runs", json!({ "status": "running" }))["runs"][0]["run_id"].take();
    let uri = format!("step-engineer://runs/{}", id.as_str().unwrap());
    assert_eq!(client.request("resources/subscribe", json!({ "uri": uri }))["result"], json!({}));
    assert_eq!(client.call("cancel_optimization", json!({ "run_id": id }))["status"], "failed");
    assert_eq!(client.notified("notifications/resources/updated")["uri"], uri);
    assert_eq!(child.wait().unwrap().code(), Some(130));
}
