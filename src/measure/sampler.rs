//! What the schedule needs from a benchmark.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;

pub use crate::record::Side;

/// The layouts of a block share one order of functions, each moved 16 bytes past the last. So
/// within a block every function meets every alignment in a 64-byte cache line.
pub const LAYOUTS_PER_BLOCK: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// Milliseconds, and the typical sample of them.
    Slice,
    /// At least a hundred iterations in a row, and their total.
    Long,
}

/// One process to run.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
    pub side: Side,
    pub layout: usize,
    pub length: Length,
    /// Bytes to add to the environment, which moves the stack.
    pub padding: usize,
}

/// What one process gave.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub value: f64,
    /// The seconds that the benchmark says that it spent in timed code. Zero if it says nothing.
    pub claimed_seconds: f64,
    /// The whole process, by the parent's clock.
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
}

/// What kind of figure a sampler gives.
#[derive(Clone, Copy, Debug)]
pub struct Nature {
    /// A time is positive, and noisy in proportion to its size. Another metric may be any number.
    pub is_time: bool,
    pub varies_layout: bool,
    /// Whether code that the change can move is being timed.
    pub is_native: bool,
    pub has_long_runs: bool,
}

pub trait Sampler {
    fn nature(&self) -> Nature;

    /// Makes these layouts ready on both sides.
    fn prepare(&mut self, layouts: Range<usize>) -> Result<()>;

    fn sample(&mut self, draw: Draw) -> Result<Reading>;

    /// The time that this comparison has taken so far.
    fn elapsed(&self) -> Duration;
}
