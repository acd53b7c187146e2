//! The messages so far, and an upper bound on their tokens.
//!
//! Messages are only appended, so that the provider's prefix cache holds, until a compaction.

use serde_json::Value;

use crate::provider::Message;

/// Room for the words that a server's chat template puts around the tools.
const TEMPLATE_TOKENS: u64 = 512;
/// Room for the markers that it puts around each message.
const FRAME_BYTES: usize = 16;
/// The system message and the opening.
const HEAD: usize = 2;

pub(super) struct Conversation {
    opening: String,
    messages: Vec<Message>,
    pub tools: Value,
    /// Where the latest turn starts in `messages`.
    last_turn: usize,
    /// The provider's last count, plus the most that later messages can add. No token is shorter
    /// than a byte.
    bound: u64,
}

fn bytes(messages: &[Message]) -> usize {
    messages.iter().map(|message| message.bytes() + FRAME_BYTES).sum()
}

impl Conversation {
    pub fn new(system: &str, opening: String, tools: Value) -> Self {
        let messages = vec![Message::system(system), Message::user(&opening)];
        let mut conversation = Self { opening, messages, tools, last_turn: HEAD, bound: 0 };
        conversation.bound = conversation.bound_from_bytes();
        conversation
    }

    fn bound_from_bytes(&self) -> u64 {
        (bytes(&self.messages) + self.tools.to_string().len()) as u64 + TEMPLATE_TOKENS
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn is_unanswered(&self) -> bool {
        self.messages.len() == HEAD
    }

    /// The most input tokens that the next request can take.
    pub fn most_tokens(&self) -> u64 {
        self.bound
    }

    /// Takes the provider's count for the messages as they stand.
    pub fn counted(&mut self, input_tokens: u64) {
        self.bound = input_tokens;
    }

    /// Adds the model's message and the answers to it.
    pub fn add_turn(&mut self, turn: Vec<Message>) {
        self.last_turn = self.messages.len();
        self.bound += bytes(&turn) as u64;
        self.messages.extend(turn);
    }

    /// The size of the turns that a compaction would drop.
    pub fn older_bytes(&self) -> usize {
        bytes(&self.messages[HEAD..self.last_turn])
    }

    /// Replaces every turn but the latest with `recap`. It joins the opening, because some chat
    /// templates refuse two user messages in a row.
    pub fn compact(&mut self, recap: &str) {
        self.messages.drain(HEAD..self.last_turn);
        self.messages[HEAD - 1] = Message::user(&format!("{}\n\n{recap}", self.opening));
        self.last_turn = HEAD;
        self.bound = self.bound_from_bytes().min(self.bound + recap.len() as u64);
    }
}
