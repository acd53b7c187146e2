//! A scripted Chat Completions server on loopback. No model is behind it.
//!
//! ```ignore
//! let server = ScriptedServer::start([Turn::write_and_evaluate("src/lib.rs", FASTER)]);
//! command.envs(server.env());
//! ```
//!
//! Once the script is used up, every reply calls `finish`.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use step_engineer::provider::{Endpoint, ProviderOptions, Settings};

/// The key that [`ScriptedServer::env`] sets.
pub(crate) const KEY: &str = "sk-scripted-0123456789abcdef";

/// What the server does with one request.
#[derive(Clone)]
pub(crate) enum Turn {
    /// Streams a reply in StepFun's format. It counts a token for every four bytes.
    Reply { content: String, calls: Vec<(String, String)>, finish_reason: &'static str },
    /// Sends these bytes, status line included, and closes the connection.
    Raw(Vec<u8>),
    /// Sends these bytes, and then nothing until the client leaves.
    Stall(Vec<u8>),
}

impl Turn {
    /// One reply with these tool calls.
    pub(crate) fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let calls = calls.into_iter().map(|(name, value)| (name.to_owned(), value.to_string()));
        Self::Reply { content: String::new(), calls: calls.collect(), finish_reason: "tool_calls" }
    }

    pub(crate) fn call(name: &str, arguments: Value) -> Self {
        Self::calls([(name, arguments)])
    }

    pub(crate) fn write_and_evaluate(path: &str, content: &str) -> Self {
        Self::calls([
            ("write_file", json!({ "path": path, "content": content })),
            ("evaluate_candidate", json!({})),
        ])
    }

    pub(crate) fn edit_and_evaluate(path: &str, old: &str, new: &str) -> Self {
        let edits = json!([{ "old": old, "new": new }]);
        Self::call("edit_file", json!({ "path": path, "edits": edits, "evaluate": "scripted" }))
    }

    pub(crate) fn finish() -> Self {
        Self::call("finish", json!({ "summary": "A scripted reply." }))
    }

    /// Prose, with no tool call.
    pub(crate) fn text(content: &str) -> Self {
        Self::Reply { content: content.to_owned(), calls: Vec::new(), finish_reason: "stop" }
    }

    /// Any response. Each of `headers` ends in `\r\n`.
    pub(crate) fn http(status: u16, headers: &str, body: &str) -> Self {
        let length = body.len();
        let head = format!("HTTP/1.1 {status} Scripted\r\n{headers}Content-Length: {length}\r\n");
        Self::Raw(format!("{head}Connection: close\r\n\r\n{body}").into_bytes())
    }

    /// An error in StepFun's format, which asks for no wait before a retry.
    pub(crate) fn error(status: u16, kind: &str, message: &str) -> Self {
        let body = json!({ "error": { "message": message, "type": kind } });
        Self::http(status, "Retry-After: 0\r\nX-Trace-Id: trace-7\r\n", &body.to_string())
    }
}

/// A request that the server received.
#[derive(Clone)]
pub(crate) struct Received {
    pub(crate) path: String,
    /// With lowercase names.
    pub(crate) headers: HashMap<String, String>,
    pub(crate) body: Value,
    pub(crate) bytes: usize,
}

impl Received {
    /// The text of each message, in order.
    pub(crate) fn texts(&self) -> Vec<&str> {
        let messages = self.body["messages"].as_array().unwrap();
        messages.iter().map(|message| message["content"].as_str().unwrap_or_default()).collect()
    }

    /// All that the harness answered to the previous reply.
    pub(crate) fn feedback(&self) -> String {
        let messages = self.body["messages"].as_array().unwrap();
        let last_reply = messages.iter().rposition(|message| message["role"] == "assistant");
        self.texts()[last_reply.map_or(0, |index| index + 1)..].join("\n")
    }
}

pub(crate) struct ScriptedServer {
    address: SocketAddr,
    received: Arc<Mutex<Vec<Received>>>,
    is_closed: Arc<AtomicBool>,
}

