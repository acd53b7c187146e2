//! Makes a Rust project faster and proves it.
//!
//! A proposer edits a copy of the project. The harness alone builds, checks, measures and decides.

pub mod failure;
pub mod job;
pub mod record;
pub mod text;
pub mod units;

pub mod process;
pub mod sandbox;
pub mod stats;
pub mod workspace;

pub mod cargo;
pub mod harness;
pub mod measure;

pub mod guard;

pub mod evaluate;

pub mod provider;
pub mod search;

pub mod github;
pub mod report;
pub mod store;

pub mod pipeline;
