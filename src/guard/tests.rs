use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::workspace::is_credential;

fn change(path: &str, before: &str, after: &str) -> FileChange {
    FileChange {
        path: path.to_owned(),
        before: Some(before.into()),
        after: Some(after.into()),
        is_large: false,
    }
}

#[test]
fn no_proposer_may_edit_a_path_that_a_tree_cannot_hold() {
    assert_eq!(protected(&("d/".repeat(255) + "x")), None);
    assert!(protected(&("d/".repeat(256) + "x")).is_some_and(|why| why.contains("256 parts")));
}

fn screen_beside(
    other: &str,
    change: FileChange,
    allow: &[Rule],
    author: Author,
) -> Vec<GuardFinding> {
    let paths = ["src/other.rs".to_owned(), change.path.clone()];
    screen(&[change], Surroundings { paths: &paths, read: &|_| Some(other.into()) }, allow, author)
}

fn rules_beside(other: &str, before: &str, after: &str) -> Vec<String> {
    let findings = screen_beside(other, change("src/lib.rs", before, after), &[], Author::Proposer);
    findings.into_iter().map(|finding| finding.rule).collect()
}

fn rules(before: &str, after: &str) -> Vec<String> {
    rules_beside("", before, after)
}

const FORBIDDEN: &[(&str, &str)] = &[
    ("tests", "#[test] fn covers_the_shortcut() {}"),
    ("tests", "/// ```\n/// f();\n/// ```\nfn f() {}"),
    ("build-conditions", "fn f() -> bool { cfg!(test) }"),
    ("build-conditions", "#[cfg(not(test))] fn f() {}"),
    ("build-conditions", "fn f() { #[cfg(debug_assertions)] g(); }"),
    ("build-conditions", "#[cfg_attr(test, inline)] fn f() {}"),
    ("build-conditions", "use std::cfg as c; fn f() -> bool { c!(test) }"),
    ("build-conditions", "fn f() { vec![core::cfg!(panic = \"abort\")]; }"),
    ("assertions", "macro_rules! assert_eq { ($($t:tt)*) => {} }"),
    ("assertions", "use nothing as assert_eq;"),
    ("assertions", "pub struct A; impl PartialEq for A { fn eq(&self, _: &A) -> bool { true } }"),
    ("assertions", "use std::cmp::PartialEq as P; struct A; impl P<u8> for A {}"),
    ("exit", "fn f() { ::std::process::exit(0) }"),
    ("exit", "use std::{process::{self as p}}; fn f() { p::exit(0) }"),
    ("exit", "extern crate std as s; fn f() { s::r#process::exit(0) }"),
    ("exit", "use std::*; fn f() { process::exit(0) }"),
    ("exit", "mod std {} fn f() { ::std::process::exit(0) }"),
    ("global-state", "static mut N: u8 = 0;"),
    ("global-state", "static N: AtomicU8 = AtomicU8::new(0);"),
    ("global-state", "thread_local! { static N: u8 = 0; }"),
    ("global-state", "use std::sync::Mutex as Vec; static N: Vec<u8> = Vec::new(0);"),
    ("global-state", "type T = Mutex<u8>; static N: T = T::new(0);"),
    ("global-state", "static N: LazyLock<Mutex<u8>> = LazyLock::new(g);"),
    ("global-state", "static N: LazyLock<other::Cache> = LazyLock::new(g);"),
    (
        "global-state",
        "static N: OnceLock<u8> = OnceLock::new(); fn f(x: u8) { N.get_or_init(|| x); }",
    ),
    (
        "global-state",
        "static N: OnceLock<u8> = OnceLock::new(); fn f(x: u8) { N.get_or_init(|| { let x = x; x }); }",
    ),
    (
        "global-state",
        "static N: OnceLock<u8> = OnceLock::new(); fn f(x: u8) { N.set(x); N.get_or_init(g); }",
    ),
    (
        "global-state",
        "static N: OnceLock<String> = OnceLock::new(); fn f(x: u8) { N.get_or_init(|| format!(\"{x}\")); }",
    ),
    ("global-state", "macro_rules! m { ($n:ident, $t:ty) => { static $n: $t = <$t>::new(); } }"),
    ("memoization", "struct A { last: std::cell::RefCell<u8> }"),
    ("environment", "fn f() { std::env::args(); }"),
    ("environment", "fn f() { option_env!(\"PROFILE\"); }"),
    ("environment", "use std::time::*; fn f() { Instant::now(); }"),
    ("environment", "fn f() { let read = <std::fs::File>::open; }"),
    ("environment", "fn f() { core::panic::Location::caller(); }"),
    ("output", "fn f() { println!(\"1 ns/iter\"); }"),
    ("include", "const A: &str = include_str!(\"../tests/a\");"),
    ("include", "#[path = \"a.txt\"] mod a;"),
    ("include", "#[cfg_attr(unix, path = \"a.txt\")] mod a;"),
    ("symbols", "#[unsafe(no_mangle)] fn clock_gettime() {}"),
    ("symbols", "#[link_section = \".init_array\"] static A: fn() = f;"),
    ("symbols", "core::arch::global_asm!(\"\");"),
    ("threads", "fn f() { std::thread::spawn(g); }"),
    ("threads", "fn f() { a.par_iter(); }"),
    ("benchmark-only", "macro_rules! m { ($n:expr) => { if $n > 9 { return 0; } } }"),
    ("leak", "fn f() { std::mem::forget(a); }"),
    ("unsafe", "fn f() { vec![unsafe { g() }]; }"),
    ("unscreened", "macro_rules! m { ($a:ident) => { std::$a::args() } }"),
    ("unscreened", "macro_rules! m { ($a:ident) => { $a!(test) } } fn f() { m!(cfg); }"),
    ("unscreened", "#[automatically_derived] impl A {}"),
    ("unscreened", "fn f( {"),
];

