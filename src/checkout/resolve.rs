//! Asks cargo for a tree's packages, and has it download their dependencies.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use fs_err as fs;
use regex::Regex;

use super::{Checkout, Setup};
use crate::cargo::Project;
use crate::failure::{Failure, Fault};
use crate::files::remove_all;
use crate::process::{self, Ending, Finished, Limits};

const FETCH_TIMEOUT: Duration = Duration::from_secs(1800);
/// Cargo has tried again by itself, as often as `net.retry` says, unless it took the error for final.
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// Cargo's words for an index, a crate or a git repository that it could not get.
const DOWNLOAD_FAILURES: &[&str] = &[
    "download of ",
    "failed to download",
    "failed to get successful HTTP response",
    "failed to query replaced source",
    "failed to verify the checksum",
    "failed to update",
    "failed to fetch",
    "failed to clone into",
    "--offline",
    "offline mode",
];
/// Cargo's words for a path dependency that is not there, before 1.100 and since.
const ABSENT_PATHS: &[&str] = &["No such file or directory", "no matching package named"];
/// Git's words for a revision that a repository, which did answer, does not have.
const ABSENT_REVISIONS: &[&str] = &["couldn't find remote ref", "not our ref"];

/// Resolves and downloads the dependencies of `checkout`. This needs the network, so it is the one
/// cargo command outside the sandbox. It runs no project code, and takes cargo's settings from the
/// baseline's copy in `trusted_folder`.
pub fn resolve(
    setup: &Setup,
    checkout: &Checkout,
    trusted_folder: &Path,
) -> Result<Project, Fault> {
    remove_escaping_lock_files(checkout)?;
    let ask = |offline| metadata(setup, checkout, trusted_folder, offline);
    let mut finished = ask(setup.offline)?;
    if !finished.succeeded() && ABSENT_PATHS.iter().any(|sign| finished.stderr.contains(sign)) {
        checkout.dir.mirror.link_neighbours()?;
        finished = ask(setup.offline)?;
    }
    if !setup.offline && could_not_download(&finished) {
        setup.events.status("Retrying", "the download of the dependencies");
        std::thread::sleep(RETRY_DELAY);
        finished = ask(false)?;
    }
    if !setup.offline && could_not_download(&finished) {
        let offline = ask(true)?;
        if offline.succeeded() {
            setup.events.status("Using", "the dependencies that are downloaded already");
            finished = offline;
        }
    }
    if !finished.succeeded() {
        checkout.dir.soundness.require()?;
        return Err(blame(checkout, trusted_folder, finished));
    }
    let metadata =
        serde_json::from_str(&finished.stdout).context("could not read `cargo metadata`")?;
    let project = Project::new(metadata, checkout.root(), setup.scope)?;
    let original = &setup.source.root;
    let mut outside = project.outside_folders.iter();
    if let Some(live) = outside.find(|it| it.starts_with(original) || original.starts_with(it)) {
        return Err(Fault::Tool(Failure::usage(format!(
            "a dependency reaches {} by an absolute path or a link, so both sides would build the same files; name it by a relative path",
            live.display()
        ))));
    }
    Ok(project)
}

/// Cargo writes the lock file from outside the sandbox, and must not be led out of the copy.
fn remove_escaping_lock_files(checkout: &Checkout) -> Result<()> {
    let (root, job_folder) = (checkout.root(), checkout.job_folder());
    for folder in job_folder.ancestors().take_while(|folder| folder.starts_with(root)) {
        let lock = folder.join("Cargo.lock");
        if lock.is_symlink() && !lock.canonicalize().is_ok_and(|real| real.starts_with(root)) {
            remove_all(&lock)?;
        }
    }
    Ok(())
}

fn blame(checkout: &Checkout, trusted_folder: &Path, finished: Finished) -> Fault {
    let is_in_copy = |path: &str| {
        trusted_folder.join(path).canonicalize().is_ok_and(|file| file.starts_with(checkout.root()))
    };
    let stderr = without_quotes(&finished.stderr, is_in_copy);
    let is_download =
        could_not_download(&finished) || matches!(finished.ending, Ending::TimedOut(_));
    let is_damage = ["failed to unpack", "in path source", "/registry/src/", "/git/checkouts/"]
        .iter()
        .any(|sign| error_in(&stderr).contains(sign));
    let account = checkout.explain(&Finished { stderr, ..finished }.account());
    if is_damage {
        Fault::Tool(anyhow!(
            "cargo cannot read a dependency that it downloaded; if its copy is damaged, remove it from `registry/cache` and `registry/src`, or from `git/checkouts`, in cargo's home, and run again\n{account}"
        ))
    } else if is_download {
        Fault::Tool(anyhow!(
            "could not download the dependencies; run again when their source answers, or run `cargo fetch` with a network\n{account}"
        ))
    } else {
        Fault::Project(account)
    }
}

fn could_not_download(finished: &Finished) -> bool {
    !finished.succeeded()
        && DOWNLOAD_FAILURES.iter().any(|sign| error_in(&finished.stderr).contains(sign))
        && !ABSENT_REVISIONS.iter().any(|sign| finished.stderr.contains(sign))
}

/// Warnings come first, and may tell of a request that cargo then repeated with success.
fn error_in(stderr: &str) -> &str {
    &stderr[stderr.find("\nerror: ").unwrap_or(0)..]
}

/// Cargo quotes the line of a manifest that it cannot read, and a link can make any file a manifest.
fn without_quotes(complaint: &str, may_quote: impl Fn(&str) -> bool) -> String {
    let place = Regex::new(r"^\s*--> (.+):\d+:\d+$").expect("a valid pattern");
    let quote = Regex::new(r"^[\s\d]*\|").expect("a valid pattern");
    let mut is_allowed = false;
    let kept = complaint.lines().filter(|line| {
        if let Some(found) = place.captures(line) {
            is_allowed = may_quote(&found[1]);
        }
        let is_quote = quote.is_match(line);
        // A permission ends with its quote.
        is_allowed &= is_quote || place.is_match(line);
        is_allowed || !is_quote
    });
    kept.collect::<Vec<_>>().join("\n")
}

fn metadata(
    setup: &Setup,
    checkout: &Checkout,
    trusted_folder: &Path,
    offline: bool,
) -> Result<Finished> {
    let environment = &checkout.environment;
    let toolchain = environment.rust()?;
    let mut command = process::trusted_command(&toolchain.cargo);
    // All features, so that a check may turn on any of them without the network.
    command.args([
        "metadata",
        "--format-version=1",
        "--all-features",
        "--color=never",
        "--filter-platform",
        toolchain.host(),
    ]);
    command.args(environment.target.iter().flat_map(|target| ["--filter-platform", target]));
    if offline {
        command.arg("--offline");
    }
    command.arg("--manifest-path").arg(checkout.job_folder().join("Cargo.toml"));
    command.current_dir(trusted_folder).env("RUSTC", &toolchain.rustc);
    // A project's wrapper must not run here. An empty one would do, but cargo then remembers nothing.
    command.env("RUSTC_WRAPPER", "/usr/bin/env").env("RUSTC_WORKSPACE_WRAPPER", "/usr/bin/env");
    // Cargo remembers here what it asked rustc. It must not trust a folder that builds can write.
    let memory = environment.tools.join("metadata");
    fs::create_dir_all(&memory)?;
    command.env("CARGO_TARGET_DIR", &memory).env("CARGO_BUILD_BUILD_DIR", &memory);
    process::run(command, &Limits::timeout(FETCH_TIMEOUT), setup.cancel, &|_| {})
}
