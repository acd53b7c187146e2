//! What was asked: the job's schema, and the files that it is read from.

mod file;
mod globs;
pub(crate) mod paths;
mod rule;
mod spec;
mod validate;

pub use file::{JobFile, MAX_JOB_BYTES};
pub use globs::{Globs, expand_home};
pub use rule::Rule;
pub use spec::*;
pub(crate) use validate::DAY;
pub use validate::Problem;
