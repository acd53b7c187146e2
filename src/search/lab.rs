//! What a search needs from the harness.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

use anyhow::Result;

use crate::record::{BaselineFigure, Evaluation};

/// A candidate: the whole contents of each file that differs from the baseline. Paths are relative
/// to the job's folder, with `/` between their parts.
pub type Edits = BTreeMap<String, Vec<u8>>;

/// The project as a proposer sees it, and the only road to a verdict.
///
/// Several attempts may share one lab, so it must run one build or measurement at a time.
pub trait Lab: Sync {
    /// The baseline's regular files. Withheld files are not among them.
    fn files(&self) -> Vec<String>;

    /// The baseline's contents of one of [`Self::files`].
    fn read(&self, path: &str) -> Result<Vec<u8>>;

    /// Whether `path` may be changed or created. The error is a reason for the model to read.
    fn may_edit(&self, path: &str) -> Result<(), String>;

    fn baseline(&self) -> Vec<BaselineFigure>;

    /// Those of [`Self::files`] that hold the benchmarks' code.
    fn benchmark_sources(&self) -> Vec<String>;

    /// Builds, checks and measures a candidate, and emits `CandidateEvaluated`. None means that
    /// `deadline` cut it short.
    fn evaluate(&self, edits: &Edits, deadline: Instant) -> Result<Option<Evaluation>>;

    /// Keeps an evaluated candidate as the best, and emits `BestSaved`.
    fn save_best(&self, edits: &Edits, evaluation: &Evaluation) -> Result<()>;

    /// Keeps one line about a candidate, for a search that resumes this one.
    fn save_tried(&self, _line: &str) -> Result<()> {
        Ok(())
    }

    /// Profiles a benchmark of a candidate, by default the slowest. The inner error says why there
    /// is no profile, and the search goes on without one.
    fn profile(
        &self,
        _edits: &Edits,
        _benchmark: Option<&str>,
        _deadline: Instant,
    ) -> Result<Result<Profile, String>> {
        Ok(Err("no profiler is available".to_owned()))
    }

    /// What rustfmt makes of `text` at `path`. None if it is not installed, or refuses the text.
    fn format(&self, _path: &str, _text: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// The machine-applicable fixes that these clippy lints offer for a candidate. The inner error
    /// says why clippy could not run.
    fn lint(
        &self,
        _edits: &Edits,
        _lints: &[&str],
        _deadline: Instant,
    ) -> Result<Result<Vec<Fix>, String>> {
        Ok(Err("clippy is not available".to_owned()))
    }

    /// The path and text of the manifest that holds the workspace's profiles.
    fn root_manifest(&self) -> Option<(String, String)> {
        None
    }
}

/// One suggestion of a lint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    pub lint: String,
    pub path: String,
    /// Byte ranges, each with its new text.
    pub replacements: Vec<(Range<usize>, String)>,
}

/// Where one benchmark spends its time. Both lists put the hottest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub benchmark: String,
    /// The profiler, and what it counts.
    pub method: String,
    pub functions: Vec<HotFunction>,
    pub lines: Vec<HotLine>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HotFunction {
    pub name: String,
    /// The fraction of the whole that is spent in its own code.
    pub share: f64,
}

/// A line of one of the project's files.
#[derive(Clone, Debug, PartialEq)]
pub struct HotLine {
    pub path: String,
    pub line: usize,
    /// The fraction of the whole that is spent on it, or in library code that it calls.
    pub share: f64,
}
