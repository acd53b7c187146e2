//! Other people's clients, against a scripted model. docs/agents.md says how to opt in.

use std::process::Command;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use step_engineer::mcp::Effect;
use step_engineer::service::Refusal;
use step_engineer::{HttpHost, JobService, ServiceOptions, Tool, ToolBridge};
use tokio_util::sync::CancellationToken;

use super::fixture::{ask, hang, lower_to, priced};
use super::host::Host;
use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::{BINARY, Project};

const OLD: &str = "2025-11-25";
const NEW: &str = "2026-07-28";
/// The scenarios that concern what we offer and need none of the suite's own tools or resources.
const SCENARIOS: &[(&str, &[&str])] = &[
    ("server-initialize", &["2025-06-18", OLD]),
    ("server-session-lifecycle", &["2025-03-26", OLD]),
    ("ping", &[OLD]),
    ("tools-list", &[OLD, NEW]),
    ("resources-list", &[OLD, NEW]),
    ("server-sse-multiple-streams", &[OLD, NEW]),
    ("dns-rebinding-protection", &[OLD, NEW]),
    ("sep-2164-resource-not-found", &[NEW]),
    ("http-header-validation", &[NEW]),
];

fn python(project: &Project, script: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new("python3");
    command.arg(format!("{}/tests/suite/agents/{script}", env!("CARGO_MANIFEST_DIR")));
    project.prepare(command, arguments)
}

#[track_caller]
fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

#[test]
#[ignore = "needs python3 with mcp"]
fn the_official_python_client_drives_a_run_on_each_transport_and_revision() {
    for mode in ["legacy", NEW] {
        for is_http in [false, true] {
            let (project, model) =
                (priced(r#"gates = ["review"]"#), ScriptedServer::start([lower_to(50)]));
            let host = is_http.then(|| Host::start(&project, &model, &["serve", "--http"]));
            let settings = host.as_ref().map_or_else(
                || json!({ "command": BINARY, "args": ["serve"] }),
                |host| host.settings["mcpServers"]["step-engineer"].clone(),
            );
            succeed(
                python(&project, "official_client.py", &[mode, &settings.to_string()])
                    .envs(model.env()),
            );
        }
    }
}

#[test]
#[ignore = "needs python3 with playwright, and chromium"]
fn a_browser_watches_a_run_answers_its_prompts_and_cancels_another() {
    let project = priced(r#"gates = ["questions", "stall", "review"]"#);
    let turns = [ask("<b>How low?</b>"), lower_to(50), lower_to(70), Turn::finish(), hang()];
    let model = ScriptedServer::start(turns);
    let host = Host::start(&project, &model, &["ui"]);
    succeed(&mut python(&project, "browser.py", &[host.settings["console"].as_str().unwrap()]));
    assert!(model.requests()[1].feedback().contains("Fifty."));
}

#[test]
#[ignore = "needs `conformance`, from @modelcontextprotocol/conformance 0.2"]
fn the_official_conformance_scenarios_pass() {
    let (project, model) = (priced(""), ScriptedServer::start([]));
    project.run(&["check"]).exits(0);
    // The suite cannot send a token.
    let host = Host::start(&project, &model, &["serve", "--http", "--no-auth"]);
    let url = host.settings["mcpServers"]["step-engineer"]["url"].as_str().unwrap();
    conform(url, SCENARIOS);
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Empty {}

/// The suite calls tools of its own naming, so here they are added to our server through the library.
#[tokio::test]
#[ignore = "needs `conformance`, from @modelcontextprotocol/conformance 0.2"]
async fn the_official_conformance_scenarios_for_tool_calls_pass() {
    let tool = |name, code: fn(&JobService, Empty) -> _| {
        Tool::new(name, Effect::Reads, "A fixture.", code)
    };
    let bridge = ToolBridge::new(JobService::new(ServiceOptions::default()).unwrap())
        .with_tool(tool("test_simple_text", |_, empty| Ok(empty)))
        .with_tool(tool("test_error_handling", |_, _| Err(Refusal::invalid("as asked"))))
        .with_tool(tool("test_tool_with_progress", |_, empty| {
            std::thread::sleep(Duration::from_secs(9));
            Ok(empty)
        }));
    let host = HttpHost::bind(0, None).await.unwrap();
    let url = format!("http://{}/mcp", host.address().unwrap());
    tokio::spawn(host.serve(bridge, CancellationToken::new()));
    let names = ["tools-call-simple-text", "tools-call-error", "tools-call-with-progress"];
    let scenarios = names.map(|name| (name, &[OLD, NEW][..]));
    tokio::task::spawn_blocking(move || conform(&url, &scenarios)).await.unwrap();
}

fn conform(url: &str, scenarios: &[(&str, &[&str])]) {
    let folder = Project::empty();
    for (scenario, revisions) in scenarios {
        for revision in *revisions {
            let arguments =
                ["server", "--url", url, "--scenario", scenario, "--spec-version", revision];
            succeed(&mut folder.prepare(Command::new("conformance"), &arguments));
        }
    }
}
