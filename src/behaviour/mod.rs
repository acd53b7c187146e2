//! Compares what the old and the new code do, on generated inputs.
//!
//! The baseline is the oracle. From rustdoc's description of each changed library we write a *probe*:
//! a program that makes the public calls that it is told to, and reports all that it can observe. It
//! is built against each side, and both get the same inputs. Coverage steers those to the changed code.

mod api;
mod changed;
mod corpus;
mod counterexample;
mod explore;
mod input;
mod judge;
mod pair;
mod probe;
mod subject;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use self::changed::ChangedCode;
pub use self::explore::Effort;
use self::subject::Subject;
use crate::checkout::{Checkout, Library, Setup};
use crate::failure::Fault;
use crate::guard::{Counts, FileChange};
use crate::record::{Behaviour, BehaviourVerdict, Sides};

impl Effort {
    /// For each candidate of a search.
    pub const BRIEF: Self = Self { time: Duration::from_millis(1200), idle_inputs: 10_000 };
    /// For final validation.
    pub const THOROUGH: Self = Self { time: Duration::from_secs(10), idle_inputs: 150_000 };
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
    pub changes: &'a [FileChange],
}

impl Oracle {
    /// Also gives what the compared inputs ran in the candidate.
    pub fn compare(&mut self, question: &Question, effort: Effort) -> Result<(Behaviour, Counts)> {
        let Question { setup, checkouts, paths, changes, .. } = *question;
        let (code, libraries) = (ChangedCode::new(changes), changed_libraries(question));
        let effort = Effort { time: effort.time / libraries.len().max(1) as u32, ..effort };
        let (mut found, mut counts) = (Behaviour::default(), Counts::default());
        for library in libraries {
            let subject = match self.0.entry(library.folder.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(Fault::tolerate(Subject::prepare(
                    setup,
                    checkouts.baseline,
                    library,
                    paths,
                ))?),
            };
            let compared = match subject {
                Ok(it) => Fault::tolerate(it.compare(
                    setup,
                    checkouts.candidate,
                    library,
                    (changes, &code),
                    effort,
                ))?,
                Err(why) => Err(why.clone()),
            };
            match compared {
                Ok(compared) => {
                    found.inputs += compared.inputs;
                    found.answers_where_baseline_panics |= compared.has_lost_a_panic;
                    found.counterexample = compared.counterexample;
                    counts.add(compared.counts);
                }
                Err(why) => found.not_probed.push(format!("{}: {why}", library.name)),
            }
            if found.counterexample.is_some() {
                break;
            }
        }
        (found.lines_reached, found.lines_not_reached) = code.lines(&counts);
        found.functions_not_reached = code.unreached(&counts);
        found.verdict = if found.counterexample.is_some() {
            BehaviourVerdict::Differs
        } else if found.inputs > 0
            && found.functions_not_reached.is_empty()
            && found.not_probed.is_empty()
        {
            BehaviourVerdict::Same
        } else {
            BehaviourVerdict::Unchecked
        };
        Ok((found, counts))
    }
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
