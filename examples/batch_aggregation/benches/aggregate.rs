use std::hint::black_box;

use batch_aggregation::{Payment, aggregate};
use criterion::{Criterion, criterion_group, criterion_main};

fn bench(criterion: &mut Criterion) {
    let payment = |index: i64| Payment {
        account: format!("account-{}", index * 7919 % 200),
        cents: index * 37 % 1000 - 300,
    };
    let payments: Vec<Payment> = (0..1000).map(payment).collect();
    criterion.bench_function("aggregate/1000", |bencher| {
        bencher.iter(|| aggregate(black_box(&payments)))
    });
}

criterion_group!(benches, bench);
criterion_main!(benches);
