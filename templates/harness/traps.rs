// The rest of the pacer's module: it logs which functions run, in a process that is never timed.
//
// The variable names a file with the address of each function, counted from the program's entry.
// The first byte of each becomes a breakpoint, whose handler puts the byte back. So a function costs
// one signal, however often it runs. `log_entries` writes a line, and sets the breakpoints again.

const TRAPS: &str = "STEP_ENGINEER_TRAPS";
const BREAKPOINT: u8 = 0xCC;

#[derive(Clone, Copy)]
struct Trap {
    address: usize,
    first_byte: u8,
}

/// The first of the traps, which are sorted by address, and their number. The handler can take no lock.
static mut TRAP_TABLE: (usize, usize) = (0, 0);
static TRAP_LOG: Mutex<Option<File>> = Mutex::new(None);

#[repr(C)]
struct SignalAction {
    handler: usize,
    mask: [u64; 16],
    flags: c_int,
    restorer: usize,
}

extern "C" {
    fn getauxval(kind: usize) -> usize;
    fn mprotect(start: usize, length: usize, rights: c_int) -> c_int;
    fn sigaction(signal: c_int, new: *const SignalAction, old: usize) -> c_int;
    fn _exit(code: c_int) -> !;
}

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
fn set_traps() {}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn set_traps() {
    const AT_ENTRY: usize = 9;
    const READ_WRITE_EXECUTE: c_int = 7;
    const SIGTRAP: c_int = 5;
    const SA_SIGINFO: c_int = 4;
    const PAGE: usize = 4096;
    let path = match ::std::env::var(TRAPS) {
        Ok(path) => path,
        Err(_) => return,
    };
    // A program that this one starts has other addresses.
    unsafe { ::std::env::remove_var(TRAPS) };
    let entry = unsafe { getauxval(AT_ENTRY) };
    let trap = |line: &str| {
        let address = entry.wrapping_add(line.parse::<isize>().unwrap() as usize);
        Trap { address: address, first_byte: unsafe { *(address as *const u8) } }
    };
    let traps: Vec<Trap> = ::std::fs::read_to_string(&path).unwrap().lines().map(trap).collect();
    *TRAP_LOG.lock().unwrap() = Some(File::create(path + ".log").unwrap());
    let handler = on_trap as *const u8 as usize;
    let action = SignalAction { handler: handler, mask: [0; 16], flags: SA_SIGINFO, restorer: 0 };
    let (start, end) = (traps[0].address / PAGE * PAGE, traps[traps.len() - 1].address + 1);
    unsafe {
        assert_eq!(mprotect(start, end - start, READ_WRITE_EXECUTE), 0);
        assert_eq!(sigaction(SIGTRAP, &action, 0), 0);
        TRAP_TABLE = (traps.as_ptr() as usize, traps.len());
        for trap in traps.iter().filter(|trap| trap.address != handler) {
            ::std::ptr::write_volatile(trap.address as *mut u8, BREAKPOINT);
        }
    }
    ::std::mem::forget(traps);
}

/// It calls nothing of the program's, since every other function may hold a breakpoint.
extern "C" fn on_trap(_signal: c_int, _info: usize, context: usize) {
    const TRAP_BYTES: usize = ::std::mem::size_of::<Trap>();
    /// Where `ucontext_t` keeps the instruction pointer.
    const RIP: usize = 168;
    unsafe {
        let next = (context + RIP) as *mut usize;
        let address = *next - 1;
        let (mut low, mut high) = (0, TRAP_TABLE.1);
        while low < high {
            let middle = (low + high) / 2;
            let trap = *((TRAP_TABLE.0 + middle * TRAP_BYTES) as *const Trap);
            if trap.address == address && trap.first_byte != BREAKPOINT {
                *(address as *mut u8) = trap.first_byte;
                *next = address;
                return;
            }
            if trap.address < address {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        _exit(1)
    }
}

/// Logs `word`, the number of threads, and the number of each function entered since the last line.
#[inline(never)]
fn log_entries(word: &str) {
    let (first, count) = unsafe { TRAP_TABLE };
    if count == 0 {
        return;
    }
    let threads = ::std::fs::read_dir("/proc/self/task").unwrap().count();
    let mut line = format!("{} {}", word, threads);
    let traps = unsafe { ::std::slice::from_raw_parts(first as *const Trap, count) };
    for (number, trap) in traps.iter().enumerate() {
        let code = trap.address as *mut u8;
        let is_handler = code as *const u8 == on_trap as *const u8;
        if !is_handler && unsafe { ::std::ptr::read_volatile(code) } != BREAKPOINT {
            unsafe { ::std::ptr::write_volatile(code, BREAKPOINT) };
            line += &format!(" {}", number);
        }
    }
    line += "\n";
    TRAP_LOG.lock().unwrap().as_mut().unwrap().write_all(line.as_bytes()).unwrap();
}
