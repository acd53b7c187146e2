//! One library of the baseline, ready to be compared with any candidate's.

use std::path::Path;

use super::api::Api;
use super::changed::ChangedCode;
use super::counterexample;
use super::explore::{Effort, Exploration};
use super::input::{Input, Words};
use super::judge::Difference;
use super::pair::{CANDIDATE, HANG, Pair};
use super::probe::{Ending, Errors, Instrumented, Probe};
use crate::checkout::{Checkout, Library, Setup};
use crate::failure::Fault;
use crate::guard::{Counts, FileChange};
use crate::record::{Counterexample, Side, Sides};
use crate::text::shorten;

/// The compiler finds its errors in a few stages, and each stage can have some.
const MAX_ROUNDS: usize = 6;
const MAX_SEED_FILES: usize = 400;

pub struct Subject {
    api: Api,
    probe: Probe,
    words: Words,
    counterexamples: Vec<Input>,
}

/// What the comparison of one library found.
#[derive(Default)]
pub struct Compared {
    pub inputs: usize,
    pub has_lost_a_panic: bool,
    pub counterexample: Option<Counterexample>,
    pub counts: Counts,
}

impl Subject {
    /// `paths` are the files of the baseline's tree. The project's fault says why there can be no probe.
    pub fn prepare(
        setup: &Setup,
        baseline: &Checkout,
        library: &Library,
        paths: &[String],
    ) -> Result<Self, Fault> {
        let instrumented = Instrumented::build(setup, baseline, library, true)?;
        let mut api = Api::new(instrumented.description()?);
        for _ in 0..MAX_ROUNDS {
            if api.usable.is_empty() {
                return Err(Fault::Project(
                    "it has no public function whose arguments can be built".to_owned(),
                ));
            }
            let Errors { lines, account } =
                match Probe::build(setup, baseline, &instrumented, &api.source())? {
                    Ok(probe) => {
                        tracing::debug!(calls = api.usable.len(), "built a probe");
                        let words = literals(setup, baseline, library, paths)?;
                        return Ok(Self { api, probe, words, counterexamples: Vec::new() });
                    }
                    Err(errors) => errors,
                };
            for (line, error) in &lines {
                tracing::debug!(
                    call = api.call_at(*line).map(|it| &it.template),
                    error,
                    "left out"
                );
            }
            if !api.leave_out(&Vec::from_iter(lines.iter().map(|(line, _)| *line))) {
                return Err(Fault::Project(format!("its probe does not build: {account}")));
            }
        }
        Err(Fault::Project("its probe does not build".to_owned()))
    }

    pub fn compare(
        &mut self,
        setup: &Setup,
        candidate: &Checkout,
        library: &Library,
        (changes, code): (&[FileChange], &ChangedCode),
        effort: Effort,
    ) -> Result<Compared, Fault> {
        let instrumented = Instrumented::build(setup, candidate, library, false)?;
        let probe = match Probe::build(setup, candidate, &instrumented, &self.api.source())? {
            Ok(probe) => probe,
            Err(errors) => {
                return Ok(Compared {
                    counterexample: Some(self.changed_api(errors)?),
                    ..Compared::default()
                });
            }
        };
        let probes = Sides::new(&self.probe, &probe);
        let near = |side: Side| {
            probes.on(side).counters(|path, first, last| code.is_near(side, path, first, last))
        };
        let mut counters = Sides::of(near);
        // Data, a macro or a type may be used anywhere.
        if !counters.candidate.iter().any(|counter| counter.is_in_changed_code) {
            counters = probes.map(|probe| probe.counters(|_, _, _| true));
        }
        let pair = Pair { api: &self.api, probes, tolerance: setup.job.float_tolerance };
        let patch = literals_of_patch(changes);
        let mut exploration = Exploration::new(pair, &self.words, &patch, counters);
        let found = exploration.run(&self.counterexamples, effort)?;
        let compared = Compared {
            inputs: exploration.inputs,
            has_lost_a_panic: exploration.has_lost_a_panic,
            counterexample: found.as_ref().map(|(input, difference)| Counterexample {
                summary: summary(difference),
                test: counterexample::test(&self.api, input, difference),
            }),
            counts: probe.counts(&exploration.counters.candidate)?,
        };
        self.counterexamples.splice(..0, found.map(|(input, _)| input));
        Ok(compared)
    }

    /// What compiled against the baseline must compile against the candidate.
    fn changed_api(&self, Errors { lines, account }: Errors) -> Result<Counterexample, Fault> {
        let Some((_, error)) = lines.first() else {
            return Err(Fault::Project(format!("its probe does not build: {account}")));
        };
        Ok(Counterexample {
            summary: format!("the public API has changed: {error}"),
            test: String::new(),
        })
    }
}

fn summary(Difference { seen, ending }: &Difference) -> String {
    let short = |text: &str| shorten(text, 80);
    let new = match (seen.as_ref().and_then(|it| it.candidate.as_deref()), ending) {
        (Some(text), _) => format!("gives {}", short(text)),
        (None, Ending::Returned | Ending::Panicked) => "panics".to_owned(),
        (None, Ending::Hung) => format!("has not finished after {} s", HANG.as_secs()),
        (None, Ending::OutOfMemory) => format!("needs over {} MiB", CANDIDATE.memory_bytes >> 20),
        (None, Ending::Crashed) => "crashes".to_owned(),
    };
    let value = seen.as_ref().map(|it| it.baseline.as_str()).filter(|text| *text != "()");
    let old = value.map_or("returns".to_owned(), |text| format!("gives {}", short(text)));
    format!("the old code {old} where the new code {new}")
}

/// Those of the library's package, its tests and benchmarks included, and the files of its fuzzing corpora.
fn literals(
    setup: &Setup,
    baseline: &Checkout,
    library: &Library,
    paths: &[String],
) -> anyhow::Result<Words> {
    let trees = setup.slot.trees()?;
    let own = || paths.iter().map(Path::new).filter(|path| path.starts_with(&library.folder));
    let read = |path: &Path| {
        let entry = trees.entry(baseline.tree, path)?;
        (!trees.is_large(entry).ok()?).then(|| trees.read(baseline.tree, path).ok()?)?
    };
    let sources = own().filter(|path| path.extension() == Some("rs".as_ref()));
    let sources = sources.take(MAX_SEED_FILES).filter_map(read).map(|text| Words::of_source(&text));
    let corpus = own().filter(|path| path.iter().any(|part| part == "corpus" || part == "seeds"));
    let texts = corpus.take(MAX_SEED_FILES).filter_map(read).collect();
    Ok(Words::join(sources.chain([Words { texts, ..Words::default() }])))
}

fn literals_of_patch(changes: &[FileChange]) -> Words {
    let of_change = |change: &FileChange| {
        let words = |side: &Option<Vec<u8>>| Words::of_source(side.as_deref().unwrap_or_default());
        let (old, new) = (words(&change.before), words(&change.after));
        [new.clone().without(&old), old.without(&new)]
    };
    Words::join(changes.iter().filter(|change| change.path.ends_with(".rs")).flat_map(of_change))
}
