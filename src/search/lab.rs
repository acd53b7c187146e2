//! What a search needs from the harness.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

use anyhow::Result;

use crate::failure::Fault;
use crate::record::{BaselineFigure, BenchmarkResult, Evaluation, EventKind};
use crate::text::shorten;

pub(super) const MAX_IDEA_BYTES: usize = 2048;

/// A candidate: the whole contents of each file that differs from the baseline. Paths are relative
/// to the job's folder, with `/` between their parts.
pub type Edits = BTreeMap<String, Vec<u8>>;

/// The project as a proposer sees it, and the only road to a verdict.
///
/// It keeps nothing from one candidate to the next. Several sessions may share one lab, so it must
/// run one build or measurement at a time.
pub trait Lab: Sync {
    /// The baseline's regular files. Withheld files are not among them.
    fn files(&self) -> Vec<String>;

    /// The baseline's contents of one of [`Self::files`].
    fn read(&self, path: &str) -> Result<Vec<u8>>;

    /// Whether `path` may be changed or created. The error is a reason for the model to read.
    fn may_edit(&self, path: &str) -> Result<(), String>;

    /// Fails if the lab's own files are damaged, which would make it refuse what is right.
    fn require_sound(&self) -> Result<()> {
        Ok(())
    }

    fn baseline(&self) -> Vec<BaselineFigure>;

    /// Those of [`Self::files`] that hold the benchmarks' code.
    fn benchmark_sources(&self) -> Vec<String>;

    fn patch(&self, edits: &Edits) -> Result<Patch>;

    /// Builds, checks and measures a candidate. A gain that may beat `rivals` is measured precisely.
    /// None means that `deadline` cut it short.
    fn evaluate(
        &self,
        edits: &Edits,
        rivals: &[BenchmarkResult],
        deadline: Instant,
    ) -> Result<Option<Evaluation>>;

    /// `evaluation`, with what the guards find that must run the code. It comes back as it was if
    /// `deadline` cuts that short, since final validation audits again.
    fn audit(
        &self,
        _edits: &Edits,
        evaluation: Evaluation,
        _deadline: Instant,
    ) -> Result<Evaluation> {
        Ok(evaluation)
    }

    /// Profiles a benchmark of a candidate, by default the slowest. After the project's fault, the
    /// search goes on without a profile.
    fn profile(
        &self,
        edits: &Edits,
        benchmark: Option<&str>,
        deadline: Instant,
    ) -> Result<Profile, Fault>;

    /// A profile of each benchmark that runs editable code, as far as time allows.
    fn profiles(&self, edits: &Edits, deadline: Instant) -> Result<Vec<Profile>, Fault> {
        Ok(vec![self.profile(edits, None, deadline)?])
    }

    /// The labels of those that [`Self::profiles`] found to run none.
    fn unrelated_benchmarks(&self) -> Vec<String> {
        Vec::new()
    }

    /// For each package, a sentence on the Rust that it may use.
    fn language(&self) -> Vec<String> {
        Vec::new()
    }

    /// The answer, in words for a model. The project's fault says why there is none.
    fn inquire(
        &self,
        _edits: &Edits,
        _inquiry: Inquiry,
        _deadline: Instant,
    ) -> Result<String, Fault> {
        Err(Fault::Project("this lab cannot tell".to_owned()))
    }

    /// What rustfmt makes of `text` at `path`. None if it is not installed, or refuses the text.
    fn format(&self, _path: &str, _text: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// The machine-applicable fixes that these clippy lints offer for a candidate.
    fn lint(&self, edits: &Edits, lints: &[&str], deadline: Instant) -> Result<Vec<Fix>, Fault>;

    /// The path and text of the manifest that holds the workspace's profiles.
    fn root_manifest(&self) -> Option<(String, String)>;
}

/// A question about a candidate that costs less than its evaluation.
#[derive(Clone, Copy, Debug)]
pub enum Inquiry<'a> {
    Compile,
    /// Runs `source` as a test module of the file `path`, in the baseline and in the candidate.
    Test {
        path: &'a str,
        source: &'a str,
    },
    Measure {
        benchmark: &'a str,
    },
    Assembly {
        function: &'a str,
    },
}

/// How a candidate differs from the baseline.
#[derive(Clone, Debug)]
pub struct Patch {
    /// The id of the candidate's tree.
    pub tree: String,
    /// As `git apply` reads it.
    pub text: String,
}

impl Patch {
    pub(crate) fn proposed(&self, edits: &Edits, idea: &str) -> EventKind {
        let (tree, patch) = (self.tree.clone(), self.text.clone());
        let paths = edits.keys().cloned().collect();
        EventKind::CandidateProposed { tree, idea: shorten(idea, MAX_IDEA_BYTES), paths, patch }
    }

    pub(crate) fn saved(self) -> EventKind {
        EventKind::BestSaved { tree: self.tree, patch: self.text }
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
