//! A project's benchmarks, tests and files are found where people keep them, with no job.

use serde_json::json;

use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::{BENCH, MANIFEST, Outcome, Project, library};

fn package(name: &str, rest: &str) -> String {
    MANIFEST.replace("demo", name) + rest
}

fn wrong_library() -> String {
    library(4).replace("    total\n", "    total + 1\n")
}

/// The `key` of each entry of a list in the result.
fn each(outcome: &Outcome, list: &str, key: &str) -> Vec<String> {
    let result = outcome.result();
    let entries = result.pointer(list).unwrap().as_array().unwrap();
    entries.iter().map(|entry| entry[key].as_str().unwrap().to_owned()).collect()
}

const USES_DEMO: &str = "publish = false\n[dependencies]\ndemo.path = '..'\n";

#[test]
fn a_crate_of_benchmarks_outside_the_workspace_is_found_from_either_side() {
    let project = Project::empty();
    let needs_feature = "#[cfg(not(feature = \"on\"))]\ncompile_error!(\"off\");\n";
    project
        .write("Cargo.toml", package("demo", "[features]\non = []\n"))
        .write("src/lib.rs", library(4) + needs_feature)
        .write("bench/Cargo.toml", package("timing", USES_DEMO))
        .write("bench/benches/sum.rs", BENCH)
        .write("rotten/Cargo.toml", package("rotten", USES_DEMO))
        .write("rotten/benches/old.rs", "no Rust")
        .commit();
    project.write("src/lib.rs", library(16) + needs_feature);
    let slower = project.run(&["check", "--features=on"]).exits(100).has_verdict("regressed");
    assert_eq!(each(&slower, "/benchmarks", "target"), ["timing/sum"]);
    slower.says("rotten/old");

    project.write("src/lib.rs", wrong_library() + needs_feature);
    let mut inside = project.command(&["check", "--features=demo/on"]);
    let wrong = project.finish(inside.current_dir(project.root.join("bench")));
    wrong.exits(100).has_verdict("rejected").says("tests of demo").says("sums");
    assert!(!project.root.join("bench/Cargo.lock").exists());
}

#[test]
fn members_that_hold_the_benchmarks_and_the_tests_are_used_and_others_only_if_they_change() {
    let project = Project::empty();
    let untested = |source: String| source.replace("#[test]", "#[cfg(any())]");
    project
        .write("Cargo.toml", package("demo", "[workspace]\nmembers = ['bench', 'test', 'tool']\n"))
        .write("src/lib.rs", untested(library(4)))
        .write("bench/Cargo.toml", package("timing", USES_DEMO))
        .write("bench/benches/sum.rs", BENCH)
        .write("test/Cargo.toml", package("demo-test", USES_DEMO))
        .write("test/src/lib.rs", "#[test]\nfn from_afar() { assert_eq!(demo::sum(5), 10) }")
        .write("tool/Cargo.toml", package("tool", ""))
        .write("tool/src/lib.rs", "#[test]\nfn works() {}")
        .commit();
    project.write("src/lib.rs", untested(wrong_library()));
    let wrong = project.run(&["check", "-p", "timing"]).exits(100).says("from_afar");
    let names = each(&wrong, "/final_validation/checks", "name");
    assert_eq!(names, ["tests", "tests of demo", "tests of demo-test"]);

    project.write("src/lib.rs", untested(library(4)));
    project.write("tool/src/lib.rs", "#[test]\nfn works() { panic!() }");
    project.run(&["check"]).exits(100).says("tests of tool");
    let excluded = project.run(&["check", "--workspace", "--exclude=tool"]).exits(0);
    assert_eq!(each(&excluded, "/benchmarks", "target"), ["timing/sum"]);
}

