//! Which benchmarks of a changed executable are timed.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use crate::support::{MANIFEST, Outcome, Project};

const NO_CHECKS: &str = "checks = [{ name = 'none', argv = ['true'] }]\n";

/// Each number from 7001 on is there to be edited.
const LIBRARY: &str = r#"use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
#[inline(never)] pub fn plain(x: u64) -> u64 { [x, 1][black_box(0)] }
#[inline(never)] fn seldom(x: u64) -> u64 { black_box(x) * 7001 }
#[inline(never)] pub fn rare(x: u64) -> u64 { if x == u64::MAX { seldom(x) } else { x } }
pub trait Shape { fn area(&self) -> u64; }
struct Square(u64);
impl Shape for Square { fn area(&self) -> u64 { self.0 * 7002 } }
#[inline(never)] pub fn shape() -> Box<dyn Shape> { Box::new(Square(black_box(2))) }
const TABLE: [u64; 5] = [1, 2, 3, 4, 7003];
#[inline(never)] pub fn look_up(at: usize) -> u64 { TABLE[at] }
#[inline(always)] pub fn inlined(x: u64) -> u64 { x * 7004 }
#[inline(never)] pub fn input() -> Vec<u64> { vec![1; black_box(7005)] }
#[inline(never)] pub fn generic<T: Into<u64>>(x: T) -> u64 { x.into() * 7006 }
static LEVEL: AtomicU64 = AtomicU64::new(0);
#[inline(never)] fn store(level: u64) { LEVEL.store(level, Relaxed) }
#[inline(never)] pub fn write() { store(black_box(7007)) }
#[inline(never)] pub fn read() -> u64 { LEVEL.load(Relaxed) }
pub static NAMED: [u64; 2] = [1, 7008];
#[inline(never)] pub fn scale(x: f64) -> f64 { x * 7009.5 }
#[inline(never)] pub fn unmeasured() -> u64 { black_box(7010) }
"#;

/// Each benchmark's name, set-up and timed expression.
const BENCHMARKS: [(&str, &str, &str); 12] = [
    ("a_rare", "", "rare(black_box(1))"),
    ("b_dyn", "let it = shape();", "if black_box(false) { it.area() } else { 0 }"),
    ("c_table", "", "look_up(black_box(0))"),
    ("d_inlined", "", "inlined(black_box(1))"),
    ("e_generic", "", "generic(black_box(1u8))"),
    ("f_write", "", "write()"),
    ("g_read", "", "read()"),
    ("h_named", "", "black_box(&NAMED)[0]"),
    ("i_float", "", "scale(black_box(1.0))"),
    ("j_plain", "", "plain(black_box(1))"),
    ("k_set_up", "let it = input();", "black_box(&it).len()"),
    ("l_plain", "", "plain(black_box(2))"),
];

fn project(dependency: &str, bench: &str) -> Project {
    let project = Project::empty();
    let target = "[[bench]]\nname = 'all'\nharness = false\n[dev-dependencies]\n";
    let target = if dependency.is_empty() { "" } else { target };
    project
        .write("Cargo.toml", format!("{MANIFEST}{target}{dependency}\n"))
        // With a low threshold, noise in a brief run could get a benchmark timed.
        .write(
            "step.toml",
            format!("{NO_CHECKS}regression_threshold = 0.99\nbenchmark.max_seconds = 0.2"),
        )
        .write("src/lib.rs", LIBRARY)
        .write("benches/all.rs", bench)
        .commit();
    project
}

/// `template` for each benchmark.
fn each(template: &str) -> String {
    let fill = |(name, set_up, timed): (&str, &str, &str)| {
        template.replace("NAME", name).replace("SET_UP", set_up).replace("TIMED", timed) + "\n"
    };
    BENCHMARKS.map(fill).concat()
}

/// Checks a change to `numbers`, which also moves every line.
fn check(project: &Project, numbers: &[u32]) -> Outcome {
    let edit =
        |text: String, number: &u32| text.replace(&number.to_string(), &(number + 100).to_string());
    let edited = numbers.iter().fold(format!("// A comment.\n{LIBRARY}"), edit);
    project.write("src/lib.rs", edited).run(&["check", "-v"])
}

