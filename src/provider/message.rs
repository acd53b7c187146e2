//! The messages of a conversation, as they are sent.

use serde::Serialize;
use serde_json::{Map, Value, json};

/// One entry of a request's `messages`.
#[derive(Clone, Serialize)]
pub struct Message(Value);

/// A call that the model asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// JSON text, which may be malformed.
    pub arguments: String,
    /// Fields that the server wants back, such as Gemini's signature of its thoughts.
    pub extras: Map<String, Value>,
}

impl ToolCall {
    /// Servers send empty text for a tool that takes no arguments.
    pub fn parse_arguments(&self) -> serde_json::Result<Map<String, Value>> {
        match self.arguments.trim() {
            "" => Ok(Map::new()),
            text => serde_json::from_str(text),
        }
    }

    /// Several servers refuse a history that holds malformed arguments or an invalid name.
    fn repaired(&self) -> Value {
        let is_valid = self.parse_arguments().is_ok_and(|arguments| !arguments.is_empty());
        let arguments = if is_valid { &self.arguments } else { "{}" };
        let allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let is_name = (1..64).contains(&self.name.len()) && self.name.chars().all(allowed);
        let name = if is_name { &self.name } else { "unknown" };
        let mut call = Value::Object(self.extras.clone());
        (call["id"], call["type"]) = (json!(self.id), json!("function"));
        call["function"] = json!({ "name": name, "arguments": arguments });
        call
    }
}

impl Message {
    pub fn system(text: &str) -> Self {
        Self(json!({ "role": "system", "content": text }))
    }

    pub fn user(text: &str) -> Self {
        Self(json!({ "role": "user", "content": text }))
    }

    /// The result of `call`.
    pub fn tool(call: &ToolCall, text: &str) -> Self {
        Self(json!({ "role": "tool", "tool_call_id": call.id, "content": text }))
    }

    /// `reasoning` goes back under the field names that it came with.
    pub fn assistant(text: &str, calls: &[ToolCall], reasoning: Map<String, Value>) -> Self {
        let mut message = Value::Object(reasoning);
        message["role"] = json!("assistant");
        message["content"] = json!((!text.is_empty() || calls.is_empty()).then_some(text));
        if !calls.is_empty() {
            message["tool_calls"] = calls.iter().map(ToolCall::repaired).collect();
        }
        Self(message)
    }

    pub fn text(&self) -> &str {
        self.0["content"].as_str().unwrap_or_default()
    }

    /// Its size as JSON.
    pub fn bytes(&self) -> usize {
        self.0.to_string().len()
    }
}
