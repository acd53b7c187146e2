//! Measures the generated inputs on which a candidate may be far slower, as benchmarks of a variant.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use git2::Oid;

use super::Baseline;
use super::compare::Terms;
use super::variant::Part;
use crate::behaviour::{Answer, Workload};
use crate::checkout::Role;
use crate::job::Benchmark;
use crate::record::{Behaviour, BenchmarkResult, Evaluation, Sides, SlowerInput, Verdict};
use crate::stats::Thresholds;
use crate::workspace::Updates;

const TARGET: &str = "step_engineer_other_inputs";
/// A smaller loss on an input that was picked for being the worst is no news.
const NOTABLE_LOSS: f64 = 0.25;
const MAX_SECONDS: f64 = 2.0;

/// The behaviour of `answer`, with the suspects that prove slower in `tree`. None of them rejects it.
pub fn measure(
    baseline: &Baseline,
    tree: Oid,
    answer: &Answer,
    deadline: Option<Instant>,
) -> Result<Evaluation> {
    let (started, mut slower_inputs) = (Instant::now(), Vec::new());
    for folder in BTreeSet::from_iter(answer.suspects.iter().map(|it| it.folder.as_path())) {
        let workloads = Vec::from_iter(answer.suspects.iter().filter(|it| it.folder == folder));
        let results = results(baseline, tree, folder, &workloads, deadline)?;
        for (number, workload) in workloads.iter().enumerate() {
            let result = results.iter().find(|result| result.id == format!("input{number}::run"));
            slower_inputs.extend(result.filter(|it| it.verdict == Verdict::Regressed).map(|it| {
                SlowerInput {
                    call: workload.call.clone(),
                    size: workload.size,
                    code: workload.statements.clone(),
                    baseline: it.baseline,
                    candidate: it.candidate,
                    change: it.change,
                    interval: it.interval,
                }
            }));
        }
    }
    slower_inputs.sort_by(|a, b| b.change.total_cmp(&a.change));
    let behaviour = Some(Behaviour { slower_inputs, ..answer.behaviour.clone() });
    let mut found = Evaluation { behaviour, ..Evaluation::default() };
    found.timings.behaviour_seconds = started.elapsed().as_secs_f64();
    Ok(found)
}

/// Empty if a side does not build.
fn results(
    baseline: &Baseline,
    tree: Oid,
    folder: &Path,
    workloads: &[&Workload],
    deadline: Option<Instant>,
) -> Result<Vec<BenchmarkResult>> {
    let (setup, origin) = (&baseline.setup, baseline.checkout.until(deadline));
    setup.events.status("Building", "generated inputs that may be slower, as benchmarks");
    let benchmark = Benchmark {
        argv: Vec::new(),
        filter: None,
        same_output: false,
        max_seconds: MAX_SECONDS,
        ..setup.job.benchmark.clone()
    };
    let build = |role, tree| {
        let variant = with_target(baseline, tree, folder, workloads)?;
        let Some(checkout) = baseline.show_variant(&origin, role, variant)? else {
            return Ok(None);
        };
        let target = checkout.cargo()?.bench_targets.iter().find(|it| it.name == TARGET);
        let Some(label) = target.map(|it| it.label.clone()) else { return Ok(None) };
        let suite = baseline.build_target(&checkout, &benchmark, &label)?;
        anyhow::Ok(suite.map(|suite| (checkout, suite)))
    };
    let built =
        Sides::new(build(Role::OpaqueBaseline, origin.tree)?, build(Role::OpaqueCandidate, tree)?);
    let Some(((old, old_suite), (new, new_suite))) = built.baseline.zip(built.candidate) else {
        return Ok(Vec::new());
    };
    let thresholds =
        Thresholds { improvement: NOTABLE_LOSS, regression: NOTABLE_LOSS, higher_is_better: false };
    let terms = Terms { thresholds, is_deciding: false, ..Terms::deciding(setup.job) };
    let candidate = Part { checkout: &new, suite: &new_suite };
    let measuring = baseline.for_measuring(&old, old_suite).unsharded();
    Ok(measuring.compare_with(candidate, &benchmark, terms)?.benchmarks)
}

/// `tree` with one more bench target in the package at `folder`.
fn with_target(
    baseline: &Baseline,
    tree: Oid,
    folder: &Path,
    workloads: &[&Workload],
) -> Result<Oid> {
    let mut source = "#![feature(test)]\n#![allow(warnings)]\nextern crate test;\n".to_owned();
    for (number, Workload { statements, support, .. }) in workloads.iter().enumerate() {
        source += &format!(
            "mod input{number} {{\nuse std::hint::black_box;\n{support}\n#[bench]\n\
             fn run(bencher: &mut test::Bencher) {{\nbencher.iter(|| {{\n{statements}}})\n}}\n}}\n"
        );
    }
    let (trees, manifest) = (baseline.setup.slot.trees()?, folder.join("Cargo.toml"));
    let mut text = trees.read(tree, &manifest)?.unwrap_or_default();
    text.extend(
        format!("\n[[bench]]\nname = '{TARGET}'\npath = '{TARGET}.rs'\nedition = '2021'\n").bytes(),
    );
    let updates = Updates::from([
        (manifest, Some(trees.store(&text, None)?)),
        (folder.join(format!("{TARGET}.rs")), Some(trees.store(source.as_bytes(), None)?)),
    ]);
    trees.update(tree, &updates)
}
