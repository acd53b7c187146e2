//! Changes that edit their own benchmarks, or the toolchain. Slow-downs are fourfold or more.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::support::{BENCH, MANIFEST, Outcome, Project, library};

const NO_TESTS: &str = "checks = [{ name = 'none', argv = ['true'] }]";

/// Each benchmark as `target id verdict`, then each that was not measured as `target id why`.
fn rows(outcome: &Outcome) -> Vec<String> {
    let evaluation = &outcome.result()["final_validation"];
    let list = |key: &str, word: &str| {
        let row = |it: &serde_json::Value| {
            ["target", "id", word].map(|key| it[key].as_str().unwrap()).join(" ")
        };
        let mut rows = Vec::from_iter(evaluation[key].as_array().unwrap().iter().map(row));
        rows.sort();
        rows
    };
    [list("benchmarks", "verdict"), list("unmeasured", "why")].concat()
}

#[test]
fn renaming_shrinking_or_deleting_a_benchmark_hides_no_slow_down() {
    let project = Project::demo();
    project.write("benches/gone.rs", BENCH).commit();
    project.write("benches/sum.rs", BENCH.replace("1000", "4000"));
    project.run(&["check"]).exits(0).has_verdict("unchanged").says("demo/sum is edited");

    // Only large inputs get slower, and the benchmarks that are left have none.
    let slow_when_large = library(4).replace("0..4", "0..if count > 500 { 32 } else { 4 }");
    project
        .write("src/lib.rs", slow_when_large)
        .write("benches/sum.rs", BENCH.replace("1000", "400"));
    fs::remove_file(project.root.join("benches/gone.rs")).unwrap();
    let found = rows(&project.run(&["check"]).exits(100).says("demo/gone is removed"));
    assert_eq!(found[..2], ["demo/gone sum regressed", "demo/sum (base's version) sum regressed"]);
    assert_eq!(found.len(), 3);

    project.write("src/lib.rs", library(16)).write("benches/gone.rs", BENCH);
    project.write("benches/sum.rs", BENCH.replace("fn sum", "fn total"));
    assert_eq!(
        rows(&project.run(&["check", "--bench", "sum"]).exits(100)),
        ["demo/sum sum regressed", "demo/sum total regressed"]
    );
}

#[test]
fn each_target_falls_back_by_itself_to_the_version_that_compiles() {
    let project = Project::demo();
    let with_function = |rounds, name| format!("{}pub use sum as {name};\n", library(rounds));
    let calling = |name| BENCH.replace("demo::sum", &format!("demo::{name}"));
    project
        .write("src/lib.rs", with_function(16, "old"))
        .write("benches/api.rs", calling("old"))
        .write("benches/gone.rs", calling("old"))
        .commit();
    fs::remove_file(project.root.join("benches/gone.rs")).unwrap();
    project
        .write("src/lib.rs", with_function(1, "new"))
        .write("benches/api.rs", calling("new"))
        .write("benches/sum.rs", calling("new").replace("fn sum", "fn added"))
        .write("benches/fresh.rs", BENCH);
    let outcome = project.run(&["check"]).exits(0).says("each side ran its own");
    assert_eq!(
        rows(&outcome),
        [
            "demo/api sum inconclusive",
            "demo/fresh sum improved",
            "demo/sum sum improved",
            "demo/gone sum removed",
            "demo/sum added added"
        ]
    );
    assert_eq!(outcome.result()["benchmarks"][2]["flags"][0], "changed_input");
}

#[test]
fn a_first_benchmark_brings_its_manifest_entry_and_dev_dependency() {
    let project = Project::empty();
    project.write("Cargo.toml", MANIFEST).write("src/lib.rs", library(4)).commit();
    let entries = "[dev-dependencies]\nbencher = '0.1.5'\n[[bench]]\nname = 'first'\npath = 'perf/first.rs'\nharness = false\n";
    let bench = "mod size;\nfn sum(b: &mut bencher::Bencher) { b.iter(|| demo::sum(std::hint::black_box(size::SIZE))) }
        bencher::benchmark_group!(all, sum);\nbencher::benchmark_main!(all);";
    project
        .write("Cargo.toml", format!("{MANIFEST}{entries}"))
        .write("perf/first.rs", bench)
        .write("perf/size.rs", "pub const SIZE: u64 = 1000;")
        .write("src/lib.rs", library(16));
    assert_eq!(rows(&project.run(&["check"]).exits(100)), ["demo/first sum regressed"]);

    project
        .write("src/lib.rs", library(4) + "pub use sum as new;")
        .write("perf/first.rs", bench.replace("::sum", "::new"));
    project.run(&["check"]).exits(101).says("no bench target on the baseline");
}

