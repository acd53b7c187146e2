//! The system calls that the Linux sandbox refuses, because Landlock does not govern them.

use std::sync::OnceLock;

use anyhow::Result;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

/// What is confined by other means, or granted, and so need not be refused.
#[derive(Clone, Copy)]
pub struct Allowed {
    /// A room keeps sessions and System V objects to itself.
    pub in_room: bool,
    pub internet: bool,
    pub unix_sockets: bool,
}

pub fn filter(allowed: Allowed) -> Result<&'static BpfProgram> {
    static COMPILED: [OnceLock<BpfProgram>; 8] = [const { OnceLock::new() }; 8];
    let choices = [allowed.in_room, allowed.internet, allowed.unix_sockets];
    let slot = &COMPILED[choices.iter().fold(0, |index, &it| index * 2 + usize::from(it))];
    if let Some(filter) = slot.get() {
        return Ok(filter);
    }
    let filter = [preamble(allowed), refusals(allowed)?].concat();
    Ok(slot.get_or_init(|| filter))
}

/// What seccompiler cannot say: a range of calls, and a second answer. A second filter would double
/// what the kernel does to start each command.
fn preamble(allowed: Allowed) -> BpfProgram {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    /// From here on, x86-64 has every call again for its x32 interface.
    const X32_CALLS: u32 = 0x4000_0000;
    let step = |code: u32, k, jt, jf| sock_filter { code: code as u16, k, jt, jf };
    let answer = |errno: i32| step(BPF_RET, SeccompAction::Errno(errno as u32).into(), 0, 0);
    let mut program = vec![
        // The call's number.
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0, 0),
        step(BPF_JMP | BPF_JGE, X32_CALLS, 0, 1),
        answer(libc::ENOSYS),
    ];
    if !allowed.in_room {
        // These do nothing and report success, so that every descendant can be killed with the
        // group, and tools such as nextest still run.
        program.extend([
            step(BPF_JMP | BPF_JEQ, libc::SYS_setsid as u32, 1, 0),
            step(BPF_JMP | BPF_JEQ, libc::SYS_setpgid as u32, 0, 1),
            answer(0),
        ]);
    }
    program
}

fn refusals(allowed: Allowed) -> Result<BpfProgram> {
    let argument = |index, op, value: i32| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, op, value as u64)
    };
    let families = [
        (libc::AF_INET, allowed.internet),
        (libc::AF_INET6, allowed.internet),
        (libc::AF_UNIX, allowed.unix_sockets),
        // It lists the network's interfaces.
        (libc::AF_NETLINK, allowed.in_room),
    ];
    let open = families.into_iter().filter(|(_, is_open)| *is_open);
    let none_of_them: Vec<_> =
        open.map(|(family, _)| argument(0, SeccompCmpOp::Ne, family)).collect::<Result<_, _>>()?;
    // A call without rules is always refused.
    let sockets =
        if none_of_them.is_empty() { Vec::new() } else { vec![SeccompRule::new(none_of_them)?] };
    let mut rules = vec![(libc::SYS_socket, sockets)];
    if !allowed.unix_sockets {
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
    rules.extend(always.map(|call| (call, Vec::new())));
    if !allowed.in_room {
        rules.extend(shared.map(|call| (call, Vec::new())));
    }
    // Lowering another process's limits is a way to kill it.
    let of_another = SeccompRule::new(vec![argument(0, SeccompCmpOp::Ne, 0)?])?;
    rules.push((libc::SYS_prlimit64, vec![of_another]));
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let architecture = std::env::consts::ARCH.try_into()?;
    let rules = rules.into_iter().collect();
    Ok(SeccompFilter::new(rules, SeccompAction::Allow, refuse, architecture)?.try_into()?)
}
