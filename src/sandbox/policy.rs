//! What a confined command may do.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Result, bail};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::platform;
use crate::process::{Launch, close_inherited_files};

/// Everything that is not granted here is refused. The system's programs and libraries are always readable.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// Files and folders that may be read and executed. One that does not exist is skipped.
    pub read: Vec<PathBuf>,
    /// Folders that may also be written.
    pub write: Vec<PathBuf>,
    /// A folder in which the sandbox may store the command's own `/tmp`. Without one, that is in memory.
    pub temporary: Option<PathBuf>,
    /// Whether other hosts, and this machine's services, may be reached.
    pub network: bool,
    /// The whole environment. Nothing is inherited.
    pub env: BTreeMap<String, OsString>,
    pub max_file_bytes: Option<u64>,
}

impl Policy {
    /// A command that runs `program` under this policy.
    pub fn command(&self, program: &Path) -> Result<Launch> {
        // An earlier command may have left it there, to carry the grant elsewhere.
        if let Some(link) = self.write.iter().find(|folder| folder.is_symlink()) {
            bail!(
                "{} is a link, and must be a folder; run `cargo step-engineer clean`",
                link.display()
            );
        }
        let mut command = platform::confine(self, program)?;
        command.stdin(Stdio::null());
        let file_limit = self.max_file_bytes;
        // SAFETY: The closure only makes system calls.
        unsafe {
            command.pre_exec(move || {
                // A file is checked when it is opened, so one that our own parent leaked would get round the rules.
                close_inherited_files()?;
                set_limit(Resource::Core, 0)?;
                file_limit.map_or(Ok(()), |bytes| set_limit(Resource::Fsize, bytes))
            })
        };
        Ok(command)
    }

    /// Whether `path`, with its links resolved, may be read.
    pub fn can_read(&self, path: &Path) -> bool {
        let Ok(path) = path.canonicalize() else { return false };
        self.readable().any(|grant| grant.canonicalize().is_ok_and(|grant| path.starts_with(grant)))
    }

    pub(super) fn readable(&self) -> impl Iterator<Item = &Path> {
        let system = platform::SYSTEM_READS.iter().map(Path::new);
        system.chain(self.read.iter().chain(&self.write).map(PathBuf::as_path))
    }
}

/// Lowers a limit. One that is already lower stays.
fn set_limit(resource: Resource, value: u64) -> io::Result<()> {
    let lowest = Some(getrlimit(resource).current.map_or(value, |current| current.min(value)));
    Ok(setrlimit(resource, Rlimit { current: lowest, maximum: lowest })?)
}
