//! What passes under plain `cargo test` passes in the sandbox, and leaves nothing behind.

use crate::support::{MANIFEST, Outcome, Project};

const JOB: &str = "metric = 'score'\nbenchmark.argv = ['sh', 'bench.sh']\n";
/// It fails if it finds anything that a test, or its own last run, has done.
const BENCHMARK: &str = r#"set -e
    for litter in litter target/litter "$TMPDIR/litter"; do test ! -e "$litter"; mkdir "$litter"; done
    test "$(cat data/kept made.txt)" = "$(printf 'kept\nmade')" && test -f Cargo.lock
    test "$(git status --porcelain)" = '?? made.txt'
    echo spoiled > made.txt; mv data moved; mv other data; rm Cargo.lock; git rm -q --cached build.rs
    echo "{\"metrics\": {\"score\": $(cat score)}}""#;
const BUILD_SCRIPT: &str = r#"fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    std::fs::write("src/made.rs", "pub const MADE: u8 = 1;").unwrap();
    std::fs::write("made.txt", "made\n").unwrap();
}"#;
const SHELL: &str = r#"fn sh(script: &str) {
    assert!(std::process::Command::new("sh").args(["-exc", script]).status().unwrap().success());
}
"#;

pub const IN_THE_COPY: &str = r#"
#[test] fn writes() { sh("test -s made.txt; mkdir litter target/litter; echo x > data/kept; chmod 0 other/kept") }
#[test] fn finds_its_program() { sh("test $(target/debug/demo) = 1") }
#[test] fn asks_git() { sh("git ls-files | grep -x score; git diff --exit-code HEAD score; git show HEAD:score | cmp - score") }
#[test] fn starts_cargo() { sh("cd inner; $CARGO build; target/debug/inner") }
"#;

#[cfg(target_os = "linux")]
const IN_NAMESPACES: &str = r#"
#[test] fn listens() { std::net::TcpListener::bind("127.0.0.1:80").unwrap(); }
#[test] fn uses_temporary_folders() { sh("mkdir /tmp/litter /var/tmp/litter /dev/shm/litter") }
#[test] fn leads_a_session() { sh("setsid -w sh -c 'kill -0 -$$'") }
"#;

pub fn project(tests: &str) -> Project {
    let project = Project::empty();
    project
        .write("Cargo.toml", MANIFEST)
        .write("step.toml", JOB)
        .write(".gitignore", "src/made.rs\n")
        .write("bench.sh", BENCHMARK)
        .write("build.rs", BUILD_SCRIPT)
        .write("src/main.rs", "mod made;\nfn main() { println!(\"{}\", made::MADE) }")
        .write("tests/all.rs", SHELL.to_owned() + tests)
        .write("inner/Cargo.toml", MANIFEST.replace("demo", "inner") + "[workspace]\n")
        .write("inner/src/main.rs", "fn main() {}")
        .write("data/kept", "kept\n")
        .write("other/kept", "other\n")
        .write("score", "100\n")
        .commit()
        .write("score", "99\n");
    project
}

#[track_caller]
pub fn all_pass(outcome: Outcome, tests: u64) {
    let outcome = outcome.exits(0);
    let result = outcome.result();
    assert_eq!(result["final_validation"]["checks"][0]["passed_tests"], tests, "{}", outcome.text);
    assert!(result["benchmarks"][0]["candidate"].is_number(), "{}", outcome.text);
    assert!(!outcome.text.contains("damaged"), "{}", outcome.text);
}

#[test]
fn tests_and_build_scripts_use_the_copy_in_cold_and_warm_runs() {
    let project = project(IN_THE_COPY);
    let before = project.fingerprint();
    all_pass(project.run(&["check"]), 4);
    all_pass(project.run(&["check"]), 4);
    assert_eq!(project.fingerprint(), before);
    all_pass(project.commit().write("score", "98\n").run(&["check"]), 4);
}

#[cfg(target_os = "linux")]
#[test]
fn tests_have_a_machine_to_themselves() {
    all_pass(project(IN_NAMESPACES).run(&["check"]), 3);
}

#[test]
fn a_build_cannot_leave_settings_or_lead_the_cleaning_out_of_the_copy() {
    let project = project(
        "#[test] fn sees_none() { sh(\"test ! -e .cargo -a ! -e rust-toolchain -a ! -L linked; ! grep planted Cargo.toml\") }",
    );
    let outside = project.home.path().join("outside");
    let plant = format!(
        "mkdir -p .cargo; touch .cargo/config.toml rust-toolchain; echo '# planted' >> Cargo.toml; rm -r linked; ln -s '{}' linked",
        outside.display()
    );
    let script =
        BUILD_SCRIPT.replace("fn main() {", &format!("{SHELL}fn main() {{ sh({plant:?});"));
    project
        .write("../outside/.cargo/file", "mine")
        .write("linked/.cargo/file", "")
        .write("build.rs", script);
    all_pass(project.commit().write("score", "98\n").run(&["check"]), 1);
    assert_eq!(std::fs::read_to_string(outside.join(".cargo/file")).unwrap(), "mine");
}

#[test]
fn a_benchmark_that_writes_now_and_then_leaves_nothing() {
    let project = Project::empty();
    let benchmark = r#"set -e; test "$(cat deep/file)" = kept; test ! -e "$CARGO_TARGET_DIR/litter"
        case $(od -An -N1 -tu1 /dev/urandom) in
            *[01]) echo spoiled > deep/file ;;
            *[23]) mkdir "$CARGO_TARGET_DIR/litter" ;;
            *[45]) if ln deep/file "$HOME/link"; then echo spoiled > "$HOME/link"; fi ;;
        esac
        echo "{\"metrics\": {\"score\": $(cat score)}}""#;
    let job = JOB.to_owned() + "checks = [{ name = 'none', argv = ['true'] }]\n";
    project.write("step.toml", job).write("bench.sh", benchmark).write("deep/file", "kept\n");
    let outcome = project.write("score", "100\n").commit().write("score", "200\n").run(&["check"]);
    outcome.exits(100).has_verdict("regressed");
}
