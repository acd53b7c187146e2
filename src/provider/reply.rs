//! Assembles a reply from a stream of chunks, or from one JSON body.
//!
//! Servers differ in what they leave out, set to null or set to empty text, so every field is optional.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;

use eventsource_stream::Eventsource;
use futures_util::{TryStreamExt, stream};
use serde_json::{Map, Value, json};

use super::ToolCall;

const CALL_FIELDS: [&str; 4] = ["index", "id", "type", "function"];

/// What the model answered. It has no `Debug`, so that reasoning cannot reach a log.
#[derive(Clone, Default)]
pub struct Reply {
    pub content: String,
    /// The reasoning fields, to be sent back as they are.
    pub reasoning: Map<String, Value>,
    pub tool_calls: Vec<ToolCall>,
    pub finish: Finish,
    /// None if the server reported no usage.
    pub tokens: Option<Tokens>,
    /// What a gateway says that it charged.
    pub cost_usd: Option<f64>,
    /// The server could not read the model's tool call, and gave nothing of it.
    pub is_garbled: bool,
    /// The server has just refused the reasoning effort, so this and later requests go without.
    pub lost_its_effort: bool,
}

/// Why the model stopped writing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Finish {
    #[default]
    Complete,
    OutputLimit,
    ContentFilter,
}

/// What one request used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tokens {
    pub input: u64,
    /// The part of `input` that came from the provider's cache.
    pub cached: u64,
    pub output: u64,
}

/// The JSON in the body of a 200 response, and whether `[DONE]` ended it.
pub(super) async fn chunks(body: &[u8]) -> Result<(Vec<Value>, bool), String> {
    let (text, _, _) = encoding_rs::UTF_8.decode(body);
    let read = |chunk: &str| {
        serde_json::from_str(chunk)
            .map_err(|error| format!("the reply is cut short or is not JSON: {error}"))
    };
    if text.trim_start().starts_with('{') {
        return Ok((vec![read(&text)?], false));
    }
    // The blank line closes a last event that the server left open.
    let lines = text.split_inclusive('\n').chain(["\n\n"]).map(Ok::<_, Infallible>);
    let (mut events, mut chunks) = (stream::iter(lines).eventsource(), Vec::new());
    while let Some(event) = events.try_next().await.map_err(|_| "the stream is malformed")? {
        match event.data.trim() {
            "" => {}
            "[DONE]" => return Ok((chunks, true)),
            chunk => chunks.push(read(chunk)?),
        }
    }
    Ok((chunks, false))
}

/// For Chat Completions. The error says what is wrong with the reply.
pub(super) fn assemble(chunks: &[Value], is_done: bool) -> Result<Reply, String> {
    let mut assembly = Assembly { is_whole: is_done, ..Assembly::default() };
    chunks.iter().try_for_each(|chunk| assembly.add(chunk))?;
    assembly.finish()
}

/// The cause that a provider gives in `body`, if it is an error.
pub(super) fn error_message(body: &Value) -> Option<String> {
    let error = present(&body["error"]).or(present(&body["choices"][0]["error"]))?;
    let message = error["message"].as_str().or(error.as_str());
    let mut text = message.map_or_else(|| error.to_string(), str::to_owned);
    for detail in [&error["type"], &error["metadata"]["raw"]].into_iter().filter_map(Value::as_str)
    {
        text += &format!(" ({detail})");
    }
    Some(text)
}

fn present(value: &Value) -> Option<&Value> {
    (!value.is_null()).then_some(value)
}

