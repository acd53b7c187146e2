// Not a module of the suite: `simulated.rs` puts this at the top of a fixture's bench target.
#![feature(test)]
extern crate test;

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

static NOW: AtomicU64 = AtomicU64::new(1_000_000_000);
static SPENT: AtomicU64 = AtomicU64::new(0);

/// Takes the place of the C library's, so each clock shows only what the benchmarks say they spent.
#[no_mangle]
unsafe extern "C" fn clock_gettime(_clock: i32, time: *mut [u64; 2]) -> i32 {
    let spent = SPENT.swap(0, Relaxed);
    // The harness refuses a benchmark that claims more time than its process took.
    std::thread::sleep(Duration::from_nanos(spent));
    let now = NOW.fetch_add(spent + 1, Relaxed) + spent;
    time.write([now / 1_000_000_000, now % 1_000_000_000]);
    0
}

/// An iteration takes `cost` nanoseconds. Each process is off by up to the fraction `noise`.
fn spend(bencher: &mut test::Bencher, cost: u64, noise: f64) {
    let draw = RandomState::new().hash_one(0) as f64 / u64::MAX as f64 * 2.0 - 1.0;
    let step = (test::black_box(cost) as f64 * (1.0 + noise * draw)) as u64;
    bencher.iter(|| SPENT.fetch_add(step, Relaxed));
}
