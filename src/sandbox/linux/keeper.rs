//! The first process of a room. It builds the room, and then kills all others there when asked.
//!
//! It ends when its socket to us closes, however we end, and the kernel then kills every process
//! in the room. It is a fork of a program with threads, so it may only make system calls: all that
//! it needs is prepared beforehand, as [`Task`]s.

use std::ffi::{CStr, CString};
use std::io::{self, Read, Write};
use std::mem::zeroed;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::time::Duration;

use anyhow::{Context, Result};
use libc::{c_int, c_ulong};
use rustix::fs::{Mode, OFlags};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, PidfdFlags, WaitOptions, pidfd_open, waitpid};

use super::check;

/// A killed process can be stuck in the kernel. Its room is then given up.
const CLEARING_TIME: Duration = Duration::from_secs(5);
/// In place of the number of a task that failed.
const ALL_DONE: u32 = u32::MAX;

#[derive(Debug)]
pub enum Task {
    Write {
        file: &'static CStr,
        text: String,
    },
    /// Sets a value of the room's own network, where the system lets us.
    TuneNetwork {
        file: &'static CStr,
        text: &'static str,
    },
    StartLoopback,
    Folder(CString, libc::mode_t),
    File(CString),
    Link {
        place: CString,
        target: CString,
    },
    Mount {
        kind: &'static CStr,
        place: CString,
        flags: c_ulong,
        options: &'static CStr,
    },
    Bind {
        from: CString,
        to: CString,
    },
    /// Binds one of the machine's files, unless it is gone or out of the user's reach.
    Grant {
        from: CString,
        to: CString,
        is_writable: bool,
    },
    ReadOnly {
        path: CString,
        with_inner_mounts: bool,
    },
    Detach(CString),
    Pivot {
        root: CString,
        old: CString,
    },
    /// Makes this folder the root, and lets go of the last one.
    Enter(CString),
}

impl Task {
    pub fn mount(
        kind: &'static CStr,
        place: &CStr,
        flags: c_ulong,
        options: &'static CStr,
    ) -> Self {
        Self::Mount { kind, place: place.into(), flags, options }
    }

    fn perform(&self) -> io::Result<()> {
        match self {
            Self::Write { file, text } => write(file, text),
            Self::TuneNetwork { file, text } => write(file, text).or(Ok(())),
            Self::StartLoopback => start_loopback(),
            Self::Folder(place, mode) => Ok(rustix::fs::mkdir(place, Mode::from_raw_mode(*mode))?),
            Self::File(place) => {
                rustix::fs::open(place, OFlags::CREATE, Mode::empty())?;
                Ok(())
            }
            Self::Link { place, target } => Ok(rustix::fs::symlink(target, place)?),
            Self::Mount { kind, place, flags, options } => mount(kind, place, *flags, options),
            Self::Bind { from, to } => bind(from, to),
            Self::Grant { from, to, is_writable } => match bind(from, to) {
                Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EACCES)) => {
                    Ok(())
                }
                Ok(()) if !is_writable => make_read_only(to, true),
                outcome => outcome,
            },
            Self::ReadOnly { path, with_inner_mounts } => make_read_only(path, *with_inner_mounts),
            Self::Detach(place) => detach(place),
            Self::Pivot { root, old } => pivot(root, old),
            Self::Enter(root) => {
                rustix::process::chdir(root)?;
                pivot(c".", c".")?;
                detach(c".")
            }
        }
    }
}

fn write(file: &CStr, text: &str) -> io::Result<()> {
    rustix::io::write(rustix::fs::open(file, OFlags::WRONLY, Mode::empty())?, text.as_bytes())?;
    Ok(())
}

/// `source` is a path for a bind, and otherwise the kind of file system.
fn mount(source: &CStr, place: &CStr, flags: c_ulong, options: &CStr) -> io::Result<()> {
    let (source, options) = (source.as_ptr(), options.as_ptr().cast());
    // SAFETY: Every pointer is to a live C string.
    check(unsafe { libc::mount(source, place.as_ptr(), source, flags, options) })?;
    Ok(())
}

fn bind(from: &CStr, to: &CStr) -> io::Result<()> {
    // SAFETY: Both paths are live C strings, and a bind reads neither a kind nor options.
    check(unsafe {
        libc::mount(from.as_ptr(), to.as_ptr(), null(), libc::MS_BIND | libc::MS_REC, null())
    })?;
    Ok(())
}

fn make_read_only(path: &CStr, with_inner_mounts: bool) -> io::Result<()> {
    let flags = if with_inner_mounts { libc::AT_RECURSIVE } else { 0 };
    // The fields of `mount_attr`, of which the first holds what to set.
    let attributes: [u64; 4] = [libc::MOUNT_ATTR_RDONLY, 0, 0, 0];
    let (path, size) = (path.as_ptr(), size_of_val(&attributes));
    // SAFETY: The path is a live C string, and the attributes have the size that is passed.
    check(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path,
            flags,
            attributes.as_ptr(),
            size,
        )
    })?;
    Ok(())
}

