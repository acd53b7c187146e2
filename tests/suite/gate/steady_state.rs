//! Benchmarks whose first milliseconds mislead. Their changes are large, so that no load can hide them.

use serde_json::Value;

use super::optimize;
use crate::support::{BENCH, MANIFEST, Project, library};

const WORK: &str = "pub fn work(rounds: u64, seed: u64) -> u64 {
    (0..rounds).fold(seed, |x, _| std::hint::black_box(x).wrapping_mul(31) ^ 7)
}\n";
const PLAIN: &str = "pub fn sum(key: u64) -> u64 { work(1000, key) }\n";
/// A miss costs more than the plain function, and a hit far less.
const CACHED: &str = "pub fn sum(key: u64) -> u64 {
    thread_local!(static KNOWN: std::cell::RefCell<std::collections::HashMap<u64, u64>> = Default::default());
    KNOWN.with(|known| *known.borrow_mut().entry(key).or_insert_with(|| { work(1000, 0); work(1000, key) }))
}\n";

/// A crate whose benchmark asks for each of 30,000 keys in turn.
fn project(function: &str) -> Project {
    let project = Project::empty();
    let cycling =
        "let mut key = 0;\n    bencher.iter(|| { key = (key + 1) % 30_000; demo::sum(key) })";
    let bench = BENCH.replace("bencher.iter(|| demo::sum(test::black_box(1000)))", cycling);
    project.write("Cargo.toml", MANIFEST).write("benches/sum.rs", bench);
    project
        .write("tests/sum.rs", "#[test]\nfn sums() { assert_ne!(demo::sum(1), demo::sum(2)) }\n");
    project.write("src/lib.rs", [WORK, function].concat()).commit();
    project
}

fn verdicts(result: &Value) -> Vec<String> {
    let row = |it: &Value| format!("{} {}", it["id"], it["verdict"]).replace('"', "");
    result["benchmarks"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn removing_a_cache_is_a_regression_and_no_search_accepts_it() {
    let project = project(CACHED);
    let without = [WORK, PLAIN].concat();
    assert_eq!(optimize(&project, "src/lib.rs", &[&without]).exits(0).result()["accepted"], false);
    project.write("src/lib.rs", without).run(&["check"]).exits(100).has_verdict("regressed");
}

#[test]
fn a_lazy_table_is_warm_up_and_its_cost_is_shown() {
    let table = "pub fn sum(key: u64) -> u64 {
        static TABLE: std::sync::OnceLock<Vec<u64>> = std::sync::OnceLock::new();
        TABLE.get_or_init(|| (0..90_000).map(|key| work(1000, key)).collect())[key as usize]
    }\n";
    let project = project(PLAIN);
    let run = project.write("src/lib.rs", [WORK, table].concat()).run(&["check"]);
    let run = run.exits(0).has_verdict("improved");
    assert!(run.result()["benchmarks"][0]["flags"].to_string().contains("one_time_cost"));
    assert!(run.artifact("report.md").contains("set-up and warm-up"));
}

#[test]
fn a_benchmark_sees_what_an_earlier_one_left() {
    let with_rounds = |rounds: u32| {
        format!(
            "{WORK}use std::sync::atomic::{{AtomicBool, Ordering::Relaxed}};
            static IS_FULL: AtomicBool = AtomicBool::new(false);
            pub fn fill() -> u64 {{ IS_FULL.store(true, Relaxed); work(1000, 1) }}
            pub fn search() -> u64 {{ work(if IS_FULL.load(Relaxed) {{ {rounds} }} else {{ 10 }}, 1) }}\n"
        )
    };
    let bench = "#![feature(test)]\nextern crate test;
        #[bench] fn a_fill(b: &mut test::Bencher) { b.iter(demo::fill) }
        #[bench] fn b_search(b: &mut test::Bencher) { b.iter(demo::search) }\n";
    let project = Project::empty();
    project.write("Cargo.toml", MANIFEST).write("benches/sum.rs", bench);
    project.write("src/lib.rs", with_rounds(1000)).commit().write("src/lib.rs", with_rounds(4000));
    for flags in [&[][..], &["--shard", "2/2"]] {
        let result = project.run(&[&["check"], flags].concat()).exits(100).result();
        assert!(verdicts(&result).contains(&"b_search regressed".to_owned()));
    }
}

#[test]
fn a_home_made_harness_is_read_or_refused_and_never_timed_whole() {
    let harness = |line: &str| {
        format!(
            "fn main() {{
                let (start, mut count) = (std::time::Instant::now(), 0);
                while start.elapsed().as_millis() < 20 {{ demo::sum(std::hint::black_box(1000)); count += 1 }}
                println!({line:?}, start.elapsed().as_nanos() / count);
            }}\n"
        )
    };
    let project = Project::demo();
    project.write("Cargo.toml", format!("{MANIFEST}[[bench]]\nname = 'own'\nharness = false\n"));
    project.write("benches/own.rs", harness("it took {} for each")).commit();
    project.write("src/lib.rs", library(4) + "// A comment.\n");
    project.run(&["check"]).exits(101).says("demo/own").says("NAME: 123 ns/iter");

    project.write("benches/own.rs", harness("own sum: {} ns/iter")).commit();
    let slower = project.write("src/lib.rs", library(16)).run(&["check", "--bench", "own"]);
    assert_eq!(verdicts(&slower.exits(100).result()), ["own sum regressed"]);
}

#[test]
fn what_may_be_slower_comes_with_a_command_that_runs() {
    let project = Project::empty();
    let job = "metric = 'score'\nchecks = [{ name = 'none', argv = ['true'] }]
        benchmark = { name = 'a+b', argv = ['sh', 'bench.sh'] }\n";
    // The candidate's score is random, and on average the baseline's.
    let score = "if [ -e wild ]; then n=$(od -An -N2 -tu2 /dev/urandom); else n=32768; fi
        echo \"{\\\"metrics\\\": {\\\"score\\\": $((n))}}\"\n";
    project.write("step.toml", job).write("bench.sh", score).commit().write("wild", "");
    let is_doubtful =
        |run: &crate::support::Outcome| run.result().to_string().contains("may_be_slower");
    let run =
        (0..10).map(|_| project.run(&["check", "--max-seconds=0.02"])).find(is_doubtful).unwrap();
    let result = run.exits(0).has_verdict("inconclusive").says("may be slower").result();
    let notes = result["notes"].as_array().unwrap().iter().filter_map(Value::as_str);
    let command = notes.filter_map(|note| note.split_once("run: cargo ")).next().unwrap().1;
    let mut words = shlex::split(command).unwrap();
    // Each of our runs adds its own.
    let out = words.iter().position(|word| word == "--out").unwrap();
    words.drain(out..out + 2);
    assert!(command.ends_with("--max-seconds 0.2"), "{command}");
    let again = project.run(&Vec::from_iter(words.iter().map(String::as_str))).result();
    assert_eq!(again["benchmarks"][0]["id"], "a+b");
}

#[test]
fn a_benchmark_that_follows_the_other_side_to_its_core_keeps_every_core() {
    let project = Project::demo();
    let counting = "let cores = || std::thread::available_parallelism().unwrap();
    let at_first = cores();
    bencher.iter(|| { assert_eq!(cores(), at_first); demo::sum(test::black_box(100_000)) })";
    let bench = BENCH.replace("bencher.iter(|| demo::sum(test::black_box(1000)))", counting);
    project.write("benches/sum.rs", bench).commit();
    project.write("src/lib.rs", library(1)).run(&["check"]).exits(0).has_verdict("improved");
}
