//! Holds the values that the benchmarks return against the baseline's, in the audit's builds.

use anyhow::Result;

use super::coverage::{Counted, Coverage};
use super::{Baseline, behaviour};
use crate::behaviour::{Answer, compare_values, showing_values};
use crate::guard::FileChange;
use crate::record::{Behaviour, BehaviourVerdict, Evaluation, Flag, Method, Sides};
use crate::workspace::Updates;

/// The benchmarks' own sources that both sides share, rewritten to print those values.
pub fn showing_files(baseline: &Baseline, changes: &[FileChange]) -> Result<Updates> {
    let (trees, tree, suite) =
        (baseline.setup.slot.trees()?, baseline.checkout.tree, &baseline.suite);
    let programs = suite.programs.iter().filter(|program| !program.is_inline);
    let mut updates = Updates::new();
    for path in programs.flat_map(|program| &program.sources) {
        let is_shared = !changes.iter().any(|change| *path == *change.path);
        if is_shared
            && path.extension() == Some("rs".as_ref())
            && !suite.library_sources.contains(path)
            && let Ok(Some(source)) = trees.read(tree, path)
            && let Some(rewritten) = showing_values(&String::from_utf8_lossy(&source))
        {
            updates.insert(path.clone(), Some(trees.store(rewritten.as_bytes(), None)?));
        }
    }
    Ok(updates)
}

/// Looks at each benchmark of `evaluation` that the change reaches.
pub fn compare(
    coverage: &Coverage,
    sides: Sides<&Counted>,
    evaluation: &Evaluation,
    answer: &Answer,
) -> Result<Evaluation> {
    let reached = evaluation.benchmarks.iter().filter(|it| it.method == Method::Paired);
    for result in reached.filter(|it| !it.flags.contains(&Flag::Final)) {
        let run = |side| coverage.output(sides.on(side), result.key());
        let counterexample = compare_values(&result.id, coverage.setup.job.float_tolerance, run)?;
        if counterexample.is_some() {
            let (verdict, rest) = (BehaviourVerdict::Differs, answer.behaviour.clone());
            return Ok(behaviour::evidence(Behaviour { verdict, counterexample, ..rest }));
        }
    }
    Ok(Evaluation::default())
}
