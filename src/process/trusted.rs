//! The few programs that run outside the sandbox: git, rustc and cargo's resolver.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsStr;
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

/// One list for the process, like the environment that it applies to.
static WITHHELD: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Keeps the variable `name`, which holds a model's key, from every later trusted command.
pub fn withhold_variable(name: &str) {
    WITHHELD.lock().unwrap_or_else(PoisonError::into_inner).insert(name.to_owned());
}

/// A command with the user's environment, without a model's key. Other credentials stay, because
/// proxies, private registries and git's credential helpers read them.
pub fn trusted_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null());
    remove_variables(&mut command, |name| name.ends_with("_API_KEY"));
    for name in WITHHELD.lock().unwrap_or_else(PoisonError::into_inner).iter() {
        command.env_remove(name);
    }
    if let Some(name) = env::var_os("STEP_API_KEY_ENV") {
        command.env_remove(name);
    }
    command
}

/// A trusted command that logs in nowhere, and so gets no variable that is named like a credential.
pub fn anonymous_command(program: impl AsRef<OsStr>) -> Command {
    const WORDS: [&str; 6] = ["CREDENTIALS", "KEY", "PASSWORD", "PAT", "SECRET", "TOKEN"];
    let mut command = trusted_command(program);
    remove_variables(&mut command, |name| name.split('_').any(|word| WORDS.contains(&word)));
    command
}

fn remove_variables(command: &mut Command, is_secret: impl Fn(&str) -> bool) {
    for (name, _) in env::vars_os() {
        if is_secret(&name.to_string_lossy().to_uppercase()) {
            command.env_remove(name);
        }
    }
}
