//! A benchmark program that stays alive, and does what its pacer is told over a socket.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use crate::checkout::{Checkout, Step};
use crate::failure::Fault;
use crate::process::{Ending, Finished};

const MAX_REPLY_BYTES: u64 = 1 << 20;
/// The limit is on each reply. The process also waits while the other side runs.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// Runs one such process after another in a checkout. It has a thread that supervises them, which
/// lasts because a thread's first command costs as much as a short pair.
pub struct Supervisor {
    checkout: Checkout,
    steps: Sender<(Checkout, Step)>,
    endings: Receiver<Result<Finished>>,
    live: Option<Live>,
}

struct Live {
    socket: BufReader<UnixStream>,
    kill: CancellationToken,
    timeout: Duration,
}

impl Supervisor {
    pub fn new(checkout: &Checkout) -> Self {
        let ((steps, waiting), (ended, endings)) =
            (mpsc::channel::<(Checkout, Step)>(), mpsc::channel());
        std::thread::spawn(move || {
            for (checkout, step) in waiting {
                let finished = checkout.run(&step);
                // The step holds the other end of the socket, whose closing tells of the process's end.
                drop(step);
                let _ = ended.send(finished);
            }
        });
        Self { checkout: checkout.clone(), steps, endings, live: None }
    }

    pub fn is_live(&self) -> bool {
        self.live.is_some()
    }

    /// Starts `step`. Its timeout applies to each reply.
    pub fn start(&mut self, step: Step) -> Result<()> {
        self.kill();
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(step.timeout))?;
        let (checkout, kill) = self.checkout.with_own_cancellation();
        self.live = Some(Live { socket: BufReader::new(ours), kill, timeout: step.timeout });
        let step = Step { input: Some(Arc::new(theirs.into())), timeout: LIFETIME, ..step };
        self.steps.send((checkout, step)).ok().context("the supervising thread has ended")
    }

    /// A process that has ended shows that when its reply is awaited.
    pub fn send(&self, command: &str) {
        if let Some(live) = &self.live {
            let _ = live.socket.get_ref().write_all(format!("{command}\n").as_bytes());
        }
    }

    /// The next reply. `None` if the process came to a good end without one.
    pub fn reply(&mut self) -> Result<Option<String>, Fault> {
        let Some(live) = &mut self.live else { return Ok(None) };
        let mut line = String::new();
        loop {
            match live.socket.by_ref().take(MAX_REPLY_BYTES).read_line(&mut line) {
                Ok(0) => break,
                Ok(_) if line == "\n" => line.clear(),
                Ok(_) => return Ok(Some(line)),
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) =>
                {
                    let ending = Ending::TimedOut(live.timeout);
                    self.kill();
                    return Err(Fault::Project(ending.to_string()));
                }
                Err(_) => break,
            }
        }
        self.hang_up();
        self.finish().map(|_| None)
    }

    /// Tells the process to end.
    pub fn hang_up(&self) {
        if let Some(live) = &self.live {
            let _ = live.socket.get_ref().shutdown(Shutdown::Write);
        }
    }

    /// Waits for the end of a process that was hung up on, and gives what it printed.
    pub fn finish(&mut self) -> Result<String, Fault> {
        let Some(timeout) = self.live.as_ref().map(|live| live.timeout) else {
            return Ok(String::new());
        };
        let Ok(finished) = self.endings.recv_timeout(timeout) else {
            self.kill();
            return Err(Fault::Project(Ending::TimedOut(timeout).to_string()));
        };
        self.live = None;
        match finished? {
            finished if finished.succeeded() => Ok(finished.stdout),
            finished => Err(Fault::Project(self.checkout.explain(&finished.account()))),
        }
    }

    fn kill(&mut self) {
        if let Some(live) = self.live.take() {
            live.kill.cancel();
            let _ = self.endings.recv();
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.kill();
    }
}
