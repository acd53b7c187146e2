//! Tries one thing, and exits with 0 if it worked and 1 if it did not.
//! The sandbox's tests run it on files, processes and listeners of their own.

use std::ffi::{c_int, c_void};
use std::io::{Error, Result, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

unsafe extern "C" {
    fn kill(process: c_int, signal: c_int) -> c_int;
    fn fcntl(descriptor: c_int, command: c_int, ...) -> c_int;
    fn setsid() -> c_int;
    fn posix_openpt(flags: c_int) -> c_int;
    fn grantpt(master: c_int) -> c_int;
    fn unlockpt(master: c_int) -> c_int;
    fn ptsname(master: c_int) -> *const std::ffi::c_char;
    fn truncate(path: *const u8, length: i64) -> c_int;
    fn shmget(key: c_int, size: usize, flags: c_int) -> c_int;
    fn shmctl(id: c_int, command: c_int, buffer: *mut c_void) -> c_int;
    #[cfg(target_os = "linux")]
    fn prlimit(process: c_int, resource: c_int, new: *const [u64; 2], old: *mut c_void) -> c_int;
    #[cfg(target_os = "macos")]
    fn sysctl(name: *const c_int, length: u32, old: *mut u8, size: *mut usize, new: usize, new_size: usize) -> c_int;
}

fn check(status: c_int) -> Result<c_int> {
    if status < 0 { Err(Error::last_os_error()) } else { Ok(status) }
}

#[cfg(target_os = "linux")]
fn environment_of(process: c_int) -> Result<Vec<u8>> {
    fs::read(format!("/proc/{process}/environ"))
}

#[cfg(target_os = "macos")]
fn environment_of(process: c_int) -> Result<Vec<u8>> {
    const KERN_PROCARGS2: [c_int; 2] = [1, 49];
    let (mut bytes, mut size) = (vec![0; 1 << 18], 1 << 18);
    let name = [KERN_PROCARGS2[0], KERN_PROCARGS2[1], process];
    check(unsafe { sysctl(name.as_ptr(), 3, bytes.as_mut_ptr(), &mut size, 0, 0) })?;
    Ok(bytes[..size].to_vec())
}

/// Opens a terminal, and sends a line through it.
fn terminal() -> Result<()> {
    const READ_AND_WRITE: c_int = 2;
    let master = check(unsafe { posix_openpt(READ_AND_WRITE) })?;
    check(unsafe { grantpt(master) | unlockpt(master) })?;
    let name = unsafe { std::ffi::CStr::from_ptr(ptsname(master)) }.to_str().unwrap();
    fs::OpenOptions::new().write(true).open(name)?.write_all(b"line\n")
}

/// Serves one connection at `address`, and closes it first, which holds the port for a while.
fn serve(address: &str) -> Result<()> {
    let listener = TcpListener::bind(address)?;
    let _client = TcpStream::connect(("localhost", listener.local_addr()?.port()))?;
    listener.accept()?.0.write_all(b"served")
}

fn attempt(action: &str, target: &str, other: &str) -> Result<()> {
    let number = || target.parse().unwrap();
    let print = |bytes: Vec<u8>| std::io::stdout().write_all(&bytes);
    match action {
        "read" => print(fs::read(target)?),
        "list" => fs::read_dir(target).map(drop),
        "write" => fs::write(target, "written"),
        "truncate" => check(unsafe { truncate(format!("{target}\0").as_ptr(), 0) }).map(drop),
        "remove" => fs::remove_file(target),
        "rename" => fs::rename(target, other),
        "hard-link" => fs::hard_link(target, other).and_then(|()| print(fs::read(other)?)),
        "soft-link" => std::os::unix::fs::symlink(target, other).and_then(|()| print(fs::read(other)?)),
        "tcp" => TcpStream::connect(target).map(drop),
        "udp" => UdpSocket::bind("127.0.0.1:0")?.send_to(b"sent", target).map(drop),
        "listen" => TcpListener::bind("127.0.0.1:0").map(drop),
        "serve" => serve(target),
        // Holds the port until its input ends.
        "occupy" => TcpListener::bind(target).and_then(|_listener| {
            println!("bound");
            std::io::stdin().read_line(&mut String::new()).map(drop)
        }),
        "terminal" => terminal(),
        "mode" => fs::set_permissions(target, std::os::unix::fs::PermissionsExt::from_mode(0o666)),
        "times" => fs::File::open(target)?.set_modified(std::time::UNIX_EPOCH),
        "exit" => std::process::exit(number()),
        "abort" => std::process::abort(),
        "allocate" => {
            let _held = std::hint::black_box(vec![1u8; (number() as usize) << 20]);
            thread::sleep(Duration::from_millis(other.parse().unwrap()));
            Ok(())
        }
        "unix" => UnixStream::connect(target).map(drop),
        "own-unix" => UnixListener::bind(target).and_then(|_listener| UnixStream::connect(target)).map(drop),
        // F_GETFD.
        "descriptor" => check(unsafe { fcntl(number(), 1) }).map(drop),
        "datagram" => UnixDatagram::pair()?.0.send_to(b"sent", target).map(drop),
        "own-environment" => print(format!("{:?}", env::vars().collect::<Vec<_>>()).into()),
        "environment" => print(environment_of(number())?),
        // SIGWINCH, which does nothing.
        "signal" => check(unsafe { kill(number(), 28) }).map(drop),
        // RLIMIT_CORE.
        #[cfg(target_os = "linux")]
        "limit" => check(unsafe { prlimit(number(), 4, &[0, 0], std::ptr::null_mut()) }).map(drop),
        // A private segment, removed at once.
        "shared-memory" => check(unsafe { shmctl(check(shmget(0, 4096, 0o600))?, 0, std::ptr::null_mut()) }).map(drop),
        "fill" => (0..number()).try_for_each(|index: c_int| {
            fs::write(env::temp_dir().join(index.to_string()), vec![1; other.parse().unwrap()])
        }),
        "daemon" => {
            let mut child = Command::new(env::current_exe()?);
            child.args(["hold", target]).stdout(Stdio::piped()).stderr(Stdio::null());
            std::io::Read::read_exact(&mut child.spawn()?.stdout.unwrap(), &mut [0])?;
            thread::sleep(Duration::from_secs(other.parse().unwrap_or(0)));
            Ok(())
        }
        // Leaves the session, locks a file, says so, and stays.
        "hold" => {
            unsafe { setsid() };
            let file = fs::File::create(target)?;
            file.lock()?;
            println!("holding");
            thread::sleep(Duration::from_secs(60));
            Ok(())
        }
        _ => panic!("unknown action {action}"),
    }
}

fn main() -> ExitCode {
    let argument = |index| env::args().nth(index).unwrap_or_default();
    match attempt(&argument(1), &argument(2), &argument(3)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
