//! What a search spent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Running totals over a whole run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub model_turns: u32,
    pub tool_calls: u32,
    pub input_tokens: u64,
    /// The part of `input_tokens` that the provider served from its cache.
    pub cached_tokens: u64,
    pub output_tokens: u64,
    pub total_tokens: u64,
    /// Null when the model's price is unknown.
    pub estimated_cost_usd: Option<f64>,
    /// A request may have been billed without reporting its usage.
    pub usage_uncertain: bool,
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            model_turns: 0,
            tool_calls: 0,
            input_tokens: 0,
            cached_tokens: 0,
            output_tokens: 0,
            total_tokens: 0,
            estimated_cost_usd: Some(0.0),
            usage_uncertain: false,
        }
    }
}
