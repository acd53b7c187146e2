//! Tests through the real binary, git, cargo and sandbox.

pub mod support;

mod fake_machine;
mod gate;
mod limits;

mod github;

mod behaviour;
mod cheats;
mod sandbox;

mod provider;
mod search;

mod agents;

mod selection;
