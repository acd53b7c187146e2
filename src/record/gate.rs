//! The points at which a run waits for a person or a parent agent.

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
#[serde(rename_all = "snake_case")]
pub enum PromptKind {
    /// The model has a question.
    FreeText,
    /// A patch passed final validation, and waits for review.
    ArtifactBacked,
    /// The search has stalled.
    FeedbackLoopDecision,
}

impl PromptKind {
    /// The stage that waits.
    pub fn stage(self) -> Stage {
        match self {
            Self::ArtifactBacked => Stage::Review,
            Self::FreeText | Self::FeedbackLoopDecision => Stage::Search,
        }
    }
}

/// The reply to a [`Prompt`] of the same kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Answer {
    FreeText { text: String },
    ArtifactBacked { decision: ReviewDecision, text: Option<String> },
    FeedbackLoopDecision { decision: LoopDecision, reason: Option<String> },
}

impl Answer {
    pub fn kind(&self) -> PromptKind {
        match self {
            Self::FreeText { .. } => PromptKind::FreeText,
            Self::ArtifactBacked { .. } => PromptKind::ArtifactBacked,
            Self::FeedbackLoopDecision { .. } => PromptKind::FeedbackLoopDecision,
        }
    }

    /// The operator's own words.
    pub fn words(&self) -> Option<&str> {
        match self {
            Self::FreeText { text } => Some(text),
            Self::ArtifactBacked { text, .. } => text.as_deref(),
            Self::FeedbackLoopDecision { reason, .. } => reason.as_deref(),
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
pub enum LoopDecision {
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
