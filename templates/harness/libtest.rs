//! Stands in for the `test` crate in a target with `#[bench]` functions. libtest spends up to four
//! seconds on each and has no flag to change that, so `Bencher` hands its loop to the pacer.
#![feature(test)]

extern crate test as libtest;

mod pacer;

#[cfg(test_main_static)]
use std::boxed::Box as Closure;
#[cfg(test_main_env_args)]
use std::sync::Arc as Closure;

pub use self::TestFn::{StaticBenchFn, StaticTestFn};
pub use libtest::*;

pub enum TestFn {
    StaticTestFn(fn() -> Result<(), String>),
    StaticBenchFn(fn(&mut Bencher) -> Result<(), String>),
}

pub struct TestDescAndFn {
    pub desc: TestDesc,
    pub testfn: TestFn,
}

#[derive(Clone)]
pub struct Bencher {
    pub bytes: u64,
}

pub mod bench {
    pub use crate::libtest::bench::*;
    pub use crate::Bencher;
}

impl Bencher {
    pub fn iter<T, F: FnMut() -> T>(&mut self, mut inner: F) {
        let mut turns = pacer::Turns::new(false);
        while let Some(iterations) = turns.next(1) {
            let started = std::time::Instant::now();
            for _ in 0..iterations {
                std::hint::black_box(inner());
            }
            turns.report("ns", started.elapsed().as_nanos() as f64);
        }
    }
}

#[cfg(test_main_static)]
pub fn test_main_static(tests: &[&TestDescAndFn]) {
    if pacer::is_active() {
        return pace(tests);
    }
    let arguments: Vec<String> = std::env::args().collect();
    libtest::test_main(&arguments, tests.iter().map(|test| as_plain_test(test)).collect(), None)
}

#[cfg(test_main_env_args)]
pub fn test_main_env_args(tests: &[&TestDescAndFn]) -> std::process::ExitCode {
    if pacer::is_active() {
        pace(tests);
        return std::process::ExitCode::SUCCESS;
    }
    let tests: Vec<_> = tests.iter().map(|test| as_plain_test(test)).collect();
    libtest::test_main_env_args(&tests.iter().collect::<Vec<_>>())
}

fn pace(tests: &[&TestDescAndFn]) {
    for test in tests {
        if let StaticBenchFn(bench) = test.testfn {
            if !test.desc.ignore
                && pacer::wants("step-engineer-lists-libtest", test.desc.name.as_slice())
            {
                bench(&mut Bencher { bytes: 0 }).unwrap();
            }
        }
    }
}

fn as_plain_test(test: &TestDescAndFn) -> libtest::TestDescAndFn {
    let testfn = match test.testfn {
        StaticTestFn(function) => libtest::StaticTestFn(function),
        StaticBenchFn(bench) => {
            libtest::DynTestFn(Closure::new(move || bench(&mut Bencher { bytes: 0 })))
        }
    };
    libtest::TestDescAndFn { desc: test.desc.clone(), testfn }
}
