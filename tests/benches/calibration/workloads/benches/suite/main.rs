//! The cases as criterion benchmarks, at its default settings.

mod cases;

use criterion::{criterion_group, criterion_main, BatchSize, Criterion};

struct Benchmark<'a> {
    criterion: &'a mut Criterion,
    id: &'static str,
}

impl cases::Timer for Benchmark<'_> {
    fn iter<O>(&mut self, mut routine: impl FnMut() -> O) {
        self.criterion.bench_function(self.id, |bencher| bencher.iter(&mut routine));
    }

    fn iter_batched<I, O>(
        &mut self,
        mut set_up: impl FnMut() -> I,
        mut routine: impl FnMut(I) -> O,
    ) {
        self.criterion.bench_function(self.id, |bencher| {
            bencher.iter_batched(&mut set_up, &mut routine, BatchSize::SmallInput)
        });
    }
}

fn suite(criterion: &mut Criterion) {
    let mut benchmark = Benchmark { criterion, id: "" };
    for (id, _, case) in cases::all() {
        benchmark.id = id;
        case(&mut benchmark);
    }
}

criterion_group!(benches, suite);
criterion_main!(benches);
