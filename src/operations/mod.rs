//! What the binary does beside running a pipeline.

mod apply;
mod benchmarks;
mod doctor;
mod init;
mod live;
mod merge;

pub use apply::apply;
pub use benchmarks::starter_benchmarks;
pub use doctor::test_sandbox;
pub use init::starter_job;
pub use live::test_model;
pub use merge::merge;