#[test]
fn bench_functions_behind_a_feature_work_in_a_library_and_in_a_binary() {
    let project = Project::empty();
    let source = |rest: &str, sum: &str| {
        format!(
            "#![cfg_attr(feature = \"timed\", feature(test))]\n{rest}
#[cfg(all(test, feature = \"timed\"))]
mod timed {{
    extern crate test;
    #[bench] fn sum(bencher: &mut test::Bencher) {{ bencher.iter(|| {sum}(test::black_box(1000))) }}
}}"
        )
    };
    let documented = |rounds| format!("/// ```\n/// demo::sum(1);\n/// ```\n{}", library(rounds));
    project
        .write("Cargo.toml", package("demo", "[features]\ntimed = []\n"))
        .write("src/lib.rs", source(&documented(4), "crate::sum"))
        .write("src/main.rs", source("fn main() {}", "demo::sum"))
        .commit();
    project.run(&["check"]).exits(101).says("--features timed");
    project.write("src/lib.rs", source(&documented(16), "crate::sum"));
    let slower = project.run(&["check", "--features=timed"]).exits(100).has_verdict("regressed");
    let mut targets = each(&slower, "/benchmarks", "target");
    targets.sort();
    assert_eq!(targets, ["demo/(bin demo)", "demo/(lib)"]);
    assert_eq!(each(&slower, "/final_validation/checks", "status"), ["passed"]);
}

#[test]
fn a_change_cannot_come_to_need_nightly_rust_unnoticed() {
    let project = Project::demo();
    project.commit().write("src/lib.rs", "#![feature(test)]\n".to_owned() + &library(4));
    project.run(&["check"]).exits(100).has_verdict("rejected").says("E0554");
}

#[test]
fn ignored_inputs_are_copied_and_keys_tools_folders_and_huge_ones_are_not() {
    for has_git in [true, false] {
        let project = super::score_project();
        let absent = "data/a.pem data/.env node_modules env/lib many clone/file";
        let check = format!(
            "set -e; test -s data/deep/input; test -s made.txt; for path in {absent}; do test ! -e $path; done"
        );
        project.write(".gitignore", "data\nmade.txt\nnode_modules\nenv\nmany\nclone\n");
        project.write("check.sh", check);
        if has_git {
            project.commit();
        }
        let wanted = ["data/deep/input", "made.txt"];
        let unwanted = ["data/a.pem", "data/.env", "node_modules/a/b.js", "env/lib", "clone/file"];
        for path in wanted.into_iter().chain(unwanted).chain(["env/pyvenv.cfg", "clone/.git"]) {
            project.write(path, "x");
        }
        for number in 0..=2000 {
            project.write(&format!("many/{number}"), "");
        }
        project.write("../change.patch", "diff --git a/score.txt b/score.txt\n--- a/score.txt\n+++ b/score.txt\n@@ -1 +1 @@\n-100\n+101\n");
        let outcome = project.run(&["check", "--patch=../change.patch"]).exits(0);
        assert_eq!(each(&outcome, "/final_validation/checks", "status"), ["passed"]);
    }
}

#[test]
fn no_value_of_a_credential_file_reaches_a_model_or_a_report() {
    let project = super::score_project();
    project
        .write(".env", "DB_PASSWORD=tracked-value-1\n")
        .write("check.sh", "cat .env made.rs; test $(cat score.txt) != 7")
        .write(".gitignore", "secrets.toml\nmade.rs\nnotes.txt\n")
        .commit()
        .write("secrets.toml", "token = 'ignored-value-2'\n")
        .write("made.rs", "const TOKEN: &str = \"ignored-value-2\";\n")
        .write("notes.txt", "private-note-3\n");
    let reads = [".env", "made.rs", "notes.txt"].map(|path| ("read_file", json!({ "path": path })));
    let search = ("search", json!({ "pattern": "value|note" }));
    let server = ScriptedServer::start([
        Turn::calls(reads.into_iter().chain([search])),
        Turn::write_and_evaluate("score.txt", "7\n"),
    ]);
    let searched = project.finish(project.command(&["optimize"]).envs(server.env()));
    let sent = String::from_iter(server.requests().iter().map(|it| it.body.to_string()));
    assert!(sent.contains("DB_PASSWORD=[redacted]"), "{}", searched.text);

    project.write(".env", "DB_PASSWORD=changed-value-4\n").write("score.txt", "7\n");
    let gated = project.run(&["check"]).exits(100).says("DB_PASSWORD=[redacted]");
    let shown =
        [searched, gated].map(|run| run.artifact("events.jsonl") + &run.text).concat() + &sent;
    for value in ["tracked-value-1", "ignored-value-2", "private-note-3", "changed-value-4"] {
        assert!(!shown.contains(value), "{value}");
    }
}

