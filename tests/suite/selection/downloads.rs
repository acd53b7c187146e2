//! Dependencies that arrive late, damaged or not at all, in a cargo home of the test's own.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use flate2::write::GzEncoder;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::simulated::{library, suite};
use crate::support::{Outcome, Project, commit};

const HELPER: [(&str, &str); 2] = [
    ("Cargo.toml", "[package]\nname = 'helper'\nversion = '1.0.0'\n"),
    ("src/lib.rs", "pub const ANSWER: u8 = 42;\n"),
];

fn archive() -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Default::default()));
    for (path, text) in HELPER {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, format!("helper-1.0.0/{path}"), text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

/// A project that knows a registry on loopback with `helper` in it, and the number of requests
/// that the registry has yet to turn away.
fn project_with_registry() -> (Project, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let settings = json!({ "dl": format!("{address}/download") });
    let checksum = hex::encode(Sha256::digest(archive()));
    let entry =
        json!({ "name": "helper", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum });
    let refusals = Arc::new(AtomicUsize::new(0));
    let left = refusals.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let refuses = left.try_update(Ordering::SeqCst, Ordering::SeqCst, |n| n.checked_sub(1));
            let (status, body) = match head.first().and_then(|line| line.split(' ').nth(1)) {
                _ if refuses.is_ok() => (429, Vec::new()),
                Some("/config.json") => (200, settings.to_string().into()),
                Some("/he/lp/helper") => (200, entry.to_string().into()),
                Some("/download/helper/1.0.0/download") => (200, archive()),
                _ => (404, Vec::new()),
            };
            let head = format!(
                "HTTP/1.1 {status} Scripted\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                body.len()
            );
            // Cargo may have left already, which is no fault of the test.
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    let project = suite(1, 0.0);
    let settings = format!("net.retry = 0\nregistries.own.index = 'sparse+{address}/'\n");
    project.write(".cargo/config.toml", settings).commit();
    (project, refusals)
}

const FROM_REGISTRY: &str = "helper = { version = '1', registry = 'own' }";

/// Makes a faster change that needs `dependency`.
fn depend_on(project: &Project, dependency: &str) {
    let manifest = project.git(&["show", "HEAD:Cargo.toml"]);
    project.write("Cargo.toml", format!("{manifest}\n[dependencies]\n{dependency}\n"));
    project.write("src/lib.rs", library(&[9_000]) + "pub use helper::ANSWER;\n");
}

fn cargo_home(project: &Project) -> PathBuf {
    project.home.path().join("cargo-home")
}

fn check(project: &Project) -> Outcome {
    project.finish(project.command(&["check"]).env("CARGO_HOME", cargo_home(project)))
}

fn downloaded(project: &Project, ending: &str) -> PathBuf {
    let files = walkdir::WalkDir::new(cargo_home(project)).into_iter().flatten();
    files.map(walkdir::DirEntry::into_path).find(|path| path.ends_with(ending)).unwrap()
}

fn clean(project: &Project) {
    assert!(project.command(&["clean"]).output().unwrap().status.success());
}

#[test]
fn a_registry_is_asked_again_and_then_done_without() {
    let (project, refusals) = project_with_registry();
    depend_on(&project, FROM_REGISTRY);
    refusals.store(1, Ordering::SeqCst);
    check(&project).exits(0).has_verdict("improved").says("Retrying");
    refusals.store(usize::MAX, Ordering::SeqCst);
    check(&project).exits(0).has_verdict("improved").says("downloaded already");
}

#[test]
fn a_dependency_that_does_not_exist_is_the_changes_fault() {
    let (project, _) = project_with_registry();
    commit(&git_helper(&project));
    let url = format!("file://{}", git_helper(&project).display());
    for dependency in [
        "absent = { version = '1', registry = 'own' }",
        "helper = { version = '2', registry = 'own' }",
        &format!("helper = {{ git = '{url}', branch = 'absent' }}"),
        &format!("helper = {{ git = '{url}', rev = 'abcdef12' }}"),
    ] {
        depend_on(&project, dependency);
        check(&project).exits(100).has_verdict("rejected");
    }
}

#[test]
fn a_git_server_that_hangs_up_is_nobodys_fault() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (project, _) = project_with_registry();
    depend_on(&project, &format!("helper.git = 'https://{}/x'", listener.local_addr().unwrap()));
    std::thread::spawn(move || listener.incoming().for_each(drop));
    check(&project).exits(101).says("could not download");
}

#[test]
fn a_damaged_crate_is_exit_101_and_the_cure_works() {
    let (project, _) = project_with_registry();
    depend_on(&project, FROM_REGISTRY);
    check(&project).exits(0);
    clean(&project);
    let folder = downloaded(&project, "helper-1.0.0");
    // An empty library compiles, so the error is in the project's own code.
    fs::write(folder.join("src/lib.rs"), "").unwrap();
    check(&project).exits(101).says(&format!("remove {}", folder.display()));
    assert_eq!(fs::read(folder.join("src/lib.rs")).unwrap(), b"");
    fs::remove_dir_all(&folder).unwrap();
    check(&project).exits(0).has_verdict("improved");

    fs::remove_file(folder.join("Cargo.toml")).unwrap();
    check(&project).exits(101).says("registry/cache");
    fs::remove_dir_all(folder).unwrap();
    fs::write(downloaded(&project, "helper-1.0.0.crate"), &archive()[..40]).unwrap();
    check(&project).exits(101).says("registry/cache");
}

fn git_helper(project: &Project) -> PathBuf {
    for (path, text) in HELPER {
        project.write(&format!("../helper/{path}"), text);
    }
    project.root.with_file_name("helper")
}

#[test]
fn a_damaged_git_checkout_is_exit_101() {
    let (project, _) = project_with_registry();
    let helper = git_helper(&project);
    commit(&helper);
    depend_on(&project, &format!("helper.git = 'file://{}'", helper.display()));
    check(&project).exits(0);
    clean(&project);
    fs::write(downloaded(&project, "src/lib.rs"), "pub const").unwrap();
    check(&project).exits(101).says("is damaged; remove");
}
