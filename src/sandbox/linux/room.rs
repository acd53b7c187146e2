//! Namespaces in which one command at a time has a machine to itself.
//!
//! Building a room takes milliseconds, and tearing down its network keeps the kernel busy for
//! longer, beside whatever is timed next. So a room is cleared after a command, and lent to the
//! next one that has the same grants. A command has no capabilities, and cannot change the room.

use std::collections::VecDeque;
use std::ffi::CStr;
use std::fs::Permissions;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use fs_err as fs;
use libc::c_int;
use rustix::process::{Pid, WaitOptions, getegid, geteuid, waitpid};
use tempfile::TempDir;

use super::floor_plan::{FloorPlan, KERNEL_FOLDERS, TERMINAL, TemporaryFolder};
use super::keeper::{Keeper, Task, fork};
use super::{Granted, Policy, check, landlock};
use crate::files::remove_all;
use crate::process::{Enclosure, folder_bytes, resident_bytes};

const MAX_VACANT: usize = 24;

/// The rooms that no command is in, the last used first.
fn vacant() -> MutexGuard<'static, VecDeque<Room>> {
    static VACANT: Mutex<VecDeque<Room>> = Mutex::new(VecDeque::new());
    VACANT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Why this system gives us no rooms. Ubuntu lets the namespaces be made and refuses their use, and
/// a container may refuse only `/proc`, so a whole room is tried.
pub fn refusal() -> Option<&'static str> {
    static REFUSAL: LazyLock<Option<String>> = LazyLock::new(|| {
        let trial = Room::build(&Policy::default()).map(|room| vacant().push_back(room));
        trial.err().map(|error| error.root_cause().to_string())
    });
    REFUSAL.as_deref()
}

struct Room {
    granted: Granted,
    namespaces: c_int,
    keeper: Keeper,
    ruleset: Option<landlock::Rules>,
    temporary_folders: Vec<TemporaryFolder>,
    _storage: Option<TempDir>,
}

impl Room {
    fn build(policy: &Policy) -> Result<Self> {
        let granted = Granted::by(policy);
        let plan = FloorPlan::new(policy);
        let storage = policy.temporary.as_ref().map(tempfile::tempdir_in).transpose()?;
        let mut namespaces = libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWPID;
        let mut tasks = same_user();
        if !policy.network {
            namespaces |= libc::CLONE_NEWNET;
            tasks.extend(private_network());
        }
        tasks.extend(plan.tasks(storage.as_ref().map(TempDir::path))?);
        let keeper = Keeper::start(namespaces, &tasks)?;

        let temporary_folders = plan.temporary_folders();
        let temporary = temporary_folders.iter().map(|folder| folder.path.as_path());
        let private = KERNEL_FOLDERS.iter().chain([&TERMINAL]).map(Path::new).chain(temporary);
        let private = Vec::from_iter(private.map(|path| keeper.view_of(path)));
        let has_landlock = landlock::abi() >= landlock::RENAMING_ABI;
        let ruleset = has_landlock.then(|| landlock::ruleset(policy, &private)).transpose()?;
        let room =
            Self { granted, namespaces, keeper, ruleset, temporary_folders, _storage: storage };
        room.empty_temporary_folders()?;
        Ok(room)
    }

    fn is_standing(&self) -> bool {
        self.keeper.view_of("/").exists()
    }

    /// What commands have put directly in the temporary folders, as we reach it.
    fn temporary_files(&self) -> io::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for folder in &self.temporary_folders {
            for entry in fs::read_dir(self.keeper.view_of(&folder.path))? {
                let entry = entry?;
                if !folder.fixtures.contains(&folder.path.join(entry.file_name())) {
                    files.push(entry.path());
                }
            }
        }
        Ok(files)
    }

    fn empty_temporary_folders(&self) -> Result<()> {
        for folder in &self.temporary_folders {
            fs::set_permissions(self.keeper.view_of(&folder.path), Permissions::from_mode(0o1777))?;
        }
        self.temporary_files()?.iter().try_for_each(|file| remove_all(file))
    }

    /// Whether the room is now as it was built.
    fn clear(&self) -> bool {
        // A fixture that is a link is no mount, so a command may have replaced it.
        let mut fixtures = self.temporary_folders.iter().flat_map(|folder| &folder.fixtures);
        self.keeper.clear().is_ok()
            && self.empty_temporary_folders().is_ok()
            && !fixtures.any(|path| path.is_symlink())
    }
}