#[test]
fn a_vendored_crate_is_built_again_after_each_edit() {
    let project = Project::demo();
    let settings = "source.crates-io.replace-with = 'own'\nsource.own.directory = 'vendor'";
    let test = "#[test]\nfn is_even() { assert_eq!(number::VALUE % 2, 0) }";
    let set = |value: u8| {
        project.write("vendor/number/src/lib.rs", format!("pub const VALUE: u8 = {value};"))
    };
    set(0)
        .write("Cargo.toml", package("demo", "[dependencies]\nnumber = '0.1'\n"))
        .write(".cargo/config.toml", settings)
        .write("vendor/number/Cargo.toml", package("number", ""))
        .write("vendor/number/.cargo-checksum.json", r#"{"files":{}}"#)
        .write("src/lib.rs", library(4) + test)
        .commit();
    set(2).run(&["check"]).exits(0);
    set(3).run(&["check"]).exits(100).says("is_even");
    set(4).commit().run(&["check"]).exits(0);
}

#[test]
fn a_file_that_cargos_settings_include_is_protected() {
    let project = super::score_project();
    let job = super::SCORE_JOB.replace("[\"score.txt\"]", "[\"score.txt\", \"team/*\"]");
    let settings =
        "include = ['../team/flags.toml', { path = '../team/own.toml', optional = true }]";
    project.write("step.toml", job).write(".cargo/config.toml", settings);
    project.write("team/flags.toml", "").commit();
    let server = ScriptedServer::start(
        ["team/flags.toml", "team/own.toml"].map(|path| Turn::write_and_evaluate(path, "a = 1")),
    );
    project.finish(project.command(&["optimize"]).envs(server.env()));
    let last = server.requests().last().unwrap().body.to_string();
    assert_eq!(last.matches("settings name it").count(), 2, "{last}");
    project.write("team/flags.toml", "a = 1").run(&["check"]).says("cargo's settings name it");
}

#[test]
fn build_variables_pass_with_the_programs_and_folders_that_they_name() {
    let project = Project::demo();
    let script = r#"fn main() {
        let variable = |name| std::env::var(name).expect(name);
        assert_eq!([variable("SQLX_OFFLINE"), variable("CC_wasm32_wasip1")], ["true", "cc"]);
        assert!(std::process::Command::new(variable("PROTOC")).status().unwrap().success());
        std::fs::read(variable("OPENSSL_LIB_DIR") + "/libssl.a").unwrap();
        assert!(std::env::var("CC_TEST_REPORTER_ID").is_err());
    }"#;
    project.write("build.rs", script).write("../ssl/libssl.a", "").commit();
    let protoc =
        project.write("../tools/protoc", "#!/bin/sh\n").root.with_file_name("tools/protoc");
    std::fs::set_permissions(&protoc, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut command = project.command(&["check"]);
    command.env("PROTOC", protoc).env("OPENSSL_LIB_DIR", project.root.with_file_name("ssl"));
    command.env("SQLX_OFFLINE", "true").env("CC_wasm32_wasip1", "cc");
    project.finish(command.env("CC_TEST_REPORTER_ID", "token")).exits(0);
}

#[test]
fn with_nothing_to_measure_every_target_that_lacks_a_feature_is_named() {
    let target = |name| format!("[[bench]]\nname = '{name}'\nrequired-features = ['for-{name}']\n");
    let features = "[features]\nfor-sum = []\nfor-other = []\n";
    let project = Project::demo();
    project.write("Cargo.toml", [MANIFEST, features, &target("sum"), &target("other")].concat());
    project.write("benches/other.rs", BENCH).commit();
    let outcome = project.write("src/lib.rs", library(1)).run(&["check"]).exits(101);
    outcome.says("needs `--features for-sum`").says("needs `--features for-other`");
}
