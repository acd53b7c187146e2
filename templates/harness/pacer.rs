//! Compiled into a benchmark harness, to let cargo step-engineer choose which benchmark runs, and
//! for how long. The harness's own timing loop still takes every sample. Without the variable, this
//! does nothing.
//!
//! The variable is `list`, `socket`, or a script of commands with `;` between them. With `socket`,
//! commands come over standard input, which is a socket, and the replies go back over it.
//!
//! | Command | Reply |
//! |---|---|
//! | `find POSITION ID` | `ready ID SECONDS_ON_THE_WAY SECONDS_OF_SET_UP IS_CUSTOM`, or `untimed` |
//! | `run ITERATIONS SAMPLES [CORE]` | `ran UNIT [PEAK_BYTES, FAULTS, THREADS, IDLE_CPU, CORE] [SAMPLE, ...]` |
//!
//! It builds in every edition, so it names paths in full and uses no recent syntax.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Write};
use std::os::raw::{c_int, c_long};
use std::os::unix::io::{AsRawFd, FromRawFd};
use std::sync::Mutex;
use std::time::Instant;

const PACE: &str = "STEP_ENGINEER_PACE";

#[repr(C)]
struct Timespec(c_long, c_long);

extern "C" {
    fn clock_gettime(clock: c_int, time: *mut Timespec) -> c_int;
    fn getrusage(who: c_int, usage: *mut [c_long; 18]) -> c_int;
    fn dup2(from: c_int, to: c_int) -> c_int;
}

/// The line to the parent, and how far the walk through the benchmarks has come.
struct Walk {
    commands: Box<dyn BufRead + Send>,
    replies: Box<dyn Write + Send>,
    is_listing: bool,
    seen: BTreeMap<String, usize>,
    position: u64,
    /// The position and the id that the parent asks for. Either will do.
    wanted: Option<(u64, String)>,
    /// A benchmark that was wanted and has not come to its loop: its id, and the seconds on the way to it.
    entered: Option<(String, f64)>,
    since: Moment,
}

static WALK: Mutex<Option<Walk>> = Mutex::new(None);

/// Runs before `main`, so that the project's code finds nothing on its standard input.
#[used]
#[cfg_attr(target_os = "linux", link_section = ".init_array")]
#[cfg_attr(target_os = "macos", link_section = "__DATA,__mod_init_func")]
static START: extern "C" fn() = {
    extern "C" fn start() {
        // The parent draws this size, so that an allocation which an edit adds to set-up code cannot
        // give the inputs a lasting change of alignment.
        ::std::mem::forget(::std::env::var_os("STEP_ENGINEER_PADDING"));
        if let Ok(pace) = ::std::env::var(PACE) {
            *WALK.lock().unwrap() = Some(Walk::new(&pace));
            set_traps();
        }
    }
    start
};

impl Walk {
    fn new(pace: &str) -> Walk {
        let mut walk = Walk {
            commands: Box::new(Cursor::new(pace.replace(';', "\n"))),
            replies: Box::new(::std::io::stdout()),
            is_listing: pace == "list",
            seen: BTreeMap::new(),
            position: 0,
            wanted: None,
            entered: None,
            since: Moment::now(),
        };
        if pace == "socket" {
            let input = ::std::mem::ManuallyDrop::new(unsafe { File::from_raw_fd(0) });
            walk.commands = Box::new(BufReader::new(input.try_clone().unwrap()));
            walk.replies = Box::new(input.try_clone().unwrap());
            let nothing = File::open("/dev/null").unwrap();
            unsafe { dup2(nothing.as_raw_fd(), 0) };
        }
        walk
    }

    fn reply(&mut self, line: &str) {
        self.replies.write_all(format!("\nstep-engineer-{}\n", line).as_bytes()).unwrap();
    }

