//! A short conversation of its own, in which a model reads files and hands in one piece of source.

use std::time::Instant;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::browse::{self, Shelf};
use super::conversation::{Conversation, Line};
use super::prompts;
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
    ListFiles { prefix: Option<String> },
    ReadFile { path: String, start_line: Option<usize>, max_lines: Option<usize> },
    Search { pattern: String, prefix: Option<String> },
    Submit { source: String },
    Finish {},
}

fn definitions() -> Value {
    let read = |text| serde_json::from_str::<Vec<Value>>(text).expect("it should be a JSON array");
    let is_reading = |tool: &Value| READING_TOOLS.iter().any(|name| tool["name"] == *name);
    let tools =
        read(prompts::TOOLS).into_iter().filter(is_reading).chain(read(prompts::ERRAND_TOOLS));
    tools.map(|function| json!({ "type": "function", "function": function })).collect()
}

impl Errand<'_> {
    /// Ends once `receive` takes a piece, or the model, its provider or the budget gives out.
    pub fn run(&self, receive: &mut dyn FnMut(&str) -> Result<Reception>) -> Result<()> {
        let Line { account, cancel, .. } = self.line;
        let mut conversation = Conversation::new(self.system, self.opening.clone(), definitions());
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
        receive: &mut dyn FnMut(&str) -> Result<Reception>,
    ) -> Result<Option<String>> {
        let answer = match super::tools::parse(call) {
            Ok(Tool::ListFiles { prefix }) => {
                Ok(browse::list(self.shelf, &prefix.unwrap_or_default(), 400))
            }
            Ok(Tool::ReadFile { path, start_line, max_lines }) => {
                browse::read(self.shelf, &path, start_line, max_lines)
            }
            Ok(Tool::Search { pattern, prefix }) => {
                browse::search(self.shelf, &pattern, &prefix.unwrap_or_default())
            }
            Ok(Tool::Submit { source }) => match receive(&source)? {
                Reception::Taken => return Ok(None),
                Reception::Returned(why) => Ok(format!("<output>\n{why}\n</output>")),
            },
            Ok(Tool::Finish {}) => return Ok(None),
            // It takes this for another conversation, so more turns would be wasted.
            Err(_) if !READING_TOOLS.contains(&&*call.name) && call.name != "submit" => {
                return Ok(None);
            }
            Err(objection) => Err(objection),
        };
        Ok(Some(answer.unwrap_or_else(|why| format!("error: {}", shorten(&why, 600)))))
    }
}
