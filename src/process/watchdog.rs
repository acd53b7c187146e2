//! Kills a command's process group if we die first, even of SIGKILL.

use std::cell::RefCell;
use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::close_inherited_files;

/// Each line names the group to kill, and an empty one names none.
const SCRIPT: &str = r#"while read line; do group=$line; done; [ "$group" ] && kill -9 "-$group""#;

thread_local! {
    // Starting a shell for each benchmark slice would cost a twentieth of the slice.
    static IDLE: RefCell<Vec<Shell>> = const { RefCell::new(Vec::new()) };
}

/// A shell that reads a pipe from us, which the kernel closes however we end. Unlike a
/// parent-death signal, this reaches grandchildren and works on macOS.
struct Shell {
    process: Child,
    pipe: Arc<PipeWriter>,
}

impl Shell {
    fn start() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT]).env_clear().current_dir("/").process_group(0);
        // SAFETY: The function only makes system calls.
        unsafe { command.pre_exec(close_inherited_files) };
        let process = command.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { process, pipe: Arc::new(writer) })
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Watches one command, until it is dropped.
pub struct Watchdog(Option<Shell>);

impl Watchdog {
    /// `command` must lead its own group.
    pub fn over(command: &mut Command) -> Result<Self> {
        let idle = IDLE.with_borrow_mut(Vec::pop);
        let alive = idle
            .and_then(|mut shell| matches!(shell.process.try_wait(), Ok(None)).then_some(shell));
        let shell = alive.map_or_else(Shell::start, Ok);
        let shell = shell.context("could not start /bin/sh to supervise a command")?;
        let pipe = shell.pipe.clone();
        // The child reports itself, so that it never runs unwatched.
        // SAFETY: Formatting a number into a pipe takes no lock and allocates nothing.
        unsafe { command.pre_exec(move || writeln!(&*pipe, "{}", std::process::id())) };
        Ok(Self(Some(shell)))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let relieved = self.0.take().filter(|shell| writeln!(&*shell.pipe).is_ok());
        IDLE.with_borrow_mut(|idle| idle.extend(relieved));
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use rustix::process::{Pid, Signal, kill_process};

    use super::*;

    fn watched(seconds: &str) -> (Child, Watchdog) {
        let mut command = Command::new("sleep");
        let watchdog = Watchdog::over(command.arg(seconds).process_group(0)).unwrap();
        (command.spawn().unwrap(), watchdog)
    }

    /// Closes the pipe, as our death would, and waits for the shell to act.
    fn abandon(mut shell: Shell) {
        shell.pipe = Arc::new(io::pipe().unwrap().1);
        shell.process.wait().unwrap();
    }

    #[test]
    fn only_the_command_that_is_being_watched_is_killed() {
        let (mut relieved, watchdog) = watched("60");
        drop(watchdog);
        abandon(IDLE.with_borrow_mut(Vec::pop).unwrap());
        kill_process(Pid::from_child(&relieved), Signal::TERM).unwrap();
        assert_eq!(relieved.wait().unwrap().signal(), Some(libc::SIGTERM));

        let (mut current, mut watchdog) = watched("60");
        abandon(watchdog.0.take().unwrap());
        assert_eq!(current.wait().unwrap().signal(), Some(libc::SIGKILL));
    }

    #[test]
    fn a_shell_that_has_died_is_replaced() {
        watched("0").0.wait().unwrap();
        IDLE.with_borrow_mut(|idle| {
            idle[0].process.kill().unwrap();
            idle[0].process.wait().unwrap();
        });
        assert!(watched("0").0.wait().unwrap().success());
    }
}
