//! Holds a candidate to what the baseline does, and to the rule that unseen code is not accepted.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::Result;

use super::{Baseline, Standard, screen};
use crate::behaviour::{Effort, Oracle, Question};
use crate::checkout::Checkout;
use crate::guard::Counts;
use crate::job::{CPU_SECONDS, ELAPSED_SECONDS, PEAK_MEMORY_BYTES, Preserved};
use crate::record::{Behaviour, ChangedFunction, Evaluation, RejectionKind, Sides};
use crate::text::first_names;

/// What a baseline keeps from one comparison to the next.
#[derive(Default)]
pub struct Memory(Mutex<Remembered>);

#[derive(Default)]
struct Remembered {
    oracle: Oracle,
    /// What the compared inputs ran, for each candidate's tree.
    counts: HashMap<String, Counts>,
}

impl Memory {
    fn lock(&self) -> MutexGuard<'_, Remembered> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn counts_of(&self, tree: &str) -> Counts {
        self.lock().counts.get(tree).cloned().unwrap_or_default()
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
        changes: &screen::changes(setup, baseline.checkout.tree, candidate.tree)?,
    };
    let mut memory = baseline.behaviour.lock();
    let (behaviour, counts) = memory.oracle.compare(&question, effort)?;
    memory.counts.insert(candidate.tree.to_string(), counts);
    let mut found = match &behaviour.counterexample {
        Some(it) => {
            Evaluation::rejected(RejectionKind::Behaviour, format!("{}\n{}", it.summary, it.test))
        }
        None => Evaluation::default(),
    };
    found.timings.behaviour_seconds = started.elapsed().as_secs_f64();
    Ok(Evaluation { behaviour: Some(behaviour), ..found })
}

/// Rejects a finalist with code that nothing independent has run. `checks` has what the checks run
/// without the holdout and with it, if there is one.
pub(super) fn require_seen(
    behaviour: &Behaviour,
    checks: Option<(&Counts, &Counts)>,
) -> Evaluation {
    let is_seen = |ChangedFunction { lines, .. }: &ChangedFunction| {
        let work = |counts: &Counts| counts.total_within(&lines.path, lines.first..=lines.last);
        checks.is_some_and(|(visible, all)| work(all) > work(visible))
    };
    let unseen = behaviour.functions_not_reached.iter().filter(|it| !is_seen(it));
    let unseen = Vec::from_iter(unseen.map(ToString::to_string));
    let what = if !unseen.is_empty() {
        first_names(&unseen)
    } else if behaviour.functions_not_reached.is_empty() && checks.is_none() {
        "the change".to_owned()
    } else {
        return Evaluation::default();
    };
    let mut lines = vec![format!(
        "no generated input or withheld check reaches {what}, so it needs a person's review"
    )];
    lines.extend(behaviour.not_probed.iter().cloned());
    lines.push("help: withhold a test that reaches it with `final_only_files`, or set `behaviour = \"checks\"` in step.toml".to_owned());
    Evaluation::rejected(RejectionKind::Unchecked, lines.join("\n"))
}
