//! A short conversation of its own, in which a model reads files and hands in one piece of source.

use std::collections::HashMap;
use std::time::Instant;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::browse::Shelf;
use super::conversation::{Conversation, Line};
use super::{prompts, tools};
use crate::failure::Failure;
use crate::job::ReasoningEffort;
use crate::note::Note;
use crate::provider::{Message, ToolCall};
use crate::text::shorten;

const MAX_TURNS: usize = 8;
const READING_TOOLS: [&str; 3] = ["list_files", "read_file", "search"];

pub struct Errand<'a> {
    pub line: Line<'a>,
    pub shelf: &'a dyn Shelf,
    pub system: &'a str,
    pub opening: String,
    /// The names of the sources that make up the piece.
    pub parts: &'a [&'a str],
    pub effort: ReasoningEffort,
    pub deadline: Option<Instant>,
}

/// What becomes of a piece that is handed in.
pub enum Reception {
    Taken,
    /// With words for the model.
    Returned(String),
}

#[derive(Deserialize)]
#[serde(tag = "name", content = "arguments", rename_all = "snake_case")]
enum Tool {
    Submit(HashMap<String, String>),
    Finish {},
}

/// The source of each of an errand's parts, in their order.
pub type Submission = Vec<String>;

impl Errand<'_> {
    fn definitions(&self) -> Value {
        let all: Vec<Value> = serde_json::from_str(prompts::TOOLS).expect("it should be an array");
        let is_reading = |tool: &Value| READING_TOOLS.iter().any(|name| tool["name"] == *name);
        let parts = self.parts.iter().map(|part| (part.to_string(), json!({ "type": "string" })));
        let own = [
            json!({
                "name": "submit",
                "description": "Hand in the whole Rust source. It is built and tried, and you are told what to mend.",
                "parameters": { "type": "object", "properties": Map::from_iter(parts), "required": self.parts },
            }),
            json!({
                "name": "finish",
                "description": "Give up, if you can do no better.",
                "parameters": { "type": "object", "properties": {} },
            }),
        ];
        let tools = all.into_iter().filter(is_reading).chain(own);
        tools.map(|function| json!({ "type": "function", "function": function })).collect()
    }

    /// Ends once `receive` takes a piece, or the model, its provider or the budget gives out.
    pub fn run(&self, receive: &mut dyn FnMut(&Submission) -> Result<Reception>) -> Result<()> {
        let Line { account, cancel, .. } = self.line;
        let mut conversation =
            Conversation::new(self.system, self.opening.clone(), self.definitions());
        for _ in 0..MAX_TURNS {
            let reply = match conversation.ask(self.line, self.effort, self.deadline) {
                _ if cancel.is_cancelled() => return Err(Failure::Interrupted.into()),
                Ok(Ok(reply)) if !reply.tool_calls.is_empty() => reply,
                Ok(Err(error)) => {
                    Note::RequestFailed(error.to_string()).tell(account.events);
                    break;
                }
                _ => break,
            };
            let calls = &reply.tool_calls;
            let mut turn = vec![Message::assistant(&reply.content, calls, reply.reasoning.clone())];
            for call in calls {
                if account.count_tool_call().is_err() {
                    return Ok(());
                }
                let Some(answer) = self.answer(call, receive)? else { return Ok(()) };
                turn.push(Message::tool(call, &answer));
            }
            conversation.add_turn(turn);
        }
        Ok(())
    }

    /// `None` ends the conversation.
    fn answer(
        &self,
        call: &ToolCall,
        receive: &mut dyn FnMut(&Submission) -> Result<Reception>,
    ) -> Result<Option<String>> {
        let answer = match tools::parse(call) {
            _ if READING_TOOLS.contains(&&*call.name) => tools::read(self.shelf, call),
            Ok(Tool::Submit(mut given)) => {
                let parts = self.parts.iter().map(|part| given.remove(*part));
                match parts.collect::<Option<Submission>>().map(|it| receive(&it)).transpose()? {
                    Some(Reception::Taken) => return Ok(None),
                    Some(Reception::Returned(why)) => Ok(format!("<output>\n{why}\n</output>")),
                    None => Err(format!("submit takes {}", self.parts.join(" and "))),
                }
            }
            Ok(Tool::Finish {}) => return Ok(None),
            // It takes this for another conversation, so more turns would be wasted.
            Err(_) if call.name != "submit" => return Ok(None),
            Err(objection) => Err(objection),
        };
        Ok(Some(answer.unwrap_or_else(|why| format!("error: {}", shorten(&why, 600)))))
    }
}
