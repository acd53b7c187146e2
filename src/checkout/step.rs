//! One command to run in a checkout.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// A limit derived from the baseline's build time would be flaky.
const BUILD_TIMEOUT: Duration = Duration::from_secs(3600);

/// What a command is for. Each may write in the tree and the build folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// What it writes is kept. Only compilers and build scripts run this way.
    Build,
    /// It may start cargo. What it writes is undone.
    Check,
    /// It seldom writes, and must start quickly. What it writes is undone.
    Run,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub argv: Vec<OsString>,
    /// The working folder, relative to the copy's root. By default, the job's folder.
    pub folder: Option<PathBuf>,
    pub env: BTreeMap<String, OsString>,
    /// Its standard input.
    pub input: Option<Arc<OwnedFd>>,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub access: Access,
    pub timeout: Duration,
    pub merge_output: bool,
}

impl Step {
    pub fn new(argv: impl IntoIterator<Item = impl Into<OsString>>, access: Access) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            folder: None,
            env: BTreeMap::new(),
            input: None,
            read: Vec::new(),
            write: Vec::new(),
            access,
            timeout: BUILD_TIMEOUT,
            merge_output: false,
        }
    }
}