    /// Waits for a command. It gives the iterations and samples of a `run`, and takes note of a `find`.
    fn next_command(&mut self) -> Option<(u64, u64)> {
        let mut line = String::new();
        if self.commands.read_line(&mut line).unwrap_or(0) == 0 {
            log_entries("loop");
            ::std::process::exit(0);
        }
        let words: Vec<&str> = line.split_whitespace().collect();
        if words[0] == "run" {
            if let Some(core) = words.get(3) {
                move_to(core.parse().unwrap());
            }
            return Some((words[1].parse().unwrap(), words[2].parse().unwrap()));
        }
        self.wanted = Some((words[1].parse().unwrap(), words[2].to_owned()));
        None
    }

    /// The seconds since this was last asked.
    fn lap(&mut self) -> f64 {
        let (wall, cpu, blocked) = self.since.elapsed();
        self.since = Moment::now();
        if blocked > 0.0 {
            wall
        } else {
            wall.min(cpu)
        }
    }
}

pub fn is_active() -> bool {
    WALK.lock().unwrap().is_some()
}

/// Whether to run the benchmark called `id`. When listing, it prints the id and says no.
pub fn wants(marker: &str, id: &str) -> bool {
    let mut walk = WALK.lock().unwrap();
    let walk = walk.as_mut().unwrap();
    let id = without_addresses(id);
    let count = {
        let count = walk.seen.entry(id.clone()).or_insert(0);
        *count += 1;
        *count
    };
    let id = hex(&if count == 1 { id } else { format!("{} #{}", id, count) });
    let position = walk.position;
    walk.position += 1;
    if walk.is_listing {
        println!("\n{} {}", marker, id);
        return false;
    }
    if walk.entered.take().is_some() {
        walk.reply("untimed");
    }
    if walk.wanted.is_none() {
        walk.next_command();
    }
    let is_wanted = walk.wanted.iter().any(|wanted| wanted.0 == position || wanted.1 == id);
    if is_wanted {
        walk.wanted = None;
        log_entries(&id);
        walk.entered = Some((id, walk.lap()));
    }
    is_wanted
}

/// The samples of one timing loop.
pub struct Turns {
    /// False for a loop that the parent did not ask for. It runs once, as it would without us.
    is_paced: bool,
    has_run: bool,
    iterations: u64,
    samples_left: u64,
    samples: Vec<[f64; 5]>,
    /// What other threads used while the loop waited for its turn.
    idle_cpu: f64,
    started: Option<Moment>,
}

impl Turns {
    /// `is_custom` says that the benchmark loops by itself, and may do other work for each sample.
    pub fn new(is_custom: bool) -> Turns {
        let mut is_paced = false;
        if let Some(walk) = WALK.lock().unwrap().as_mut() {
            if let Some((id, on_the_way)) = walk.entered.take() {
                let set_up = walk.lap();
                log_entries(&id);
                walk.reply(&format!("ready {} {:?} {:?} {}", id, on_the_way, set_up, is_custom));
                is_paced = true;
            }
        }
        Turns {
            is_paced: is_paced,
            has_run: false,
            iterations: 0,
            samples_left: 0,
            samples: Vec::with_capacity(16),
            idle_cpu: 0.0,
            started: None,
        }
    }

    /// The iterations of the next sample. A loop that is not paced gets `usual`.
    #[inline(never)]
    pub fn next(&mut self, usual: u64) -> Option<u64> {
        if self.is_paced && self.samples_left == 0 {
            let mut walk = WALK.lock().unwrap();
            let walk = walk.as_mut().unwrap();
            let cpu = cpu_seconds();
            match walk.next_command() {
                Some((iterations, samples)) => {
                    self.iterations = iterations;
                    self.samples_left = samples;
                }
                None => {
                    self.is_paced = false;
                    log_entries("loop");
                }
            }
            self.idle_cpu = cpu_seconds() - cpu;
            walk.since = Moment::now();
        }
        let is_first = !::std::mem::replace(&mut self.has_run, true);
        if self.is_paced {
            self.started = Some(Moment::now());
            return Some(self.iterations);
        }
        if is_first {
            Some(usual)
        } else {
            None
        }
    }

