//! Finds each side's toolchain, for a change that edits `rust-toolchain.toml`.
//!
//! rustup is never run beside the change's file, since `path` there can name any program. We read
//! the file, and ask rustup for an installed toolchain by its name.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use git2::Oid;

use super::Toolchain;
use super::dep_info::normalize;
use crate::process::anonymous_command;
use crate::record::Sides;
use crate::workspace::Trees;

/// In the order in which rustup prefers them.
const FILE_NAMES: [&str; 2] = ["rust-toolchain", "rust-toolchain.toml"];
const MAX_LINKS: usize = 8;

/// What a tree asks of rustup.
#[derive(Debug, PartialEq)]
enum Choice {
    /// Whatever applies outside the project.
    Default,
    Channel(String),
    Path(String),
}

/// `None` if both trees choose alike in `folder`. `root` is the user's project.
pub fn toolchains_of_sides(
    trees: &Trees,
    sides: Sides<Oid>,
    root: &Path,
    folder: &Path,
) -> Result<Option<Sides<Toolchain>>> {
    let files = sides.map(|tree| nearest_file(trees, tree, folder));
    let files = Sides::new(files.baseline?, files.candidate?);
    if files.baseline == files.candidate {
        return Ok(None);
    }
    let read = |file: Option<String>| file.map_or(Ok(Choice::Default), |text| parse(&text));
    let old = read(files.baseline).context("cannot read the base's toolchain file")?;
    let new = read(files.candidate).context("cannot read the change's toolchain file")?;
    if old == new {
        return Ok(None);
    }
    if let Choice::Path(path) = &new {
        bail!(
            "the change picks the toolchain at {path:?}, whose programs would run outside the sandbox; \
             if you trust it, name it with `rustup toolchain link`, and set `channel` to that name"
        );
    }
    let outside = root.parent().unwrap_or(root);
    Ok(Some(Sides::new(
        installed(&old, outside).context("the base's toolchain is missing")?,
        installed(&new, outside).context("the change's toolchain is missing")?,
    )))
}

fn nearest_file(trees: &Trees, tree: Oid, folder: &Path) -> Result<Option<String>> {
    let mut paths = folder.ancestors().flat_map(|above| FILE_NAMES.map(|name| above.join(name)));
    let Some(mut path) = paths.find(|path| trees.entry(tree, path).is_some()) else {
        return Ok(None);
    };
    for _ in 0..MAX_LINKS {
        let Some(bytes) = trees.read(tree, &path)? else { break };
        let text = String::from_utf8_lossy(&bytes).into_owned();
        if !trees.entry(tree, &path).is_some_and(|entry| entry.is_link()) {
            return Ok(Some(text));
        }
        path = normalize(&path.with_file_name(text));
    }
    // It leads out of the tree, so it is known only by where it leads.
    Ok(Some(path.display().to_string()))
}

fn parse(text: &str) -> Result<Choice> {
    let text = text.trim();
    // The older format is a bare name.
    if text.lines().count() == 1 && !text.contains(['=', '[']) {
        return Ok(named(text));
    }
    let file: toml::Table = toml::from_str(text)?;
    let setting = |key| file.get("toolchain")?.get(key)?.as_str();
    Ok(match (setting("path"), setting("channel")) {
        (Some(path), _) => Choice::Path(path.to_owned()),
        (None, Some(channel)) => named(channel),
        (None, None) => Choice::Default,
    })
}

/// rustup takes a path wherever it takes a name.
fn named(name: &str) -> Choice {
    let is_name = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|each| each.is_ascii_alphanumeric() || "-_.+".contains(each));
    if is_name { Choice::Channel(name.to_owned()) } else { Choice::Path(name.to_owned()) }
}

fn installed(choice: &Choice, outside: &Path) -> Result<Toolchain> {
    let mut rustup = anonymous_command("rustup");
    rustup.args(["which", "rustc"]).current_dir(outside).env("RUSTUP_AUTO_INSTALL", "0");
    // Under `cargo step-engineer`, this names the toolchain of the files on disk.
    rustup.env_remove("RUSTUP_TOOLCHAIN");
    if let Choice::Channel(name) | Choice::Path(name) = choice {
        rustup.arg(format!("--toolchain={name}"));
    }
    let output =
        rustup.output().context("could not run `rustup`; install it, and put it on PATH")?;
    ensure!(
        output.status.success(),
        "install it with `rustup toolchain install`, and run again\n{}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    let rustc = PathBuf::from(String::from_utf8_lossy(&output.stdout).trim());
    Toolchain::of_compiler(&rustc, outside)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_name_is_a_channel() {
        let channel = |name: &str| Choice::Channel(name.to_owned());
        let path = |name: &str| Choice::Path(name.to_owned());
        for (text, choice) in [
            ("nightly-2024-05-01\n", channel("nightly-2024-05-01")),
            ("[toolchain]\nchannel = '1.80'\ncomponents = ['clippy']", channel("1.80")),
            ("toolchain.channel = 'beta'", channel("beta")),
            ("[toolchain]\nprofile = 'minimal'", Choice::Default),
            ("[toolchain]\npath = '/x'", path("/x")),
            ("[toolchain]\nchannel = 'a/../../x'", path("a/../../x")),
            ("[toolchain]\nchannel = '..'", path("..")),
            ("/x\n", path("/x")),
        ] {
            assert_eq!(parse(text).unwrap(), choice, "{text}");
        }
    }
}
