//! Times one case by the wall clock, with no harness. It is a library so that it is compiled once
//! and linked many times.

#[path = "../benches/suite/cases.rs"]
mod cases;

use std::hint::black_box;
use std::time::{Duration, Instant};

/// What takes long to settle may also have long periods, so it is timed for longer, up to this.
const MOST_TIMED: Duration = Duration::from_millis(350);
/// Batches grow to this length, so that reading the clock costs nothing.
const BATCH: Duration = Duration::from_millis(1);

struct Stopwatch {
    settling: Duration,
}

impl Stopwatch {
    /// Prints the mean nanoseconds of an iteration. `batch` times that many iterations.
    fn report(&self, mut batch: impl FnMut(u64) -> Duration) {
        let mut size = 1;
        let mut mean_over = |span| {
            let mut spent = Duration::ZERO;
            let mut iterations = 0;
            while spent < span {
                let took = batch(size);
                spent += took;
                iterations += size;
                if took < BATCH {
                    size *= 2;
                }
            }
            spent.as_nanos() as f64 / iterations as f64
        };
        mean_over(self.settling);
        println!("{}", mean_over(MOST_TIMED.min(4 * self.settling)));
    }
}

impl cases::Timer for Stopwatch {
    fn iter<O>(&mut self, mut routine: impl FnMut() -> O) {
        self.report(|size| {
            let started = Instant::now();
            for _ in 0..size {
                black_box(routine());
            }
            started.elapsed()
        });
    }

    fn iter_batched<I, O>(
        &mut self,
        mut set_up: impl FnMut() -> I,
        mut routine: impl FnMut(I) -> O,
    ) {
        self.report(|size| {
            let inputs: Vec<I> = black_box((0..size).map(|_| set_up()).collect());
            let mut outputs = Vec::with_capacity(inputs.len());
            let started = Instant::now();
            outputs.extend(inputs.into_iter().map(&mut routine));
            let took = started.elapsed();
            black_box(outputs);
            took
        });
    }
}

/// Times the case that the argument names. Without one, lists the cases.
pub fn run() {
    let wanted = std::env::args().nth(1);
    for (id, milliseconds, case) in cases::all() {
        match &wanted {
            None => println!("{id}"),
            Some(wanted) if wanted == id => {
                case(&mut Stopwatch { settling: Duration::from_millis(milliseconds) })
            }
            Some(_) => {}
        }
    }
}
