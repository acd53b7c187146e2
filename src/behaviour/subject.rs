//! One library of the baseline, ready to be compared with any candidate's.

use std::collections::BTreeSet;

use super::api::Api;
use super::changed::ChangedCode;
use super::explore::{Effort, Exploration};
use super::input::{Input, Words};
use super::pair::Pair;
use super::probe::{Counter, Errors, Instrumented, Probe};
use super::writer::{Commission, ProbeWriter, Review};
use super::{Question, Workload, script, seeds, slower};
use crate::checkout::Library;
use crate::failure::Fault;
use crate::guard::Counts;
use crate::record::{ChangedFunction, Counterexample, Side, Sides};
use crate::text::{first_names, shorten};

/// The compiler finds its errors in a few stages, and each stage can have some.
const MAX_ROUNDS: usize = 6;

pub struct Subject {
    instrumented: Instrumented,
    api: Api,
    probe: Probe,
    words: Words,
    counterexamples: Vec<Input>,
    /// The calls from here on were written by a model.
    derived_calls: usize,
    /// The functions that a model has been asked to reach.
    commissioned: BTreeSet<String>,
}

/// What the comparison of one library found.
#[derive(Default)]
pub struct Compared {
    pub inputs: usize,
    pub has_lost_a_panic: bool,
    pub counterexample: Option<Counterexample>,
    pub counts: Counts,
    pub suspects: Vec<Workload>,
}

impl Subject {
    /// The project's fault says why there can be no probe.
    pub fn prepare(question: &Question, library: &Library) -> Result<Self, Fault> {
        let (setup, baseline) = (question.setup, question.checkouts.baseline);
        let instrumented = Instrumented::build(setup, baseline, library, true)?;
        let mut api = Api::new(instrumented.description().unwrap_or_default());
        for _ in 0..MAX_ROUNDS {
            let Errors { lines, account, .. } =
                match Probe::build(setup, baseline, &instrumented, &api.source())? {
                    Ok(probe) => {
                        tracing::debug!(calls = api.usable.len(), "built a probe");
                        return Ok(Self {
                            words: seeds::of_package(setup, baseline, library, question.paths)?,
                            derived_calls: api.calls.len(),
                            instrumented,
                            api,
                            probe,
                            counterexamples: Vec::new(),
                            commissioned: BTreeSet::new(),
                        });
                    }
                    Err(errors) => errors,
                };
            for (line, error) in &lines {
                let call = api.call_at(*line).map(|it| &it.template);
                tracing::debug!(call, error, "left out");
            }
            if !api.leave_out(&Vec::from_iter(lines.iter().map(|(line, _)| *line))) {
                return Err(Fault::Project(format!("its probe does not build: {account}")));
            }
        }
        Err(Fault::Project("its probe does not build".to_owned()))
    }

    pub fn written_probes(&self) -> usize {
        self.api.calls.len() - self.derived_calls
    }

    pub fn compare(
        &mut self,
        question: &Question,
        library: &Library,
        code: &ChangedCode,
        effort: Effort,
    ) -> Result<Compared, Fault> {
        if self.api.usable.is_empty() {
            let why = "rustdoc shows no public function whose arguments can be built";
            return Err(Fault::Project(why.to_owned()));
        }
        let (setup, candidate, api) = (question.setup, question.checkouts.candidate, &self.api);
        let instrumented = Instrumented::build(setup, candidate, library, false)?;
        let probe = match Probe::build(setup, candidate, &instrumented, &api.source())? {
            Ok(probe) => probe,
            Err(errors) => {
                let counterexample = Some(changed_api(errors)?);
                return Ok(Compared { counterexample, ..Compared::default() });
            }
        };
        let probes = Sides::new(&self.probe, &probe);
        let pair = Pair { api, probes, tolerance: setup.job.float_tolerance };
        let (patch, counters) = (seeds::of_patch(question.changes), counters(probes, code));
        let mut exploration = Exploration::new(&pair, &api.usable, &self.words, &patch, counters);
        let found = exploration.run(&self.counterexamples, effort)?;
        tracing::debug!(inputs = exploration.inputs, "explored");
        let seeds = if found.is_none() { exploration.corpus.touching() } else { Vec::new() };
        let suspects = slower::suspects(&pair, &self.words, &seeds, effort.slower_time)?;
        let compared = Compared {
            inputs: exploration.inputs,
            has_lost_a_panic: exploration.has_lost_a_panic,
            counterexample: found.as_ref().map(|(input, difference)| Counterexample {
                summary: difference.summary(),
                test: script::test(api, input, difference),
            }),
            counts: probe.counts(&exploration.counters.candidate)?,
            suspects: suspects.into_iter().map(|input| workload(api, library, input)).collect(),
        };
        self.counterexamples.splice(..0, found.map(|(input, _)| input));
        Ok(compared)
    }

