//! Changes that leave a benchmark's executable as it is, and alter what it finds when it runs.

use std::os::unix::fs::symlink;

use crate::support::{BENCH, Project, library};

/// The demo, whose benchmark takes the size of its work from `size`, an expression.
fn sized_by(size: &str) -> Project {
    let project = Project::demo();
    let set_up = format!("let size: u64 = {size};\n    bencher.iter");
    project
        .write("benches/sum.rs", BENCH.replace("1000", "size").replace("bencher.iter", &set_up))
        .write("step.toml", "[benchmark]\nmax_seconds = 1\n");
    project
}

fn method(project: &Project) -> String {
    let outcome = project.run(&["check"]);
    outcome.result()["benchmarks"][0]["method"].as_str().expect(&outcome.text).to_owned()
}

#[test]
fn a_changed_binary_counts_only_if_the_benchmark_runs_it() {
    let main = |size: u32| format!("fn main() {{ print!(\"{size}\") }}");
    // The name is put together at run time, so only the run shows it.
    let project = sized_by(
        r#"match std::env::vars().find(|it| it.0.ends_with("_EXE_demo")) {
            Some((_, path)) if std::env::var("SPAWN").is_ok() =>
                std::process::Command::new(path).output().unwrap().stdout.len() as u64 * 100,
            _ => 100,
        }"#,
    );
    project.write("src/main.rs", main(1)).commit().write("src/main.rs", main(1000));
    assert_eq!(method(&project), if cfg!(target_os = "linux") { "identical" } else { "paired" });

    project.commit().write(".cargo/config.toml", "[env]\nSPAWN = \"1\"\n");
    assert_eq!(method(&project), "paired", "a variable changed");

    project.commit().write("src/main.rs", main(1));
    assert_eq!(method(&project), "paired");
}

#[test]
fn a_file_that_a_build_script_leaves_counts() {
    let project = sized_by(
        r#"std::fs::read(std::env::var("OUT_DIR").unwrap() + "/size").unwrap().len() as u64"#,
    );
    let script = |size: u32| {
        format!(
            r#"fn main() {{ std::fs::write(std::env::var("OUT_DIR").unwrap() + "/size", [0; {size}]).unwrap() }}"#
        )
    };
    project.write("build.rs", script(100)).commit().write("build.rs", script(1000));
    assert_eq!(method(&project), "paired");
}

#[test]
fn a_listed_folder_and_a_link_count() {
    // The library lists it. A benchmark's own data would be made the same on both sides.
    let project = sized_by("demo::size()");
    let size = r#"pub fn size() -> u64 {
        std::fs::read_dir("data").unwrap().map(|it| it.unwrap().path().metadata().unwrap().len()).sum()
    }"#;
    project.write("src/lib.rs", library(4) + size);
    project.write("data/first.txt", [0; 100]).write("large.txt", [0; 1000]);
    symlink("first.txt", project.root.join("data/link.txt")).unwrap();
    project.commit().write("notes/unused.txt", "");
    assert_eq!(method(&project), if cfg!(target_os = "linux") { "identical" } else { "paired" });

    project.commit().write("data/second.txt", [0; 1000]);
    assert_eq!(method(&project), "paired", "a file was added");

    std::fs::remove_file(project.commit().root.join("data/second.txt")).unwrap();
    assert_eq!(method(&project), "paired", "a file was deleted");

    std::fs::remove_file(project.commit().root.join("data/link.txt")).unwrap();
    symlink("../large.txt", project.root.join("data/link.txt")).unwrap();
    assert_eq!(method(&project), "paired", "a link points elsewhere");
}
