//! Makes a Rust project faster and proves it.
//!
//! A proposer edits a copy of the project. The harness alone builds, checks, measures and decides.

pub mod failure;
pub mod job;
pub mod record;

pub mod process;

pub mod guard;

pub mod provider;
pub mod search;

pub mod github;
pub mod report;
