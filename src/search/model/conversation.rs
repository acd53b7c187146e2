//! The messages so far, and an upper bound on their tokens.
//!
//! Messages are only appended, so that the provider's prefix cache holds, until a compaction.

use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::job::ReasoningEffort;
use crate::note::Note;
use crate::process::block_on;
use crate::provider::{Client, Completion, Message, Reply, RequestError, Tokens};
use crate::record::StopReason;
use crate::search::Account;

/// Room for the words that a server's chat template puts around the tools.
const TEMPLATE_TOKENS: u64 = 512;
/// Room for the markers that it puts around each message.
const FRAME_BYTES: usize = 16;
/// The system message and the opening.
const HEAD: usize = 2;
/// A request that was lost is sent again after each. Every try is charged.
const WAITS_AFTER_A_LOSS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];
/// Code takes three or four, so a server that counts fewer tokens than this allows has dropped some.
const MAX_BYTES_PER_TOKEN: u64 = 8;

/// The way to the model, and what pays for it.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub client: &'a Client,
    pub account: &'a Account<'a>,
    pub cancel: &'a CancellationToken,
}

pub(super) struct Conversation {
    opening: String,
    messages: Vec<Message>,
    tools: Value,
    /// Where the latest turn starts in `messages`.
    last_turn: usize,
    /// The provider's last count, plus the most that later messages can add. No token is shorter
    /// than a byte.
    bound: u64,
    was_answered: bool,
}

fn bytes(messages: &[Message]) -> usize {
    messages.iter().map(|message| message.bytes() + FRAME_BYTES).sum()
}

impl Conversation {
    pub fn new(system: &str, opening: String, tools: Value) -> Self {
        let messages = vec![Message::system(system), Message::user(&opening)];
        let mut conversation =
            Self { opening, messages, tools, last_turn: HEAD, bound: 0, was_answered: false };
        conversation.bound = conversation.bound_from_bytes();
        conversation
    }

    fn bound_from_bytes(&self) -> u64 {
        (bytes(&self.messages) + self.tools.to_string().len()) as u64 + TEMPLATE_TOKENS
    }

    pub fn is_unanswered(&self) -> bool {
        !self.was_answered
    }

    /// Sends the messages as they stand. The outer error is the limit that leaves no room for that.
    pub fn ask(
        &mut self,
        line: Line,
        effort: ReasoningEffort,
        deadline: Option<Instant>,
    ) -> Result<Result<Reply, RequestError>, StopReason> {
        for wait in WAITS_AFTER_A_LOSS {
            match self.ask_once(line, effort, deadline)? {
                Err(error) if error.is_passing => {
                    line.account.events.status("Retrying", &error.to_string());
                    block_on(line.cancel.run_until_cancelled(async { sleep(wait).await }));
                }
                outcome => return Ok(outcome),
            }
        }
        self.ask_once(line, effort, deadline)
    }

    fn ask_once(
        &mut self,
        Line { client, account, cancel }: Line,
        effort: ReasoningEffort,
        deadline: Option<Instant>,
    ) -> Result<Result<Reply, RequestError>, StopReason> {
        let (endpoint, budget) = (client.endpoint(), account.budget);
        let window_share = endpoint.context_tokens.map_or(u64::MAX, |tokens| (tokens / 4).max(1));
        let output = budget.max_output_tokens_per_turn.min(window_share);
        let reservation = account.reserve(self.bound, output, endpoint.price)?;
        let most = reservation.most;
        let patience = Instant::now() + Duration::from_secs_f64(budget.max_request_seconds);
        let request = Completion {
            messages: &self.messages,
            tools: &self.tools,
            max_output_tokens: most.output,
            effort,
            deadline: deadline.map_or(patience, |deadline| deadline.min(patience)),
        };
        let outcome = client.complete(&request, cancel);
        match &outcome {
            Ok(reply) => {
                let written =
                    Message::assistant(&reply.content, &reply.tool_calls, reply.reasoning.clone());
                let guess = Tokens { output: most.output.min(written.bytes() as u64), ..most };
                let used = reply.tokens.unwrap_or(guess);
                account.settle(reservation, used, reply.cost_usd, reply.tokens.is_none());
                if reply.lost_its_effort {
                    Note::EffortRefused.tell(account.events);
                }
                let sent = self.bound_from_bytes();
                if self.is_unanswered() && used.input * MAX_BYTES_PER_TOKEN < sent {
                    Note::InputCut { sent, tokens: used.input }.tell(account.events);
                }
                (self.bound, self.was_answered) = (used.input, true);
            }
            Err(error) => {
                let used = if error.maybe_billed { most } else { Tokens::default() };
                account.settle(reservation, used, None, error.maybe_billed);
            }
        }
        Ok(outcome)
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

    /// Replaces every turn with `recap` and the latest answers. A provider may sign its reasoning
    /// together with all that came before, so no turn can stay. The recap joins the opening, because
    /// some chat templates refuse two user messages in a row.
    pub fn compact(&mut self, recap: &str) {
        let answers = self.messages[self.last_turn + 1..].iter().map(Message::text);
        let answers = Vec::from_iter(answers).join("\n\n");
        let opening =
            format!("{}\n\n{recap}\n\n# Answers to your latest reply\n{answers}", self.opening);
        self.messages.truncate(HEAD - 1);
        self.messages.push(Message::user(&opening));
        self.last_turn = HEAD;
        self.bound = self.bound_from_bytes().min(self.bound + recap.len() as u64);
    }
}
