//! The Linux sandbox.
//!
//! Ordinary tests bind ports, write in `/tmp` and open terminals, and none of that may touch the
//! rest of the machine. So a command runs in a [`room`]: namespaces in which it has all these to
//! itself. Many systems refuse namespaces. There, Landlock and seccomp confine the command alone,
//! and refuse whatever they cannot keep private. In a room they are a second wall.

mod floor_plan;
mod keeper;
mod landlock;
mod room;
mod seccomp;

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{fs, io};

use anyhow::{Result, ensure};
use seccompiler::BpfProgram;

use self::room::Lease;
use self::seccomp::Allowed;
use super::Policy;
use crate::process::Launch;

/// Only parts of `/etc` are here, because root can read every secret in it.
pub const SYSTEM_READS: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/proc",
    "/sys/devices/system",
    "/sys/fs/cgroup",
    "/sys/kernel/mm",
    "/dev/random",
    "/dev/urandom",
    "/etc/alternatives",
    "/etc/ca-certificates",
    "/etc/fonts",
    "/etc/gai.conf",
    "/etc/gitconfig",
    "/etc/group",
    "/etc/host.conf",
    "/etc/hostname",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    "/etc/localtime",
    "/etc/mime.types",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/passwd",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/protocols",
    "/etc/resolv.conf",
    "/etc/services",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/terminfo",
    "/etc/timezone",
];
const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full"];

/// How to get namespaces where they are refused.
pub const NAMESPACES_CURE: &str = "On Ubuntu, run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`; \
    start a Docker container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
    --security-opt systempaths=unconfined`; elsewhere, set the sysctl `user.max_user_namespaces` above 0";

pub fn has_namespaces() -> bool {
    room::refusal().is_none()
}

pub fn probe() -> Result<String> {
    let abi = landlock::abi();
    let Some(refusal) = room::refusal() else {
        return Ok(if abi >= landlock::RENAMING_ABI {
            format!("namespaces, Landlock ABI {abi} and seccomp")
        } else {
            "namespaces and seccomp".to_owned()
        });
    };
    ensure!(
        abi >= landlock::TRUNCATION_ABI,
        "project code runs only in a sandbox, and this system has neither user namespaces ({refusal}) nor \
         Landlock ABI 3. {NAMESPACES_CURE}. Or use Linux 6.2 or later, with `landlock` in /sys/kernel/security/lsm"
    );
    Ok(format!(
        "Landlock ABI {abi} and seccomp, without namespaces ({refusal}). \
         Tests get no loopback, /tmp, shared memory or terminal. {NAMESPACES_CURE}"
    ))
}

pub fn confine(policy: &Policy, program: &Path) -> Result<Launch> {
    let mut command = command_for(policy, program);
    command.env_clear().envs(&policy.env);
    let abi = landlock::abi();
    if !has_namespaces() {
        probe()?;
        let unix_sockets = abi >= landlock::UNIX_SOCKET_ABI;
        let allowed = Allowed { in_room: false, internet: policy.network, unix_sockets };
        restrict(&mut command, Some(landlock::recent_ruleset(policy)?), allowed)?;
        return Ok(command.into());
    }
    let lease = Lease::take(policy, &mut command)?;
    // The machine's network comes with the abstract sockets of its other processes.
    let unix_sockets = !policy.network || abi >= landlock::SCOPE_ABI;
    restrict(
        &mut command,
        lease.ruleset(),
        Allowed { in_room: true, internet: true, unix_sockets },
    )?;
    Ok(Launch::enclosed(command, lease))
}

/// A link to a granted program may lie in a folder that a room does not show.
fn command_for(policy: &Policy, program: &Path) -> Command {
    let is_shown = policy.readable().any(|grant| program.starts_with(grant));
    let real = if is_shown { None } else { program.canonicalize().ok() };
    let mut command = Command::new(real.as_deref().unwrap_or(program));
    command.arg0(program);
    command
}

fn restrict(
    command: &mut Command,
    ruleset: Option<landlock::Rules>,
    allowed: Allowed,
) -> Result<()> {
    let filter = seccomp::filter(allowed)?;
    // SAFETY: The closure only makes system calls, on data that was prepared before the fork.
    unsafe { command.pre_exec(move || give_up_rights(ruleset.as_ref(), filter)) };
    Ok(())
}

fn give_up_rights(ruleset: Option<&landlock::Rules>, filter: &BpfProgram) -> io::Result<()> {
    const CAPABILITY_VERSION_3: u32 = 0x2008_0522;
    let (mut header, no_capabilities) = ([CAPABILITY_VERSION_3, 0], [0u32; 6]);
    // SAFETY: The pointers are to live locals with the layouts that `capset` reads.
    unsafe {
        check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))?;
        // With its capabilities, a command could undo a mount, or read our environment through /proc.
        check(libc::syscall(libc::SYS_capset, header.as_mut_ptr(), no_capabilities.as_ptr()))?;
    }
    ruleset.map_or(Ok(()), landlock::enforce)?;
    seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())
}

/// The result of a raw system call.
fn check(status: impl Into<i64>) -> io::Result<i64> {
    let status = status.into();
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(status) }
}

/// What a policy's paths stand for now. Rules and mounts bind to files and not to their names, so
/// they can be used again only while this stays the same.
#[derive(PartialEq)]
struct Granted {
    read: Vec<Identity>,
    write: Vec<Identity>,
    temporary: Option<Identity>,
    network: bool,
}

#[derive(PartialEq)]
struct Identity {
    path: PathBuf,
    /// The device, the inode and its birth, since an inode's number is reused.
    file: Option<(u64, u64, Option<SystemTime>)>,
}

impl Granted {
    fn by(policy: &Policy) -> Self {
        let identify = |path: &Path| Identity {
            path: path.to_owned(),
            file: fs::metadata(path).ok().map(|file| (file.dev(), file.ino(), file.created().ok())),
        };
        Self {
            read: policy.readable().map(identify).collect(),
            write: policy.write.iter().map(|path| identify(path)).collect(),
            temporary: policy.temporary.as_deref().map(identify),
            network: policy.network,
        }
    }
}
