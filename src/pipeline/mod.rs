//! The stages of `optimize` and `check`.

pub mod check;
mod context;
mod lab;
pub mod optimize;

pub use context::Context;
