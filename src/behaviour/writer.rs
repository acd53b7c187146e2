//! How a model is asked for the probes that types cannot give.

use std::time::Instant;

use anyhow::Result;

use crate::checkout::Library;
use crate::record::ChangedFunction;

/// All of it describes the baseline.
pub struct Commission<'a> {
    pub library: &'a Library,
    /// The functions to reach.
    pub wanted: &'a [ChangedFunction],
    pub deadline: Option<Instant>,
}

/// What came of trying some probes on the baseline.
pub struct Review {
    /// In words for the model.
    pub account: String,
    pub is_complete: bool,
}

pub trait ProbeWriter: Sync {
    /// Hands drafts to `review`, which keeps the best, until one is complete or it gives up.
    fn write(
        &self,
        commission: &Commission,
        review: &mut dyn FnMut(&str) -> Result<Review>,
    ) -> Result<()>;
}
