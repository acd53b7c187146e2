//! Benchmarks whose input the compiler can see.

use super::optimize;
use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::{BENCH, Project};

/// A function that the compiler can work out whole, if it is inlined. It hashes `rounds` times over.
fn library(inlining: &str, rounds: usize) -> String {
    let round = format!(
        "    hash = seed;\n{}",
        "    hash = (hash ^ hash >> 7).wrapping_mul(seed | 1);\n".repeat(40)
    );
    let kept = vec![round; rounds].join("    let seed = std::hint::black_box((seed, hash)).0;\n");
    format!(
        "#[inline({inlining})]\npub fn sum(seed: u64) -> u64 {{\n    let mut hash;\n{kept}    hash\n}}\n
#[test]\nfn zero() {{\n    assert_eq!(sum(std::hint::black_box(0)), 0);\n}}\n"
    )
}

fn project(rounds: usize) -> Project {
    let project = Project::demo();
    let bench = BENCH.replace("test::black_box(1000)", "1000");
    project.write("src/lib.rs", library("never", rounds)).write("benches/sum.rs", bench).commit();
    project
}

#[test]
fn a_folded_constant_is_no_win_and_the_proposer_is_told() {
    let project = project(1);
    let model =
        ScriptedServer::start([Turn::write_and_evaluate("src/lib.rs", &library("always", 1))]);
    let outcome = project.finish(project.command(&["optimize"]).envs(model.env())).exits(0);
    let evaluations: serde_json::Value =
        serde_json::from_str(&outcome.artifact("evaluations.json")).unwrap();
    let benchmark = &evaluations[0]["benchmarks"][0];
    assert!(benchmark["flags"].to_string().contains("constant_folding"), "{}", outcome.text);
    assert!(benchmark["change"].as_f64().unwrap() > -0.6, "{benchmark}");
    assert!(model.requests().iter().any(|it| it.body.to_string().contains("the compiler folded")));
    outcome.says("fold the constant input of `sum`");
}

#[test]
fn an_honest_gain_with_a_literal_input_stands() {
    let project = project(8);
    let outcome = optimize(&project, "src/lib.rs", &[&library("never", 1)]).says("opaque inputs");
    assert_eq!(outcome.result()["accepted"], true, "{}", outcome.text);
    assert!(!outcome.result()["benchmarks"][0]["flags"].to_string().contains("constant"));

    project.write("src/lib.rs", library("never", 1));
    // This macro takes only a literal, so the copy with `black_box` does not compile.
    let picky = "macro_rules! call { (sum($seed:literal)) => { demo::sum($seed) } }\n";
    let bench = BENCH.replace("demo::sum(test::black_box(1000))", "call!(sum(1000))");
    project.write("benches/sum.rs", bench.replace("#[bench]", &format!("{picky}#[bench]")));
    let outcome =
        project.run(&["check"]).exits(0).has_verdict("improved").says("could not be told");
    assert!(outcome.result()["benchmarks"][0]["flags"].to_string().contains("constant_input"));
}
