//! The fixed part of every probe. It runs a batch of inputs, and prints how each went.
//!
//! Inputs run in a forked worker, so that one that hangs or crashes costs only a fork.
//! src/behaviour/probe/batch.rs writes the batch, and reads the lines.
//!
//! The project's own toolchain compiles this, so it uses only `std`, and no recent syntax.

mod feedback;
mod run;

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::io::AsRawFd;
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

pub use run::{has_only_types, Call, Debugged, Maybe, Role, Run, Unseen};

const OUTPUT_BYTES: usize = 48 << 20;
/// An input that waits uses no CPU time. It gets this many times its limit by the clock.
const PATIENCE: u64 = 8;
/// A timed input runs so often, and the fastest run counts.
const TIMINGS: usize = 5;
const SIGALRM: i32 = 14;
const SIGPROF: i32 = 27;

extern "C" {
    fn _exit(code: i32) -> !;
    fn dup2(old: i32, new: i32) -> i32;
    fn fork() -> i32;
    fn mmap(
        address: *mut u8,
        bytes: usize,
        access: i32,
        flags: i32,
        file: i32,
        offset: i64,
    ) -> *mut u8;
    fn setitimer(which: i32, new: *const [i64; 4], old: *mut [i64; 4]) -> i32;
    fn waitpid(process: i32, status: *mut i32, options: i32) -> i32;
}

#[derive(Clone, Copy)]
struct Reader(&'static [u8]);

impl Reader {
    fn take(&mut self, count: usize) -> &'static [u8] {
        let (taken, rest) = self.0.split_at(count);
        self.0 = rest;
        taken
    }

    fn number(&mut self) -> u64 {
        u64::from_le_bytes(self.take(8).try_into().unwrap())
    }

    fn bytes(&mut self) -> &'static [u8] {
        let count = self.number();
        self.take(count as usize)
    }
}

/// Zeroed memory that a worker shares with its parent.
fn shared<T>(count: usize) -> &'static mut [T] {
    let anonymous = if cfg!(target_os = "macos") { 0x1000 } else { 0x20 };
    let bytes = (count + 1) * std::mem::size_of::<T>();
    unsafe {
        let start = mmap(std::ptr::null_mut(), bytes, 3, anonymous | 1, -1, 0);
        assert!(start as isize != -1, "{}", io::Error::last_os_error());
        std::slice::from_raw_parts_mut(start.cast(), count)
    }
}

/// What will be printed. It outlives a worker's crash.
#[derive(Clone, Copy)]
struct Output {
    text: *mut u8,
    length: *mut usize,
}

impl Output {
    fn line(&mut self, line: fmt::Arguments) {
        let line = format!("{}\n", line);
        unsafe {
            if *self.length + line.len() > OUTPUT_BYTES {
                _exit(feedback::OUT_OF_MEMORY);
            }
            self.text.add(*self.length).copy_from(line.as_ptr(), line.len());
            *self.length += line.len();
        }
    }

    fn bytes(&self) -> &[u8] {
        unsafe { std::slice::from_raw_parts(self.text, *self.length) }
    }
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}

/// One of the library's own counters.
struct Counter {
    index: usize,
    is_in_changed_code: bool,
    /// The buckets that it has been seen in.
    buckets: u8,
    /// Over the inputs that count as compared.
    total: u64,
}

struct Batch {
    calls: &'static [Call],
    transcribes: bool,
    isolates: bool,
    times: bool,
    cpu_micros: u64,
    memory_bytes: u64,
    deadline: Instant,
    counters: &'static mut [Counter],
    /// With each, the unordered digest that makes it count as compared: 0 for none, and 1 for any.
    inputs: Vec<(u64, Reader)>,
    /// The input that is running, or that comes next.
    next: &'static mut usize,
    output: Output,
}

pub fn serve(calls: &'static [Call]) {
    let arguments: Vec<_> = std::env::args_os().collect();
    let mut file = Reader(std::fs::read(&arguments[2]).unwrap().leak());
    // rustc's runtime writes the counters to a profile when `main` returns.
    match arguments[1].to_str() {
        Some("number") => {
            feedback::counters().iter_mut().zip(0..).for_each(|(counter, index)| *counter = index)
        }
        Some("count") => {
            feedback::counters().fill(0);
            for _ in 0..file.number() {
                let index = file.number() as usize;
                feedback::counters()[index] = file.number();
            }
        }
        _ => {
            Batch::read(file, calls).run();
            unsafe { _exit(0) }
        }
    }
}

impl Batch {
    fn read(mut file: Reader, calls: &'static [Call]) -> Self {
        let (transcribes, isolates, times) =
            (file.number() == 1, file.number() == 1, file.number() == 1);
        let (cpu_micros, memory_bytes) = (file.number(), file.number());
        let deadline = Instant::now() + Duration::from_micros(file.number());
        let counters = shared::<Counter>(file.number() as usize);
        for counter in counters.iter_mut() {
            let packed = file.number();
            let (index, buckets) = ((packed >> 16) as usize, packed as u8);
            *counter = Counter { index, is_in_changed_code: packed & 256 != 0, buckets, total: 0 };
        }
        let inputs = (0..file.number()).map(|_| (file.number(), Reader(file.bytes()))).collect();
        let output =
            Output { text: shared(OUTPUT_BYTES).as_mut_ptr(), length: shared(1).as_mut_ptr() };
        let next = &mut shared(1)[0];
        Self {
            calls,
            transcribes,
            isolates,
            times,
            cpu_micros,
            memory_bytes,
            deadline,
            counters,
            inputs,
            next,
            output,
        }
    }

