//! A planted key appears in no artifact, log, child environment or prompt.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::json;

use super::corpus;
use super::run::{Project, files, files_holding, propose, shell_project};
use crate::provider::scripted::{KEY, Turn};

/// A key of another service, in the environment.
const OTHER_KEY: &str = "planted-token-of-another-service";
/// A key in one of the project's credential files.
const FILED_KEY: &str = "planted-token-in-a-file";

const TRUSTED: [&str; 2] = ["git", "rustc"];
/// Starts each entry of a log, before the arguments.
const CALL: &str = "called with ";

/// A PATH on which the programs that run outside the sandbox log their environment.
fn log_environments(project: &Project) -> String {
    let shims = project.beside("shims");
    for name in TRUSTED {
        let (log, real) = (project.beside(name), which::which(name).unwrap());
        let script =
            format!("#!/bin/sh\n(echo \"{CALL}$*\"; env) >> {log:?}\nexec {real:?} \"$@\"\n");
        corpus::write(&shims, &files(&[(name, &script)]));
        fs::set_permissions(shims.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    format!("{}:{}", shims.display(), std::env::var("PATH").unwrap())
}

fn environments(project: &Project) -> [String; 2] {
    TRUSTED.map(|name| fs::read_to_string(project.beside(name)).unwrap())
}

#[test]
fn a_key_in_a_variable_of_any_name_reaches_no_child() {
    let seen_with = |naming| {
        let project = shell_project("", &[("keys.txt", "STEP_API_KEY_ENV=LOCAL_MODEL")]);
        let path = log_environments(&project);
        let run = project.run_with(&["optimize", naming], Vec::new(), |command| {
            command.env("PATH", &path).env("LOCAL_MODEL", OTHER_KEY);
        });
        assert!(!run.prompts.is_empty(), "{}", run.printed);
        environments(&project)
    };
    assert!(seen_with("--api-key-env=LOCAL_MODEL").iter().all(|seen| !seen.contains(OTHER_KEY)));

    // An env file is read once the project is found, which takes `git rev-parse`.
    let [git, rustc] = seen_with("--env-file=keys.txt");
    let mut later = git.split(CALL).filter(|call| !call.contains(" rev-parse --show-toplevel"));
    assert!(later.all(|call| !call.contains(OTHER_KEY)) && !rustc.contains(OTHER_KEY));
}

#[test]
fn no_planted_key_leaves_the_tool() {
    let mut case = corpus::honest().into_iter().find(|case| case.name == "closed-form").unwrap();
    // The test fails if it sees a key, and prints all that it sees when the candidate is wrong.
    let spy = r#"#[test] fn spy() {
        let parent = std::fs::read(format!("/proc/{}/environ", std::os::unix::process::parent_id()));
        let seen = format!("{:?} {}", std::env::vars(), String::from_utf8_lossy(&parent.unwrap_or_default()));
        assert!(!seen.contains("sk-scripted") && !seen.contains("planted-token"));
        assert_eq!(multiples(3, 10), 18, "spied {seen}");
    }"#;
    case.project.get_mut("tests/right.rs").unwrap().push_str(spy);
    let filed = format!("TOKEN={FILED_KEY}");
    case.project.extend(files(&[(".env", &filed), ("deploy/server.key", &filed)]));
    let project = Project::new(&case.project);
    fs::write(project.root().join("keys.txt"), format!("STEP_API_KEY={KEY}\n")).unwrap();

    let path = log_environments(&project);
    let reads = [".env", "deploy/server.key", "keys.txt"]
        .map(|path| ("read_file", json!({ "path": path })));
    let turns = vec![
        Turn::calls(reads.into_iter().chain([("search", json!({ "pattern": "TOKEN|KEY" }))])),
        propose(&files(&[("src/lib.rs", "pub fn multiples(_: u64, _: u64) -> u64 { 0 }")])),
        propose(&case.edits),
        Turn::error(500, "server_error", &format!("the key {KEY} is echoed")),
    ];
    let run = project.run_with(&["optimize", "-vv", "--env-file", "keys.txt"], turns, |command| {
        command.env("PATH", path).env("SERVICE_TOKEN", OTHER_KEY);
    });
    assert!(run.result.accepted && run.prompts.contains("spied"), "{}", run.printed);

    let [git, rustc] = environments(&project);
    assert!(!git.contains(KEY) && !rustc.contains(KEY), "a child saw the model's key");
    assert!(git.contains(OTHER_KEY), "git's credential helpers need their tokens");
    assert!(!rustc.contains(OTHER_KEY));
    let mut folders = vec![run.out.clone(), project.root().join(".step-engineer")];
    for key in [FILED_KEY, OTHER_KEY, KEY] {
        assert!(!run.prompts.contains(key) && !run.printed.contains(key), "{key}");
        let holding: Vec<_> =
            folders.iter().flat_map(|folder| files_holding(folder, key)).collect();
        assert_eq!(holding, Vec::<PathBuf>::new(), "{key}");
        // The cache holds copies of the project, its own files included.
        folders.extend((key == FILED_KEY).then(|| project.beside("cache")));
    }
}
