//! Compares what the old and the new code do, on generated inputs.
//!
//! The baseline is the oracle. From rustdoc's description of each changed library we write a *probe*:
//! a program that makes the public calls that it is told to, and reports all that it can observe. It
//! is built against each side, and both get the same inputs. Coverage steers those to the changed code.

mod api;
mod changed;
mod corpus;
mod explore;
mod input;
mod judge;
mod outline;
mod output;
mod pair;
mod probe;
mod returned;
mod script;
mod seeds;
mod slower;
mod subject;
mod variation;
mod writer;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

pub use self::changed::ChangedCode;
pub use self::explore::Effort;
pub use self::output::Output;
pub use self::returned::{compare_values, showing_values};
use self::subject::Subject;
pub use self::variation::Variation;
pub use self::writer::{Commission, ProbeWriter, Review};
use crate::checkout::{Checkout, Library, Setup};
use crate::failure::Fault;
use crate::guard::{Counts, FileChange};
use crate::record::{Behaviour, BehaviourVerdict, ChangedFunction, Counterexample, Lines, Sides};

impl Effort {
    /// For each candidate of a search.
    pub const BRIEF: Self = Self {
        time: Duration::from_millis(1000),
        idle_inputs: 10_000,
        slower_time: Duration::from_millis(150),
        is_final: false,
    };
    /// For final validation.
    pub const THOROUGH: Self = Self {
        time: Duration::from_secs(10),
        idle_inputs: 150_000,
        slower_time: Duration::from_millis(700),
        is_final: true,
    };
}

/// What one run knows of the baseline's libraries, by their folders. An error says why one has no probe.
#[derive(Default)]
pub struct Oracle(BTreeMap<PathBuf, Result<Subject, String>>);

/// What is to be compared.
pub struct Question<'a> {
    pub setup: &'a Setup<'a>,
    pub checkouts: Sides<&'a Checkout>,
    /// The baseline's libraries, and the files of its tree.
    pub libraries: &'a [Library],
    pub paths: &'a [String],
    /// Those that its libraries and binaries are compiled from.
    pub sources: &'a BTreeSet<PathBuf>,
    pub changes: &'a [FileChange],
    pub writer: Option<&'a dyn ProbeWriter>,
}

/// What the comparison of one candidate found.
#[derive(Clone)]
pub struct Answer {
    pub behaviour: Behaviour,
    pub code: ChangedCode,
    /// What the compared inputs ran in the candidate.
    pub counts: Counts,
    /// The candidate may be far slower on these.
    pub suspects: Vec<Workload>,
}

/// A generated input, as code for a benchmark.
#[derive(Clone)]
pub struct Workload {
    /// Of the library's package.
    pub folder: PathBuf,
    pub call: String,
    pub size: usize,
    /// They need `black_box` in scope, and the items of `support`.
    pub statements: String,
    pub support: String,
}

impl Oracle {
    pub fn compare(&mut self, question: &Question, effort: Effort) -> Result<Answer> {
        let libraries = changed_libraries(question);
        let effort = Effort { time: effort.time / libraries.len().max(1) as u32, ..effort };
        let code = changed_code(question, question.changes, question.checkouts.candidate)?;
        let (behaviour, counts, suspects) = Default::default();
        let mut answer = Answer { behaviour, code, counts, suspects };
        for library in libraries {
            let subject = match self.0.entry(library.folder.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => {
                    place.insert(Fault::tolerate(Subject::prepare(question, library))?)
                }
            };
            let outcome = match subject {
                Ok(subject) => answer.examine(subject, question, library, effort)?,
                Err(why) => Err(why.clone()),
            };
            let why_not = outcome.err().map(|why| format!("{}: {why}", library.name));
            answer.behaviour.not_probed.extend(why_not);
            if answer.behaviour.counterexample.is_some() {
                break;
            }
        }
        Ok(answer.concluded())
    }
}

impl Answer {
    /// Compares one library. Where changed code is left unreached, a model is asked for more probes.
    fn examine(
        &mut self,
        subject: &mut Subject,
        question: &Question,
        library: &Library,
        effort: Effort,
    ) -> Result<Result<(), String>> {
        let mut outcome = self.explore(subject, question, library, effort)?;
        let gaps = self.gaps(library, effort);
        if let Some(writer) = question.writer
            && self.behaviour.counterexample.is_none()
            && !gaps.is_empty()
        {
            let undone = Vec::from_iter(question.changes.iter().map(FileChange::undone));
            let old_code = changed_code(question, &undone, question.checkouts.baseline)?;
            let wanted = Self::counterparts(&old_code, &gaps);
            if subject.commission(writer, question, library, (&old_code, &wanted))? {
                outcome = self.explore(subject, question, library, effort)?;
            }
        }
        self.behaviour.written_probes += subject.written_probes();
        Ok(outcome)
    }

