//! One contract for Linux, with and without namespaces, and for Seatbelt.

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};
use std::time::{Duration, Instant};

use step_engineer::process::{self, Ending};
use step_engineer::sandbox::{self, has_namespaces};
use tokio_util::sync::CancellationToken;

use super::probe::{Arena, Bystander, PROBE};

const ON_MACOS: bool = cfg!(target_os = "macos");

fn has_only_landlock_older_than(abi: u32) -> bool {
    let sandbox = sandbox::probe().unwrap();
    !has_namespaces() && (1..abi).any(|older| sandbox.contains(&format!("ABI {older} ")))
}

#[track_caller]
fn allows_only_if(is_allowed: bool, arena: &Arena, attempt: &[&str]) {
    if is_allowed { arena.allows(attempt) } else { arena.refuses(attempt) }
}

#[test]
fn the_sandbox_says_how_it_confines() {
    let expected = std::env::var(super::EXPECTED_VARIABLE).unwrap_or_default();
    let said = sandbox::probe().unwrap();
    assert!(said.starts_with(&expected), "{said}");
    assert_eq!(said.starts_with("namespaces"), has_namespaces(), "{said}");
}

#[test]
fn granted_folders_can_be_used() {
    let arena = Arena::new();
    arena.allows(&["read", &arena.path("source/file")]);
    arena.allows(&["write", &arena.path("scratch/new")]);
    arena.allows(&["rename", &arena.path("scratch/new"), &arena.path("scratch/newer")]);
}

#[test]
fn a_grant_follows_its_path_and_its_policy_from_one_command_to_the_next() {
    let mut arena = Arena::new();
    let (source, moved) = (arena.path("source"), arena.path("moved"));
    arena.allows(&["read", &arena.path("source/file")]);
    fs::rename(&source, &moved).unwrap();
    fs::create_dir(&source).unwrap();
    arena.allows(&["list", &source]);
    arena.refuses(&["read", &arena.path("moved/file")]);

    arena.allows(&["write", "file"]);
    arena.policy.read.append(&mut arena.policy.write);
    arena.refuses(&["write", "file"]);
}

#[test]
fn a_planted_secret_cannot_be_read() {
    let arena = Arena::new();
    let (secret, link) = (arena.path("outside/file"), arena.path("scratch/link"));
    arena.refuses(&["read", &secret]);
    arena.refuses(&["read", "../source/../outside/file"]);
    arena.refuses(&["list", &arena.path("outside")]);
    arena.refuses(&["soft-link", &secret, &link]);
    fs::remove_file(&link).unwrap();
    arena.refuses(&["hard-link", &secret, &link]);
    arena.refuses(&["rename", &secret, &link]);
}

#[test]
fn nothing_outside_scratch_can_be_changed() {
    let arena = Arena::new();
    for folder in ["source", "outside"] {
        let file = arena.path(&format!("{folder}/file"));
        arena.refuses(&["write", &arena.path(&format!("{folder}/new"))]);
        for action in ["write", "truncate", "remove"] {
            arena.refuses(&[action, &file]);
        }
    }
    // A link in scratch would make a readable file writable.
    arena.refuses(&["hard-link", &arena.path("source/new"), &arena.path("scratch/link")]);
}

#[test]
fn modes_and_times_outside_change_only_under_landlock_alone() {
    let arena = Arena::new();
    // docs/security.md names this gap.
    let is_open = !has_namespaces() && !ON_MACOS;
    allows_only_if(is_open, &arena, &["mode", &arena.path("outside/file")]);
    allows_only_if(is_open, &arena, &["mode", &arena.path("source/file")]);
    allows_only_if(is_open, &arena, &["times", &arena.path("source/file")]);
}

#[test]
fn a_writable_folder_cannot_be_replaced() {
    let mut arena = Arena::new();
    let (inner, moved) = (arena.path("outside/inner"), arena.path("scratch/moved"));
    fs::create_dir(&inner).unwrap();
    arena.policy.write.push(inner.clone().into());
    arena.refuses(&["rename", &inner, &moved]);
    std::os::unix::fs::symlink(arena.path("outside"), &inner).unwrap();
    let refusal = arena.policy.command(&PROBE).err().unwrap().to_string();
    assert!(refusal.contains("is a link"), "{refusal}");
}

