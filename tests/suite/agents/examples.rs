//! The library's examples, as `cargo test` builds them.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::client::Client;
use super::fixture::priced;
use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::{BINARY, Project};

fn example(project: &Project, name: &str, arguments: &[&str]) -> Command {
    let path = Path::new(BINARY).with_file_name("examples").join(name);
    project.prepare(Command::new(path), arguments)
}

fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs `cargo build --examples` first"]
fn a_custom_proposer_server_and_tool_loop_each_work() {
    let project = priced("");
    let printed =
        stdout(&mut example(&project, "custom_cli", &[".", "cost.txt", "80", "60", "90"]));
    assert!(printed.starts_with("Patch accepted") && printed.contains("+60"), "{printed}");

    project.write("cost.txt", "200\n");
    let mut client = Client::launch(&mut example(&project, "custom_mcp", &[]));
    let id = client.call("judge_my_change", json!({}))["run_id"].take();
    assert_eq!(client.wait(id.as_str().unwrap())["verdict"], "regressed");
    assert!(!client.request("tools/list", json!({})).to_string().contains(r#""name":"start_run""#));

    let call = json!({ "id": "c", "type": "function", "function": { "name": "list_runs", "arguments": "{}" } });
    let replies =
        [json!({ "role": "assistant", "tool_calls": [call] }), json!({ "content": "Scripted." })];
    let reply =
        |message| Turn::http(200, "", &json!({ "choices": [{ "message": message }] }).to_string());
    let parent = ScriptedServer::start(replies.map(reply));
    let settings =
        [("PARENT_BASE_URL", &*parent.base_url()), ("PARENT_API_KEY", "k"), ("PARENT_MODEL", "m")];
    assert_eq!(
        stdout(example(&project, "tool_loop", &["List the runs."]).envs(settings)),
        "Scripted.\n"
    );
    assert!(parent.requests()[1].feedback().contains("regressed"));
}
