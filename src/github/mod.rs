//! A run on GitHub: the pull request comment, the job's own page, and the workflows.

pub mod actions;
mod api;
mod artifact;
mod comment;
mod event;
mod suggestions;
mod workflows;

pub use api::Api;
pub use artifact::read_result;
pub use comment::{Delivery, Destination, post};
pub use event::Trigger;
pub use workflows::workflow_files;
