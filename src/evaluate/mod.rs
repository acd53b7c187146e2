//! From a candidate to a verdict. There is no other road to one.

mod audit;
mod checks;
mod compare;
mod coverage;
mod evaluator;
mod inputs;
mod program;
mod sampler;
mod screen;
mod suite;
mod test_log;
mod validate;
mod workbench;

pub use evaluator::{Evaluator, Setup};
pub use program::Program;
pub use suite::Suite;
pub use workbench::Workbench;
