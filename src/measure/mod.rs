//! The paired schedule. It is pure: all that it knows of the machine comes through a [`Sampler`].

mod long_run;
mod sampler;
mod schedule;
mod series;

#[cfg(test)]
mod tests;

pub use sampler::{Draw, LAYOUTS_PER_BLOCK, Length, Nature, Reading, Sampler, Side};
pub use schedule::{Comparison, Plan, compare};
