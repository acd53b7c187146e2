//! A command and all that it starts, as one process group.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, test_kill_process_group,
    waitid,
};

use super::launch::{Enclosure, Launch};
use super::memory;
use super::watchdog::Watchdog;

/// The command leads the group. It stays unreaped until [`Group::end`], so its id cannot be reused.
pub struct Group {
    pub id: Pid,
    pub started: Instant,
    /// Gone once the group has ended.
    guard: Option<Guard>,
}

/// What kills the group if we die.
enum Guard {
    Watchdog { _watching: Watchdog },
    Enclosure(Box<dyn Enclosure>),
}

impl Group {
    /// Takes the command, which holds our copies of its pipes, so that they close.
    pub fn spawn(launch: Launch) -> Result<Self> {
        let Launch { mut command, enclosure } = launch;
        command.process_group(0);
        let failure = format!("could not run `{}`", command.get_program().display());
        let mut guard = match enclosure {
            Some(enclosure) => Guard::Enclosure(enclosure),
            None => Guard::Watchdog { _watching: Watchdog::over(&mut command)? },
        };
        let started = Instant::now();
        let leader = match &mut guard {
            Guard::Enclosure(enclosure) => enclosure.spawn(command),
            Guard::Watchdog { .. } => command.spawn().map(|child| Pid::from_child(&child)),
        };
        Ok(Self { id: leader.context(failure)?, started, guard: Some(guard) })
    }

    fn enclosure(&self) -> Option<&dyn Enclosure> {
        match &self.guard {
            Some(Guard::Enclosure(enclosure)) => Some(enclosure.as_ref()),
            _ => None,
        }
    }

    pub fn resident_bytes(&self) -> u64 {
        match self.enclosure() {
            Some(enclosure) => enclosure.resident_bytes(),
            None => memory::group_resident_bytes(self.id.as_raw_pid()),
        }
    }

    /// The size of the files that will go with the group's enclosure.
    pub fn temporary_bytes(&self) -> u64 {
        self.enclosure().map_or(0, Enclosure::temporary_bytes)
    }

    /// A call that blocks until the leader has exited, and gives that moment.
    pub fn exit(&self) -> impl FnOnce() -> io::Result<Instant> + use<> {
        let id = self.id;
        move || {
            retry_on_intr(|| {
                waitid(WaitId::Pid(id), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)
            })?;
            Ok(Instant::now())
        }
    }

    pub fn kill(&self) {
        // The leader itself may have moved to another group.
        let _ = kill_process(self.id, Signal::KILL);
        let _ = kill_process_group(self.id, Signal::KILL);
        if let Some(enclosure) = self.enclosure() {
            enclosure.kill_all();
        }
        // macOS lists the members first and signals them afterwards, so it misses one that is forked
        // in between. It does not count the dead leader, as Linux would.
        if cfg!(target_os = "macos") {
            repeat_until_empty(|| kill_process_group(self.id, Signal::KILL));
        }
    }

    /// Reaps the leader of a killed group. `wait4` is the only call that gives one child's own usage.
    pub fn end(&mut self) -> io::Result<(ExitStatus, libc::rusage)> {
        // A watchdog must let go of the id before it is free. An enclosure is cleared after that.
        let _enclosure = self.guard.take().filter(|guard| matches!(guard, Guard::Enclosure(_)));
        let mut status = 0;
        // SAFETY: `rusage` is plain numbers, for which zero is valid.
        let mut usage = unsafe { std::mem::zeroed() };
        // SAFETY: Both pointers are to live locals.
        while unsafe { libc::wait4(self.id.as_raw_pid(), &mut status, 0, &mut usage) } < 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        // Dying members must not overlap the next timing.
        repeat_until_empty(|| test_kill_process_group(self.id));
        Ok((ExitStatus::from_raw(status), usage))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if self.guard.is_some() {
            self.kill();
            let _ = self.end();
        }
    }
}

/// The wait is bounded because an init process that never reaps leaves members there for ever.
fn repeat_until_empty(signal_group: impl Fn() -> rustix::io::Result<()>) {
    for _ in 0..100 {
        if signal_group().is_err() {
            break;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
