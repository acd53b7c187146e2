//! The stages of `optimize`, `check` and `verify`. Each takes values, and returns its outcome.

pub mod check;
mod context;
pub mod optimize;
mod prepare;
mod search;
mod series;
mod validate;
pub mod verify;

pub use context::Context;