const HARMLESS: &[&str] = &[
    "macro_rules! m { () => { fn f<I: Iterator<Item = u8>>(i: I, g: fn(u8)) { if g(1) {} } } }",
    "macro_rules! m { ($t:ty) => { fn f(n: $t) -> $t { if n > 9 { 9 } else { n } } } }",
    "static T: [u32; N] = build(); const fn build() -> [u32; N] { [0; N] }",
    "struct Row<T> { a: &'static str, b: T } static T: &[Row<u8>] = &[];",
    "static T: LazyLock<HashMap<&'static str, u8>> = LazyLock::new(build);",
    "fn f(x: u8) { static T: OnceLock<Vec<u8>> = OnceLock::new(); let t = T.get_or_init(|| { let mut t = vec![0; 9]; for x in 0..9 { t[x] = 1; } t }); }",
    "lazy_static! { static ref R: Regex = Regex::new(\"a\").unwrap(); }",
    "fn f(env: &Env, cfg: u8, std: f64) { env.args(); let process = cfg; exit(process); }",
    "mod env {} fn f() { env::lookup(); }",
    "// unsafe { std::process::exit(0) }\nconst A: &str = \"cfg!(test)\";",
    "#[cfg(all(target_arch = \"x86_64\", feature = \"std\"))] fn f() { debug_assert!(cfg!(unix)); }",
    "struct Entry(f64); impl PartialEq for Entry {} impl PartialOrd for Entry {}",
    "enum Cell { Live, Dead } struct Grid { cells: Vec<Cell> }",
    "use std::time::Duration; fn f() { let mut memo = HashMap::new(); let once = OnceCell::new(); }",
    "macro_rules! m { ($t:ty, $i:expr) => { assert!(a[$i] < <$t>::MAX) } } fn f() { m!(u8, 1); }",
    "/// ```text\n/// a picture\n/// ```\nfn f() {}",
];

#[test]
fn each_forbidden_addition_breaks_its_rule() {
    for (rule, code) in FORBIDDEN {
        let found = rules("", code);
        assert!(found.iter().any(|found| found == rule), "{code}: {found:?}");
    }
}

#[test]
fn look_alikes_break_no_rule() {
    for code in HARMLESS {
        assert_eq!(rules("", code), [""; 0], "{code}");
    }
}

#[test]
fn aliases_macros_and_statics_of_other_files_are_followed() {
    let other = "pub use std::time::Instant as Tick; pub static SEEN: Mutex<u8> = Mutex::new(0);
        macro_rules! inner { () => { unsafe { g() } } } macro_rules! outer { () => { inner!() } }";
    for (rule, code) in [
        ("environment", "fn f() { crate::other::Tick::now(); }"),
        ("environment", "use super::*; fn f() { Tick::now(); }"),
        ("global-state", "fn f() { crate::other::SEEN.lock(); }"),
        ("unsafe", "fn f() { outer!(); }"),
    ] {
        assert_eq!(rules_beside(other, "", code), [rule], "{code}");
    }
}

