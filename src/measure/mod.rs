//! Tells whether a candidate's benchmarks are faster, as a long run on a quiet machine would.
//!
//! Three things mislead a short comparison. The machine's speed drifts, so the two sides stay alive
//! and take turns of a few milliseconds. A new process has cold caches and never meets rare work, so
//! one pair of processes first *surveys* each benchmark until it has settled. And an accident of code
//! layout can be worth more than the change, so the verdict comes from many further pairs, each in
//! other layouts. Those run only as *deep* as the survey found that they must, which for most
//! benchmarks is 4 ms.
//!
//! All of this is pure: what it knows of the machine comes through a [`Machine`].

mod batch;
mod depth;
mod leftovers;
mod looks;
mod machine;
mod member;
mod schedule;
mod series;
mod survey;
mod trace;
mod window;

pub use machine::{Arrival, Failed, LAYOUTS_PER_BLOCK, Machine, Nature, Sample};
pub use schedule::{Comparison, Outcome, Plan, Purpose, compare};
