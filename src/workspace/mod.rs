//! The user's source as immutable git trees in a private repository, and the worktrees that show them.

mod base;
mod blobs;
mod cache;
mod credentials;
mod git;
mod ignored;
mod inventory;
mod listing;
mod patch;
mod patching;
mod snapshot;
mod soundness;
mod source;
mod stand_in_git;
mod trees;
mod worktree;

pub use blobs::MAX_LOADED_BYTES;
pub use cache::{Cache, CacheSlot};
pub use credentials::{Credentials, MAX_CREDENTIAL_BYTES, is_credential};
pub use ignored::Ignored;
pub use listing::Selection;
pub use patch::read_patch;
pub use patching::{Drift, patched_files};
pub use snapshot::Snapshot;
pub use soundness::Soundness;
pub use source::{STATE_FOLDER, Source};
pub use trees::{Entry, Trees, Updates};
pub use worktree::Worktree;
