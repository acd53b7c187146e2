//! A command that is ready to start, and the place that it starts in.

use std::io;
use std::ops::{Deref, DerefMut};
use std::process::Command;

use rustix::process::Pid;

/// A place that no process can leave, and whose processes die when we do. Dropping it waits until
/// they are gone, and removes their temporary files.
pub(crate) trait Enclosure {
    /// Gives the id of the command, which is our child and leads a process group.
    fn spawn(&mut self, command: Command) -> io::Result<Pid>;
    fn kill_all(&self);
    fn resident_bytes(&self) -> u64;
    fn temporary_bytes(&self) -> u64;
}

/// Set it up as a [`Command`], and start it with [`run`](super::run).
pub struct Launch {
    pub(super) command: Command,
    pub(super) enclosure: Option<Box<dyn Enclosure>>,
}

#[cfg(target_os = "linux")]
impl Launch {
    pub(crate) fn enclosed(command: Command, enclosure: impl Enclosure + 'static) -> Self {
        Self { command, enclosure: Some(Box::new(enclosure)) }
    }
}

impl From<Command> for Launch {
    fn from(command: Command) -> Self {
        Self { command, enclosure: None }
    }
}

impl Deref for Launch {
    type Target = Command;

    fn deref(&self) -> &Command {
        &self.command
    }
}

impl DerefMut for Launch {
    fn deref_mut(&mut self) -> &mut Command {
        &mut self.command
    }
}
