//! Joins the shards of one `check`.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::failure::Failure;
use crate::github::read_result;
use crate::record::{BenchmarkResult, Evaluation, Exit, RunResult, Shard, Status, Unmeasured};

/// Something that the shards of one run have in common. `None` if a shard failed before it knew.
type Trait = fn(&RunResult) -> Option<String>;

const SHARED: &[(&str, Trait)] = &[
    ("shard count", |run| Some(run.header.shard?.count.to_string())),
    ("tool version", |run| Some(run.header.tool_version.clone())),
    ("`--strict`", |run| Some(run.header.strict.to_string())),
    ("job", |run| Some(prepared(run)?.provenance.job_digest.clone())),
    ("base commit", |run| Some(prepared(run)?.provenance.base_commit.clone().unwrap_or_default())),
    ("head commit", |run| Some(prepared(run)?.provenance.head_commit.clone().unwrap_or_default())),
    ("toolchain", |run| Some(prepared(run)?.provenance.toolchain.clone())),
    ("candidate tree", |run| Some(run.final_validation.as_ref()?.tree.clone())),
];

fn prepared(run: &RunResult) -> Option<&RunResult> {
    Some(run).filter(|run| !run.provenance.job_digest.is_empty())
}

/// The result that one `check` would have had, from the folders of all its shards.
pub fn merge(folders: &[PathBuf]) -> Result<RunResult> {
    let shards = read_shards(folders)?;
    let mut whole = shards.iter().find_map(prepared).unwrap_or(&shards[0]).clone();
    let mut evaluation = Evaluation::default();
    for part in shards.iter().filter_map(|shard| shard.final_validation.clone()) {
        evaluation = absorb(evaluation, part)?;
    }
    whole.judge(&evaluation);

    whole.header.shard = None;
    whole.header.run_id += "-merged";
    whole.baseline = shards.iter().flat_map(|shard| shard.baseline.clone()).collect();
    whole.elapsed_seconds = shards.iter().map(|shard| shard.elapsed_seconds).fold(0.0, f64::max);
    whole.notes = distinct(shards.iter().flat_map(|shard| &shard.notes));
    whole.notes.push(format!("Joined from {} shards.", shards.len()));
    let machines = shards.iter().filter_map(prepared).map(|shard| &shard.provenance.machine);
    whole.provenance.machine = distinct(machines).join("; ");
    whole.provenance.command = Shard::removed_from(&whole.provenance.command);

    if let Some((shard, index)) =
        shards.iter().zip(1..).find(|(shard, _)| shard.status != Status::Finished)
    {
        let error = shard.error.as_deref().unwrap_or("it could not complete");
        whole.finish(Some(shard.exit), Some(format!("shard {index}/{}: {error}", shards.len())));
    } else if evaluation.benchmarks.is_empty() && evaluation.rejection.is_none() {
        let (exit, error) = why_nothing_was_measured(&evaluation);
        whole.finish(Some(exit), Some(error));
    } else {
        whole.finish(None, None);
    }
    Ok(whole)
}

/// No shard fails for measuring nothing, since the others may have measured something.
fn why_nothing_was_measured(evaluation: &Evaluation) -> (Exit, String) {
    match evaluation.unmeasured.iter().find(|entry| entry.failed_on_baseline()) {
        Some(Unmeasured { id, detail, .. }) => (
            Exit::BrokenBaseline,
            format!("the benchmark `{id}` fails on the baseline: it {detail}"),
        ),
        None => (Exit::Incomplete, "no shard measured any benchmark".to_owned()),
    }
}

/// Every shard of one run, once and in order. There is at least one.
fn read_shards(folders: &[PathBuf]) -> Result<Vec<RunResult>> {
    let mut shards = BTreeMap::<usize, (&Path, RunResult)>::new();
    let mut shared = BTreeMap::new();
    let mut expected = 1;
    for folder in folders {
        let run = read_result(folder)?;
        let here = folder.display();
        let is_valid = |shard: &Shard| (1..=shard.count).contains(&shard.index);
        let Shard { index, count } = run.header.shard.filter(is_valid).ok_or_else(|| {
            Failure::usage(format!("{here} is not a shard; make one with `check --shard K/N`"))
        })?;
        for (name, value) in SHARED.iter().filter_map(|(name, of)| Some((name, of(&run)?))) {
            let (first, known) = shared.entry(name).or_insert((folder.display(), value.clone()));
            if *known != value {
                return Err(Failure::usage(format!(
                    "{first} and {here} differ in their {name} ({known:?} and {value:?}); \
                     run every shard with the same checkout and settings"
                )));
            }
        }
        if let Some((first, _)) = shards.insert(index, (folder, run)) {
            let first = first.display();
            return Err(Failure::usage(format!(
                "{first} and {here} are both shard {index}/{count}; name each shard once"
            )));
        }
        expected = count;
    }
    if let Some(missing) = (1..=expected).find(|index| !shards.contains_key(index)) {
        return Err(Failure::usage(format!(
            "shard {missing}/{expected} is missing; run it, and name its folder too"
        )));
    }
    Ok(shards.into_values().map(|(_, run)| run).collect())
}

fn absorb(whole: Evaluation, part: Evaluation) -> Result<Evaluation> {
    let measured: HashSet<_> = whole.benchmarks.iter().map(BenchmarkResult::key).collect();
    if let Some(twice) = part.benchmarks.iter().find(|found| measured.contains(&found.key())) {
        return Err(Failure::usage(format!(
            "two shards measured {:?}, so they saw different lists of benchmarks; \
             run every shard on the same kind of machine",
            twice.id
        )));
    }
    let part = Evaluation {
        guards: only_new(part.guards, &whole.guards),
        checks: only_new(part.checks, &whole.checks),
        constraints: only_new(part.constraints, &whole.constraints),
        unmeasured: only_new(part.unmeasured, &whole.unmeasured),
        ..part
    };
    Ok(Evaluation { tree: part.tree.clone(), ..whole.join(part) })
}

/// Every shard screens the same diff and builds the same code, so such entries repeat.
fn only_new<T: serde::Serialize>(part: Vec<T>, whole: &[T]) -> Vec<T> {
    let identity = |entry: &T| serde_json::to_string(entry).expect("records serialize");
    let known: HashSet<_> = whole.iter().map(identity).collect();
    part.into_iter().filter(|entry| !known.contains(&identity(entry))).collect()
}

fn distinct<'a>(texts: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = HashSet::new();
    texts.filter(|text| seen.insert(*text)).cloned().collect()
}
