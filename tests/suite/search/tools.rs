//! What a scripted model can ask short of an evaluation, and what a reviewer gets.

use serde_json::json;

use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::{BENCH, Project, library};

fn step(idea: &str, old: &str, new: &str) -> Turn {
    let edits = json!([{ "old": old, "new": new }]);
    Turn::call("edit_file", json!({ "path": "src/lib.rs", "edits": edits, "evaluate": idea }))
}

#[test]
fn a_model_can_compile_test_measure_and_read_assembly() {
    let project = Project::demo();
    let source = format!("#[inline(never)]\n{}", library(4));
    project.write("src/lib.rs", &source).commit();
    let write = |text: &str| ("write_file", json!({ "path": "src/lib.rs", "content": text }));
    let scratch = json!({ "path": "src/lib.rs", "source": "#[test] fn t() { println!(\"is {}\", sum(3)); }" });
    let model = ScriptedServer::start([
        Turn::calls([
            write(&source.replace("total + each", "total + missing")),
            ("compile", json!({})),
        ]),
        Turn::calls([write(&source.replace("0..4", "0..0")), ("run_test", scratch)]),
        Turn::calls([
            write(&source.replace("0..4", "0..1")),
            ("measure", json!({ "benchmark": "sum" })),
        ]),
        Turn::call("assembly", json!({ "function": "sum" })),
        Turn::call("compile", json!({ "release": true })),
        Turn::call("restore_best", json!({})),
    ]);
    let result = project.finish(project.command(&["optimize"]).envs(model.env())).exits(0).result();
    let requests = model.requests();
    assert!(requests[0].feedback().contains("demo is in edition 2021"));
    let expected: [&[&str]; 5] = [
        &["cannot find value `missing`"],
        &["On the original:", "is 3", "With your edit:", "is 0"],
        &["sum: ", "improved", "nothing is saved"],
        &["demo::sum, ", "ret"],
        &["unknown field `release`"],
    ];
    for (request, words) in requests[1..].iter().zip(expected) {
        let feedback = request.feedback();
        assert!(words.iter().all(|word| feedback.contains(word)), "{feedback}");
    }
    assert_eq!(result["attempts"], json!([]));
}

#[test]
fn the_steps_of_a_patch_apply_as_commits_and_a_rivals_benchmark_does_not_dilute_the_gain() {
    let project = Project::demo();
    let other = library(4).split("#[test]").next().unwrap().replace("sum", "other");
    let other = other.replace("0..4", "1..5").replace("total + each", "total ^ each");
    let rival =
        "#[bench]\nfn rival(b: &mut test::Bencher) { b.iter(|| test::black_box(7).to_string()) }\n";
    let second = BENCH.split_once("test;\n").unwrap().1.replace("sum", "other");
    project
        .write("src/lib.rs", library(4) + &other)
        .write("benches/sum.rs", [BENCH, &second, rival].concat());
    project.commit();
    let model = ScriptedServer::start([
        step("Sum once", "0..4", "0..1"),
        step("Peek | *at* the clock", "1..5", "1..{ std::time::Instant::now(); 2 }"),
        step("Other once", "1..{ std::time::Instant::now(); 2 }", "1..2"),
    ]);
    let outcome = project.finish(project.command(&["optimize"]).envs(model.env())).exits(0);
    assert!(outcome.result()["relative_improvement"].as_f64() > Some(0.68), "{}", outcome.text);
    let requests = model.requests();
    let opening = requests[0].feedback();
    assert!(
        opening.contains("Profile of other") && !opening.contains("Profile of rival"),
        "{opening}"
    );
    let feedback = requests[1].feedback();
    assert!(feedback.contains("Their hot spots: other"), "{opening}{feedback}");
    assert!(requests[2].feedback().contains("12 evaluations without"));
    assert!(outcome.artifact("report.html").contains("Peek | *at* the clock"));

    let accepted = outcome.out.join("accepted.patch");
    project.git(&["am", outcome.out.join("accepted-series.mbox").to_str().unwrap()]);
    assert_eq!(project.git(&["log", "--format=%s", "-2"]), "Other once\nSum once");
    project.git(&["apply", "--reverse", "--check", accepted.to_str().unwrap()]);
}

#[test]
fn the_manuals_offline_demo_replays_its_solution_file() {
    let project = Project::demo();
    project.write("offline_solution.txt", library(1));
    project.write("job.json", r#"{ "editable_files": ["src/lib.rs"] }"#).commit();
    let result = project.run(&["run", "job.json", "--offline-demo"]).exits(0).result();
    assert_eq!(result["accepted"], true);
    assert!(result["proposer"].as_str().unwrap().contains("scripted"));
}