fn same_user() -> Vec<Task> {
    let itself = |id: u32| format!("{id} {id} 1");
    vec![
        Task::Write { file: c"/proc/self/setgroups", text: "deny".to_owned() },
        Task::Write { file: c"/proc/self/uid_map", text: itself(geteuid().as_raw()) },
        Task::Write { file: c"/proc/self/gid_map", text: itself(getegid().as_raw()) },
    ]
}

fn private_network() -> [Task; 3] {
    [
        Task::StartLoopback,
        // A closed connection would hold its port against the next command.
        Task::TuneNetwork { file: c"/proc/sys/net/ipv4/tcp_max_tw_buckets", text: "0" },
        // Outside, root's tests can bind any port.
        Task::TuneNetwork { file: c"/proc/sys/net/ipv4/ip_unprivileged_port_start", text: "0" },
    ]
}

/// A room, held for one command.
pub struct Lease {
    /// Taken when the lease ends.
    room: Option<Room>,
    /// Brings the id of the command's process.
    arrival: PipeReader,
}

impl Lease {
    /// Makes `command` start in a room with the grants of `policy`.
    pub fn take(policy: &Policy, command: &mut Command) -> Result<Self> {
        let granted = Granted::by(policy);
        let used = {
            let mut vacant = vacant();
            vacant.iter().position(|room| room.granted == granted).and_then(|at| vacant.remove(at))
        };
        let room = used.filter(Room::is_standing).map_or_else(|| Room::build(policy), Ok);
        let room = room.context("could not set up the sandbox's namespaces")?;
        let (handle, namespaces) = (room.keeper.handle()?, room.namespaces);
        let (arrival, announcement) = io::pipe()?;
        // SAFETY: The closure only makes system calls.
        unsafe { command.pre_exec(move || move_in(&handle, namespaces, &announcement)) };
        Ok(Self { room: Some(room), arrival })
    }

    fn room(&self) -> &Room {
        self.room.as_ref().expect("a lease has its room until it is dropped")
    }

    pub fn ruleset(&self) -> Option<landlock::Rules> {
        self.room().ruleset.clone()
    }
}

/// Only a new process can be in another PID namespace. So our child forks the command as a second
/// child of ours, announces it and exits. The command's status and usage then come to us directly.
fn move_in(handle: &OwnedFd, namespaces: c_int, mut announcement: &PipeWriter) -> io::Result<()> {
    let mut folder = [0u8; libc::PATH_MAX as usize];
    // SAFETY: The buffer has the size that is passed, and both processes only make system calls.
    unsafe {
        check(libc::syscall(libc::SYS_getcwd, folder.as_mut_ptr(), folder.len()))?;
        check(libc::setns(handle.as_raw_fd(), namespaces))?;
        // System V objects would outlive the command in the room's own namespace.
        check(libc::unshare(libc::CLONE_NEWIPC))?;
        if let Some(command) = fork(libc::CLONE_PARENT)? {
            let announced = announcement.write_all(&command.as_raw_pid().to_ne_bytes());
            libc::_exit(announced.is_err().into());
        }
    }
    rustix::process::setsid()?;
    Ok(rustix::process::chdir(CStr::from_bytes_until_nul(&folder).unwrap_or_default())?)
}

impl Enclosure for Lease {
    fn spawn(&mut self, mut command: Command) -> io::Result<Pid> {
        let spawned = command.spawn().and_then(|mut usher| usher.wait());
        // The command holds the pipe's other end, and may have failed before it announced anything.
        drop(command);
        let mut id = [0; 4];
        let leader = self
            .arrival
            .read_exact(&mut id)
            .ok()
            .and_then(|()| Pid::from_raw(i32::from_ne_bytes(id)));
        if let (Err(_), Some(failed)) = (&spawned, leader) {
            waitpid(Some(failed), WaitOptions::empty())?;
        }
        spawned?;
        leader.ok_or_else(|| io::Error::other("it was killed as it entered the sandbox"))
    }

    fn kill_all(&self) {
        // A keeper that does not answer ends, and takes the room's processes with it.
        let _ = self.room().keeper.clear();
    }

    fn resident_bytes(&self) -> u64 {
        const KEEPER: i32 = 1;
        resident_bytes(&self.room().keeper.view_of("/proc"), |process, _| process != KEEPER)
    }

    fn temporary_bytes(&self) -> u64 {
        let files = self.room().temporary_files().unwrap_or_default();
        files.iter().filter(|file| !file.is_symlink()).map(|file| folder_bytes(file)).sum()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(room) = self.room.take().filter(Room::clear) {
            let mut vacant = vacant();
            vacant.push_front(room);
            vacant.truncate(MAX_VACANT);
        }
    }
}
