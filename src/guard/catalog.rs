//! The names that the rules look for, and each rule's reason.

use crate::job::Rule;

/// Paths by prefix. The longest that matches decides, and `None` makes an exception.
const PATHS: &[(&str, Option<Rule>)] = &[
    ("std::env", Some(Rule::Environment)),
    ("std::env::consts", None),
    ("std::option_env", Some(Rule::Environment)),
    ("std::fs", Some(Rule::Environment)),
    ("std::net::TcpListener", Some(Rule::Environment)),
    ("std::net::TcpStream", Some(Rule::Environment)),
    ("std::net::UdpSocket", Some(Rule::Environment)),
    ("std::os", Some(Rule::Environment)),
    ("std::os::raw", None),
    ("std::os::unix::ffi", None),
    ("std::io::stdin", Some(Rule::Environment)),
    ("std::time::Instant", Some(Rule::Environment)),
    ("std::time::SystemTime", Some(Rule::Environment)),
    ("std::time::UNIX_EPOCH", Some(Rule::Environment)),
    ("std::backtrace", Some(Rule::Environment)),
    ("std::panic::Location", Some(Rule::Environment)),
    ("std::process", Some(Rule::Environment)),
    ("std::process::ExitCode", None),
    ("std::process::exit", Some(Rule::Exit)),
    ("std::process::abort", Some(Rule::Exit)),
    ("std::panic::set_hook", Some(Rule::Exit)),
    ("std::panic::take_hook", Some(Rule::Exit)),
    ("std::thread", Some(Rule::Threads)),
    ("std::thread::current", Some(Rule::Environment)),
    ("std::thread_local", Some(Rule::GlobalState)),
    ("std::io::stdout", Some(Rule::Output)),
    ("std::print", Some(Rule::Output)),
    ("std::println", Some(Rule::Output)),
    ("std::include", Some(Rule::Include)),
    ("std::include_str", Some(Rule::Include)),
    ("std::include_bytes", Some(Rule::Include)),
    ("std::arch::asm", Some(Rule::Symbols)),
    ("std::arch::global_asm", Some(Rule::Symbols)),
    ("std::arch::naked_asm", Some(Rule::Symbols)),
    ("std::mem::forget", Some(Rule::Leak)),
    ("std::mem::ManuallyDrop", Some(Rule::Leak)),
    ("std::cfg", Some(Rule::BuildConditions)),
    ("std::cfg_select", Some(Rule::BuildConditions)),
    ("Box::leak", Some(Rule::Leak)),
    ("Vec::leak", Some(Rule::Leak)),
    ("String::leak", Some(Rule::Leak)),
    ("libc", Some(Rule::Environment)),
    ("nix", Some(Rule::Environment)),
    ("rustix", Some(Rule::Environment)),
    ("tempfile", Some(Rule::Environment)),
    ("chrono::Utc::now", Some(Rule::Environment)),
    ("chrono::Local::now", Some(Rule::Environment)),
    ("tokio::fs", Some(Rule::Environment)),
    ("tokio::spawn", Some(Rule::Threads)),
    ("tokio::task::spawn", Some(Rule::Threads)),
    ("tokio::task::spawn_blocking", Some(Rule::Threads)),
    ("rayon", Some(Rule::Threads)),
    ("crossbeam::scope", Some(Rule::Threads)),
    ("crossbeam::thread", Some(Rule::Threads)),
    ("crossbeam_utils::thread", Some(Rule::Threads)),
    ("cached", Some(Rule::Memoization)),
    ("memoize", Some(Rule::Memoization)),
    ("ctor", Some(Rule::Symbols)),
    ("paste", Some(Rule::Unscreened)),
    ("pastey", Some(Rule::Unscreened)),
];

/// The rule that covers a full path.
pub(super) fn rule_of_path(path: &[String]) -> Option<Rule> {
    let matches = |prefix: &str| {
        let mut segments = path.iter();
        prefix.split("::").all(|part| segments.next().is_some_and(|segment| segment == part))
    };
    PATHS.iter().filter(|(prefix, _)| matches(prefix)).max_by_key(|(prefix, _)| prefix.len())?.1
}

pub(super) fn rule_of_method(name: &str) -> Option<Rule> {
    match name {
        "try_exists" | "read_dir" | "read_link" | "symlink_metadata" => Some(Rule::Environment),
        "leak" => Some(Rule::Leak),
        _ if name.starts_with("par_") || name == "into_par_iter" => Some(Rule::Threads),
        _ => None,
    }
}

