//! Questions, stalls and reviews, with the run's process alive and gone.

use serde_json::{Value, json};
use step_engineer::record::{Event, EventKind};

use super::client::{Client, at, stages, with};
use super::fixture::{ask, lower_to, priced};
use crate::provider::scripted::ScriptedServer;
use crate::support::Project;

/// The arguments that answer the prompt that `run` waits at.
fn answering(run: &Value, answer: Value) -> Value {
    let address = json!({ "promptId": run["waiting_prompt_id"], "kind": run["waiting_kind"] });
    json!({ "runId": run["run_id"], "stageId": run["waiting_stage_ids"][0], "answer": with(address, answer) })
}

fn deciding(id: &str, decision: &str) -> Value {
    with(at(id, "search"), json!({ "decision": decision }))
}

#[test]
fn a_live_run_takes_an_answer_at_each_pause() {
    let project = priced(r#"gates = ["questions", "stall", "review"]"#);
    let model = ScriptedServer::start([
        ask("How low?"),
        lower_to(50),
        lower_to(70),
        lower_to(40),
        lower_to(80),
    ]);
    let mut client = Client::serving(&project, &model, &[]);
    let id = client.optimize();
    let run = client.wait(&id);
    assert_eq!(
        (&run["status"], &run["waiting_questions"]),
        (&json!("running"), &json!(["How low?"]))
    );
    assert_eq!(client.call("list_waiting", json!({}))["waiting"][0]["stageId"], "search");
    for wrong in [
        json!({ "text": "x", "promptId": "prompt-9" }),
        json!({ "kind": "artifact_backed", "decision": "accept" }),
        json!({ "text": "x".repeat(4001) }),
    ] {
        client.refused("answer_gate", answering(&run, wrong), 400, "invalid_request");
    }
    client.refused("decide_feedback_loop", deciding(&id, "extend"), 409, "not_waiting");
    client.refused("retry_stage", at(&id, "search"), 409, "hitl_not_retriable");
    client.refused("abandon_stage", at(&id, "search"), 409, "stage_waiting");
    client.call("answer_gate", answering(&run, json!({ "text": "Below sixty." })));

    assert_eq!(client.wait(&id)["waiting_kind"], "feedback_loop_decision");
    assert!(model.requests()[1].feedback().contains("Below sixty."));
    client.refused(
        "decide_feedback_loop",
        with(deciding(&id, "extend"), json!({ "loopId": "x" })),
        404,
        "not_found",
    );
    for (decision, effect) in [("extend", "extended"), ("continue", "continued")] {
        client.wait(&id);
        assert_eq!(client.call("decide_feedback_loop", deciding(&id, decision))["effect"], effect);
    }

    let review = client.wait(&id);
    assert_eq!(
        stages(&review),
        "succeeded succeeded succeeded succeeded waiting_for_input pending"
    );
    assert_eq!(review["accepted"], false);
    assert!(client.artifact(&id, review["waiting_artifacts"][0].as_str().unwrap()).contains("+40"));
    project.run(&["apply", &id]).exits(2);
    client.call("answer_gate", answering(&review, json!({ "decision": "accept" })));
    let run = client.wait(&id);
    assert_eq!(
        (&run["accepted"], run["feedback_loops"].as_array().unwrap().len()),
        (&json!(true), 2)
    );
    assert_eq!(run["holdout_attempts"], 1);
    client.refused(
        "answer_gate",
        answering(&review, json!({ "decision": "reject" })),
        409,
        "not_waiting",
    );
}

#[test]
fn each_pause_survives_a_restart_which_sends_no_request_by_itself() {
    let project = priced(r#"gates = ["questions", "stall", "review"]"#);
    let model = ScriptedServer::start([lower_to(50), ask("Any more?"), lower_to(70)]);
    let mut client = Client::serving(&project, &model, &[]);
    let id = client.optimize();
    let restart = |mut client: Client, kill: bool| {
        let (run, requests) = (client.wait(&id), model.requests().len());
        if kill {
            client.child.kill().unwrap();
        }
        drop(client);
        let mut client = Client::serving(&project, &model, &[]);
        let parked = client.wait(&id);
        for key in ["status", "pending_prompt", "elapsed_seconds"] {
            assert_eq!(parked[key], run[key], "{key}");
        }
        assert_eq!(model.requests().len(), requests);
        (client, run)
    };
    let (mut client, question) = restart(client, true);
    client.call("answer_gate", answering(&question, json!({ "text": "Try seventy." })));
    let (mut client, _) = restart(client, false);
    assert!(model.requests()[2].texts()[1].contains("Try seventy."));
    client.call("decide_feedback_loop", deciding(&id, "continue"));
    let (mut client, review) = restart(client, false);

    project.run(&["answer", "latest"]).exits(0).says("`accept` or `reject`");
    project.run(&["answer", "latest", "extend"]).exits(2);
    project.run(&["answer", "latest", "accept"]).exits(0);
    let result = client.call("get_optimization_result", json!({ "run_id": id }));
    assert_eq!(
        (&result["stop_reason"], &result["model_turns"]),
        (&json!("no_improvement"), &json!(3))
    );
    assert!(client.artifact(&id, "accepted.patch").contains("+50"));
    assert_eq!(model.requests().len(), 3);

    // The clock stood still from the prompt to the answer.
    let events = client.call("list_stage_events", at(&id, "report"))["events"].take();
    let time = |value: &Value| value.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let opened = client.call("list_stage_events", at(&id, "review"))["events"].take();
    let answered = opened.as_array().unwrap().last().unwrap();
    let since_answer = time(&events[1]["at"]).duration_since(time(&answered["at"])).as_secs_f64();
    let ticked =
        result["elapsed_seconds"].as_f64().unwrap() - review["elapsed_seconds"].as_f64().unwrap();
    assert!((ticked - since_answer).abs() < 1e-6, "{ticked} {since_answer}");
}

#[test]
fn the_command_line_goes_on_with_a_parked_search_on_the_rest_of_its_budget() {
    let project = priced(r#"gates = ["questions"]"#);
    project.write(
        "step.toml",
        project.read("step.toml").replace("budget = {", "budget = { max_model_turns = 2,"),
    );
    let model = ScriptedServer::start([ask("How low?"), lower_to(50), lower_to(40)]);
    let mut client = Client::serving(&project, &model, &[]);
    let id = client.optimize();
    client.wait(&id);
    drop(client);
    project
        .finish(project.command(&["answer", &id, "--text", "Fifty."]).envs(model.env()))
        .exits(0)
        .says("Patch accepted");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_rejected_abandoned_or_cancelled_run_has_no_patch_whether_its_process_lives_or_not() {
    for (pause, restarts) in
        [("review", false), ("stall", true), ("cancel", false), ("cancel", true)]
    {
        let project = priced(&format!("gates = [{:?}]", pause.replace("cancel", "review")));
        let model = ScriptedServer::start([lower_to(50), lower_to(70)]);
        let mut client = Client::serving(&project, &model, &[]);
        let id = client.optimize();
        let run = client.wait(&id);
        if restarts {
            drop(client);
            client = Client::serving(&project, &model, &[]);
        }
        match pause {
            "review" => client.call(
                "answer_gate",
                answering(&run, json!({ "decision": "reject", "text": "Too clever." })),
            ),
            "stall" => client.call("decide_feedback_loop", deciding(&id, "abandon")),
            _ => client.call("cancel_optimization", json!({ "run_id": id })),
        };
        assert_eq!(client.wait(&id)["status"], "failed", "{pause}");
        assert_eq!(client.artifact(&id, "accepted.patch"), "");
        assert!(client.artifact(&id, "best-development.patch").contains("+50"));
        assert_eq!(client.artifact(&id, "report.md").contains("Too clever"), pause == "review");
    }
}

#[test]
fn a_parked_search_has_only_the_time_that_was_left_and_keeps_its_best() {
    let project = priced(r#"gates = ["questions"]"#);
    let model = ScriptedServer::start([lower_to(50), ask("Any more?"), lower_to(40)]);
    let mut client = Client::serving(&project, &model, &[]);
    let id = client.optimize();
    client.wait(&id);
    drop(client);
    // Everything before the prompt moves an hour back, as if the search had taken that long.
    let log = format!(".step-engineer/runs/{id}/events.jsonl");
    let aged = |line: &str| {
        let mut event: Event = serde_json::from_str(line).unwrap();
        if !matches!(event.kind, EventKind::Paused { .. }) {
            event.at -= jiff::SignedDuration::from_hours(1);
        }
        json!(event).to_string() + "\n"
    };
    let text = project.read(&log);
    let until_prompt = text.lines().position(|line| line.contains("gate-opened")).unwrap() + 1;
    project.write(&log, text.lines().take(until_prompt).map(aged).collect::<String>());
    let mut answer = project.command(&["answer", &id, "--text", "Forty."]);
    let outcome = project.finish(answer.envs(model.env())).exits(0);
    assert_eq!(outcome.result()["stop_reason"], "time_budget");
    assert!(outcome.artifact("accepted.patch").contains("+50"));
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn an_unattended_run_never_waits() {
    let model = ScriptedServer::start([lower_to(50), lower_to(70)]);
    let in_ci = |project: &Project| {
        project.finish(project.command(&["optimize"]).envs(model.env()).env("CI", "true"))
    };
    let reviewed = priced(r#"gates = ["review"]"#);
    in_ci(&reviewed).exits(2).says("`review` gate");
    reviewed.finish(reviewed.command(&["check"]).env("CI", "true")).exits(0);
    assert!(model.requests().is_empty());

    let asking = priced(r#"gates = ["questions", "stall"]"#);
    let outcome = in_ci(&asking).exits(0);
    assert!(outcome.says("gates are off").artifact("accepted.patch").contains("+50"));
    assert!(!model.requests()[0].body["tools"].to_string().contains("ask_operator"));
}

#[test]
fn pauses_are_stored_in_the_words_of_format_1() {
    let answers = [
        json!({ "kind": "free_text", "text": "yes" }),
        json!({ "kind": "artifact_backed", "decision": "reject", "text": null }),
        json!({ "kind": "feedback_loop_decision", "decision": "extend", "reason": "close" }),
    ];
    for answer in answers {
        let prompt = json!({ "id": "prompt-1", "kind": answer["kind"], "message": "?" });
        let paused = json!({ "reason": "gate-opened", "prompt": prompt });
        let answered = json!({ "reason": "gate-answered", "answer": answer });
        for stored in [paused, answered] {
            let event: EventKind = serde_json::from_value(stored.clone()).unwrap();
            assert_eq!(json!(event), stored);
        }
    }
}
