//! What cargo's documents promise a project.

use crate::support::{BENCH, MANIFEST, Project, library};

#[test]
fn a_benchmark_gets_the_variables_that_cargo_would_give_it() {
    let project = Project::demo();
    let expectations = r#"
    let variable = |name| std::env::var(name).expect(name);
    assert_eq!([variable("NEAR"), variable("SCRIPT"), variable("CARGO_PKG_LICENSE")], ["near", "script", "MIT"]);
    assert_eq!([variable("FAR"), variable("LANG")], ["far", "forced"]);
    assert_eq!(std::fs::read_to_string(variable("DATA")).unwrap(), "data");
    assert!(std::path::Path::new(&variable("CARGO_BIN_EXE_demo")).exists());
    bencher.iter"#;
    let own = "include = ['../../team/shared.toml', { path = 'absent.toml', optional = true }]
        build.target = ['host-tuple']
        env = { NEAR = 'near', DATA = { value = 'data.txt', relative = true }, LANG = { value = 'forced', force = true } }";
    project
        .write("Cargo.toml", format!("{MANIFEST}license = 'MIT'\n"))
        .write(".cargo/config.toml", own)
        .write("../team/shared.toml", "env = { NEAR = 'far', FAR = 'far' }")
        .write("build.rs", "fn main() { println!(\"cargo::rustc-env=SCRIPT=script\") }")
        .write("src/main.rs", "fn main() {}")
        .write("data.txt", "data")
        .write("benches/sum.rs", BENCH.replace("bencher.iter", expectations))
        .commit();
    project.run(&["check", "-p", "de*"]).exits(0).has_verdict("unchanged");

    project.write("../team/shared.toml", "registries.private.token = 'secret'");
    project.run(&["check"]).exits(2).says("shared.toml holds a registry token");
}

/// The default from cargo 1.100, which older ones have as an unstable setting.
#[test]
fn each_unit_may_have_a_build_folder_of_its_own() {
    let project = Project::demo();
    let job = "sandbox.env.RUSTC_BOOTSTRAP = '1'
        benchmark.argv = ['cargo', 'run', '--release', '--example', 'sum']";
    let example = |count| format!("fn main() {{ demo::sum(std::hint::black_box({count})); }}");
    project
        .write(".cargo/config.toml", "unstable.build-dir-new-layout = true")
        .write("step.toml", job)
        .write("examples/sum.rs", example(200_000))
        .commit();
    project.write("src/lib.rs", library(64)).write("examples/sum.rs", example(200_001));
    project.run(&["check"]).exits(100).has_verdict("regressed").says("benchmark is edited");
    let entries = walkdir::WalkDir::new(project.home.path().join("cache")).into_iter().flatten();
    assert!(entries.into_iter().any(|entry| entry.path().ends_with("release/build/demo")));
}

#[test]
fn a_comment_that_moves_a_panic_changes_no_code_and_a_number_beside_a_file_name_does() {
    let project = Project::demo();
    let source = |rounds| {
        format!(
            "static TABLE: (&str, u64) = (\"table.rs\\0\".split_at(8).0, {rounds});
pub fn sum(count: u64) -> u64 {{
    (0..std::hint::black_box(&TABLE).1 * count).fold(0, |all: u64, each| std::hint::black_box(all).checked_add(each).unwrap())
}}"
        )
    };
    project.write("src/lib.rs", source(4)).commit();
    let moved =
        project.write("src/lib.rs", "// A comment.\n".to_owned() + &source(4)).run(&["check"]);
    assert_eq!(moved.exits(0).result()["benchmarks"][0]["method"], "identical");
    project.write("src/lib.rs", source(16)).run(&["check"]).exits(100).has_verdict("regressed");
}

#[test]
fn a_constraint_may_name_a_metric_that_a_cargo_benchmark_prints() {
    let project = Project::demo();
    let print =
        "println!(r#\"{{\"metrics\": {{\"recall\": {}}}}}\"#, demo::RECALL);\n    bencher.iter";
    let source = |recall| format!("{}pub const RECALL: f64 = {recall:?};", library(4));
    project
        .write("step.toml", "constraints = [{ metric = 'recall', op = '>=', value = 0.95 }]")
        .write("benches/sum.rs", BENCH.replace("bencher.iter", print))
        .write("src/lib.rs", source(0.99))
        .commit();
    project.run(&["check"]).exits(0);
    project.write("src/lib.rs", source(0.5)).run(&["check"]).exits(100).says("one run gave 0.5");
}

#[test]
fn cargo_quotes_a_bad_manifest_only_if_it_is_the_projects_own() {
    let project = Project::demo();
    project.write("../private.txt", "PLANTED secret\n").write("../outside/src/lib.rs", "").commit();
    for (link, path) in [("inside/Cargo.toml", "inside"), ("../outside/Cargo.toml", "../outside")] {
        project.write("inside/src/lib.rs", "");
        std::os::unix::fs::symlink(
            project.root.with_file_name("private.txt"),
            project.root.join(link),
        )
        .unwrap();
        project.write("Cargo.toml", format!("{MANIFEST}[dependencies]\nother.path = '{path}'\n"));
        let outcome = project.run(&["check"]).exits(100).says("cargo cannot read the project");
        assert!(
            !(outcome.artifact("events.jsonl") + &outcome.text).contains("PLANTED"),
            "{}",
            outcome.text
        );
    }
    project.write("Cargo.toml", "OWN mistake\n").run(&["check"]).exits(100).says("| OWN mistake");
}
