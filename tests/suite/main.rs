//! Tests through the real binary, git, cargo and sandbox.

mod github;

mod cheats;
mod sandbox;

mod provider;
mod search;

mod agents;