fn detach(place: &CStr) -> io::Result<()> {
    // SAFETY: The path is a live C string.
    check(unsafe { libc::umount2(place.as_ptr(), libc::MNT_DETACH) })?;
    Ok(())
}

fn pivot(root: &CStr, old: &CStr) -> io::Result<()> {
    rustix::process::pivot_root(root, old)?;
    Ok(())
}

fn start_loopback() -> io::Result<()> {
    // SAFETY: `ifreq` is plain numbers, and is what this request reads.
    unsafe {
        let socket = check(libc::socket(libc::AF_INET, libc::SOCK_DGRAM, 0))? as c_int;
        let mut request: libc::ifreq = zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        check(libc::ioctl(socket, libc::SIOCSIFFLAGS as _, &request))?;
        libc::close(socket);
    }
    Ok(())
}

/// Forks, with `flags` for `clone`. The child gets `None`.
///
/// # Safety
/// The child may only make system calls.
pub unsafe fn fork(flags: c_int) -> io::Result<Option<Pid>> {
    let (flags, none) = ((flags | libc::SIGCHLD) as c_ulong, 0usize);
    // SAFETY: Without a stack of its own, the child goes on in a copy of ours.
    let id = check(unsafe { libc::syscall(libc::SYS_clone, flags, none, none, none, none) })?;
    Ok(Pid::from_raw(id as i32))
}

pub struct Keeper {
    id: Pid,
    socket: UnixStream,
}

impl Keeper {
    /// Starts one in new `namespaces`, and waits until it has performed `tasks`.
    pub fn start(namespaces: c_int, tasks: &[Task]) -> Result<Self> {
        let (socket, its_end) = UnixStream::pair()?;
        // SAFETY: `keep` only makes system calls, and never returns.
        let Some(id) = (unsafe { fork(namespaces) })? else { keep(its_end.as_raw_fd(), tasks) };
        let keeper = Self { id, socket };
        // With our copy of its end open, we would wait for ever for a keeper that has died.
        drop(its_end);
        let mut report = [[0; 4]; 2];
        (&keeper.socket).read_exact(report.as_flattened_mut())?;
        let [failed, errno] = report.map(u32::from_ne_bytes);
        if let Some(task) = tasks.get(failed as usize) {
            return Err(io::Error::from_raw_os_error(errno as i32)).context(format!("{task:?}"));
        }
        keeper.socket.set_read_timeout(Some(CLEARING_TIME))?;
        Ok(keeper)
    }

    /// What `setns` takes to enter the room.
    pub fn handle(&self) -> io::Result<OwnedFd> {
        Ok(pidfd_open(self.id, PidfdFlags::empty())?)
    }

    /// How we reach what the room shows at `path`.
    pub fn view_of(&self, path: impl AsRef<Path>) -> PathBuf {
        let mut view = std::ffi::OsString::from(format!("/proc/{}/root", self.id.as_raw_pid()));
        view.push(path.as_ref());
        view.into()
    }

    /// Kills every other process in the room, and waits for those whose parents are gone.
    pub fn clear(&self) -> io::Result<()> {
        let cleared =
            (&self.socket).write_all(&[0]).and_then(|()| (&self.socket).read_exact(&mut [0]));
        if cleared.is_err() {
            // A late answer must not be taken for that to the next request.
            self.socket.shutdown(std::net::Shutdown::Both)?;
        }
        cleared
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let id = self.id;
        // It ends once the socket has closed, and only after every process in its room.
        std::thread::spawn(move || retry_on_intr(|| waitpid(Some(id), WaitOptions::empty())));
    }
}

fn keep(socket: RawFd, tasks: &[Task]) -> ! {
    const SOCKET: RawFd = 0;
    // SAFETY: These are system calls, whose pointers are to live locals. This process uses none of
    // the descriptors that it closes. It is the first of a PID namespace, so `kill` reaches no other.
    unsafe {
        // Our handlers must not run here, and orphans are reaped without our help.
        let mut signals = zeroed();
        libc::sigfillset(&mut signals);
        libc::sigprocmask(libc::SIG_SETMASK, &signals, null_mut());
        libc::signal(libc::SIGCHLD, libc::SIG_IGN);
        libc::setsid();
        libc::umask(0);
        libc::dup2(socket, SOCKET);
        libc::syscall(libc::SYS_close_range, SOCKET + 1, u32::MAX, 0);

        let failure = tasks.iter().zip(0..).find_map(|(task, number)| {
            Some([number, task.perform().err()?.raw_os_error().unwrap_or(0) as u32])
        });
        let report = failure.unwrap_or([ALL_DONE, 0]);
        libc::write(SOCKET, report.as_ptr().cast(), size_of_val(&report));
        let mut request = 0u8;
        while failure.is_none() && libc::read(SOCKET, (&raw mut request).cast(), 1) == 1 {
            libc::kill(-1, libc::SIGKILL);
            while libc::waitpid(-1, null_mut(), libc::__WALL) > 0 {}
            libc::write(SOCKET, (&raw const request).cast(), 1);
        }
        libc::_exit(0)
    }
}