fn filled(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

#[derive(Default)]
struct Assembly {
    reply: Reply,
    /// The position in `tool_calls` of the latest call with each stream index.
    positions: HashMap<Option<u64>, usize>,
    has_choice: bool,
    is_whole: bool,
}

impl Assembly {
    fn add(&mut self, chunk: &Value) -> Result<(), String> {
        if let Some(message) = error_message(chunk) {
            return Err(message);
        }
        // StepFun repeats a running total on every chunk, so the last count stands.
        self.reply.tokens = Tokens::read(&chunk["usage"]).or(self.reply.tokens);
        let cost = chunk["usage"]["cost"].as_f64().filter(|cost| *cost >= 0.0);
        self.reply.cost_usd = cost.or(self.reply.cost_usd);
        let Some(choice) = present(&chunk["choices"][0]) else { return Ok(()) };
        self.has_choice = true;
        if let Some(reason) = filled(&choice["finish_reason"]) {
            self.is_whole = true;
            self.reply.finish = match reason {
                "length" => Finish::OutputLimit,
                "content_filter" => Finish::ContentFilter,
                _ => Finish::Complete,
            };
        }
        let is_delta = choice["delta"].is_object();
        let part = &choice[if is_delta { "delta" } else { "message" }];
        self.is_whole |= !is_delta && part.is_object();
        self.reply.content += part["content"].as_str().unwrap_or_default();
        self.add_reasoning(part);
        for call in part["tool_calls"].as_array().into_iter().flatten() {
            self.add_call(call, is_delta);
        }
        Ok(())
    }

    fn add_reasoning(&mut self, part: &Value) {
        let reasoning = &mut self.reply.reasoning;
        // StepFun may send the same text under both names, and one copy is enough.
        let names = ["reasoning", "reasoning_content"];
        if let Some((name, text)) = names.iter().find_map(|name| Some((name, filled(&part[name])?)))
            && let Value::String(sum) = reasoning.entry(*name).or_insert(json!(""))
        {
            sum.push_str(text);
        }
        if let Some(details) = part["reasoning_details"].as_array()
            && let Value::Array(sum) = reasoning.entry("reasoning_details").or_insert(json!([]))
        {
            details.iter().for_each(|fragment| add_detail(sum, fragment));
        }
    }

    fn add_call(&mut self, part: &Value, is_delta: bool) {
        let calls = &mut self.reply.tool_calls;
        let (index, id) = (part["index"].as_u64(), filled(&part["id"]));
        let name = filled(&part["function"]["name"]);
        let continues = |call: &ToolCall| match id {
            Some(id) if !call.id.is_empty() => id == call.id,
            _ => index.is_some() || name.is_none() || call.name.is_empty(),
        };
        let latest = self.positions.get(&index).copied();
        let position =
            latest.filter(|&at| is_delta && continues(&calls[at])).unwrap_or_else(|| {
                calls.push(ToolCall::default());
                calls.len() - 1
            });
        self.positions.insert(index, position);
        let call = &mut calls[position];
        if let Some(id) = id {
            id.clone_into(&mut call.id);
        }
        if let Some(name) = name {
            name.clone_into(&mut call.name);
        }
        let fields = part.as_object().into_iter().flatten();
        for (name, value) in fields.filter(|(name, _)| !CALL_FIELDS.contains(&name.as_str())) {
            call.extras.extend(present(value).map(|value| (name.clone(), value.clone())));
        }
        match &part["function"]["arguments"] {
            Value::Null => {}
            Value::String(text) => call.arguments += text,
            object => call.arguments += &object.to_string(),
        }
    }

    fn finish(mut self) -> Result<Reply, String> {
        if !self.has_choice {
            return Err("the reply is not a chat completion; check the base URL".to_owned());
        }
        if !self.is_whole {
            return Err("the stream ended before the reply was complete".to_owned());
        }
        // Each result is matched to its call by id.
        let mut seen = HashSet::new();
        for call in &mut self.reply.tool_calls {
            if call.id.is_empty() || !seen.insert(call.id.clone()) {
                call.id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
            }
        }
        Ok(self.reply)
    }
}

/// OpenRouter streams one block of reasoning in fragments, and its signature is for the whole.
fn add_detail(details: &mut Vec<Value>, fragment: &Value) {
    let continues = |last: &&mut Value| {
        ["type", "index"].iter().all(|key| last[key] == fragment[key])
            && ["reasoning.text", "reasoning.summary"].iter().any(|kind| last["type"] == *kind)
            && (filled(&last["signature"]).is_none() || filled(&fragment["text"]).is_none())
    };
    let Some(last) = details.last_mut().filter(continues) else {
        return details.push(fragment.clone());
    };
    for (key, value) in fragment.as_object().into_iter().flatten() {
        match (&mut last[key], value) {
            (Value::String(sum), Value::String(more)) if key == "text" || key == "summary" => {
                sum.push_str(more);
            }
            (known, _) if known.is_null() || filled(value).is_some() => *known = value.clone(),
            _ => {}
        }
    }
}

impl Tokens {
    pub(super) fn read(usage: &Value) -> Option<Self> {
        // No request is that large, and the cap keeps sums from overflowing.
        let count = |value: &Value| value.as_u64().map(|count| count.min(u32::MAX.into()));
        // No request is empty either, so zero is a server's placeholder.
        let input = count(&usage["prompt_tokens"]).filter(|&count| count > 0)?;
        let cached = count(&usage["prompt_tokens_details"]["cached_tokens"])
            .max(count(&usage["prompt_cache_hit_tokens"]))
            .max(count(&usage["cached_tokens"]));
        // Some servers count reasoning in the total alone.
        let rest = count(&usage["total_tokens"]).map(|total| total.saturating_sub(input));
        let output = count(&usage["completion_tokens"]).max(rest)?;
        Some(Self { input, cached: cached.unwrap_or(0).min(input), output })
    }
}
