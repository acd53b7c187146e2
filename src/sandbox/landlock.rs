//! The Linux sandbox: Landlock for files and signals, seccomp for sockets and process groups.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::Policy;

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
    "/etc/fonts",
    "/etc/gitconfig",
    "/etc/group",
    "/etc/host.conf",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/ld.so.conf",
    "/etc/ld.so.conf.d",
    "/etc/localtime",
    "/etc/mime.types",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/passwd",
    "/etc/protocols",
    "/etc/resolv.conf",
    "/etc/services",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/timezone",
];
const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full"];

/// Below this, a confined process can truncate any file.
const MINIMUM_ABI: i64 = 3;
/// From this on, Landlock decides which Unix sockets can be reached.
const UNIX_SOCKET_ABI: i64 = 9;

fn abi() -> Result<i64> {
    const ASK_VERSION: u32 = 1;
    // SAFETY: With this flag the kernel reads no attributes.
    let abi =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) };
    ensure!(
        abi >= MINIMUM_ABI,
        "project code runs only in a sandbox, and this kernel lacks Landlock ABI {MINIMUM_ABI}; \
         use Linux 6.2 or later, with `landlock` in /sys/kernel/security/lsm"
    );
    Ok(abi)
}

pub fn probe() -> Result<String> {
    Ok(format!("Landlock ABI {} and seccomp", abi()?))
}

pub fn confine(policy: &Policy, program: &Path) -> Result<Command> {
    let filters = [refusals(policy.network, abi()?)?, stay_in_group()?];
    let ruleset = ruleset(policy).context("could not build the Landlock rules")?;
    let mut command = Command::new(program);
    command.env_clear().envs(&policy.env);
    // SAFETY: The closure only makes system calls, on data that was prepared before the fork.
    unsafe { command.pre_exec(move || enter(&ruleset, &filters)) };
    Ok(command)
}

fn ruleset(policy: &Policy) -> Result<OwnedFd> {
    // Rights that the kernel lacks are dropped. `abi` has already refused a kernel that lacks too many.
    let (read, all) = (AccessFs::from_read(ABI::V9), AccessFs::from_all(ABI::V9));
    let ruleset = Ruleset::default()
        .handle_access(all)?
        .scope(Scope::from_all(ABI::V9))?
        .create()?
        .add_rules(path_beneath_rules(SYSTEM_READS, read))?
        .add_rules(path_beneath_rules(&policy.read, read))?
        .add_rules(path_beneath_rules(DEVICES, all))?
        .add_rules(path_beneath_rules(&policy.write, all))?;
    Option::from(ruleset).context("Landlock is not enforced")
}

fn refusals(network: bool, abi: i64) -> Result<BpfProgram> {
    let argument = |index, op, value: i32| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, op, value as u64)
    };
    let mut sockets = Vec::new();
    if network {
        let unix = (abi >= UNIX_SOCKET_ABI).then_some(libc::AF_UNIX);
        let families = [libc::AF_INET, libc::AF_INET6].into_iter().chain(unix);
        let none_of_them = families.map(|family| argument(0, SeccompCmpOp::Ne, family));
        sockets.push(SeccompRule::new(none_of_them.collect::<Result<_, _>>()?)?);
    }
    let mut rules = vec![(libc::SYS_socket, sockets)];
    if abi < UNIX_SOCKET_ABI {
        // One end of a datagram pair can send to any socket's path. Raw means datagram here.
        let of_kind =
            |kind| Ok(SeccompRule::new(vec![argument(1, SeccompCmpOp::MaskedEq(0xf), kind)?])?);
        rules.push((
            libc::SYS_socketpair,
            [libc::SOCK_DGRAM, libc::SOCK_RAW].map(of_kind).into_iter().collect::<Result<_>>()?,
        ));
    }
    // io_uring opens sockets without `socket`, and the kernel's keyrings hold the user's secrets.
    let always =
        [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
    // Landlock does not see these objects, which outlive a command and belong to any process of the user.
    let shared = [
        libc::SYS_shmget,
        libc::SYS_shmat,
        libc::SYS_shmctl,
        libc::SYS_semget,
        libc::SYS_semop,
        libc::SYS_semtimedop,
        libc::SYS_semctl,
        libc::SYS_msgget,
        libc::SYS_msgsnd,
        libc::SYS_msgrcv,
        libc::SYS_msgctl,
        libc::SYS_mq_open,
        libc::SYS_mq_unlink,
    ];
    rules.extend(always.into_iter().chain(shared).map(|call| (call, Vec::new())));
    // Lowering another process's limits is a way to kill it.
    let of_another = SeccompRule::new(vec![argument(0, SeccompCmpOp::Ne, 0)?])?;
    rules.push((libc::SYS_prlimit64, vec![of_another]));
    compile(rules, libc::EPERM)
}

/// These calls do nothing and report success, so that every descendant can be killed with the
/// group, and tools such as nextest still run.
fn stay_in_group() -> Result<BpfProgram> {
    compile(vec![(libc::SYS_setsid, Vec::new()), (libc::SYS_setpgid, Vec::new())], 0)
}

fn compile(rules: Vec<(i64, Vec<SeccompRule>)>, errno: i32) -> Result<BpfProgram> {
    const X32_BIT: i64 = 0x4000_0000;
    let mut rules: BTreeMap<_, _> = rules.into_iter().collect();
    if cfg!(target_arch = "x86_64") {
        rules.extend(rules.clone().into_iter().map(|(call, rule)| (call | X32_BIT, rule)));
    }
    let architecture = std::env::consts::ARCH.try_into()?;
    Ok(SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        SeccompAction::Errno(errno as u32),
        architecture,
    )?
    .try_into()?)
}

fn enter(ruleset: &OwnedFd, filters: &[BpfProgram]) -> io::Result<()> {
    const CAPABILITY_VERSION_3: u32 = 0x2008_0522;
    let check = |status: i64| if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
    let (mut header, no_capabilities) = ([CAPABILITY_VERSION_3, 0], [0u32; 6]);
    // SAFETY: The pointers are to live locals with the layouts that `capset` reads.
    unsafe {
        check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0).into())?;
        // With its capabilities, root could read our environment through /proc.
        check(libc::syscall(libc::SYS_capset, header.as_mut_ptr(), no_capabilities.as_ptr()))?;
        check(libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0))?;
        // Descriptors that our own parent leaked would get round the rules.
        check(libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC))?;
    }
    filters.iter().try_for_each(|filter| {
        seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())
    })
}
