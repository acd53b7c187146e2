//! From a candidate to a verdict. There is no other road to one.
//!
//! A [`Baseline`] is built and checked once, to one [`Standard`], and never changes. A candidate is
//! then screened, checked, probed, built and measured against it. Each of those returns the part of the
//! evidence that it found, and the first that rejects the candidate ends the evaluation.
//!
//! The withheld files get a second baseline, the [`Holdout`], so final validation takes the same
//! road twice.

mod added_tests;
mod audit;
mod baseline;
mod behaviour;
mod blame;
mod candidate;
mod checks;
mod command;
mod compare;
mod constraints;
mod coverage;
mod doubts;
mod edited;
mod evidence;
mod folding;
mod gate_check;
mod hindrance;
mod holdout;
mod inputs;
mod other_inputs;
mod paced_process;
mod pairing;
mod process_pair;
mod program;
mod readiness;
mod returned;
mod runner;
mod screen;
mod standard;
mod suite;
mod test_log;
pub mod trial;
mod unmeasured;
mod validate;
mod variant;

pub use audit::audit_candidate;
pub use baseline::Baseline;
pub use candidate::{evaluate_change, evaluate_proposal, measure_one};
pub use checks::compile_checks;
pub use edited::may_edit_benchmarks;
pub use holdout::Holdout;
pub use program::Program;
pub use readiness::{require_hidden_holdout, warn_of_unchecked_code};
pub use runner::Runner;
pub use standard::{Gate, Standard};
pub use suite::{NoBenchmarks, Suite, require_targets};
pub use unmeasured::require_measured;
pub use validate::validate;
