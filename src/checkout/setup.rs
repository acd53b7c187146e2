//! What stays the same for a whole run.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::cargo::{Scope, Toolchain};
use crate::failure::Failure;
use crate::job::Job;
use crate::process::MachineLock;
use crate::record::EventSink;
use crate::workspace::{CacheSlot, Ignored, STATE_FOLDER, Source};

#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub source: &'a Source,
    pub slot: &'a CacheSlot,
    pub job: &'a Job,
    /// The job's folder, relative to the source's root.
    pub folder: &'a Path,
    pub scope: &'a Scope,
    /// The commit that the baseline came from, if it is not the working tree.
    pub base_commit: Option<&'a str>,
    /// Whether some of the project's files are kept out of the baseline's tree.
    pub withholds: bool,
    /// Takes the place of the one that rustup picks for the baseline.
    pub toolchain: Option<&'a Toolchain>,
    pub offline: bool,
    pub secrets: &'a [String],
    pub events: &'a dyn EventSink,
    pub cancel: &'a CancellationToken,
}

impl Setup<'_> {
    /// Waits until no run measures. Holding one of the machine's locks while taking another can block for ever.
    pub fn wait_to_build(&self) -> Result<MachineLock> {
        MachineLock::for_building(self.cancel, self.events)
    }

    /// Waits likewise, and then says what the run does.
    pub fn start_building(&self, verb: &str, what: &str) -> Result<MachineLock> {
        let lock = self.wait_to_build()?;
        self.events.status(verb, what);
        Ok(lock)
    }

    /// Waits until no other run builds or measures.
    pub fn start_measuring(&self, what: &str) -> Result<MachineLock> {
        let lock = MachineLock::for_measuring(self.cancel, self.events)?;
        self.events.status("Measuring", what);
        Ok(lock)
    }

    /// The error for a baseline on which `command` failed with `output`.
    pub fn broken(&self, what: &str, command: &str, output: &str) -> anyhow::Error {
        let folder = shlex::try_quote(&self.source.root.join(self.folder).to_string_lossy())
            .map(String::from)
            .unwrap_or_default();
        let checkout = self
            .base_commit
            .map(|commit| format!(" with commit {commit} checked out"))
            .unwrap_or_default();
        let mut message =
            format!("{what}\n{output}\nnote: to reproduce{checkout}: cd {folder} && {command}");
        let is_named = |path: &&PathBuf| {
            path.file_name().is_some_and(|name| {
                name != "target"
                    && name != ".cargo"
                    && name != STATE_FOLDER
                    && output.contains(&*name.to_string_lossy())
            })
        };
        let left_out = Ignored::survey(self.source).unwrap_or_default().left_out;
        if let Some(ignored) =
            left_out.iter().filter(is_named).find_map(|path| path.strip_prefix(self.folder).ok())
        {
            message += &format!(
                "\nhelp: git ignores {0:?}, and it was not copied, being large, hidden, a tool's or named like a credential. If it is needed, set `include = [{0:?}]` in step.toml",
                ignored
            );
        } else if self.source.root.join(".gitmodules").exists() && output.contains("No such file") {
            message +=
                "\nhelp: if a submodule is empty, run `git submodule update --init --recursive`";
        }
        Failure::BrokenBaseline(message).into()
    }
}