    /// Asks for probes that reach `wanted`, which are parts of `old_code`. Says whether it got any.
    pub fn commission(
        &mut self,
        writer: &dyn ProbeWriter,
        question: &Question,
        library: &Library,
        (old_code, wanted): (&ChangedCode, &[ChangedFunction]),
    ) -> anyhow::Result<bool> {
        let is_new = |it: &&ChangedFunction| self.commissioned.insert(it.to_string());
        let wanted = Vec::from_iter(wanted.iter().filter(is_new).cloned());
        if wanted.is_empty() {
            return Ok(false);
        }
        question.setup.events.status("Asking", "the model for probes");
        let (mut best, mut fewest_missed) = (None, wanted.len());
        let deadline = question.checkouts.candidate.deadline;
        writer.write(&Commission { library, wanted: &wanted, deadline }, &mut |source| {
            let (api, probe, counts) =
                match Fault::tolerate(self.try_written(question, old_code, source))? {
                    Ok(tried) => tried,
                    Err(account) => return Ok(Review { account, is_complete: false }),
                };
            let missed = old_code.unreached(&counts).into_iter().filter(|it| wanted.contains(it));
            let missed = Vec::from_iter(missed.map(|it| it.to_string()));
            if missed.len() < fewest_missed {
                (best, fewest_missed) = (Some((api, probe)), missed.len());
            }
            let account = format!(
                "It builds, but no input that gave the same result twice ran {}.",
                first_names(&missed)
            );
            Ok(Review { account, is_complete: missed.is_empty() })
        })?;
        let Some(written) = best else { return Ok(false) };
        (self.api, self.probe) = written;
        Ok(true)
    }

    /// Runs the probes of `source` on the baseline against itself. The project's fault is for the model.
    fn try_written(
        &self,
        question: &Question,
        old_code: &ChangedCode,
        source: &str,
    ) -> Result<(Api, Probe, Counts), Fault> {
        let (setup, baseline) = (question.setup, question.checkouts.baseline);
        let api = self.api.with_written(source).map_err(Fault::Project)?;
        let probe = Probe::build(setup, baseline, &self.instrumented, &api.source())?
            .map_err(|errors| Fault::Project(shorten(&errors.rendered, 6000)))?;
        let probes = Sides::new(&probe, &probe);
        let pair = Pair { api: &api, probes, tolerance: 0.0 };
        let (calls, patch) =
            (Vec::from_iter(self.api.calls.len()..api.calls.len()), Words::default());
        let mut exploration =
            Exploration::new(&pair, &calls, &self.words, &patch, counters(probes, old_code));
        if exploration.run(&[], Effort::BRIEF)?.is_some() {
            let why = "a probe gives different results for one input";
            return Err(Fault::Project(why.to_owned()));
        }
        let counts = probe.counts(&exploration.counters.candidate)?;
        Ok((api, probe, counts))
    }
}

fn counters(probes: Sides<&Probe>, code: &ChangedCode) -> Sides<Vec<Counter>> {
    let near = Sides::of(|side: Side| {
        probes.on(side).counters(|path, first, last| code.is_near(side, path, first, last))
    });
    // A changed type may be used anywhere.
    if code.is_nameless() { probes.map(|probe| probe.counters(|_, _, _| true)) } else { near }
}

/// What compiled against the baseline must compile against the candidate.
fn changed_api(Errors { lines, account, .. }: Errors) -> Result<Counterexample, Fault> {
    let Some((_, error)) = lines.first() else {
        return Err(Fault::Project(format!("its probe does not build: {account}")));
    };
    Ok(Counterexample {
        summary: format!("the public API has changed: {error}"),
        test: String::new(),
    })
}

fn workload(api: &Api, library: &Library, mut input: Input) -> Workload {
    let statements = script::workload(api, &input);
    Workload {
        folder: library.folder.clone(),
        call: api.calls[input.root()].name().to_owned(),
        size: input.size(api),
        support: api.support_for(&statements),
        statements,
    }
}