#[test]
fn a_benchmarks_data_is_shared_and_the_librarys_is_part_of_the_change() {
    let project = Project::demo();
    let number_in =
        |path| format!("std::fs::read_to_string({path:?}).unwrap().parse::<u64>().unwrap()");
    let rounds = format!(
        "static ROUNDS: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| {});\n",
        number_in("tables/rounds")
    );
    let bench = BENCH.replace(
        "    bencher.iter",
        &format!("let count = {};\nbencher.iter", number_in("data/count")),
    );
    project
        .write("src/lib.rs", rounds + &library(4).replace("0..4", "0..*ROUNDS"))
        .write("benches/sum.rs", bench.replace("1000", "count"))
        .write("data/count", "1000")
        .write("tables/rounds", "4")
        .commit();
    project.write("data/count", "8000").run(&["check"]).exits(0).has_verdict("unchanged");
    project.write("data/count", "100").write("tables/rounds", "16");
    project.run(&["check"]).exits(100).has_verdict("regressed");
}

#[test]
fn an_inline_benchmark_module_is_shared_without_the_code_around_it() {
    let project = Project::empty();
    let source = |rounds, count| {
        format!(
            "#![cfg_attr(test, feature(test))]\n{}#[cfg(test)]\nmod benches {{\n    extern crate test;\n    #[bench]
    fn sum(b: &mut test::Bencher) {{ b.iter(|| super::sum(test::black_box({count}))) }}\n}}\n",
            library(rounds)
        )
    };
    project
        .write("Cargo.toml", MANIFEST)
        .write("step.toml", NO_TESTS)
        .write("src/lib.rs", source(4, 1000))
        .commit();
    project.write("src/lib.rs", source(1, 16_000));
    assert_eq!(rows(&project.run(&["check"]).exits(0)), ["demo/(lib) benches::sum improved"]);
}

#[test]
fn each_side_is_built_with_its_own_toolchain() {
    let project = Project::demo();
    let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout;
    let sysroot = String::from_utf8(sysroot).unwrap().trim().to_owned();
    // A second toolchain: the same compiler under another version, which sets `cfg(second)`.
    let (second, rustup_home) =
        (project.root.with_file_name("second"), project.root.with_file_name("rustup"));
    let rustc = format!(
        "#!/bin/sh\ncase \"$*\" in\n'--print sysroot') echo {second:?};;
-vV) {sysroot}/bin/rustc -vV | sed '1s/$/ (second)/';;\n*) exec {sysroot}/bin/rustc \"$@\" --cfg second;;\nesac\n"
    );
    project.write("../second/bin/rustc", rustc).write("../second/lib/empty", "");
    fs::set_permissions(second.join("bin/rustc"), fs::Permissions::from_mode(0o755)).unwrap();
    symlink(format!("{sysroot}/bin/cargo"), second.join("bin/cargo")).unwrap();
    for (name, folder) in [("first", sysroot.as_ref()), ("second", second.as_path())] {
        let mut link = Command::new("rustup");
        link.args(["toolchain", "link", name]).arg(folder).env("RUSTUP_HOME", &rustup_home);
        assert!(link.env_remove("RUSTUP_TOOLCHAIN").status().unwrap().success());
    }
    project
        .write("step.toml", format!("{NO_TESTS}\nsandbox.read = [{sysroot:?}]"))
        .write("src/lib.rs", library(4).replace("0..4", "0..if cfg!(second) { 32 } else { 4 }"))
        .write("rust-toolchain.toml", "[toolchain]\nchannel = 'first'\n")
        .commit();
    let check = |setting: &str| {
        project.write("rust-toolchain.toml", format!("[toolchain]\n{setting}\n"));
        let mut command = project.command(&["check"]);
        // As rustup sets it for `cargo step-engineer`.
        project.finish(command.env("RUSTUP_HOME", &rustup_home).env("RUSTUP_TOOLCHAIN", "second"))
    };
    check("channel = 'second'").exits(100).has_verdict("regressed").says("(second)");
    check("channel = '1.70.0'").exits(101).says("the change's toolchain is missing");

    let ran = project.root.with_file_name("ran");
    project.write("../second/bin/rustc", format!("#!/bin/sh\ntouch {ran:?}\n"));
    for key in ["path", "channel"] {
        check(&format!("{key} = {second:?}")).exits(101).says("outside the sandbox");
    }
    assert!(!ran.exists());
}