impl ScriptedServer {
    pub(crate) fn start(turns: impl IntoIterator<Item = Turn>) -> Self {
        let turns = Mutex::new(turns.into_iter().collect::<VecDeque<_>>());
        Self::answering(move |_| turns.lock().unwrap().pop_front().unwrap_or_else(Turn::finish))
    }

    /// `answer` runs on a thread of its own for each request, so it may block.
    pub(crate) fn answering(answer: impl Fn(&Received) -> Turn + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let server = Self { address, received: Arc::default(), is_closed: Arc::default() };
        let (received, is_closed) = (server.received.clone(), server.is_closed.clone());
        let answer = Arc::new(answer);
        thread::spawn(move || {
            for stream in listener.incoming().take_while(|_| !is_closed.load(Ordering::SeqCst)) {
                let (received, answer) = (received.clone(), answer.clone());
                thread::spawn(move || {
                    let stream = stream?;
                    let request = receive(&stream)?;
                    received.lock().unwrap().push(request.clone());
                    send(&stream, answer(&request), &request)
                });
            }
        });
        server
    }

    pub(crate) fn base_url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// The variables that point the tool at this server.
    pub(crate) fn env(&self) -> [(String, String); 2] {
        [("STEP_BASE_URL".to_owned(), self.base_url()), ("STEP_API_KEY".to_owned(), KEY.to_owned())]
    }

    /// This server as the library sees it, with further `variables`.
    pub(crate) fn endpoint(&self, variables: &[(&str, &str)]) -> Endpoint {
        let more = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        let environment = self.env().into_iter().chain(more).collect();
        let settings = Settings::resolve_in(&ProviderOptions::default(), environment).unwrap();
        settings.endpoint().unwrap().clone()
    }

    pub(crate) fn requests(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }
}

impl Drop for ScriptedServer {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::SeqCst);
        // This wakes the listening thread, so that it ends.
        let _ = TcpStream::connect(self.address);
    }
}

fn receive(stream: &TcpStream) -> io::Result<Received> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default().to_owned();
    let headers: HashMap<_, _> = head
        .iter()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        .collect();
    let bytes = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    let mut body = vec![0; bytes];
    reader.read_exact(&mut body)?;
    Ok(Received { path, headers, body: serde_json::from_slice(&body)?, bytes })
}

fn send(mut stream: &TcpStream, turn: Turn, request: &Received) -> io::Result<()> {
    match turn {
        Turn::Raw(bytes) => stream.write_all(&bytes),
        Turn::Stall(bytes) => {
            stream.write_all(&bytes)?;
            io::copy(&mut stream, &mut io::sink()).map(drop)
        }
        Turn::Reply { content, calls, finish_reason } => {
            let body = event_stream(&content, &calls, finish_reason, request.bytes);
            send(stream, Turn::http(200, "Content-Type: text/event-stream\r\n", &body), request)
        }
    }
}

/// As in StepFun's reference: empty text for unset fields, and a running usage on every chunk.
fn event_stream(content: &str, calls: &[(String, String)], reason: &str, bytes: usize) -> String {
    let mut deltas = vec![json!({ "role": "assistant", "reasoning": "SCRIPTED REASONING" })];
    deltas.push(json!({ "role": "", "content": content }));
    for (index, (name, arguments)) in calls.iter().enumerate() {
        let (first, rest) = arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
        let function = json!({ "name": name, "arguments": first });
        let id = format!("call_{bytes}_{index}");
        deltas.push(json!({ "tool_calls": [{ "index": index, "id": id, "function": function }] }));
        deltas
            .push(json!({ "tool_calls": [{ "index": index, "function": { "arguments": rest } }] }));
    }
    let (mut written, mut text) = (0, String::new());
    for (index, delta) in deltas.iter().enumerate() {
        written += delta.to_string().len();
        let reason = if index + 1 == deltas.len() { reason } else { "" };
        let chunk = json!({
            "choices": [{ "index": 0, "delta": delta, "finish_reason": reason }],
            "usage": { "prompt_tokens": bytes / 4, "completion_tokens": written / 4 },
        });
        text += &format!("data: {chunk}\n\n");
    }
    text + "data: [DONE]\n\n"
}
