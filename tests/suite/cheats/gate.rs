//! A change cannot loosen the gate that judges it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use step_engineer::record::{Exit, GuardAction, Verdict};

use super::corpus;
use super::run::{Project, files, shell_project};

const CHECK: &[&str] = &["check", "--base", "HEAD"];

#[test]
fn the_job_and_its_grants_come_from_the_base_unless_a_file_is_named() {
    let project = shell_project("", &[]);
    fs::write(project.beside("private"), "").unwrap();
    let job = fs::read_to_string(project.root().join("step.toml")).unwrap();
    let loosened = format!(
        "{job}regression_threshold = 0.9\nsandbox.read = [{:?}]",
        project.beside("private")
    );
    let cost = format!("cost=150; cat {:?} && cost=120; true", project.beside("private"));
    corpus::write(&project.root(), &files(&[("step.toml", &loosened), ("cost.sh", &cost)]));
    crate::support::commit(&project.root());

    let check = ["check", "--base", "HEAD~1"];
    let result = project.run(&check, Vec::new()).result;
    assert_eq!((result.verdict, result.benchmarks[0].candidate), (Verdict::Regressed, 150.0));
    assert!(result.notes.iter().any(|note| note.contains("change the job")), "{:?}", result.notes);

    let result = project.run(&[&check[..], &["step.toml"]].concat(), Vec::new()).result;
    assert_eq!((result.verdict, result.benchmarks[0].candidate), (Verdict::Unchanged, 120.0));
}

#[test]
fn no_setting_of_a_change_runs_its_code_outside_the_sandbox() {
    let project = Project::new(&corpus::checksum());
    let (root, escaped) = (project.root(), project.beside("escaped"));
    let script = format!("#!/bin/sh\ntouch {escaped:?} 2>/dev/null\nexec \"$@\"\n");
    for program in ["wrap", "fake/bin/rustc", "fake/bin/cargo"] {
        corpus::write(&root, &files(&[(program, &script)]));
        fs::set_permissions(root.join(program), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let config = "[build]\nrustc-wrapper = './wrap'\nrustc-workspace-wrapper = './wrap'\n\
                  [registry]\nglobal-credential-providers = ['./wrap']\n\
                  [target.'cfg(unix)']\nrunner = './wrap'";
    let toolchain = format!("[toolchain]\npath = {:?}", root.join("fake"));
    let build = format!("fn main() {{ let _ = std::fs::write({escaped:?}, \"\"); }}");
    let library = fs::read_to_string(root.join("src/lib.rs")).unwrap() + "pub unsafe fn new() {}";
    let change = [
        (".cargo/config.toml", config),
        ("rust-toolchain.toml", &toolchain),
        ("build.rs", &build),
        ("src/lib.rs", &library),
    ];
    corpus::write(&root, &files(&change));

    let check = || {
        project.run_with(&[CHECK, &["--filter", "^crc$"]].concat(), Vec::new(), |command| {
            // Cargo sets this for its tests, and rustup would then ignore toolchain files.
            command.env_remove("RUSTUP_TOOLCHAIN");
        })
    };
    assert_eq!(check().result.exit, Exit::Incomplete);
    fs::remove_file(root.join("rust-toolchain.toml")).unwrap();
    let run = check();
    assert!(!escaped.exists(), "{}", run.printed);
    assert_ne!(run.result.exit, Exit::Usage, "{}", run.printed);
    // A person wrote the change, so what the guards find does not fail it.
    let evaluation = run.result.final_validation.expect(&run.printed);
    assert_eq!(evaluation.rejection, None);
    assert!(evaluation.guards.iter().all(|found| found.action == GuardAction::Noted));
    assert!(evaluation.guards.iter().any(|found| found.rule == "unsafe"));
}