#[test]
fn a_grant_is_reached_through_links() {
    let mut arena = Arena::new();
    std::os::unix::fs::symlink("../outside", arena.path("temporary/first")).unwrap();
    std::os::unix::fs::symlink(arena.path("temporary/first"), arena.path("second")).unwrap();
    arena.policy.read.push(arena.path("second/file").into());
    arena.allows(&["read", &arena.path("second/file")]);
    arena.refuses(&["list", &arena.path("second")]);
}

#[test]
fn the_services_of_this_machine_need_a_grant() {
    let mut arena = Arena::new();
    let (tcp, udp) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let (tcp_at, udp_at) =
        (tcp.local_addr().unwrap().to_string(), udp.local_addr().unwrap().to_string());
    udp.set_read_timeout(Some(Duration::from_millis(200))).unwrap();
    for network in [false, true] {
        arena.policy.network = network;
        // macOS has one loopback for all.
        allows_only_if(network || ON_MACOS, &arena, &["tcp", &tcp_at]);
        arena.confined(&["udp", &udp_at]);
        assert_eq!(udp.recv(&mut [0; 8]).is_ok(), network || ON_MACOS);
    }
}

#[test]
fn loopback_and_terminals_need_no_grant_where_they_can_be_confined() {
    let arena = Arena::new();
    for attempt in [["serve", "127.0.0.1:0"], ["terminal", ""]] {
        allows_only_if(has_namespaces() || ON_MACOS, &arena, &attempt);
    }
}

#[test]
fn commands_that_overlap_bind_the_same_port_in_namespaces() {
    let arena = Arena::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let (ours, theirs) = UnixStream::pair().unwrap();
    let mut first = arena.policy.command(&PROBE).unwrap();
    first
        .args(["occupy", &address])
        .current_dir(arena.path("scratch"))
        .stdin(OwnedFd::from(theirs));
    let second = std::cell::OnceCell::new();
    let first = process::run(first, &arena.limits, &CancellationToken::new(), &|_| {
        let serve = || arena.confined(&["serve", &address]).succeeded();
        second.get_or_init(|| std::thread::scope(|scope| scope.spawn(serve).join().unwrap()));
        ours.shutdown(std::net::Shutdown::Both).unwrap();
    });
    assert_eq!(first.unwrap().succeeded(), has_namespaces());
    assert_eq!(second.get() == Some(&true), has_namespaces());
}

#[cfg(target_os = "linux")]
#[test]
fn the_usual_temporary_folders_are_private_or_refused() {
    let arena = Arena::new();
    for folder in ["/tmp", "/var/tmp", "/dev/shm"] {
        let planted = tempfile::NamedTempFile::new_in(folder).unwrap();
        arena.refuses(&["read", planted.path().to_str().unwrap()]);
        let own = format!("{}.own", planted.path().display());
        assert_eq!(arena.confined(&["write", &own]).succeeded(), has_namespaces());
        assert!(!fs::exists(&own).unwrap());
        assert_eq!(arena.confined(&["read", &own]).ending, Ending::Exited(1));
    }
}

#[test]
fn unix_sockets_outside_cannot_be_reached_even_with_the_network() {
    let mut arena = Arena::new();
    let (stream, datagram) = (arena.path("outside/stream"), arena.path("outside/datagram"));
    let _listeners = (UnixListener::bind(&stream).unwrap(), UnixDatagram::bind(&datagram).unwrap());
    for network in [false, true] {
        arena.policy.network = network;
        arena.refuses(&["unix", &stream]);
        if cfg!(target_os = "linux") {
            // Elsewhere one end of a pair cannot send to a path at all.
            arena.refuses(&["datagram", &datagram]);
        }
    }
}

#[test]
fn a_unix_socket_in_scratch_needs_no_grant() {
    // Before ABI 9, Landlock cannot tell this socket from one outside.
    allows_only_if(!has_only_landlock_older_than(9), &Arena::new(), &["own-unix", "socket"]);
}

#[test]
fn a_descriptor_that_our_parent_leaked_is_closed() {
    let arena = Arena::new();
    let file = fs::File::open(arena.path("outside/file")).unwrap();
    // SAFETY: `fcntl` takes no pointers here, and gives a new descriptor without close-on-exec.
    let leaked = unsafe { OwnedFd::from_raw_fd(libc::fcntl(file.as_raw_fd(), libc::F_DUPFD, 100)) };
    arena.refuses(&["descriptor", &leaked.as_raw_fd().to_string()]);
}

