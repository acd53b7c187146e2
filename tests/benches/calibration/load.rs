//! Bursts of other work, as on a shared runner.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// On every core, a thread sweeps a large buffer for 20 to 400 ms, then rests as long.
pub fn under_load<T>(work: impl FnOnce() -> T) -> T {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(2, usize::from) {
            scope.spawn(|| sweep_until(&done));
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        done.store(true, Ordering::Relaxed);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn sweep_until(done: &AtomicBool) {
    let spell = || Duration::from_millis(fastrand::u64(20..400));
    let mut buffer = vec![0u64; 1 << 20];
    while !done.load(Ordering::Relaxed) {
        let until = Instant::now() + spell();
        while Instant::now() < until {
            for word in std::hint::black_box(&mut buffer) {
                *word = word.wrapping_mul(3) ^ 1;
            }
        }
        std::thread::sleep(spell());
    }
}
