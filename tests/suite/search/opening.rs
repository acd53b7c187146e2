//! The first request is enough to act on.

use step_engineer::search::{Briefing, Edits, HotFunction, HotLine, Profile};

use super::scripted_lab::{LIB, ScriptedLab, propose, source};

#[test]
fn a_small_project_is_sent_whole_even_without_a_profiler() {
    let (_, requests) = ScriptedLab::new().replay([]);
    let opening = requests[0].texts()[1];
    for expected in [
        "Make the benchmarks faster.",
        "speed: 100 ns",
        "fn the_benchmark() {}",
        &source(100),
        "no profiler is installed",
        "Budget left: 250 replies, 1000 tool calls",
    ] {
        assert!(opening.contains(expected), "{expected} is not in {opening}");
    }
}

#[test]
fn the_model_is_told_the_jobs_commands_but_not_the_final_ones() {
    let mut lab = ScriptedLab::new();
    lab.job = toml::from_str(
        "checks = [{ name = 'a', argv = ['sh', 'verify.sh'] }]
         final_checks = [{ name = 'b', argv = ['sh', 'holdout.sh'] }]
         benchmark.argv = ['sh', 'time.sh']",
    )
    .unwrap();
    let (_, requests) = lab.replay([]);
    let opening = requests[0].texts()[1];
    assert!(opening.contains("Must pass: sh verify.sh\nThe benchmark: sh time.sh\n"), "{opening}");
    assert!(!opening.contains("holdout"));
}

#[test]
fn a_large_project_sends_its_hot_functions_within_the_size_budget() {
    let functions = (0..5000).map(|n| format!("fn step{n}() {{\n    work({n});\n}}\n"));
    let mut lab = ScriptedLab::new()
        .with_file("src/big.rs", &functions.collect::<String>())
        .with_file("benches/speed.rs", &"// a long benchmark\n".repeat(5000));
    for n in 0..2000 {
        lab = lab.with_file(&format!("src/cold{n}.rs"), &"// cold\n".repeat(100));
    }
    lab.profile = Some(Profile {
        functions: vec![HotFunction { name: "big::step4000".to_owned(), share: 0.9 }],
        lines: vec![HotLine { path: "src/big.rs".to_owned(), line: 12_002, share: 0.8 }],
        ..Profile::default()
    });
    let (_, requests) = lab.replay([]);
    let opening = requests[0].texts()[1];
    assert!(opening.contains("80.0% step4000 (src/big.rs:12001)\n"));
    assert!(opening.contains("80.0% src/big.rs:12002: work(4000);\n"));
    assert!(opening.contains(">\nfn step4000() {\n    work(4000);\n}\n</file>"));
    assert!(opening.contains("// a long benchmark") && opening.len() < 80_000);
}

#[test]
fn a_briefing_carries_earlier_work_which_is_measured_again() {
    let mut lab = ScriptedLab::new();
    lab.briefing = Briefing {
        guidance: Some("Avoid lookup tables.".to_owned()),
        start: Edits::from([(LIB.to_owned(), source(70).into())]),
        tried: vec!["unroll the loop -> regressed".to_owned()],
        ..Briefing::default()
    };
    let (outcome, requests) = lab.replay([propose(80)]);
    assert_eq!((lab.saved(), outcome.tried.len()), (vec![70.0], 3));
    for expected in ["Avoid lookup tables.", "unroll the loop", "+pub const COST: u32 = 70;"] {
        assert!(requests[0].texts()[1].contains(expected), "{expected}");
    }
}
