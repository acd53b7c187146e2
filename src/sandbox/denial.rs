//! Recognises the sandbox's refusals in a failed command's output, and names the cure for each.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{Policy, has_namespaces, platform};

const MAX_REFUSALS: usize = 20;
const TEMPORARY_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static FILE: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i)permission ?denied|read-?only ?file ?system|EACCES|EROFS"));
static CALL: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)operation not permitted|EPERM\\b"));
static NETWORK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?i)network ?(is )?unreachable|connection ?refused|failed to lookup address|failure in name resolution|could not resolve host",
    )
});
static ABSENT: LazyLock<Regex> = LazyLock::new(|| pattern("No such file or directory"));
static BORDER: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)cross-device link"));
static PATH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"["'`](/[^"'`\n]+)["'`]|(?:^|[\s=(])(/[^\s"'`:,()]+)"#));

/// Help for a command that failed with `output` under `policy`, if the sandbox may be the cause.
/// The kernel does not tell an unprivileged process what it refused, so this reads the error text.
pub fn advice(output: &str, policy: &Policy) -> Option<String> {
    // Tests fail in any order, so each kind of refusal gets its advice, not just the first.
    let refusals = output.lines().filter_map(|line| advice_for(line, policy)).take(MAX_REFUSALS);
    let distinct = BTreeSet::from_iter(refusals);
    (!distinct.is_empty()).then(|| Vec::from_iter(distinct).join(". Also, "))
}

fn advice_for(line: &str, policy: &Policy) -> Option<String> {
    // On Linux a file is refused with EACCES or EROFS, and a call with EPERM. Seatbelt answers EPERM to both.
    let (is_file, is_call) = (FILE.is_match(line), CALL.is_match(line));
    let may_be_hidden = ABSENT.is_match(line) && has_namespaces();
    if (is_file || is_call || may_be_hidden)
        && let Some(path) = unreadable_path(line, policy)
    {
        return Some(format!(
            "the sandbox refused {}. To allow reading it, set `sandbox.read = [{path:?}]` in step.toml",
            path.display()
        ));
    }
    if is_call {
        Some(for_a_call(policy))
    } else if is_file {
        Some(for_a_file())
    } else if NETWORK.is_match(line) && !policy.network {
        for_the_network(line)
    } else if BORDER.is_match(line) && has_namespaces() {
        let cure = "Copy the file instead, or skip that test in the job's `checks`";
        Some(format!(
            "in the sandbox, no file can be renamed or linked between the project, `target` and /tmp. {cure}"
        ))
    } else {
        None
    }
}

fn unreadable_path<'a>(line: &'a str, policy: &Policy) -> Option<&'a Path> {
    let named = PATH.captures_iter(line).filter_map(|found| found.get(1).or(found.get(2)));
    // To read a temporary folder or a device is no cure for one who would write there.
    let is_for_writing = |path: &Path| {
        path.starts_with("/dev") || TEMPORARY_FOLDERS.iter().any(|folder| path == Path::new(folder))
    };
    named
        .map(|path| Path::new(path.as_str()))
        .find(|path| path.exists() && !is_for_writing(path) && !policy.can_read(path))
}

const READ_CURE: &str = "To let it read outside the project, set `sandbox.read = [\"PATH\"]` in step.toml. \
                         It can write only in the project, `target`, `$HOME` and `$TMPDIR`";
const NETWORK_CURE: &str =
    "To reach another host or a service on this machine, set `sandbox.network = true` in step.toml";

fn lacks_namespaces() -> bool {
    cfg!(target_os = "linux") && !has_namespaces()
}

fn namespaces_cure(wanted: &str) -> String {
    format!(
        "For {wanted} it needs user namespaces, which this system refuses. {}",
        platform::NAMESPACES_CURE
    )
}

fn for_a_file() -> String {
    let refused = format!("the sandbox refused a file. {READ_CURE}");
    if lacks_namespaces() {
        return format!("{refused}. {}", namespaces_cure("/tmp, /dev/shm or a terminal"));
    }
    refused
}

fn for_a_call(policy: &Policy) -> String {
    if cfg!(target_os = "macos") {
        format!("the sandbox refused a file or a socket. {READ_CURE}. {NETWORK_CURE}")
    } else if lacks_namespaces() {
        let wanted = if policy.network {
            "Unix sockets or System V IPC"
        } else {
            "loopback, Unix sockets or System V IPC"
        };
        format!("the sandbox refused a socket or another call. {}", namespaces_cure(wanted))
    } else {
        "the sandbox refused a call that no setting grants, such as io_uring or one that needs \
         root's rights. Skip that test in the job's `checks`"
            .to_owned()
    }
}

fn for_the_network(line: &str) -> Option<String> {
    // Only a private loopback hides the machine's services. Elsewhere, nothing was listening.
    let was_refused = line.to_lowercase().contains("refused");
    (has_namespaces() || !was_refused)
        .then(|| format!("the sandbox has no network but its own loopback. {NETWORK_CURE}"))
}
