//! The few programs that run outside the sandbox: git, rustc and cargo's resolver.

use std::env;
use std::ffi::OsStr;
use std::process::Command;

/// A command with the user's environment, which proxies and private registries need, but without
/// a model's key.
pub fn trusted_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    let names = env::vars_os().map(|(name, _)| name);
    let keys = names.filter(|name| name.as_encoded_bytes().ends_with(b"_API_KEY"));
    for name in keys.chain(env::var_os("STEP_API_KEY_ENV")) {
        command.env_remove(name);
    }
    command
}
