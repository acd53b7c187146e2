//! Run folders: an append-only event log for each run, and the artifacts that follow from it.

mod artifacts;
mod mailbox;
mod manifest;
mod migrate;
mod new_file;
mod recorder;
mod runs;

pub use artifacts::write_artifacts;
pub use mailbox::Mailbox;
pub use manifest::SourceManifest;
pub(crate) use new_file::write_new;
pub use recorder::{Observer, Recorder};
pub use runs::{RunStore, RunSummary};

const EVENTS: &str = "events.jsonl";
const RESULT: &str = "result.json";
const SUMMARY: &str = "status.json";
/// The saved best, whether or not it is accepted.
pub const BEST_PATCH: &str = "best-development.patch";
const MANIFEST: &str = "source-manifest.json";
