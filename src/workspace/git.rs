//! Read-only questions to the user's own `git`.
//!
//! libgit2 cannot read sparse or split indexes, partial clones or LFS files, so it handles only
//! our private repository.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

pub fn command(folder: &Path) -> Command {
    let mut command = crate::process::trusted_command("git");
    command
        .current_dir(folder)
        .env("GIT_OPTIONAL_LOCKS", "0")
        .env("LC_ALL", "C")
        .stdin(Stdio::null());
    // By default git loads a file of up to 512 MiB whole, to unpack it or to see whether it has
    // changed, and maps a gigabyte of a pack at a time.
    for setting in
        ["core.bigFileThreshold=16m", "core.packedGitWindowSize=16m", "core.packedGitLimit=32m"]
    {
        command.args(["-c", setting]);
    }
    // A hook sets these for its own repository, and they would misdirect a command in a submodule.
    if folder.join(".git").exists() {
        command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    }
    command
}

pub fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().context("could not run `git`; install it")?;
    ensure!(
        output.status.success(),
        "git failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(output.stdout)
}

/// The one line that git prints.
pub fn line(folder: &Path, arguments: &[&str]) -> Result<String> {
    Ok(String::from_utf8_lossy(&output(command(folder).args(arguments))?)
        .trim_end_matches('\n')
        .to_owned())
}

/// The fields of `-z` output.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

pub fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}
