//! Ordinary criterion benchmarks. Those under `group/` set their own sample size and times.

use std::hint::black_box;
use std::time::Duration;

use criterion::{criterion_group, criterion_main, Criterion};
use workloads::*;

fn bench(criterion: &mut Criterion) {
    let alphabet = b"0123456789 eta oin shr 42 ";
    let text: Vec<u8> = (0..4096u64)
        .map(|at| alphabet[(at * at * 2_654_435_761 >> 7) as usize % alphabet.len()])
        .collect();
    macro_rules! each {
        ($group:expr, $($workload:ident),+) => {$(
            $group.bench_function(stringify!($workload), |bencher| {
                set_up();
                bencher.iter(|| $workload(black_box(&text)))
            });
        )+};
    }
    let mut steady = criterion.benchmark_group("steady");
    each!(steady, multiply, square_root, divide, checksum, chase);
    steady.finish();
    let mut swayed = criterion.benchmark_group("swayed");
    each!(swayed, escape, distance, parse, count, index);
    swayed.finish();
    let mut group = criterion.benchmark_group("group");
    group
        .sample_size(30)
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(2));
    each!(group, multiply, checksum, distance, count);
    group.finish();
}

criterion_group!(benches, bench);
criterion_main!(benches);
