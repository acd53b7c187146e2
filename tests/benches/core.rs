//! The pure steps whose cost grows with a project. This repository's own gate runs them.

use std::hint::black_box;
use std::path::Path;

use criterion::{Criterion, criterion_group, criterion_main};
use step_engineer::guard::{self, Author, FileChange, Surroundings};
use step_engineer::job::JobFile;
use step_engineer::record::{BenchmarkResult, Evaluation, Pair, RunResult, Unit};
use step_engineer::report;
use step_engineer::stats::Estimate;

fn estimate(criterion: &mut Criterion) {
    let mut random = fastrand::Rng::with_seed(1);
    let differences: Vec<f64> = (0..256).map(|_| random.f64()).collect();
    criterion.bench_function("estimate/256 pairs", |bencher| {
        bencher.iter(|| Estimate::new(black_box(&differences), true, 0.01))
    });
}

fn job(criterion: &mut Criterion) {
    let files: Vec<String> = (0..100).map(|number| format!("src/{number}.rs")).collect();
    let text = format!("editable_files = {files:?}");
    criterion.bench_function("job/100 files", |bencher| {
        bencher.iter(|| JobFile::parse(Path::new("step.toml"), black_box(text.as_bytes())).unwrap())
    });
}

fn screen(criterion: &mut Criterion) {
    let before: String = (0..200)
        .map(|number| format!("pub fn f{number}(a: u32) -> u32 {{ a + {number} }}\n"))
        .collect();
    let after = before.replace("a + 7 ", "7 + a ");
    let changes = [FileChange {
        path: "src/lib.rs".to_owned(),
        before: Some(before.into()),
        after: Some(after.into()),
        is_large: false,
    }];
    let context = Surroundings { paths: &[], read: &|_| None };
    criterion.bench_function("screen/200 functions", |bencher| {
        bencher.iter(|| guard::screen(black_box(&changes), context, &[], Author::Proposer))
    });
}

fn render(criterion: &mut Criterion) {
    let pairs = vec![Pair { baseline: 100.0, candidate: 101.0, layout: 0 }; 8];
    let benchmark = |number| BenchmarkResult {
        id: format!("case/{number}"),
        unit: Unit::Nanoseconds,
        baseline: 100.0,
        candidate: 101.0,
        pairs: pairs.clone(),
        ..BenchmarkResult::default()
    };
    let mut result = RunResult::default();
    result.judge(&Evaluation {
        benchmarks: (0..100).map(benchmark).collect(),
        ..Evaluation::default()
    });
    criterion.bench_function("markdown/100 benchmarks", |bencher| {
        bencher.iter(|| report::markdown(black_box(&result)))
    });
}

criterion_group!(benches, estimate, job, screen, render);
criterion_main!(benches);