    fn next(&self) -> usize {
        unsafe { std::ptr::read_volatile(&*self.next) }
    }

    fn may_go_on(&self) -> bool {
        self.next() < self.inputs.len()
            && Instant::now() < self.deadline
            && self.output.bytes().len() < OUTPUT_BYTES / 2
    }

    fn run(mut self) {
        panic::set_hook(Box::new(|_| {}));
        while self.may_go_on() {
            let (mut status, worker) = (0, unsafe { fork() });
            assert!(worker >= 0, "{}", io::Error::last_os_error());
            if worker == 0 {
                self.work();
            }
            unsafe { waitpid(worker, &mut status, 0) };
            let ending = match (status & 0x7f, status >> 8) {
                (0, RESTING) => continue,
                (0, feedback::OUT_OF_MEMORY) => "memory",
                (SIGALRM | SIGPROF, _) => "hung",
                _ => "crashed",
            };
            let nanos = 1000 * if ending == "hung" { self.cpu_micros } else { 1000 };
            let _ = write!(io::stdout(), "{}", String::from_utf8_lossy(self.output.bytes()));
            println!("end {} 0 0 {} 0 0", ending, nanos);
            unsafe { *self.output.length = 0 };
            *self.next = self.next() + 1;
        }
        let mut out = io::BufWriter::new(io::stdout());
        out.write_all(self.output.bytes()).unwrap();
        for (position, counter) in
            self.counters.iter().enumerate().filter(|(_, it)| it.buckets != 0)
        {
            writeln!(out, "counter {} {} {}", position, counter.buckets, counter.total).unwrap();
        }
        out.flush().unwrap();
    }

    fn work(&mut self) -> ! {
        let nowhere = File::create("/dev/null").unwrap();
        unsafe { (dup2(nowhere.as_raw_fd(), 1), dup2(nowhere.as_raw_fd(), 2)) };
        loop {
            self.play(self.inputs[self.next()]);
            *self.next = self.next() + 1;
            if self.isolates || !self.may_go_on() {
                unsafe { _exit(RESTING) }
            }
        }
    }

    fn play(&mut self, (expected, input): (u64, Reader)) {
        let counts = feedback::counters();
        self.counters.iter().for_each(|counter| counts[counter.index] = 0);
        feedback::reset(self.memory_bytes);
        set_timers(self.cpu_micros);
        let attempt = |_| {
            let (started, transcript) = (Instant::now(), self.transcribes.then(|| self.output));
            let mut run = Run::new(input, self.calls, transcript);
            run.is_timed = self.times;
            let has_returned = panic::catch_unwind(AssertUnwindSafe(|| run.play())).is_ok();
            (run, has_returned, started.elapsed().as_nanos())
        };
        let attempts = (0..if self.times { TIMINGS } else { 1 }).map(attempt);
        let (run, has_returned, nanos) = attempts.min_by_key(|attempt| attempt.2).unwrap();

        let is_compared = has_returned
            && !run.has_overlooked
            && (expected == 1 || (expected != 0 && expected == run.digest.unordered | 2));
        let (counts, mut novelty, mut has_touched) = (feedback::counters(), 0, false);
        for counter in self.counters.iter_mut().filter(|counter| counts[counter.index] != 0) {
            let count = counts[counter.index];
            if counter.buckets & feedback::bucket(count) == 0 {
                novelty = novelty.max(1 + u8::from(counter.is_in_changed_code));
            }
            has_touched |= counter.is_in_changed_code;
            counter.buckets |= feedback::bucket(count);
            counter.total += if is_compared { count } else { 0 };
        }
        for (constant, operand) in feedback::comparisons().filter(|_| novelty > 0) {
            self.output.line(format_args!("compared {} {}", constant, operand));
        }
        self.output.line(format_args!(
            "end {} {} {} {} {} {}",
            if has_returned { "returned" } else { "panicked" },
            run.digest.ordered,
            run.digest.unordered | 2,
            nanos,
            u8::from(has_touched),
            novelty,
        ));
    }
}

/// The exit code of a worker that stops between two inputs.
const RESTING: i32 = 78;

fn set_timers(cpu_micros: u64) {
    const REAL: i32 = 0;
    const CPU: i32 = 2;
    for (timer, micros) in [(CPU, cpu_micros), (REAL, cpu_micros * PATIENCE)] {
        let once = [0, 0, (micros / 1_000_000) as i64, (micros % 1_000_000) as i64];
        unsafe { setitimer(timer, &once, std::ptr::null_mut()) };
    }
}
