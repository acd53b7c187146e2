//! What was asked: the job's schema, and the files that it is read from.

mod rule;
mod spec;

pub use rule::Rule;
pub use spec::*;
