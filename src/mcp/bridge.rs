//! The tool table for a program that runs a model's tool loop itself.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Tool, table};
use crate::service::{JobService, Refusal};

/// The API whose shapes a tool loop speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolFormat {
    /// OpenAI's Responses API.
    Responses,
    /// Chat Completions, from OpenAI, xAI, StepFun and others.
    ChatCompletions,
    /// Anthropic's Messages API.
    Claude,
}

/// The tools, bound to a service. Calls run in this process.
#[derive(Clone)]
pub struct ToolBridge {
    service: JobService,
    tools: Arc<Vec<Tool>>,
}

impl ToolBridge {
    /// With every built-in tool.
    pub fn new(service: JobService) -> Self {
        Self { service, tools: Arc::new(table::tools()) }
    }

    /// Adds `tool`, in place of any that has its name.
    pub fn with_tool(self, tool: Tool) -> Self {
        let mut bridge = self.retain(|other| other.name != tool.name);
        Arc::make_mut(&mut bridge.tools).push(tool);
        bridge
    }

    /// Offers only the tools for which `keep` holds.
    pub fn retain(mut self, keep: impl Fn(&Tool) -> bool) -> Self {
        Arc::make_mut(&mut self.tools).retain(keep);
        self
    }

    pub fn service(&self) -> &JobService {
        &self.service
    }

    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    pub(super) fn tool(&self, name: &str) -> Result<&Tool, Refusal> {
        let found = self.tools.iter().find(|tool| tool.name == name);
        found.ok_or_else(|| Refusal::not_found(format!("there is no tool `{name}`")))
    }

    /// The `tools` of a request.
    pub fn definitions(&self, format: ToolFormat) -> Vec<Value> {
        let define = |tool: &Tool| {
            let (name, description, schema) = (tool.name, tool.description, &*tool.input_schema);
            match format {
                // Strict mode, this API's default, allows no optional argument.
                ToolFormat::Responses => json!({
                    "type": "function", "name": name, "description": description, "parameters": schema, "strict": false
                }),
                ToolFormat::ChatCompletions => json!({
                    "type": "function",
                    "function": { "name": name, "description": description, "parameters": schema }
                }),
                ToolFormat::Claude => {
                    json!({ "name": name, "description": description, "input_schema": schema })
                }
            }
        };
        self.tools.iter().map(define).collect()
    }

    pub async fn call(&self, name: &str, arguments: Value) -> Result<Value, Refusal> {
        self.tool(name)?.call(self.service.clone(), arguments).await
    }

    /// Runs one call as the API gave it, and gives the item to send back. A refusal is such an item too.
    ///
    /// `call` is a `function_call` item, an entry of `tool_calls`, or a `tool_use` block.
    pub async fn dispatch(&self, format: ToolFormat, call: &Value) -> Value {
        let function = if format == ToolFormat::ChatCompletions { &call["function"] } else { call };
        let arguments = match (format, function["arguments"].as_str().map(str::trim)) {
            (ToolFormat::Claude, _) => Ok(call["input"].clone()),
            (_, None | Some("")) => Ok(json!({})),
            (_, Some(text)) => serde_json::from_str(text),
        };
        let outcome = match arguments {
            Ok(arguments) => {
                self.call(function["name"].as_str().unwrap_or_default(), arguments).await
            }
            Err(error) => Err(Refusal::invalid(format!("the arguments are not JSON: {error}"))),
        };
        let is_error = outcome.is_err();
        let text = outcome.unwrap_or_else(|refusal| refusal.to_json()).to_string();
        match format {
            ToolFormat::Responses => {
                json!({ "type": "function_call_output", "call_id": call["call_id"], "output": text })
            }
            ToolFormat::ChatCompletions => {
                json!({ "role": "tool", "tool_call_id": call["id"], "content": text })
            }
            ToolFormat::Claude => {
                json!({ "type": "tool_result", "tool_use_id": call["id"], "content": text, "is_error": is_error })
            }
        }
    }
}
