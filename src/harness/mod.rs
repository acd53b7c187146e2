//! One adapter for each benchmark harness. Each says how to list and run, and reads the answer.

mod gungraun;
mod metrics;
pub mod pacer;
mod printed;
mod program;
pub(crate) mod timed;

pub use metrics::Metrics;

use crate::process::Finished;
use crate::record::Unit;

pub const NO_RESULT: &str = "reported no result";
/// Code under test shares the harness's output, so a second result may be forged.
const MORE_THAN_ONCE: &str = "reported its result more than once";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Harness {
    /// criterion and its forks, with the pacer.
    Criterion,
    /// divan, with the pacer.
    Divan,
    /// `#[bench]` or bencher, with the pacer.
    Bencher,
    Gungraun,
    /// `#[bench]` with a compiler that the pacer does not suit.
    Libtest,
    /// Any other bench target. One run gives all its results, if it prints any that we can read.
    Printing,
    /// A job's `argv`. It is judged on this metric.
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
    fn new(arguments: &[&str]) -> Self {
        Self { arguments: arguments.iter().map(ToString::to_string).collect(), env: Vec::new() }
    }
}

/// What one whole process says of one benchmark.
#[derive(Clone, Debug)]
pub struct Observation {
    pub unit: Unit,
    pub value: f64,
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
            ("step-engineer-lists-divan", Self::Divan),
            ("step-engineer-lists-", Self::Bencher),
            ("gungraun-runner", Self::Gungraun),
            ("RUST_TEST_THREADS", Self::Libtest),
        ];
        let known = markers.into_iter().find(|(marker, _)| has(marker));
        known.map_or(Self::Printing, |(_, harness)| harness)
    }

    pub fn is_paced(&self) -> bool {
        matches!(self, Self::Criterion | Self::Divan | Self::Bencher)
    }

    /// For a paced harness. `pace` is the value of the pacer's variable.
    pub fn paced(&self, pace: &str) -> Invocation {
        let arguments: &[&str] = match self {
            Self::Criterion => &["--bench", "--noplot"],
            // By name, ids that differ only in an address would change places from one layout to the next.
            Self::Divan => {
                &["--bench", "--color=never", "--timer=os", "--sort=location", "--sample-size=1"]
            }
            _ => &["--bench"],
        };
        Invocation {
            env: vec![("STEP_ENGINEER_PACE", pace.to_owned())],
            ..Invocation::new(arguments)
        }
    }

    pub fn listing(&self) -> Invocation {
        match self {
            Self::Gungraun => Invocation::new(&["--bench", "--list"]),
            Self::Libtest => Invocation::new(&["--bench", "--list", "--format=terse"]),
            Self::Printing | Self::Program { .. } => self.once("", 1),
            _ => self.paced("list"),
        }
    }

    pub fn read_list(&self, stdout: &str) -> Vec<String> {
        match self {
            Self::Libtest | Self::Gungraun => {
                let ids = stdout.lines().filter_map(|line| line.strip_suffix(": benchmark"));
                ids.map(str::to_owned).collect()
            }
            Self::Printing => printed::read(stdout).into_iter().map(|(id, ..)| id).collect(),
            _ => pacer::read_list(stdout),
        }
    }

    /// A process that runs benchmark `id` and ends. A paced harness runs this many `iterations`.
    pub fn once(&self, id: &str, iterations: u64) -> Invocation {
        match self {
            Self::Gungraun => gungraun::sampling(id),
            Self::Libtest => Invocation::new(&["--bench", "--exact", id]),
            Self::Printing => Invocation::new(&["--bench"]),
            Self::Program { .. } => Invocation::default(),
            _ => self.paced(&format!("{};{}", pacer::find(None, id), pacer::run(iterations, 1))),
        }
    }

    /// Reads a process of a harness that is not paced. The error says what is wrong with its figures.
    pub fn observe(&self, finished: &Finished, id: &str) -> Result<Observation, String> {
        let (unit, value) = match self {
            Self::Program { metric } => return program::observe(finished, metric),
            Self::Gungraun => (Unit::Instructions, gungraun::instructions(&finished.stdout)?),
            _ => {
                let results = printed::read(&finished.stdout).into_iter();
                let (_, unit, value) = only(results.filter(|(name, ..)| name == id))?;
                (unit, value)
            }
        };
        let mut metrics = Metrics::of_process(finished);
        metrics.add_printed(&finished.stdout)?;
        Ok(Observation { unit, value, is_a_bound: false, metrics })
    }
}

/// The one line of `lines`.
fn only<T>(mut lines: impl Iterator<Item = T>) -> Result<T, String> {
    let first = lines.next().ok_or(NO_RESULT)?;
    if lines.next().is_some() { Err(MORE_THAN_ONCE.to_owned()) } else { Ok(first) }
}