    /// Takes what the harness measured for the last sample.
    #[inline(never)]
    pub fn report(&mut self, unit: &str, value: f64) {
        let (wall, cpu, blocked) = match self.started.take() {
            Some(started) => started.elapsed(),
            None => return,
        };
        self.samples.push([self.iterations as f64, value, wall, cpu, blocked]);
        self.samples_left -= 1;
        if self.samples_left > 0 {
            return;
        }
        // On Linux, `getrusage` would count the parent's heap in the peak.
        let status = ::std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let field = |name: &str| -> Option<f64> {
            status
                .lines()
                .find(|line| line.starts_with(name))?
                .split_whitespace()
                .nth(1)?
                .parse()
                .ok()
        };
        let usage = usage();
        let peak = field("VmHWM:").map_or(usage[4] as f64, |kib| kib * 1024.0);
        let threads = field("Threads:").unwrap_or(1.0);
        let process = [peak, usage[8] as f64, threads, self.idle_cpu, f64::from(current_core())];
        let line = format!("ran {} [{:?}, {:?}]", hex(unit), process, self.samples);
        self.samples.clear();
        WALK.lock().unwrap().as_mut().unwrap().reply(&line);
    }
}

struct Moment {
    blocked: c_long,
    cpu: f64,
    wall: Instant,
}

impl Moment {
    /// The scheduler likes to step in at a system call, so those stay outside the wall time.
    fn now() -> Moment {
        Moment { blocked: usage()[16], cpu: cpu_seconds(), wall: Instant::now() }
    }

    /// Wall seconds, CPU seconds, and the times that the process blocked.
    fn elapsed(&self) -> (f64, f64, f64) {
        let wall = self.wall.elapsed().as_secs_f64();
        (wall, cpu_seconds() - self.cpu, (usage()[16] - self.blocked) as f64)
    }
}

fn cpu_seconds() -> f64 {
    let process_clock = if cfg!(target_os = "macos") { 12 } else { 2 };
    let mut time = Timespec(0, 0);
    unsafe { clock_gettime(process_clock, &mut time) };
    time.0 as f64 + time.1 as f64 / 1e9
}

#[cfg(target_os = "linux")]
extern "C" {
    fn sched_getcpu() -> c_int;
    fn sched_getaffinity(thread: c_int, bytes: usize, cores: *mut [u64; 16]) -> c_int;
    fn sched_setaffinity(thread: c_int, bytes: usize, cores: *const [u64; 16]) -> c_int;
}

/// Negative if the system does not say.
fn current_core() -> c_int {
    #[cfg(target_os = "linux")]
    return unsafe { sched_getcpu() };
    #[cfg(not(target_os = "linux"))]
    return -1;
}

/// Moves this thread to `core`, and leaves it free to move on. A thread that stayed bound would
/// pass that on to those it starts, and would count one core.
#[allow(unused_variables)]
fn move_to(core: usize) {
    #[cfg(target_os = "linux")]
    unsafe {
        let (mut allowed, mut one) = ([0; 16], [0; 16]);
        if current_core() as usize == core || sched_getaffinity(0, 128, &mut allowed) != 0 {
            return;
        }
        one[core / 64 % 16] = allowed[core / 64 % 16] & 1 << (core % 64);
        sched_setaffinity(0, 128, &one);
        sched_setaffinity(0, 128, &allowed);
    }
}

/// `struct rusage` as words: 4 is the peak memory, 8 the page faults, and 16 the voluntary context switches.
fn usage() -> [c_long; 18] {
    let mut usage = [0; 18];
    unsafe { getrusage(0, &mut usage) };
    usage
}

/// An id that holds an address would differ in each process. A 64-bit one has 9 to 12 digits.
fn without_addresses(id: &str) -> String {
    let mut parts = id.split("0x");
    let mut stable = parts.next().unwrap_or("").to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|digit: char| digit.is_ascii_hexdigit());
        let digits = part.len() - rest.len();
        stable += "0x";
        if digits >= 9 && digits <= 12 {
            stable += "_";
            stable += rest;
        } else {
            stable += part;
        }
    }
    stable
}

fn hex(text: &str) -> String {
    text.bytes().fold("x".to_owned(), |all, byte| all + &format!("{:02x}", byte))
}
