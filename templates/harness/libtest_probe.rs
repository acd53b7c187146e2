//! Compiles only if the stand-in for the `test` crate suits this compiler.
#![feature(test)]

extern crate test;

#[bench]
fn bench(bencher: &mut test::Bencher) {
    bencher.iter(|| test::black_box(1));
}

#[test]
fn test() {}
