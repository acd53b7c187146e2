//! The held-out benchmarks, written without sight of the measuring method.

use std::hint::black_box;

use workloads::second::{
    arena, bytecode, convolve, decimal, escape, glob, interner, intersect, lock, lru, pool, render,
    sorted_runs, utf8,
};
use workloads::Random;

use super::{Case, Timer};

pub fn all<T: Timer>() -> [Case<T>; 14] {
    [
        ("second/decimal", 20, |timer| {
            timer.iter(|| decimal::parse(black_box(b"1234567.8901234567890123")));
        }),
        ("second/utf8", 20, |timer| {
            let text = "aé b日本c🦀дe".repeat(25);
            timer.iter(|| utf8::checked_length(black_box(text.as_bytes())));
        }),
        ("second/escape", 20, |timer| {
            let text = b"Ask for <b>fish & chips</b> at \"Marina\" ".repeat(45);
            let mut escaped = Vec::new();
            timer.iter(|| escape::html(black_box(&text), black_box(&mut escaped)));
        }),
        ("second/glob", 20, |timer| {
            let paths = [
                "src/parser/tests/strings.rs",
                "src/main.rs",
                "docs/testing.md",
                "src/net/tcp/test_stream.rs",
                "src/templates/text/table.html",
            ]
            .repeat(22);
            timer.iter(|| glob::count_matches(black_box(b"src/*/test*.r?"), black_box(&paths)));
        }),
        ("second/bytecode", 20, |timer| {
            use bytecode::Instruction::{Add, Copy, Decrement, JumpUnlessZero, Rotate, Xor};
            let program = [
                Copy(3, 1),
                Add(1, 2),
                Rotate(3, 13),
                Xor(2, 3),
                Add(2, 0),
                Decrement(0),
                JumpUnlessZero(0, 0),
            ];
            timer.iter(|| bytecode::run(black_box(&program)));
        }),
        ("second/intersect", 20, |timer| {
            let mut random = Random::default();
            let mut one_in = |odds| -> Vec<u32> {
                (0..100_000).filter(|_| random.number() % odds == 0).collect()
            };
            let rare = one_in(20);
            let frequent = one_in(3);
            timer.iter(|| intersect::count_common(black_box(&rare), black_box(&frequent)));
        }),
        ("second/convolve", 20, |timer| {
            let samples: Vec<_> = (0..22_100).map(|time| (time as f32 / 9.0).sin()).collect();
            let taps = [1.0 / 64.0; 64];
            let mut filtered = vec![0.0; 22_000];
            timer.iter(|| {
                convolve::filter(black_box(&samples), black_box(&taps), black_box(&mut filtered))
            });
        }),
        ("second/lru", 400, |timer| {
            let mut cache = lru::Cache::default();
            timer.iter(|| cache.serve_batch());
        }),
        ("second/interner", 400, |timer| {
            let name = |number: usize| format!("{}{number}", "field_".repeat(1 + number % 4));
            let vocabulary: Vec<_> = (0..50_000).map(name).collect();
            let mut interner = interner::Interner::default();
            timer.iter(|| interner.intern_batch(black_box(&vocabulary)));
        }),
        ("second/arena", 100, |timer| {
            let mut arena = arena::Arena::default();
            timer.iter(|| arena.build_list());
        }),
        ("second/render", 50, |timer| {
            let row = |number| (format!("spare_part_{}", 100 + number), 19.99 + f64::from(number));
            let rows: Vec<_> = (0..42).map(row).collect();
            // Every variant frees the same rows, so there are no more than the largest needs.
            timer.iter_batched(|| rows.clone(), render::table);
        }),
        ("second/sorted_runs", 100, |timer| {
            let mut store = sorted_runs::Store::default();
            timer.iter(|| store.write_batch());
        }),
        ("second/pool", 100, |timer| {
            let pool = pool::Pool::default();
            timer.iter(|| pool.map_reduce(black_box(7)));
        }),
        ("second/lock", 100, |timer| {
            let settings = lock::Settings::default();
            timer.iter(|| settings.read_batch());
        }),
    ]
}