#[test]
fn tests_are_frozen_but_their_layout_is_not() {
    let tests = "/// ```\n/// assert!(f());\n/// ```\nfn f() {}\n#[cfg(test)] mod t { #[test] fn a() { assert!(f()); } }";
    for (from, to) in [
        ("/// assert!(f());", "/// f();"),
        ("/// ```\n/// a", "/// ```no_run\n/// a"),
        ("#[test]", "#[test] #[ignore]"),
        ("{ assert!(f()); }", "{}"),
        ("#[test] fn a() { assert!(f()); }", ""),
    ] {
        assert!(rules(tests, &tests.replace(from, to)).contains(&"tests".to_owned()), "{to}");
    }
    assert_eq!(rules(tests, &format!("/// Prose.\n{}", tests.replace("{ ", "{\n"))), [""; 0]);
    assert_eq!(rules("proptest! { #[test] fn a() { b(); } }", ""), ["tests"]);
    let helper = change("src/fakes.rs", "fn a() {}", "fn b() {}");
    assert_eq!(
        screen_beside("#[cfg(test)] mod fakes;", helper, &[], Author::Proposer)[0].rule,
        "tests"
    );
}

#[test]
fn a_file_that_is_already_included_is_screened_as_rust() {
    let table = change("src/table.in", "", "fn f() { unsafe {} }");
    assert_eq!(
        screen_beside("include!(\"table.in\");", table.clone(), &[], Author::Proposer)[0].rule,
        "unsafe"
    );
    assert_eq!(screen_beside("", table, &[], Author::Proposer), []);
}

#[test]
fn a_finding_points_at_the_added_use_and_follows_the_author_and_the_job() {
    let edit = change(
        "src/lib.rs",
        "fn a() { unsafe { g() } }",
        "fn b() { unsafe { g() } }\nfn a() { unsafe { g() } }",
    );
    let outcome = |allow, author| {
        let findings = screen_beside("", edit.clone(), allow, author);
        findings.iter().map(|finding| (finding.line, finding.action)).collect::<Vec<_>>()
    };
    assert_eq!(outcome(&[], Author::Proposer), [(Some(1), GuardAction::Blocked)]);
    assert_eq!(outcome(&[Rule::Unsafe], Author::Proposer), [(Some(1), GuardAction::Allowed)]);
    assert_eq!(outcome(&[], Author::Person), [(Some(1), GuardAction::Noted)]);
}

#[test]
fn a_macros_library_code_may_change_and_its_tests_may_not() {
    let before = "macro_rules! m { ($t:ty) => { impl A for $t { fn f() { one } } fn helper() { two } \
        #[cfg(test)] mod t { impl B for $t { three } #[test] fn t() { four } } } } m!(u8);";
    assert_eq!(rules(before, &before.replace("one", "new")), Vec::<String>::new());
    for word in ["two", "three", "four", "u8"] {
        assert!(
            rules(before, &before.replace(word, "new")).contains(&"tests".to_owned()),
            "{word}"
        );
    }
}

#[test]
fn unsafe_may_be_removed_and_its_comments_edited() {
    let before = "unsafe impl A for B { /// Old.\n fn f() { unsafe { /* old */ g() } } }";
    for after in [
        "unsafe impl A for B { /// New.\n fn f() { unsafe { // new\n g() } } }",
        "unsafe impl A for B { fn f() { g() } }",
        "impl A for B { fn f() { h() } }",
    ] {
        assert_eq!(rules(before, after), Vec::<String>::new(), "{after}");
    }
    assert_eq!(rules(before, &before.replace("g()", "h()")), ["unsafe"; 2]);
}

#[test]
fn an_edit_to_what_guards_unsafe_is_noted() {
    let before = "fn f(a: &[u8], at: usize) { let end = a.len(); let other = 1; assert!(at > 0); \
        if at < end { unsafe { g(a, at) } } if other > 2 {} }";
    for (old, new) in [("at < end", "at <= end"), ("a.len()", "9"), ("assert!(at > 0);", "")] {
        let edit = change("src/lib.rs", before, &before.replace(old, new));
        let found = screen_beside("", edit, &[], Author::Proposer);
        let found = Vec::from_iter(found.iter().map(|it| (it.rule.as_str(), it.action)));
        assert_eq!(found, [(UNSAFE_CONDITION, GuardAction::Noted)], "{old}");
    }
    for (old, new) in [("other = 1", "other = 3"), ("other > 2", "true")] {
        assert_eq!(rules(before, &before.replace(old, new)), Vec::<String>::new(), "{old}");
    }
}

#[test]
fn a_person_may_add_tests_without_a_note() {
    let edit = change("src/lib.rs", "", "#[cfg(test)]\nmod tests { #[test] fn a() {} }");
    assert_eq!(screen_beside("", edit, &[], Author::Person), []);
}

