//! The proposer that asks a model.

mod browse;
mod conversation;
mod dialogue;
mod errand;
mod hot_spots;
mod prompts;
mod sources;
mod tools;

use anyhow::Result;

use super::{Halt, Proposer, Session};
use crate::note::Note;
use crate::provider::{Client, Endpoint};
use crate::record::StopReason;
pub use browse::{Shelf, excerpt};
pub use conversation::Line;
use dialogue::Dialogue;
pub use errand::{Errand, Reception, Submission};
pub use hot_spots::LEAST_SHARE;
pub use prompts::render;

/// Lets a model read, edit and evaluate through tools, until it finishes or a limit is reached.
pub struct ModelProposer {
    client: Client,
    /// The most source code that the first request carries.
    pub source_bytes: usize,
    /// The size past which older turns are replaced by a recap.
    pub history_bytes: usize,
}

impl ModelProposer {
    pub fn new(endpoint: &Endpoint) -> Result<Self> {
        // A token is three or four bytes of code, so each part takes under a third of the window.
        let fit = |bytes: u64| bytes.min(endpoint.context_tokens.unwrap_or(u64::MAX)) as usize;
        Ok(Self {
            client: Client::new(endpoint)?,
            source_bytes: fit(64 << 10),
            history_bytes: fit(160 << 10),
        })
    }
}

impl Proposer for ModelProposer {
    fn name(&self) -> String {
        self.client.endpoint().label()
    }

    fn varies(&self) -> bool {
        true
    }

    fn propose(&self, session: &mut Session) -> Result<StopReason, Halt> {
        if self.client.endpoint().price.is_none() && session.number == 0 {
            Note::UnknownPrice.tell(session.search().events);
        }
        Dialogue::open(self, session)?.run()
    }
}
