//! What the binary does beside running a pipeline.

mod apply;
mod doctor;
mod init;
mod merge;

pub use apply::apply;
pub use doctor::test_sandbox;
pub use init::starter_job;
pub use merge::merge;
