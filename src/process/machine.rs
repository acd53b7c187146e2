//! The machine that every run shares.

use std::fs::{DirBuilder, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fs_err::File;
use fs_err::os::unix::fs::OpenOptionsExt;
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;
use crate::record::EventSink;

const FOLDER_VARIABLE: &str = "STEP_ENGINEER_LOCK_DIR";

/// Lets many runs build at once, or one run measure. It spans the user's processes.
pub struct MachineLock {
    _file: File,
}

impl MachineLock {
    pub fn for_building(cancel: &CancellationToken, events: &dyn EventSink) -> Result<Self> {
        Self::acquire(File::try_lock_shared, cancel, events)
    }

    pub fn for_measuring(cancel: &CancellationToken, events: &dyn EventSink) -> Result<Self> {
        Self::acquire(File::try_lock, cancel, events)
    }

    fn acquire(lock: TryLock, cancel: &CancellationToken, events: &dyn EventSink) -> Result<Self> {
        // A waiting measurement holds the turnstile, so that a stream of builds cannot starve it.
        let _turnstile = wait_for("turnstile", File::try_lock, cancel, events)?;
        let file = wait_for("machine", lock, cancel, events)?;
        // Of several that build, the latest is named.
        let holder = format!("{}, process {}", events.owner(), std::process::id());
        let _ = file.set_len(0).and_then(|()| (&file).write_all(holder.as_bytes()));
        Ok(Self { _file: file })
    }
}

type TryLock = fn(&File) -> Result<(), TryLockError>;

/// The user's own folder for locks. Every process must find the same one, whatever its `TMPDIR` or
/// `HOME`, and a home folder may be shared between machines. So it is in `/tmp`, where anyone could
/// have taken the name first.
fn lock_folder() -> Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let chosen = std::env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty());
    let folder = chosen.map_or("/tmp".into(), PathBuf::from).join(format!("step-engineer-{user}"));
    let cure = format!("set {FOLDER_VARIABLE} to a folder of your own, the same for every run");
    if let Err(error) = DirBuilder::new().recursive(true).mode(0o700).create(&folder)
        && error.kind() != ErrorKind::AlreadyExists
    {
        anyhow::bail!("could not make {}: {error}; {cure}", folder.display());
    }
    let found = fs_err::symlink_metadata(&folder)?;
    ensure!(
        found.is_dir() && found.uid() == user,
        "{} is a link, a file or another user's folder; remove it, or {cure}",
        folder.display()
    );
    Ok(folder)
}

fn wait_for(
    name: &str,
    lock: TryLock,
    cancel: &CancellationToken,
    events: &dyn EventSink,
) -> Result<File> {
    let path = lock_folder()?.join(format!("{name}.lock"));
    let file = File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .custom_flags(libc::O_NOFOLLOW)
        .open(&path)?;
    let mut tries = 0;
    loop {
        match lock(&file) {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => {
                return Err(error).with_context(|| format!("could not lock {}", path.display()));
            }
            Err(TryLockError::WouldBlock) if cancel.is_cancelled() => {
                return Err(Failure::Interrupted.into());
            }
            Err(TryLockError::WouldBlock) => tries += 1,
        }
        if tries == 40 {
            let holder = fs_err::read_to_string(path.with_file_name("machine.lock"));
            let holder = holder.ok().filter(|it| !it.is_empty()).unwrap_or("another run".into());
            events.status(
                "Blocking",
                &format!("waiting for {holder}, to finish building or measuring"),
            );
        }
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// The system, the architecture, the processor and the number of cores.
pub fn describe_machine() -> String {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let processor = processor().unwrap_or_else(|| "unknown processor".to_owned());
    format!(
        "{} {}, {}, {cores} cores",
        std::env::consts::OS,
        std::env::consts::ARCH,
        processor.trim()
    )
}

#[cfg(target_os = "linux")]
fn processor() -> Option<String> {
    let info = fs_err::read_to_string("/proc/cpuinfo").ok()?;
    Some(info.lines().find(|line| line.starts_with("model name"))?.split_once(':')?.1.to_owned())
}

#[cfg(target_os = "macos")]
fn processor() -> Option<String> {
    let output = super::anonymous_command("/usr/sbin/sysctl")
        .args(["-n", "machdep.cpu.brand_string"])
        .output()
        .ok()?;
    String::from_utf8(output.stdout).ok()
}
