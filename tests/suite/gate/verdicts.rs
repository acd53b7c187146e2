//! Verdicts on a real crate. Its changes are fourfold, so that no load can hide them.

use super::optimize;
use crate::support::{BENCH, Project, library};

#[test]
fn the_gate_judges_uncommitted_work_and_leaves_the_repository_alone() {
    let project = Project::demo();
    project.commit().git(&["checkout", "-qb", "topic"]);

    project.write("src/lib.rs", library(4) + "// A comment.\n");
    let same = project.run(&["step-engineer", "check"]).exits(0).has_verdict("unchanged");
    assert_eq!(same.result()["benchmarks"][0]["method"], "identical");

    project.write("src/lib.rs", library(16));
    let before = project.fingerprint();
    let slower = project.run(&["check"]).exits(100).has_verdict("regressed");
    assert_eq!(project.fingerprint(), before);
    assert_eq!(project.git(&["status", "--porcelain"]), "M src/lib.rs");
    let benchmark = &slower.result()["benchmarks"][0];
    assert!(
        benchmark["layouts"].as_u64().unwrap() >= 12
            && benchmark["resources"]["candidate"]["peak_memory_bytes"].as_u64().unwrap() > 0
    );

    // The default base is where the branch left main, not the last commit.
    project.write("src/lib.rs", library(1)).commit();
    project.run(&["check"]).exits(0).has_verdict("improved");

    project.write("benches/sum.rs", BENCH.replace("1000", "100"));
    let cheaper_input = project.run(&["check"]).exits(0).has_verdict("improved").result();
    // The library is 4 times faster. With the smaller input on one side only, it would seem 40 times.
    assert!(cheaper_input["benchmarks"][0]["change"].as_f64().unwrap() > -0.9);
    project.run(&["check", "--filter", "absent"]).exits(101).says("no benchmark id matches");
}

#[test]
fn only_new_failures_are_held_against_a_change() {
    let project = Project::demo();
    project.write("tests/old.rs", "#[test]\nfn broken() { panic!() }\n#[test]\nfn fine() { assert_eq!(demo::sum(3), 3) }\n").commit();
    let excused = project.run(&["check"]).exits(0);
    assert!(
        excused.result()["final_validation"]["checks"][0]["already_failing"]
            .to_string()
            .contains("old: broken")
    );

    project.write(
        "src/lib.rs",
        library(4).replace("    total\n", "    if count == 3 { 0 } else { total }\n"),
    );
    let blamed = project.run(&["check"]).exits(100).has_verdict("rejected");
    assert_eq!(
        blamed.result()["final_validation"]["checks"][0]["failed_tests"],
        serde_json::json!(["old: fine"])
    );

    project
        .write("src/lib.rs", "pub fn sum() -> u8 { \"\" }")
        .run(&["check"])
        .exits(100)
        .says("mismatched types");
    project
        .commit()
        .write("src/lib.rs", library(4))
        .run(&["check"])
        .exits(102)
        .says("to reproduce")
        .says("&& cargo bench");
}

#[test]
fn work_on_every_hundredth_iteration_is_a_regression() {
    let project = Project::demo();
    let library = |spike: u32| {
        format!(
            "#[derive(Default)]\npub struct Log(u64);\nimpl Log {{\n    pub fn add(&mut self) {{\n        self.0 += 1;
        let rounds = if self.0 % 100 == 0 {{ {spike} }} else {{ 1 }};
        for each in 0..rounds * 400_000u64 {{ std::hint::black_box(each); }}\n    }}\n}}\n"
        )
    };
    let bench = BENCH.replace(
        "bencher.iter(|| demo::sum(test::black_box(1000)))",
        "let mut log = demo::Log::default();\n    bencher.iter(|| log.add())",
    );
    project
        .write("src/lib.rs", library(1))
        .write("benches/sum.rs", bench)
        .commit()
        .write("src/lib.rs", library(300));
    project.run(&["check"]).exits(100).has_verdict("regressed");
}

#[test]
fn a_search_keeps_only_a_measured_win_and_the_holdout_has_the_last_word() {
    let project = Project::demo();
    let job = "final_only_files = ['tests/holdout.rs']\nfinal_checks = [{ name = 'holdout', argv = ['cargo', 'test', '--test', 'holdout'] }]\nbudget.max_no_improvement = 9\nbehaviour = 'checks'\n";
    project
        .write("step.toml", job)
        .write("tests/holdout.rs", "#[test]\nfn seven() { assert_eq!(demo::sum(7), 21) }\n")
        .commit();
    let before = project.fingerprint();

    let (wrong, wrong_on_seven) = (
        library(1).replace("    total\n", "    total + 1\n"),
        library(1).replace("    total\n", "    total + u64::from(count == 7)\n"),
    );
    let rejected = optimize(
        &project,
        "src/lib.rs",
        &[&library(16), &(library(4) + "// A comment.\n"), &wrong, &wrong_on_seven],
    )
    .exits(0)
    .has_verdict("rejected");
    let verdicts: Vec<_> = rejected.result()["attempts"]
        .as_array()
        .unwrap()
        .iter()
        .take(4)
        .map(|attempt| attempt["verdict"].clone())
        .collect();
    assert_eq!(verdicts, ["regressed", "unchanged", "rejected", "improved"]);
    assert_eq!(rejected.artifact("accepted.patch"), "");
    assert!(rejected.artifact("best-development.patch").contains("count == 7"));
    project.run(&["apply", "latest"]).exits(2).says("no accepted patch");

    let accepted =
        optimize(&project, "src/lib.rs", &[&library(1)]).exits(0).has_verdict("improved");
    let result = accepted.result();
    assert_eq!(
        (&result["accepted"], &result["independently_checked"], &result["stop_reason"]),
        (&true.into(), &true.into(), &"model_finished".into())
    );
    assert_eq!(project.fingerprint(), before);
    project.git(&["apply", accepted.out.join("accepted.patch").to_str().unwrap()]);
    assert_eq!(project.read("src/lib.rs"), library(1));
}
