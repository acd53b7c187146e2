//! `merge`, on made-up shards.

use std::process::Command;

use step_engineer::github::read_result;
use step_engineer::record::{Exit, RunResult, Shard, Verdict};
use tempfile::TempDir;

use super::samples;
use crate::support::BINARY;

fn shard(index: usize, mut run: RunResult) -> RunResult {
    run.header.shard = Some(Shard { index, count: 2 });
    if let Some(evaluation) = &mut run.final_validation {
        run.provenance.job_digest = "digest".to_owned();
        run.provenance.command = ["check", "--shard", "1/2", "--strict"].map(str::to_owned).into();
        evaluation.benchmarks.iter_mut().for_each(|benchmark| benchmark.id += &format!("/{index}"));
    }
    run
}

fn measuring(index: usize, verdicts: &[Verdict]) -> RunResult {
    shard(index, samples::gate(verdicts))
}

/// The joined run, or the refusal.
fn merge(shards: &[RunResult]) -> Result<RunResult, String> {
    let root = TempDir::new().unwrap();
    let mut command = Command::new(BINARY);
    command.args(["merge", "--out", "whole"]).current_dir(&root);
    for (position, shard) in shards.iter().enumerate() {
        samples::write(shard, &root.path().join(position.to_string()));
        command.arg(position.to_string());
    }
    let output = command.output().unwrap();
    let whole = read_result(&root.path().join("whole"));
    let expected = whole.as_ref().map_or(Exit::Usage, |whole| whole.exit);
    assert_eq!(output.status.code(), Some(expected.code().into()), "{output:?}");
    whole.map_err(|_| String::from_utf8(output.stderr).unwrap())
}

#[test]
fn the_whole_is_judged_as_one_check_would_be() {
    use Verdict::*;
    let whole = merge(&[measuring(2, &[Regressed]), measuring(1, &[Improved, Unchanged])]).unwrap();
    let single = samples::gate(&[Improved, Unchanged, Regressed]);
    assert_eq!((whole.verdict, whole.exit, whole.header.shard), (Mixed, Exit::GateFailed, None));
    assert_eq!(whole.relative_improvement, single.relative_improvement);
    assert_eq!(whole.provenance.command, ["check", "--strict"]);
    assert_eq!(whole.final_validation.unwrap().checks.len(), 1);

    let rejected = shard(1, samples::checked(&samples::rejected("")));
    let undecided = [measuring(1, &[Improved]), measuring(2, &[Inconclusive])];
    for (shards, verdict, exit) in [
        ([measuring(1, &[Unchanged]), measuring(2, &[])], Unchanged, Exit::Success),
        ([rejected, measuring(2, &[Improved])], Rejected, Exit::GateFailed),
        (undecided.clone(), Improved, Exit::Success),
        (undecided.map(samples::strict), Improved, Exit::GateFailed),
        ([measuring(1, &[]), measuring(2, &[])], Inconclusive, Exit::Incomplete),
    ] {
        let whole = merge(&shards).unwrap();
        assert_eq!((whole.verdict, whole.exit), (verdict, exit));
    }
}

#[test]
fn a_shard_that_could_not_complete_is_never_a_pass() {
    let failed = shard(1, samples::failed(Exit::BrokenBaseline, "it does not build"));
    let whole = merge(&[failed, measuring(2, &[Verdict::Unchanged])]).unwrap();
    assert_eq!(
        (whole.exit, whole.error.as_deref()),
        (Exit::BrokenBaseline, Some("shard 1/2: it does not build"))
    );
}

#[test]
fn missing_repeated_and_mismatched_shards_are_refused() {
    type Change = fn(&mut RunResult);
    let first = measuring(1, &[Verdict::Unchanged]);
    assert!(merge(std::slice::from_ref(&first)).unwrap_err().contains("shard 2/2 is missing"));
    let changes: [(&str, Change); 11] = [
        ("both shard 1/2", |run| run.header.shard = Some(Shard { index: 1, count: 2 })),
        ("not a shard", |run| run.header.shard = None),
        ("shard count", |run| run.header.shard = Some(Shard { index: 2, count: 3 })),
        ("tool version", |run| run.header.tool_version.push('x')),
        ("--strict", |run| run.header.strict = true),
        ("their job", |run| run.provenance.job_digest.push('x')),
        ("base commit", |run| run.provenance.base_commit = Some("x".into())),
        ("head commit", |run| run.provenance.head_commit = Some("x".into())),
        ("toolchain", |run| run.provenance.toolchain.push('x')),
        ("candidate tree", |run| run.final_validation.as_mut().unwrap().tree.push('x')),
        ("two shards measured", |run| {
            run.final_validation.as_mut().unwrap().benchmarks[0].id = "case/1/1".into()
        }),
    ];
    for (reason, change) in changes {
        let mut second = measuring(2, &[Verdict::Unchanged]);
        change(&mut second);
        let refusal = merge(&[first.clone(), second]).unwrap_err();
        assert!(refusal.contains(reason), "{reason}: {refusal}");
    }
}
