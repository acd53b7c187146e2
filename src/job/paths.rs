//! A proposer's paths start from the job's folder, and a tree's from the source's root.

use std::path::{Component, Path, PathBuf};

/// `path` of the tree, as a proposer spells it. A workspace's manifest may lie above the job's folder.
pub fn from_job(job_folder: &Path, path: &Path) -> String {
    let climbed = job_folder.ancestors().enumerate().find_map(|(steps, folder)| {
        Some("../".repeat(steps) + &path.strip_prefix(folder).ok()?.to_string_lossy())
    });
    climbed.unwrap_or_default()
}

/// The inverse of [`from_job`].
pub fn in_tree(job_folder: &Path, path: &str) -> PathBuf {
    let mut full = job_folder.to_owned();
    for part in Path::new(path).components() {
        match part {
            Component::ParentDir => drop(full.pop()),
            part => full.push(part),
        }
    }
    full
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_convert_both_ways() {
        for (folder, full, own) in [
            ("", "src/lib.rs", "src/lib.rs"),
            ("crates/a", "crates/a/src/lib.rs", "src/lib.rs"),
            ("crates/a", "crates/ab/lib.rs", "../ab/lib.rs"),
            ("crates/a", "Cargo.toml", "../../Cargo.toml"),
        ] {
            assert_eq!(from_job(Path::new(folder), Path::new(full)), own);
            assert_eq!(in_tree(Path::new(folder), own), Path::new(full));
        }
    }
}
