//! Compiled into a benchmark harness, to let cargo step-engineer choose how long a benchmark runs.
//! The harness's own timing loop still takes every sample. Without the variable, this does nothing.
//!
//! It builds in every edition, so it names paths in full and uses no recent syntax.

use std::collections::BTreeMap;
use std::os::raw::{c_int, c_long};
use std::sync::Mutex;
use std::time::Instant;

const PACE: &str = "STEP_ENGINEER_PACE";
const CALIBRATION_SECONDS: f64 = 0.001;
/// Reached by a loop that the compiler removed.
const MAX_ITERATIONS: u64 = 1 << 26;

#[repr(C)]
struct Timespec(c_long, c_long);

extern "C" {
    fn clock_gettime(clock: c_int, time: *mut Timespec) -> c_int;
    fn getrusage(who: c_int, usage: *mut [c_long; 18]) -> c_int;
}

/// Moves the heap by a size that the parent draws, so that an allocation which an edit adds to
/// set-up code cannot give the inputs a lasting change of alignment.
#[used]
#[cfg_attr(target_os = "linux", link_section = ".init_array")]
#[cfg_attr(target_os = "macos", link_section = "__DATA,__mod_init_func")]
static MOVE_HEAP: extern "C" fn() = {
    extern "C" fn move_heap() {
        ::std::mem::forget(::std::env::var_os("STEP_ENGINEER_PADDING"));
    }
    move_heap
};

pub fn is_active() -> bool {
    ::std::env::var_os(PACE).is_some()
}

/// Whether to run the benchmark called `id`. When listing, it prints the id and says no.
pub fn wants(marker: &str, id: &str) -> bool {
    static SEEN: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());
    let mut seen = SEEN.lock().unwrap();
    let count = seen.entry(id.to_owned()).or_insert(0);
    *count += 1;
    let id = hex(&if *count == 1 { id.to_owned() } else { format!("{} #{}", id, count) });
    let wanted = ::std::env::var("STEP_ENGINEER_ID");
    if wanted.is_err() {
        println!("\n{} {}", marker, id);
    }
    wanted == Ok(id)
}

/// Takes the samples that the parent asks for, prints them and exits.
/// `routine` runs a number of iterations and gives what the harness measured.
pub fn run(unit: &str, routine: &mut dyn FnMut(u64) -> f64) -> ! {
    let pace: Vec<u64> =
        ::std::env::var(PACE).unwrap().split(' ').map(|word| word.parse().unwrap()).collect();
    let (warm_up, iterations, count) = (pace[0], pace[1], pace[2]);
    let mut samples = Vec::with_capacity(count as usize + 32);
    if iterations == 0 {
        calibrate(routine, &mut samples);
    } else if warm_up > 0 {
        routine(warm_up);
    }
    for _ in 0..count {
        samples.push(take(routine, iterations));
    }
    let rows: Vec<String> = samples.iter().map(|sample| format!("{:?}", sample)).collect();
    println!("\nstep-engineer-samples {} {} [{}]", hex(unit), peak_memory_bytes(), rows.join(","));
    ::std::process::exit(0)
}

/// Iterations, the harness's figure, wall seconds, CPU seconds, and the times that it blocked.
type Sample = [f64; 5];

fn take(routine: &mut dyn FnMut(u64) -> f64, iterations: u64) -> Sample {
    // The scheduler likes to step in at a system call, so those stay outside the wall time.
    let (blocked, cpu, started) = (usage()[16], cpu_seconds(), Instant::now());
    let value = routine(iterations);
    let (wall, cpu) = (started.elapsed().as_secs_f64(), cpu_seconds() - cpu);
    [iterations as f64, value, wall, cpu, (usage()[16] - blocked) as f64]
}

/// Runs more and more iterations, until they stand out from the set-up around them.
fn calibrate(routine: &mut dyn FnMut(u64) -> f64, samples: &mut Vec<Sample>) {
    // Time lost to other processes must not end this early.
    let cost = |sample: &Sample| if sample[4] > 0.0 { sample[2] } else { sample[2].min(sample[3]) };
    samples.push(take(routine, 1));
    if cost(&samples[0]) < 0.5 {
        samples.push(take(routine, 1));
    }
    let one = samples[samples.len() - 1];
    let mut iterations = 1;
    while one[1] < 1e9 * cost(&one).max(CALIBRATION_SECONDS) / 2.0 || iterations > 1 {
        let extra = cost(&samples[samples.len() - 1]) - cost(&one);
        if extra >= CALIBRATION_SECONDS.max(cost(&one) / 2.0) || iterations >= MAX_ITERATIONS {
            break;
        }
        iterations *= 4;
        samples.push(take(routine, iterations));
    }
}

fn cpu_seconds() -> f64 {
    let process_clock = if cfg!(target_os = "macos") { 12 } else { 2 };
    let mut time = Timespec(0, 0);
    unsafe { clock_gettime(process_clock, &mut time) };
    time.0 as f64 + time.1 as f64 / 1e9
}

/// `struct rusage` as words: 4 is the peak memory, and 16 the voluntary context switches.
fn usage() -> [c_long; 18] {
    let mut usage = [0; 18];
    unsafe { getrusage(0, &mut usage) };
    usage
}

fn peak_memory_bytes() -> u64 {
    // On Linux, `getrusage` would count the parent's heap.
    let status = ::std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let line = status.lines().find(|line| line.starts_with("VmHWM:"));
    let kib = line
        .and_then(|line| line.split_whitespace().nth(1))
        .and_then(|kib| kib.parse::<u64>().ok());
    kib.map_or(usage()[4] as u64, |kib| kib << 10)
}

fn hex(text: &str) -> String {
    text.bytes().fold("x".to_owned(), |all, byte| all + &format!("{:02x}", byte))
}
