//! What the stages of a run work with.

use tokio_util::sync::CancellationToken;

use crate::provider::Settings;
use crate::record::{EventKind, EventSink, Stage};
use crate::request::{Located, Request};
use crate::search::{Operator, Proposer};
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

impl Context<'_> {
    pub(super) fn begin(&self, stage: Stage) {
        self.recorder.emit(EventKind::StageStarted { stage });
    }
}
