//! A library with no benchmark, and a scripted model that writes some.

use serde_json::json;

use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::{MANIFEST, Project, library};

fn bench(sizes: &str, call: &str) -> String {
    format!(
        "use std::hint::black_box;
fn all(criterion: &mut criterion::Criterion) {{
    for size in {sizes} {{
        criterion.bench_function(&format!(\"sum {{size}}\"), |b| b.iter(|| {call}(black_box(size))));
    }}
}}
criterion::criterion_group!(group, all);
criterion::criterion_main!(group);"
    )
}

fn submit(call: &str) -> Turn {
    let (benchmarks, withheld) =
        (bench("[100, 1000, 9000]", call), bench("[77, 1313, 8191]", call));
    Turn::call("submit", json!({ "benchmarks": benchmarks, "withheld": withheld }))
}

#[test]
fn benchmarks_are_tried_frozen_withheld_and_handed_over() {
    let project = Project::empty();
    project.write("Cargo.toml", MANIFEST).write("src/lib.rs", library(4));
    project.write(".gitignore", "target\nCargo.lock\n").commit();
    project.run(&["optimize"]).exits(101).says("init --benchmarks");

    let model = ScriptedServer::answering(|request| {
        let is_searching = request.body["tools"].to_string().contains("evaluate_candidate");
        match (is_searching, request.texts().len()) {
            (false, 2) => submit("(|size: u64| (0..size).map(black_box).sum::<u64>())"),
            (false, _) => submit("demo::sum"),
            (true, 2) => Turn::write_and_evaluate("src/lib.rs", &library(1)),
            (true, _) => Turn::finish(),
        }
    });
    let before = project.fingerprint();
    let outcome = project.finish(project.command(&["optimize"]).envs(model.env())).exits(0);
    let outcome = outcome.says("Patch accepted").says("a model wrote the benchmarks");
    assert_eq!((project.fingerprint(), &outcome.result()["holdout_attempts"]), (before, &json!(1)));
    let requests = model.requests();
    assert!(requests[1].feedback().contains("runs none of the library's code"));
    let searching =
        requests.iter().filter(|it| it.body["tools"].to_string().contains("evaluate_candidate"));
    assert!(
        searching.clone().count() > 0
            && searching.clone().all(|it| !it.body.to_string().contains("1313"))
    );

    let asked = requests.len();
    project.finish(project.command(&["resume", "latest"]).envs(model.env())).exits(0);
    assert!(model.requests()[asked].body["tools"].to_string().contains("evaluate_candidate"));

    project.git(&["apply", "--check", outcome.out.join("benchmarks.patch").to_str().unwrap()]);
    project.finish(project.command(&["init", "--benchmarks"]).envs(model.env())).exits(0);
    assert!(project.read("benches/speed.rs").starts_with("// A model wrote"));
    assert!(project.read("Cargo.toml").contains("criterion"));
}
