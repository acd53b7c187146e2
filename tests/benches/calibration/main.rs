//! How often verdicts are right, and how long they take, beside criterion's baseline workflow.
//!
//! `cargo bench --bench calibration` takes about a quarter of an hour and needs an idle machine.
//! Name `idle`, `loaded` or `criterion` after `--` to run one part.
#![allow(clippy::print_stdout)]

mod subject;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use subject::{Subject, Tally};

const PLAIN: &str = "^(steady|swayed)/";

fn main() {
    let parts: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wants = |part| parts.is_empty() || parts.iter().any(|asked| asked == part);
    let subject = Subject::new();
    println!(
        "| Case | Comparisons | Right | Wrong | Inconclusive | Seconds each |\n|---|---|---|---|---|---|"
    );
    if wants("idle") {
        accuracy(&subject, "idle");
    }
    if wants("loaded") {
        under_load(|| accuracy(&subject, "loaded"));
    }
    if wants("criterion") {
        for (name, filter) in [("default settings", PLAIN), ("group settings", "^group/")] {
            subject.edit(100, 1);
            let ours =
                subject.check(filter, false).print(&format!("No change, {name}"), "unchanged");
            let theirs = subject
                .criterion(filter)
                .print(&format!("No change, {name}: criterion"), "unchanged");
            println!("| Sooner than criterion, {name} | | | | | {:.1} times |", theirs / ours);
        }
    }
}

fn accuracy(subject: &Subject, machine: &str) {
    let repeat = |times: usize, run: &dyn Fn(usize) -> Tally| {
        (1..=times).map(run).fold(Tally::default(), Tally::add)
    };
    let edited = |work, shift, filter| {
        subject.edit(work, shift);
        subject.check(filter, false)
    };
    repeat(10, &|_| subject.check(PLAIN, true))
        .print(&format!("Same code, {machine}"), "unchanged");
    repeat(10, &|shift| edited(100, shift, PLAIN))
        .print(&format!("Layout-shifting edit, {machine}"), "unchanged");
    repeat(4, &|shift| edited(105, shift, "^steady/"))
        .print(&format!("5% slower, {machine}"), "regressed");
    repeat(4, &|shift| edited(95, shift, "^steady/"))
        .print(&format!("5% faster, {machine}"), "improved");
    repeat(3, &|shift| edited(115, shift, "^swayed/"))
        .print(&format!("15% slower, layout-sensitive, {machine}"), "regressed");
    repeat(3, &|shift| edited(85, shift, "^swayed/"))
        .print(&format!("15% faster, layout-sensitive, {machine}"), "improved");
}

/// On every core, a thread sweeps a large buffer for 20 to 400 ms, then rests as long.
fn under_load(work: impl FnOnce()) {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(2, usize::from) {
            scope.spawn(|| {
                let mut buffer = vec![0u64; 1 << 20];
                while !done.load(Ordering::Relaxed) {
                    let until = Instant::now() + Duration::from_millis(fastrand::u64(20..400));
                    while Instant::now() < until {
                        std::hint::black_box(&mut buffer)
                            .iter_mut()
                            .for_each(|word| *word = word.wrapping_mul(3) ^ 1);
                    }
                    std::thread::sleep(Duration::from_millis(fastrand::u64(20..400)));
                }
            });
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        done.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
}