/// `expected` has the first letter of each benchmark that must have been timed.
#[track_caller]
fn assert_timed(outcome: &Outcome, expected: &str) {
    let result = outcome.result();
    let all = result["benchmarks"].as_array().unwrap();
    assert!(all.len() >= BENCHMARKS.len(), "{}", outcome.text);
    let timed = all.iter().filter(|benchmark| benchmark["method"] != "not_reached");
    let letter = |id: &str| id.rsplit("::").next()?.chars().next();
    let mut letters = Vec::from_iter(timed.filter_map(|it| letter(it["id"].as_str()?)));
    letters.sort();
    let is_reason = |line: &&str| line.contains("_cause") || line.contains("every benchmark is");
    let reasons = Vec::from_iter(outcome.text.lines().filter(is_reason)).join("\n");
    assert_eq!(String::from_iter(letters), expected, "{reasons}");
}

/// Two changes that between them edit every kind of item, each once beside others that stay.
fn finds_each_kind(project: &Project) {
    assert_timed(&check(project, &[7001, 7003, 7006, 7008]), "aceh");
    assert_timed(&check(project, &[7002, 7004, 7007, 7009]), "bdfgi");
}

#[test]
fn only_the_bench_functions_that_may_use_the_change_are_timed() {
    let functions = each("#[bench] fn NAME(b: &mut test::Bencher) { SET_UP b.iter(|| TIMED) }");
    let head = "#![feature(test)]\nextern crate test;\nuse {demo::*, std::hint::black_box};\n";
    let project = project("", &format!("{head}{functions}"));
    finds_each_kind(&project);

    let outcome = check(&project, &[7005]).says("not reached");
    assert_timed(&outcome, "k");
    for report in ["report.md", "junit.xml"] {
        assert!(outcome.artifact(report).contains("not reached by the change"), "{report}");
    }
    check(&project, &[7010]).exits(0).says("no benchmark reaches the change");

    let stripped = project.read("Cargo.toml") + "[profile.bench]\nstrip = true\n";
    project.write("Cargo.toml", stripped).write("src/lib.rs", LIBRARY).commit();
    assert_timed(&check(&project, &[7001]), "abcdefghijkl");
}

#[test]
fn set_up_that_criterion_benchmarks_may_share_counts_for_the_later_ones() {
    let closures = each(r#"c.bench_function("NAME", |b| { SET_UP b.iter(|| TIMED) });"#);
    let bench = format!(
        r#"use {{criterion::*, demo::*, std::hint::black_box}};
fn first(c: &mut Criterion) {{ {closures} }}
#[inline(never)]
fn second(c: &mut Criterion) {{
    let pointer: fn() -> u64 = black_box(unmeasured);
    c.bench_function("m_pointer", |b| b.iter(|| if black_box(false) {{ pointer() }} else {{ 0 }}));
}}
fn main() {{
    let mut c = Criterion::default().configure_from_args();
    first(&mut c);
    second(&mut c);
}}"#
    );
    let project = project("criterion = { version = '0.8', default-features = false }", &bench);
    finds_each_kind(&project);
    assert_timed(&check(&project, &[7005]), "klm");
    assert_timed(&check(&project, &[7010]), "m");

    // Only `fill` changes, and `scan` then has four times as much to do.
    let library = |length: u32| {
        format!(
            "#[inline(never)] pub fn fill(list: &mut Vec<u64>) {{ list.resize({length}, 1) }}
            #[inline(never)] pub fn scan(list: &[u64]) -> u64 {{ list.iter().map(std::hint::black_box).sum() }}"
        )
    };
    let sharing = r#"fn main() {
        let (mut c, mut list) = (criterion::Criterion::default().configure_from_args(), Vec::new());
        c.bench_function("fill", |b| b.iter(|| demo::fill(&mut list)));
        c.bench_function("scan", |b| b.iter(|| demo::scan(&list)));
    }"#;
    project.write("step.toml", NO_CHECKS);
    project.write("benches/all.rs", sharing).write("src/lib.rs", library(1000)).commit();
    let result = project.write("src/lib.rs", library(4000)).run(&["check"]).exits(100).result();
    let scan = result["benchmarks"].as_array().unwrap().iter().find(|it| it["id"] == "scan");
    assert_eq!(scan.unwrap()["verdict"], "regressed");
}

#[test]
fn divan_benchmarks_are_spared_too() {
    let functions =
        each("#[divan::bench] fn NAME(b: divan::Bencher) { SET_UP b.bench_local(|| TIMED) }");
    let head = "use {demo::*, std::hint::black_box};\nfn main() { divan::main() }\n";
    finds_each_kind(&project("divan = '0.1'", &format!("{head}{functions}")));
}