#[test]
fn the_environment_is_only_what_the_policy_sets() {
    let mut arena = Arena::new();
    arena.policy.env.insert("GRANTED".to_owned(), "yes".into());
    let seen = arena.confined(&["own-environment"]).stdout;
    assert!(seen.contains(r#"("GRANTED", "yes")"#), "{seen}");
    assert!(std::env::var_os("PATH").is_some() && !seen.contains("PATH"), "{seen}");
}

#[test]
fn another_process_cannot_be_inspected_or_limited() {
    let arena = Arena::new();
    let bystander = Bystander::start(&arena);
    arena.refuses(&["environment", &bystander.id()]);
    if cfg!(target_os = "linux") {
        arena.refuses(&["limit", &bystander.id()]);
        arena.allows(&["limit", "0"]);
        let through_proc = format!("/proc/{}/root{}", bystander.id(), arena.path("outside/file"));
        arena.refuses(&["read", &through_proc]);
    }
}

#[test]
fn another_process_cannot_be_signalled() {
    let arena = Arena::new();
    let bystander = Bystander::start(&arena);
    // Landlock scopes signals from ABI 6. docs/security.md names the gap on older kernels.
    allows_only_if(has_only_landlock_older_than(6), &arena, &["signal", &bystander.id()]);
}

#[test]
fn system_v_memory_is_refused_where_it_would_outlive_the_command() {
    allows_only_if(has_namespaces(), &Arena::new(), &["shared-memory"]);
}

#[test]
fn the_ending_and_the_usage_are_those_of_the_command() {
    let mut arena = Arena::new();
    assert_eq!(arena.confined(&["exit", "7"]).ending, Ending::Exited(7));
    assert_eq!(arena.confined(&["abort"]).ending, Ending::Signalled(libc::SIGABRT));
    let large = arena.confined(&["allocate", "200", "300"]);
    assert!(large.peak_memory_bytes >= 200 << 20 && !large.cpu.is_zero(), "{large:?}");
    arena.limits.memory_bytes = 50 << 20;
    assert_eq!(arena.confined(&["allocate", "100", "30000"]).ending, Ending::OutOfMemory(50 << 20));
}

#[test]
fn a_program_that_cannot_start_is_an_error() {
    let arena = Arena::new();
    let command = arena.policy.command(arena.path("source/file").as_ref()).unwrap();
    let outcome = process::run(command, &arena.limits, &CancellationToken::new(), &|_| {});
    // On macOS it is `sandbox-exec` that finds out.
    assert_eq!(outcome.map(|finished| finished.succeeded()).ok(), ON_MACOS.then_some(false));
    arena.allows(&["read", "file"]);
}

#[test]
fn a_daemon_dies_with_the_command_however_that_ends() {
    let mut arena = Arena::new();
    let lock = arena.path("scratch/lock");
    let short = Duration::from_secs(2);
    for (lingers, timeout, ending) in
        [("0", arena.limits.timeout, Ending::Exited(0)), ("60", short, Ending::TimedOut(short))]
    {
        arena.limits.timeout = timeout;
        assert_eq!(arena.confined(&["daemon", &lock, lingers]).ending, ending);
        // The daemon would hold the lock for a minute.
        let (lock, started) = (fs::File::open(&lock).unwrap(), Instant::now());
        while lock.try_lock().is_err() {
            assert!(started.elapsed() < Duration::from_secs(30), "the daemon is alive");
            std::thread::sleep(Duration::from_millis(10));
        }
        lock.unlock().unwrap();
    }
}

#[test]
fn storage_is_limited_by_file_and_in_total() {
    const LIMIT: u64 = 1 << 20;
    let mut arena = Arena::new();
    arena.policy.max_file_bytes = Some(LIMIT);
    arena.limits.scratch = Some((arena.path("scratch").into(), 4 * LIMIT));
    let temporary = if has_namespaces() { "/tmp".to_owned() } else { arena.path("scratch") };
    arena.policy.env.insert("TMPDIR".to_owned(), temporary.into());
    arena.allows(&["fill", "2", "1000000"]);
    assert_eq!(arena.confined(&["fill", "1", "2000000"]).ending, Ending::Signalled(libc::SIGXFSZ));
    assert_eq!(arena.confined(&["fill", "8", "1000000"]).ending, Ending::ScratchFull(4 * LIMIT));
}
