//! One session's loop: ask the model, run its calls, and recover from replies that have none.

use serde_json::Map;

use super::conversation::{Conversation, Line};
use super::tools::{self, Toolbox};
use super::{ModelProposer, prompts};
use crate::job::ReasoningEffort;
use crate::note::Note;
use crate::provider::{Finish, Message, Reply};
use crate::record::StopReason;
use crate::search::{Halt, Session};
use crate::text::shorten;

/// How many useless replies in a row get a nudge. The next one ends the session.
const MAX_NUDGES: u32 = 2;

pub(super) struct Dialogue<'s, 'a> {
    proposer: &'s ModelProposer,
    toolbox: Toolbox<'s, 'a>,
    conversation: Conversation,
    effort: ReasoningEffort,
    nudges: u32,
}

impl<'s, 'a> Dialogue<'s, 'a> {
    pub fn open(proposer: &'s ModelProposer, session: &'s mut Session<'a>) -> Result<Self, Halt> {
        session.check_time()?;
        let effort = session.search().job.reasoning_effort;
        let tokens = session.shared.ledger.account.token_limit(proposer.client.endpoint().price);
        let mut toolbox = Toolbox::new(session);
        // Every turn pays for the opening again, so a small budget gets a small one.
        let opening =
            prompts::opening(&mut toolbox, proposer.source_bytes.min(tokens as usize / 8))?;
        let conversation = Conversation::new(prompts::SYSTEM, opening, toolbox.definitions());
        Ok(Self { proposer, toolbox, conversation, effort, nudges: 0 })
    }

    pub fn run(mut self) -> Result<StopReason, Halt> {
        let reason = loop {
            match self.ask().and_then(|reply| self.answer(reply)) {
                Ok(()) => {}
                Err(Halt::Stop(reason)) => break reason,
                Err(error) => return Err(error),
            }
        };
        // The last edit is paid for, and only a measurement can make it count.
        let Toolbox { session, draft, .. } = self.toolbox;
        if !draft.edits.is_empty() {
            session.measure_if_time_allows(&draft.edits, "")?;
        }
        Ok(reason)
    }

    fn ask(&mut self) -> Result<Reply, Halt> {
        let session = &*self.toolbox.session;
        session.check_time()?;
        if self.conversation.older_bytes() > self.proposer.history_bytes {
            self.conversation.compact(&prompts::recap(&self.toolbox, self.proposer.history_bytes)?);
        }
        let (client, shared) = (&self.proposer.client, session.shared);
        let line = Line { client, account: shared.ledger.account, cancel: &shared.cancel };
        let error = match self.conversation.ask(line, self.effort, Some(session.deadline()))? {
            Ok(reply) => return Ok(reply),
            Err(error) => error.to_string(),
        };
        session.check_time()?;
        Note::RequestFailed(error.clone()).tell(session.search().events);
        if self.conversation.is_unanswered() {
            self.toolbox.session.unanswered = Some(error);
        }
        Err(StopReason::ProviderError.into())
    }

    fn answer(&mut self, mut reply: Reply) -> Result<(), Halt> {
        let was_cut = reply.finish == Finish::OutputLimit;
        if reply.finish == Finish::ContentFilter {
            Note::ReplyFiltered.tell(self.toolbox.session.search().events);
            return Err(StopReason::ProviderError.into());
        }
        if was_cut {
            reply
                .tool_calls
                .pop_if(|call| call.arguments.is_empty() || call.parse_arguments().is_err());
            if self.proposer.client.endpoint().is_step_model()
                || self.effort == ReasoningEffort::High
            {
                self.effort = ReasoningEffort::Low;
            }
        }
        let calls = &reply.tool_calls;
        let mut results = self.toolbox.run(calls)?;
        self.nudges = if calls.iter().any(tools::is_well_formed) { 0 } else { self.nudges + 1 };
        if self.nudges > MAX_NUDGES {
            return Err(
                if was_cut { StopReason::OutputLimit } else { StopReason::NoToolCalls }.into()
            );
        }

        let nudge = match (was_cut, calls.is_empty()) {
            (true, _) => prompts::CUT_OFF,
            (false, true) if reply.is_garbled => prompts::GARBLED,
            (false, true) => prompts::NO_TOOL_CALL,
            (false, false) => "",
        };
        let footer = format!("{nudge}{}", prompts::budget_left(self.toolbox.session));
        let turn = match results.last_mut() {
            Some(last) => {
                *last += &format!("\n\n{footer}");
                let answers =
                    calls.iter().zip(&results).map(|(call, text)| Message::tool(call, text));
                let message = Message::assistant(&reply.content, calls, reply.reasoning);
                [message].into_iter().chain(answers).collect()
            }
            // A reply that led nowhere would be paid for again on every later turn.
            None => {
                let text =
                    if reply.content.trim().is_empty() { "(no answer)" } else { &reply.content };
                vec![
                    Message::assistant(&shorten(text, 2048), &[], Map::new()),
                    Message::user(&footer),
                ]
            }
        };
        self.conversation.add_turn(turn);
        Ok(())
    }
}
