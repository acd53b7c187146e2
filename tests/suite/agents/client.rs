//! A bare MCP client for the real binary's stdio.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::provider::scripted::ScriptedServer;
use crate::support::Project;

pub struct Client {
    pub child: Child,
    output: BufReader<ChildStdout>,
    sent: u64,
    pub notifications: Vec<Value>,
}

impl Client {
    pub fn serving(project: &Project, model: &ScriptedServer, flags: &[&str]) -> Self {
        Self::launch(project.command(&["serve"]).args(flags).envs(model.env()))
    }

    /// With no handshake, so each request must be [`current`].
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self { child, output, sent: 0, notifications: Vec::new() }
    }

    pub fn launch(command: &mut Command) -> Self {
        let mut client = Self::spawn(command);
        client.request("initialize", initialize());
        client.write(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    pub fn write(&mut self, message: Value) {
        self.child.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.sent += 1;
        self.write(
            json!({ "jsonrpc": "2.0", "id": self.sent, "method": method, "params": params }),
        );
        self.sent
    }

    /// Closes the server's input, and gives the replies that still come.
    pub fn close(&mut self) -> Vec<Value> {
        drop(self.child.stdin.take());
        let messages =
            (&mut self.output).lines().map(|line| line.unwrap().parse::<Value>().unwrap());
        messages.filter(|message| message["method"].is_null()).collect()
    }

    pub fn read_line(&mut self) -> String {
        let mut line = String::new();
        assert_ne!(self.output.read_line(&mut line).unwrap(), 0, "the server has ended");
        line
    }

    fn read(&mut self) -> Value {
        let message: Value = serde_json::from_str(&self.read_line()).unwrap();
        if message["method"].is_string() {
            self.notifications.push(message.clone());
        }
        message
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        std::iter::repeat_with(|| self.read()).find(|message| message["id"] == id).unwrap()
    }

    /// Takes the first notification called `method`, and waits for it if need be.
    pub fn notified(&mut self, method: &str) -> Value {
        loop {
            if let Some(at) = self.notifications.iter().position(|it| it["method"] == method) {
                return self.notifications.remove(at)["params"].take();
            }
            self.read();
        }
    }

    fn tool(&mut self, name: &str, arguments: Value) -> Value {
        self.request("tools/call", json!({ "name": name, "arguments": arguments }))["result"].take()
    }

    #[track_caller]
    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        let mut result = self.tool(name, arguments);
        assert_eq!(result["isError"], false, "{result}");
        result["structuredContent"].take()
    }

    #[track_caller]
    pub fn refused(&mut self, name: &str, arguments: Value, status: u16, code: &str) -> Value {
        let result = self.tool(name, arguments);
        assert_eq!(result["isError"], true, "{result}");
        let refusal: Value =
            serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
        assert_eq!(
            (&refusal["status"], &refusal["code"]),
            (&json!(status), &json!(code)),
            "{refusal}"
        );
        refusal
    }

    #[track_caller]
    pub fn optimize(&mut self) -> String {
        self.optimize_at("step.toml")
    }

    #[track_caller]
    pub fn optimize_at(&mut self, task: &str) -> String {
        let started = self.call("start_run", json!({ "pipeline": "optimize", "task_path": task }));
        started["runId"].as_str().unwrap().to_owned()
    }

    /// The run at its next pause, or at its end.
    #[track_caller]
    pub fn wait(&mut self, id: &str) -> Value {
        let mut wake = self.call("wait_run", json!({ "runId": id, "timeout_ms": 240_000 }));
        assert_ne!(wake["reason"], "timeout", "{wake}");
        wake["run"].take()
    }

    #[track_caller]
    pub fn artifact(&mut self, id: &str, path: &str) -> String {
        self.call("read_artifact", json!({ "runId": id, "path": path }))["content"]
            .as_str()
            .unwrap()
            .to_owned()
    }
}

/// Closes the server, as a client does.
impl Drop for Client {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        self.child.wait().unwrap();
    }
}

pub fn initialize() -> Value {
    json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "0" } })
}

/// `params` as revision 2026-07-28 sends them.
pub fn current(params: Value) -> Value {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": initialize()["clientInfo"],
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    with(params, json!({ "_meta": meta }))
}

pub fn at(id: &str, stage: &str) -> Value {
    json!({ "runId": id, "stageId": stage })
}

/// `object` with the entries of `more` added.
pub fn with(mut object: Value, mut more: Value) -> Value {
    object.as_object_mut().unwrap().append(more.as_object_mut().unwrap());
    object
}

/// The status of each stage, in order.
pub fn stages(run: &Value) -> String {
    let statuses =
        run["stages"].as_array().unwrap().iter().map(|stage| stage["status"].as_str().unwrap());
    statuses.collect::<Vec<_>>().join(" ")
}
