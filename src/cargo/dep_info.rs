//! rustc's `.d` files, which name the sources of an output.

use std::path::{Component, Path, PathBuf};

use cargo_metadata::Artifact;
use fs_err as fs;

pub struct DepInfo {
    pub path: PathBuf,
    /// Absolute, or relative to the workspace's root.
    sources: Vec<String>,
}

impl DepInfo {
    /// Cargo reports some outputs only under a second name, in a folder for users. The original is
    /// then the file of the same size and time.
    pub fn of(artifact: &Artifact, package: &str) -> Option<Self> {
        let outputs = || artifact.filenames.iter().map(|file| file.as_std_path());
        outputs().find_map(Self::beside).or_else(|| {
            outputs()
                .flat_map(|output| originals(output, package))
                .find_map(|file| Self::beside(&file))
        })
    }

    fn beside(output: &Path) -> Option<Self> {
        let stem = output.file_stem()?.to_str()?;
        let stem = if output.extension().is_some() { stem.strip_prefix("lib")? } else { stem };
        let path = output.with_file_name(format!("{stem}.d"));
        let sources = read(&fs::read_to_string(&path).ok()?);
        (!sources.is_empty()).then_some(Self { path, sources })
    }

    /// A run may build in several workspaces. The first source is `crate_root`, which tells in which.
    pub fn sources(&self, crate_root: &Path) -> impl Iterator<Item = PathBuf> {
        let is_start = |folder: &&Path| {
            self.sources.iter().take(1).any(|first| folder.join(first) == crate_root)
        };
        let start = crate_root.ancestors().skip(1).find(is_start).unwrap_or(crate_root);
        self.sources.iter().map(move |source| normalize(&start.join(source)))
    }
}

fn originals(output: &Path, package: &str) -> impl Iterator<Item = PathBuf> {
    let look =
        |path: &Path| fs::metadata(path).and_then(|file| Ok((file.len(), file.modified()?))).ok();
    let folder = output.parent().unwrap_or(output);
    // From cargo 1.100, each unit has a folder of its own. An example lies one folder deeper than a binary.
    let packages =
        folder.ancestors().take(2).map(move |profile| profile.join("build").join(package));
    let units =
        packages.flat_map(fs::read_dir).flatten().flatten().map(|unit| unit.path().join("out"));
    let folders = units.chain([folder.to_owned(), folder.join("deps")]);
    let name = output.file_stem().unwrap_or_default().to_string_lossy().replace('-', "_");
    folders
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
        .filter(move |entry| entry.file_name().to_string_lossy().starts_with(&name))
        .map(|entry| entry.path())
        .filter(move |path| look(path) == look(output))
}

/// rustc gives each file a rule of its own, with nothing after the colon. Cargo's `.d` files have none.
fn read(text: &str) -> Vec<String> {
    let rules = text.lines().filter(|line| !line.starts_with('#'));
    rules.filter_map(|line| line.strip_suffix(':')).map(|path| path.replace("\\ ", " ")).collect()
}

pub(super) fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(part);
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dep_info_gives_each_source_once() {
        let text = "out/b.d: benches/b.rs benches/../a\\ b.txt\n\nbenches/b.rs:\nbenches/../a\\ b.txt:\n\n# env-dep:X=y:\n";
        let dep_info = DepInfo { path: PathBuf::new(), sources: read(text) };
        let sources: Vec<_> = dep_info.sources(Path::new("/w/benches/b.rs")).collect();
        assert_eq!(sources, [Path::new("/w/benches/b.rs"), Path::new("/w/a b.txt")]);
    }
}
