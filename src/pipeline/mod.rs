//! The stages of `optimize` and `check`. Each takes values, and returns its outcome.

pub mod check;
mod context;
pub mod optimize;
mod prepare;
mod search;
mod validate;

pub use context::Context;
