//! Runs one command under limits and leaves no process behind.

mod runtime;

pub use runtime::block_on;
