//! One adapter for each benchmark harness. Each says how to list and sample, and reads the answer.

mod divan;
mod gungraun;
mod libtest;
mod metrics;
mod pace;
mod pacer;
mod program;

pub use metrics::Metrics;
pub use pace::{Cost, Pace};

use crate::process::Finished;
use crate::record::Unit;

/// Code under test shares the harness's output, so a second result may be forged.
const MORE_THAN_ONCE: &str = "reported its result more than once";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Harness {
    /// criterion and its forks, with the pacer.
    Criterion,
    /// `#[bench]` or bencher, with the pacer.
    Paced,
    Divan,
    Gungraun,
    /// `#[bench]` with a compiler that the pacer does not suit.
    Libtest,
    /// Any other program. It is judged on this metric.
    Program {
        metric: String,
    },
}

/// The arguments and variables that drive a harness.
#[derive(Debug, Default)]
pub struct Invocation {
    pub arguments: Vec<String>,
    pub env: Vec<(&'static str, String)>,
}

impl Invocation {
    fn new<const N: usize>(arguments: [&str; N]) -> Self {
        Self { arguments: arguments.map(str::to_owned).into(), env: Vec::new() }
    }

    fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.env.push((name, value.into()));
        self
    }
}

/// What one process says of one benchmark.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub unit: Unit,
    /// The figure for one iteration, from the typical sample.
    pub typical: f64,
    /// The figure for one iteration, from the total.
    pub mean: f64,
    /// The seconds that the samples add up to. Zero if the figure is no time.
    pub claimed_seconds: f64,
    /// Known when calibrating a harness whose pace can be set.
    pub cost: Option<Cost>,
    /// Whether the true figure may be lower.
    pub is_a_bound: bool,
    /// What constraints may name.
    pub metrics: Metrics,
}

impl Harness {
    /// Recognises a bench target's harness by text that only it puts in an executable. Names of
    /// dependencies would not do, since they can be renamed and one package can use several.
    pub fn of_executable(executable: &[u8]) -> Self {
        let has = |marker: &str| {
            regex::bytes::Regex::new(&regex::escape(marker))
                .is_ok_and(|marker| marker.is_match(executable))
        };
        let markers = [
            ("step-engineer-lists-criterion", Self::Criterion),
            ("step-engineer-lists-", Self::Paced),
            ("DIVAN_SAMPLE_COUNT", Self::Divan),
            ("gungraun-runner", Self::Gungraun),
            ("RUST_TEST_THREADS", Self::Libtest),
        ];
        let known =
            markers.into_iter().find_map(|(marker, harness)| has(marker).then_some(harness));
        known.unwrap_or_else(|| Self::Program { metric: crate::job::ELAPSED_SECONDS.to_owned() })
    }

    /// How to list the benchmarks. A program is one benchmark and has no list.
    pub fn listing(&self) -> Option<Invocation> {
        match self {
            Self::Criterion | Self::Paced => Some(pacer::listing(*self == Self::Criterion)),
            Self::Divan => Some(divan::listing()),
            Self::Gungraun => Some(gungraun::listing()),
            Self::Libtest => Some(libtest::listing()),
            Self::Program { .. } => None,
        }
    }

    pub fn read_list(&self, stdout: &str) -> Vec<String> {
        match self {
            Self::Criterion | Self::Paced => pacer::read_list(stdout),
            Self::Divan | Self::Libtest | Self::Gungraun => stdout
                .lines()
                .filter_map(|line| line.strip_suffix(": benchmark"))
                .map(str::to_owned)
                .collect(),
            Self::Program { .. } => Vec::new(),
        }
    }

    /// How to sample benchmark `id`. With no pace, the harness finds one and reports its cost.
    pub fn sampling(&self, id: &str, pace: Option<Pace>) -> Invocation {
        match self {
            Self::Criterion | Self::Paced => pacer::sampling(*self == Self::Criterion, id, pace),
            Self::Divan => divan::sampling(id, pace),
            Self::Gungraun => gungraun::sampling(id),
            Self::Libtest => libtest::sampling(id),
            Self::Program { .. } => Invocation::default(),
        }
    }

    /// Reads a process that succeeded. The error says what is wrong with its figures.
    pub fn observe(&self, finished: &Finished, pace: Option<Pace>) -> Result<Observation, String> {
        let mut observation = match self {
            Self::Criterion | Self::Paced => pacer::observe(finished, pace),
            Self::Divan => divan::observe(finished, pace),
            Self::Gungraun => gungraun::observe(finished),
            Self::Libtest => libtest::observe(finished),
            Self::Program { metric } => return program::observe(finished, metric),
        }?;
        observation.metrics.add_printed(&finished.stdout)?;
        let is_finite = observation.typical.is_finite() && observation.mean.is_finite();
        if is_finite { Ok(observation) } else { Err("gave a figure that is not finite".to_owned()) }
    }
}

impl Observation {
    /// An observation of a harness that times iterations in nanoseconds.
    fn of_time(typical: f64, mean: f64, cpu_seconds: f64, peak_memory_bytes: u64) -> Self {
        // Less than a tenth of a cycle means that the compiler removed the loop, and only the clock is left.
        const FLOOR: f64 = 0.02;
        let metrics = Metrics::measured(mean / 1e9, cpu_seconds, peak_memory_bytes);
        Self {
            unit: Unit::Nanoseconds,
            typical: typical.max(FLOOR),
            mean: mean.max(FLOOR),
            metrics,
            ..Self::default()
        }
    }

    /// Whether the figure is a time.
    pub fn is_time(&self) -> bool {
        self.unit.seconds().is_some()
    }
}

/// The one line of `lines`.
fn only<T>(mut lines: impl Iterator<Item = T>) -> Result<T, String> {
    let first = lines.next().ok_or("reported no result")?;
    if lines.next().is_some() { Err(MORE_THAN_ONCE.to_owned()) } else { Ok(first) }
}