    fn explore(
        &mut self,
        subject: &mut Subject,
        question: &Question,
        library: &Library,
        effort: Effort,
    ) -> Result<Result<(), String>> {
        let compared = Fault::tolerate(subject.compare(question, library, &self.code, effort))?;
        Ok(compared.map(|compared| {
            self.behaviour.inputs += compared.inputs;
            self.behaviour.answers_where_baseline_panics |= compared.has_lost_a_panic;
            self.behaviour.counterexample = compared.counterexample;
            self.counts.add(compared.counts);
            self.suspects.retain(|earlier| earlier.folder != library.folder);
            self.suspects.extend(compared.suspects);
        }))
    }

    /// The changed functions of `library` that did not run. Final validation minds single lines too.
    fn gaps(&self, library: &Library, effort: Effort) -> Vec<ChangedFunction> {
        let (unreached, (_, lines)) =
            (self.code.unreached(&self.counts), self.code.lines(&self.counts));
        let holds = |outer: &Lines, inner: &Lines| {
            outer.path == inner.path && (outer.first..=outer.last).contains(&inner.first)
        };
        let is_gap = |part: &ChangedFunction| {
            unreached.contains(part)
                || (effort.is_final && lines.iter().any(|missed| holds(&part.lines, missed)))
        };
        let is_own =
            |part: &ChangedFunction| Path::new(&part.lines.path).starts_with(&library.folder);
        self.code.parts().filter(|part| is_own(part) && is_gap(part)).cloned().collect()
    }

    /// The baseline's versions of `gaps`. For a new function, any that changed may be its caller.
    fn counterparts(old_code: &ChangedCode, gaps: &[ChangedFunction]) -> Vec<ChangedFunction> {
        let is_same = |a: &ChangedFunction, b: &ChangedFunction| {
            (&a.name, &a.lines.path) == (&b.name, &b.lines.path)
        };
        let has_new = gaps.iter().any(|gap| !old_code.parts().any(|old| is_same(old, gap)));
        let is_wanted =
            |old: &&ChangedFunction| has_new || gaps.iter().any(|gap| is_same(old, gap));
        old_code.parts().filter(is_wanted).cloned().collect()
    }

    /// With what other inputs have shown.
    pub fn with(mut self, inputs: usize, counts: Counts, found: Option<Counterexample>) -> Self {
        self.behaviour.inputs += inputs;
        self.behaviour.counterexample = found;
        self.counts.add(counts);
        // A library that has no probe may be compared through its program.
        if inputs > 0 && !self.code.is_nameless() && self.code.unreached(&self.counts).is_empty() {
            self.behaviour.not_probed.clear();
        }
        self.concluded()
    }

    fn concluded(mut self) -> Self {
        let found = &mut self.behaviour;
        (found.lines_reached, found.lines_not_reached) = self.code.lines(&self.counts);
        found.functions_not_reached = self.code.unreached(&self.counts);
        let is_whole = found.functions_not_reached.is_empty() && found.not_probed.is_empty();
        found.verdict = match found.counterexample {
            Some(_) => BehaviourVerdict::Differs,
            None if found.inputs > 0 && is_whole => BehaviourVerdict::Same,
            None => BehaviourVerdict::Unchecked,
        };
        self
    }
}

/// `changes` lead to the tree of `side`.
fn changed_code(
    question: &Question,
    changes: &[FileChange],
    side: &Checkout,
) -> Result<ChangedCode> {
    let trees = question.setup.slot.trees()?;
    let sources = || {
        let paths = question
            .sources
            .iter()
            .map(PathBuf::as_path)
            .chain(changes.iter().map(|it| it.path.as_ref()));
        let read = |path: &Path| {
            Some((path.to_str()?.to_owned(), trees.read(side.tree, path).ok().flatten()?))
        };
        paths.filter(|path| path.extension() == Some("rs".as_ref())).filter_map(read).collect()
    };
    Ok(ChangedCode::new(changes, sources))
}

/// Those that were compiled from a changed file, or whose package is the nearest to one.
fn changed_libraries<'a>(Question { libraries, changes, .. }: &Question<'a>) -> Vec<&'a Library> {
    let is_touched = |library: &Library, path: &Path| {
        let around = libraries.iter().filter(|it| path.starts_with(&it.folder));
        library.sources.contains(path) || around.map(|it| &it.folder).max() == Some(&library.folder)
    };
    let is_changed =
        |library: &&Library| changes.iter().any(|it| is_touched(library, it.path.as_ref()));
    libraries.iter().filter(is_changed).collect()
}