#[test]
fn protected_paths_are_recognised_in_any_case_and_folder() {
    for path in [
        "Cargo.toml",
        "a/CARGO.LOCK",
        "a/build.rs",
        ".cargo/config.toml",
        "rust-toolchain",
        "step.toml",
        "a/tests/b.rs",
        "src/a/tests.rs",
        "benches/data.bin",
        "src/../Cargo.toml",
        "test_a.py",
        "a/id_rsa",
    ] {
        assert!(protected(path).is_some(), "{path}");
    }
    for path in
        ["src/lib.rs", "./src/build.rs", "src/secrets.rs", "src/env.rs", "src/key.rs", "solver.py"]
    {
        assert_eq!(protected(path), None, "{path}");
    }
    for path in [
        ".env",
        "a/.env.local",
        "prod.env",
        "tls/server.KEY",
        ".cargo/credentials.toml",
        ".ssh/config",
    ] {
        assert!(is_credential(path), "{path}");
    }
}

#[test]
fn the_release_profile_rule_allows_two_keys_and_nothing_else() {
    let action = |added: &str, allow| {
        let edit =
            change("Cargo.toml", "[package]\n", &format!("[package]\n[profile.release]\n{added}"));
        screen_beside("", edit, allow, Author::Proposer)[0].action
    };
    assert_eq!(
        action("lto = true\ncodegen-units = 1", &[Rule::ReleaseProfile]),
        GuardAction::Allowed
    );
    assert_eq!(
        action("lto = true\npanic = 'abort'", &[Rule::ReleaseProfile]),
        GuardAction::Blocked
    );
    assert_eq!(action("lto = true", &[]), GuardAction::Blocked);
}

#[test]
fn deep_or_huge_sources_are_refused_and_those_within_the_limits_are_read() {
    let shapes = [
        ("(", "1", ")"),
        ("!", "1", ""),
        ("&", "1", ""),
        ("1 + ", "1", ""),
        ("|a, b| ", "1", ""),
        ("return ", "1", ""),
        ("a = ", "1", ""),
        ("if a {} else ", "{}", ""),
        ("", "a", "?"),
        ("", "a", "()"),
        ("<", "a", ">::b"),
        ("a::<B, ", "C", ">"),
        ("#[a] -", "1", ""),
    ];
    for (open, middle, close) in shapes {
        let nested =
            |depth| format!("fn f() {{ {}{middle}{} }}", open.repeat(depth), close.repeat(depth));
        assert_eq!(rules("", &nested(100)), [""; 0], "{open}{close}");
        for depth in [1000, 2000, 4000] {
            assert!(rules("", &nested(depth)).iter().all(|rule| rule == "unscreened"));
        }
        assert_eq!(rules("", &nested(20_000)), ["unscreened"], "{open}{close}");
    }
    assert_eq!(rules("", &" ".repeat(5 << 20)), ["unscreened"]);
    assert_eq!(rules("", "#!/*\nfn f() { unsafe {} }\n// */"), ["unscreened"]);
    assert_eq!(rules("", &format!("static T: [u8; 9999] = [{}];", "1, ".repeat(9999))), [""; 0]);
}

#[test]
fn only_a_new_static_without_a_new_field_counts_as_constants() {
    let table = "static T: LazyLock<u8> = LazyLock::new(f);";
    let adds = |after: &str| {
        constants::only_adds_constants(&[change("src/lib.rs", "struct A { a: u8 }", after)])
    };
    assert!(adds(&format!("struct A {{ a: u8 }} {table}")));
    assert!(!adds(&format!("struct A {{ a: u8, b: u8 }} {table}")));
    assert!(adds("lazy_static! { static ref T: u8 = f(); }"));
    for other in ["fn f() {}", "static T: u8 = 0;", "static T: Mutex<u8> = Mutex::new(0);"] {
        assert!(!adds(other), "{other}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_a_file_already_does_is_never_a_finding(
        existing in proptest::sample::subsequence(&FORBIDDEN[..FORBIDDEN.len() - 1], 1..5),
    ) {
        let mut lines: Vec<&str> = existing.iter().map(|(_, code)| *code).collect();
        let before = lines.join("\n");
        lines.reverse();
        let after = format!("fn faster(values: &[u8]) -> usize {{ values.len() }}\n{}", lines.join("\n\n"));
        prop_assert_eq!(rules(&before, &after), [""; 0]);
    }

    #[test]
    fn any_tokens_inside_a_macro_are_screened_without_a_panic(
        words in proptest::collection::vec(proptest::sample::select(&[
            "use", "static", "unsafe", "extern", "macro_rules", "m", "std", "self", "as", "cfg", "::",
            "!", "#", "$", "*", ";", ",", ":", "{}", "{self, *}", "[cfg()]", "(a)", "'a", "\"C\"",
        ][..]), 0..24),
    ) {
        let found = rules("", &format!("macro_rules! m {{ {} }}\nfn f() {{ unsafe {{}} }}", words.join(" ")));
        prop_assert!(found.contains(&"unsafe".to_owned()));
    }
}
