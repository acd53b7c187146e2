//! What the schedule needs from the two sides of one bench target.

use anyhow::Result;

use crate::record::{Side, Sides};

/// The layouts of a block share one order of functions, each moved 16 bytes past the last. So
/// within a block every function meets every alignment in a 64-byte cache line.
pub const LAYOUTS_PER_BLOCK: usize = 4;

/// A benchmark's process failed, or its figures cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failed {
    pub side: Side,
    pub message: String,
}

/// What kind of figures a machine gives.
#[derive(Clone, Copy, Debug)]
pub struct Nature {
    /// A cost is positive, and noisy in proportion to its size. Another metric may be any number.
    pub is_cost: bool,
    /// Whether we choose how long it runs. If not, a sample is one figure that the harness came to by itself.
    pub can_settle: bool,
    /// The most iterations in one sample.
    pub max_iterations: u64,
    pub varies_layout: bool,
    /// Whether the change may have moved the code that is timed.
    pub is_native: bool,
}

/// How a process came to a benchmark's loop.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrival {
    /// Since the last benchmark that it ran. Every process that goes further pays this.
    pub passing_seconds: f64,
    /// The benchmark's own, which only a process that runs it pays.
    pub set_up_seconds: f64,
    /// It is told the number of iterations, and may do other work for each sample.
    pub loops_by_itself: bool,
}

/// Some iterations in a row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub iterations: f64,
    /// The harness's figure, for all of them.
    pub value: f64,
    /// `value` in seconds, if it is a time that the process itself reports.
    pub claimed_seconds: f64,
    /// How long it took, timed or not, without what other processes took from it.
    pub seconds: f64,
    /// The same, by the parent's clock.
    pub seen_seconds: f64,
    pub cpu_seconds: f64,
    /// What the process's other threads used while it waited for this turn.
    pub idle_cpu_seconds: f64,
    pub was_held_up: bool,
    pub is_threaded: bool,
    /// The processor core on which it ended, if the system says.
    pub core: Option<usize>,
    /// The process's totals so far.
    pub peak_bytes: f64,
    pub faults: f64,
}

impl Sample {
    /// The figure for one iteration.
    pub fn rate(&self) -> f64 {
        self.value / self.iterations
    }
}

/// One process for each side, at a time. A benchmark that fails gives a [`Failed`].
pub trait Machine {
    fn nature(&self) -> Nature;

    /// Makes these layouts ready on both sides.
    fn prepare(&mut self, layouts: &[usize]) -> Result<()>;

    /// Starts both processes anew. `padding` bytes in their environment move the stack and the heap.
    fn start(&mut self, layout: usize, padding: usize) -> Result<()>;

    /// Brings both to this benchmark, which comes after those that they have run.
    fn enter(&mut self, benchmark: usize) -> Result<Sides<Arrival>>;

    fn run(&mut self, side: Side, iterations: u64, samples: usize) -> Result<Vec<Sample>>;

    /// Ends both processes.
    fn stop(&mut self) -> Result<()>;

    /// The seconds since some fixed moment.
    fn now(&self) -> f64;
}
