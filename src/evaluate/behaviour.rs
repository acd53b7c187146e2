//! Holds a candidate to what the baseline does, and to the rule that unseen code is not accepted.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::Result;
use git2::Oid;

use super::variant::Part;
use super::{Baseline, Standard, command, screen};
use crate::behaviour::{Answer, Effort, Oracle, Question};
use crate::checkout::Checkout;
use crate::guard::Counts;
use crate::job::{CPU_SECONDS, ELAPSED_SECONDS, PEAK_MEMORY_BYTES, Preserved};
use crate::record::{Behaviour, BehaviourVerdict, Evaluation, RejectionKind, Sides};
use crate::text::first_names;

/// What a baseline keeps from one comparison to the next.
#[derive(Default)]
pub struct Memory(Mutex<Remembered>);

#[derive(Default)]
struct Remembered {
    oracle: Oracle,
    command: Option<command::Known>,
    /// For each candidate's tree.
    answers: HashMap<Oid, Answer>,
}

impl Memory {
    fn lock(&self) -> MutexGuard<'_, Remembered> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// That of the last comparison of `tree`.
    pub(super) fn answer(&self, tree: Oid) -> Option<Answer> {
        self.lock().answers.get(&tree).cloned()
    }
}

/// Whether a candidate must give the results that `baseline` does.
pub(super) fn is_required(baseline: &Baseline) -> bool {
    let job = baseline.setup.job;
    let is_cost = [ELAPSED_SECONDS, CPU_SECONDS, PEAK_MEMORY_BYTES].contains(&job.metric.as_str());
    let by_default = is_cost && baseline.checkout.project.is_some();
    baseline.standard == Standard::Search
        && job.behaviour.map_or(by_default, |it| it == Preserved::Same)
}

pub(super) fn compare(
    baseline: &Baseline,
    candidate: &Checkout,
    effort: Effort,
) -> Result<Evaluation> {
    if !is_required(baseline) {
        return Ok(Evaluation::default());
    }
    let (setup, started) = (&baseline.setup, Instant::now());
    setup.events.status("Comparing", "what the old and the new code do");
    let question = Question {
        setup,
        checkouts: Sides::new(&baseline.checkout, candidate),
        libraries: &baseline.suite.libraries,
        paths: &baseline.paths,
        sources: &baseline.suite.library_sources,
        changes: &screen::changes(setup, baseline.checkout.tree, candidate.tree)?,
        writer: baseline.probe_writer,
    };
    let mut memory = baseline.behaviour.lock();
    let answer = memory.oracle.compare(&question, effort)?;
    let mut found = evidence(answer.behaviour.clone());
    memory.answers.insert(candidate.tree, answer);
    found.timings.behaviour_seconds = started.elapsed().as_secs_f64();
    tracing::debug!(seconds = found.timings.behaviour_seconds, "compared behaviour");
    Ok(found)
}

/// Adds the job's command to the comparison, if its output must stay the same.
pub(super) fn compare_command(
    baseline: &Baseline,
    candidate: Part,
    effort: Effort,
) -> Result<Evaluation> {
    if baseline.standard != Standard::Search || !baseline.setup.job.benchmark.same_output {
        return Ok(Evaluation::default());
    }
    baseline.setup.events.status("Comparing", "the command's output");
    let (started, mut memory) = (Instant::now(), baseline.behaviour.lock());
    let known = match &mut memory.command {
        Some(known) => known,
        empty => empty.insert(command::Known::of(baseline)?),
    };
    let command::Compared { inputs, counts, counterexample } =
        known.compare(baseline, candidate, effort)?;
    let tree = candidate.checkout.tree;
    let mut found = match memory.answers.remove(&tree) {
        Some(answer) => {
            let answer = answer.with(inputs, counts, counterexample);
            evidence(memory.answers.entry(tree).or_insert(answer).behaviour.clone())
        }
        // Without generated inputs, only a difference is worth telling.
        None if counterexample.is_some() => {
            let verdict = BehaviourVerdict::Differs;
            evidence(Behaviour { verdict, counterexample, ..Behaviour::default() })
        }
        None => Evaluation::default(),
    };
    found.timings.behaviour_seconds = started.elapsed().as_secs_f64();
    Ok(found)
}

pub(super) fn evidence(behaviour: Behaviour) -> Evaluation {
    let found = match &behaviour.counterexample {
        Some(it) => {
            Evaluation::rejected(RejectionKind::Behaviour, format!("{}\n{}", it.summary, it.test))
        }
        None => Evaluation::default(),
    };
    Evaluation { behaviour: Some(behaviour), ..found }
}

/// Rejects a finalist with code that nothing independent has run. `withheld` has what only the
/// holdout ran.
pub(super) fn require_seen(answer: Answer, withheld: Counts) -> Evaluation {
    let Answer { behaviour, code, mut counts, .. } = answer;
    let is_all_unseen = code.is_nameless() && withheld.is_empty();
    counts.add(withheld);
    let unseen = Vec::from_iter(code.unreached(&counts).iter().map(ToString::to_string));
    let what = match &unseen[..] {
        [] if is_all_unseen => "the change".to_owned(),
        [] => return Evaluation::default(),
        names => first_names(names),
    };
    let mut lines = vec![format!(
        "no generated input or withheld check reaches {what}, so it needs a person's review"
    )];
    lines.extend(behaviour.not_probed);
    lines.push("help: withhold a test that reaches it with `final_only_files`, or set `behaviour = \"checks\"` in step.toml".to_owned());
    Evaluation::rejected(RejectionKind::Unchecked, lines.join("\n"))
}
