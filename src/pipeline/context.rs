//! What the stages of a run work with.

use tokio_util::sync::CancellationToken;

use crate::provider::{Client, Settings};
use crate::record::{EventKind, EventSink, Stage};
use crate::request::{Located, Request};
use crate::search::{Account, Operator, Proposer};
use crate::store::Recorder;
use crate::workspace::CacheSlot;

pub struct Context<'a> {
    pub request: &'a Request,
    pub located: &'a Located,
    pub settings: &'a Settings,
    pub recorder: &'a Recorder,
    pub slot: &'a CacheSlot,
    pub cancel: &'a CancellationToken,
    pub operator: Option<&'a dyn Operator>,
    /// Takes the place of the one that the request and the settings call for.
    pub proposer: Option<&'a dyn Proposer>,
}

impl<'a> Context<'a> {
    /// What every conversation of the run is charged to.
    pub(super) fn account(&self) -> Account<'a> {
        Account::new(&self.located.job.budget, self.recorder, self.request.briefing.spent)
    }

    /// `None` without a model, and where something else takes its place.
    pub(super) fn client(&self) -> anyhow::Result<Option<Client>> {
        let is_models = !self.request.offline_demo && self.proposer.is_none();
        self.settings.endpoint().filter(|_| is_models).map(Client::new).transpose()
    }

    pub(super) fn begin(&self, stage: Stage) {
        self.recorder.emit(EventKind::StageStarted { stage });
    }
}
