//! Pauses: the points at which a run waits for a person or a parent agent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Stage;

/// What a run asks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Prompt {
    /// Unique in the run, so that a late answer cannot meet a later prompt.
    pub id: String,
    pub kind: PromptKind,
    /// For `free_text`, these are the model's words.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PromptKind {
    /// The model has a question.
    #[serde(rename = "free_text")]
    Question,
    /// A patch passed final validation, and waits for review.
    #[serde(rename = "artifact_backed")]
    Review,
    /// The search has stalled.
    #[serde(rename = "feedback_loop_decision")]
    Stall,
}

impl PromptKind {
    /// The stage that waits.
    pub fn stage(self) -> Stage {
        match self {
            Self::Review => Stage::Review,
            Self::Question | Self::Stall => Stage::Search,
        }
    }
}

/// The reply to a [`Prompt`] of the same kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind")]
pub enum Answer {
    #[serde(rename = "free_text")]
    Question { text: String },
    #[serde(rename = "artifact_backed")]
    Review { decision: ReviewDecision, text: Option<String> },
    #[serde(rename = "feedback_loop_decision")]
    Stall { decision: StallDecision, reason: Option<String> },
}

impl Answer {
    pub fn kind(&self) -> PromptKind {
        match self {
            Self::Question { .. } => PromptKind::Question,
            Self::Review { .. } => PromptKind::Review,
            Self::Stall { .. } => PromptKind::Stall,
        }
    }

    /// The operator's own words.
    pub fn words(&self) -> Option<&str> {
        match self {
            Self::Question { text } => Some(text),
            Self::Review { text, .. } => text.as_deref(),
            Self::Stall { reason, .. } => reason.as_deref(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReviewDecision {
    Accept,
    Reject,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StallDecision {
    /// Allow another `max_no_improvement` evaluations.
    Extend,
    /// Go on to final validation of the saved best.
    Continue,
    /// End the run with no patch.
    Abandon,
}

/// A prompt, and what came of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Exchange {
    pub prompt: Prompt,
    pub answer: Answer,
}