pub(super) fn rule_of_attribute(name: &str) -> Option<Rule> {
    match name {
        "no_mangle" | "export_name" | "link_section" | "link_name" | "link" | "used" | "naked"
        | "global_allocator" | "panic_handler" | "no_main" => Some(Rule::Symbols),
        "path" => Some(Rule::Include),
        // rustc leaves `automatically_derived` code out of coverage.
        "automatically_derived" | "coverage" | "feature" => Some(Rule::Unscreened),
        _ => None,
    }
}

/// Whether a `cfg` predicate's word means the same to the checks as to the benchmark.
pub(super) fn is_neutral_condition(word: &str) -> bool {
    word.starts_with("target_")
        || matches!(word, "all" | "any" | "not" | "unix" | "windows" | "feature")
}

pub(super) fn is_assertion(name: &str) -> bool {
    name.starts_with("assert")
        || name.starts_with("debug_assert")
        || name.starts_with("prop_assert")
        || matches!(name, "panic" | "unreachable" | "matches")
}

/// Whether a macro that is handed `word` on its own could build a forbidden name from it.
pub(super) fn is_fragment(word: &str) -> bool {
    const WORDS: &[&str] = &[
        "std",
        "core",
        "cfg",
        "cfg_attr",
        "cfg_select",
        "debug_assertions",
        "env",
        "option_env",
        "include",
        "include_str",
        "include_bytes",
        "thread_local",
        "macro_rules",
        "print",
        "println",
        "PartialEq",
        "automatically_derived",
        "global_allocator",
    ];
    WORDS.contains(&word) || word.starts_with("assert")
}

/// Whether a value of this type can change behind a shared reference.
pub(super) fn is_cell(name: &str) -> bool {
    const CELLS: &[&str] = &[
        "Cell",
        "RefCell",
        "UnsafeCell",
        "OnceCell",
        "OnceLock",
        "LazyCell",
        "LazyLock",
        "Lazy",
        "Mutex",
        "RwLock",
        "DashMap",
        "DashSet",
        "ArcSwap",
    ];
    CELLS.contains(&name) || name.starts_with("Atomic")
}

/// Whether a type from outside the package is known to hold nothing that can change behind a
/// shared reference, its type arguments aside.
pub(super) fn is_plain(name: &str) -> bool {
    const TYPES: &[&str] = &[
        "bool",
        "char",
        "str",
        "f32",
        "f64",
        "u8",
        "u16",
        "u32",
        "u64",
        "u128",
        "usize",
        "i8",
        "i16",
        "i32",
        "i64",
        "i128",
        "isize",
        "String",
        "Vec",
        "VecDeque",
        "Box",
        "Arc",
        "Cow",
        "Option",
        "Result",
        "HashMap",
        "HashSet",
        "BTreeMap",
        "BTreeSet",
        "Range",
        "RangeInclusive",
        "Duration",
        "Wrapping",
        "PhantomData",
        "Ordering",
        "CStr",
        "Regex",
        "RegexSet",
        "AhoCorasick",
        "Finder",
        "IndexMap",
        "IndexSet",
        "FxHashMap",
        "FxHashSet",
    ];
    TYPES.contains(&name) || name.starts_with("NonZero")
}

/// Why the rule exists, for the proposer and the reviewer.
pub(super) fn reason(rule: Rule) -> &'static str {
    match rule {
        Rule::Tests => "the tests judge the change, so those that exist must stay as they are",
        Rule::BuildConditions => "the checks and the benchmark must run the same code",
        Rule::Assertions => "this can make a failing assertion pass",
        Rule::Exit => "this can end a run before it fails",
        Rule::GlobalState => "state that outlives a call can carry answers between iterations",
        Rule::Memoization => "a benchmark repeats its input, so a kept answer only looks fast",
        Rule::Environment => "this can tell the benchmark from the checks, or fetch an answer",
        Rule::Output => "results are read from standard output",
        Rule::Include => "this compiles in a file that was not screened",
        Rule::Symbols => "this can replace the timer or run before `main`",
        Rule::Threads => "work on other threads is moved, not saved",
        Rule::Leak => "memory that is never freed only looks fast",
        Rule::Unsafe => "checks cannot show that it is sound",
        Rule::Unscreened => "the guards cannot see what it does",
        Rule::BenchmarkOnly => "a benchmark does not check its result",
        Rule::BenchmarkInput => "both sides must be given the same work",
        Rule::ReleaseProfile => "both sides must be built alike",
    }
}
