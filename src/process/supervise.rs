//! Spawns a command and watches its time, memory, files and output.

use std::cell::Cell;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio_util::sync::CancellationToken;

use super::group::Group;
use super::{Ending, Finished, Launch, block_on, memory};
use crate::failure::Failure;

const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// Longer than a benchmark slice, so that watching never disturbs one.
const WATCH_INTERVAL: Duration = Duration::from_millis(200);
const DRAIN_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Limits {
    pub timeout: Duration,
    pub memory_bytes: u64,
    /// A folder, and the bytes that it and the command's own temporary folders may hold.
    pub scratch: Option<(PathBuf, u64)>,
    /// Sends stderr to `Finished::stdout` too, in the order of writing.
    pub merge_output: bool,
}

impl Limits {
    pub fn timeout(timeout: Duration) -> Self {
        Self { timeout, memory_bytes: u64::MAX, scratch: None, merge_output: false }
    }

    fn scratch_exceeded(&self, group: &Group) -> Option<Ending> {
        let (folder, limit) = self.scratch.as_ref()?;
        (folder_bytes(folder) + group.temporary_bytes() > *limit)
            .then_some(Ending::ScratchFull(*limit))
    }
}

/// The size of the files under `folder`, without following links.
pub fn folder_bytes(folder: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.len()).sum()
}

/// Runs `command` to its end, then kills whatever it started. A failing command is not an error.
/// `on_stdout` sees each piece of standard output as it arrives.
pub fn run(
    command: impl Into<Launch>,
    limits: &Limits,
    cancel: &CancellationToken,
    on_stdout: &dyn Fn(&[u8]),
) -> Result<Finished> {
    if cancel.is_cancelled() {
        return Err(Failure::Interrupted.into());
    }
    let mut command = command.into();
    tracing::trace!(command = ?*command, "running");
    let (stdout, stdout_writer) = io::pipe()?;
    let (stderr, mut stderr_writer) = io::pipe()?;
    if limits.merge_output {
        stderr_writer = stdout_writer.try_clone()?;
    }
    command.stdout(stdout_writer).stderr(stderr_writer);
    let mut group = Group::spawn(command)?;
    let process = group.id.as_raw_pid();

    block_on(async {
        let peak = Cell::new(None);
        let see_peak = || peak.set(peak.get().max(memory::peak_bytes_so_far(process)));
        let (mut stdout_bytes, mut stderr_bytes) = (Vec::new(), Vec::new());
        let mut exit = tokio::task::spawn_blocking(group.exit());
        let (mut stopped, mut exited, mut drained) = (None, None, false);
        {
            let mut drain = std::pin::pin!(async {
                tokio::try_join!(
                    collect(stdout.into(), &mut stdout_bytes, |piece| {
                        see_peak();
                        on_stdout(piece);
                    }),
                    collect(stderr.into(), &mut stderr_bytes, |_| see_peak())
                )
            });
            let mut watch = std::pin::pin!(watch(&group, limits, &see_peak));
            while stopped.is_none() && exited.is_none() && !cancel.is_cancelled() {
                tokio::select! {
                    result = &mut exit => exited = Some(result),
                    ending = &mut watch => stopped = Some(ending),
                    result = &mut drain, if !drained => (drained, stopped) = (true, result.err()),
                    () = cancel.cancelled() => {}
                }
            }
            group.kill();
            if !drained {
                stopped = stopped.or(tokio::time::timeout(DRAIN_TIME, drain)
                    .await
                    .map_or(Some(Ending::Escaped), Result::err));
            }
        }
        let ended = match exited {
            Some(result) => result??,
            None => exit.await??,
        };
        let stopped = stopped.or_else(|| limits.scratch_exceeded(&group));
        let (status, usage) = group.end()?;
        if cancel.is_cancelled() {
            return Err(Failure::Interrupted.into());
        }
        let natural = status
            .code()
            .map_or_else(|| Ending::Signalled(status.signal().unwrap_or(0)), Ending::Exited);
        let (peak_memory_bytes, peak_is_a_bound) = memory::peak_bytes(&usage, peak.get());
        Ok(Finished {
            ending: stopped.unwrap_or(natural),
            stdout: String::from_utf8_lossy(&stdout_bytes).into_owned(),
            stderr: String::from_utf8_lossy(&stderr_bytes).into_owned(),
            wall: ended - group.started,
            cpu: duration(usage.ru_utime) + duration(usage.ru_stime),
            peak_memory_bytes,
            peak_is_a_bound,
        })
    })
}

async fn collect(
    pipe: OwnedFd,
    bytes: &mut Vec<u8>,
    on_output: impl Fn(&[u8]),
) -> Result<(), Ending> {
    let mut pipe = Receiver::from_owned_fd(pipe).expect("the reading end of a new pipe is a pipe");
    while let Ok(count @ 1..) = pipe.read_buf(bytes).await {
        if bytes.len() > MAX_OUTPUT_BYTES {
            return Err(Ending::TooMuchOutput(MAX_OUTPUT_BYTES));
        }
        on_output(&bytes[bytes.len() - count..]);
        bytes.reserve(8192);
    }
    Ok(())
}

/// Resolves when a limit is passed.
async fn watch(group: &Group, limits: &Limits, on_tick: &impl Fn()) -> Ending {
    let poll = async {
        loop {
            tokio::time::sleep(WATCH_INTERVAL).await;
            on_tick();
            if group.resident_bytes() > limits.memory_bytes {
                return Ending::OutOfMemory(limits.memory_bytes);
            }
            if let Some(ending) = limits.scratch_exceeded(group) {
                return ending;
            }
        }
    };
    tokio::time::timeout(limits.timeout, poll).await.unwrap_or(Ending::TimedOut(limits.timeout))
}

fn duration(time: libc::timeval) -> Duration {
    Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
}
