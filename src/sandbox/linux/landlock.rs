//! Landlock's rules, for files and signals.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};

use super::{DEVICES, Granted, Policy, check};

/// Below this, no file can move to another folder, and rustc fails.
pub const RENAMING_ABI: i64 = 2;
/// Below this, a process can truncate any file that is not mounted read-only.
pub const TRUNCATION_ABI: i64 = 3;
/// From this on, signals and abstract sockets stay among the confined processes.
pub const SCOPE_ABI: i64 = 6;
/// From this on, Landlock decides which Unix sockets can be reached by their paths.
pub const UNIX_SOCKET_ABI: i64 = 9;

pub type Rules = Arc<OwnedFd>;

/// Negative without Landlock.
pub fn abi() -> i64 {
    const ASK_VERSION: u32 = 1;
    // SAFETY: With this flag the kernel reads no attributes.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) }
}

/// A comparison starts hundreds of commands under two policies, so the last few rulesets are kept.
pub fn recent_ruleset(policy: &Policy) -> Result<Rules> {
    const KEPT: usize = 4;
    static RECENT: Mutex<VecDeque<(Granted, Rules)>> = Mutex::new(VecDeque::new());

    let granted = Granted::by(policy);
    let mut recent = RECENT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, ruleset)) = recent.iter().find(|(known, _)| *known == granted) {
        return Ok(ruleset.clone());
    }
    let ruleset = ruleset(policy, &[])?;
    recent.push_front((granted, ruleset.clone()));
    recent.truncate(KEPT);
    Ok(ruleset)
}

/// Grants what `policy` does, and every right in the places that a room has for itself.
pub fn ruleset(policy: &Policy, private: &[PathBuf]) -> Result<Rules> {
    // Rights that the kernel lacks are dropped. The caller has refused a kernel that lacks too many.
    let (read, all) = (AccessFs::from_read(ABI::V9), AccessFs::from_all(ABI::V9));
    let ruleset = Ruleset::default()
        .handle_access(all)?
        .scope(Scope::from_all(ABI::V9))?
        .create()?
        .add_rules(path_beneath_rules(policy.readable(), read))?
        .add_rules(path_beneath_rules(DEVICES, all))?
        .add_rules(path_beneath_rules(policy.write.iter().chain(private), all))?;
    Option::from(ruleset).map(Arc::new).context("Landlock is not enforced")
}

pub fn enforce(ruleset: &Rules) -> io::Result<()> {
    // SAFETY: The call takes no pointers.
    check(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0) })?;
    Ok(())
}
