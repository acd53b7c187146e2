//! Damage to the cache between two runs changes no verdict. Nothing here knows its layout.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::simulated::{library, suite};

/// The regular files under `cache`, in a fixed order.
fn files(cache: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(cache).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}

/// Leaves the first half of a file, with its mode and time, as a power cut might.
fn truncate(path: &Path) {
    let (bytes, metadata) = (fs::read(path).unwrap(), path.metadata().unwrap());
    // The file is made anew, because it may be a hard link to one outside the cache.
    delete(path);
    fs::write(path, &bytes[..bytes.len() / 2]).unwrap();
    File::open(path).unwrap().set_modified(metadata.modified().unwrap()).unwrap();
    fs::set_permissions(path, metadata.permissions()).unwrap();
}

fn delete(path: &Path) {
    fs::remove_file(path).unwrap();
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|each| own == *each))
}

fn is_program(path: &Path) -> bool {
    path.metadata().unwrap().permissions().mode() & 0o100 != 0
}

/// Warms the cache with a loss. Then, for each of `harms`, expects the verdict on a gain or a loss
/// in turn, so that no executable of the run before can give the right one.
fn survives(harms: &[&dyn Fn(&Path)]) {
    let project = suite(1, 0.0);
    let job = project.read("step.toml").replace("['true']", "['cargo', 'test', '--tests']");
    let test = "#[test]\nfn costs() { assert!(demo::COSTS[0] > 0) }\n";
    project.write("step.toml", job).write("tests/costs.rs", test).commit();
    let changes = [(11_000, 100, "regressed"), (9_000, 0, "improved")];
    let judge = |round: usize| {
        let (cost, code, verdict) = changes[round % 2];
        project.write("src/lib.rs", library(&[cost]));
        project.run(&["check"]).exits(code).has_verdict(verdict);
    };
    judge(0);
    for (index, harm) in harms.iter().enumerate() {
        harm(&project.home.path().join("cache"));
        judge(index + 1);
    }
}

/// Applies `harm` to the files that `is_chosen` picks, of which there must be some.
fn damage(cache: &Path, harm: fn(&Path), mut is_chosen: impl FnMut(&Path) -> bool) {
    let chosen: Vec<_> = files(cache).into_iter().filter(|path| is_chosen(path)).collect();
    assert!(!chosen.is_empty(), "the cache has no such file");
    for path in chosen {
        harm(&path);
    }
}

fn damage_a_third(cache: &Path, harm: fn(&Path), seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    damage(cache, harm, |_| random.u8(..3) == 0);
}

#[test]
fn truncated_libraries_are_built_again() {
    survives(&[&|cache| damage(cache, truncate, |path| has_extension(path, &["rlib", "rmeta"]))]);
}

#[test]
fn truncated_programs_are_built_again() {
    survives(&[&|cache| damage(cache, truncate, is_program)]);
}

#[test]
fn truncated_sources_and_manifests_are_copied_again() {
    survives(&[&|cache| damage(cache, truncate, |path| has_extension(path, &["rs", "toml"]))]);
}

#[test]
fn a_cache_in_which_every_file_is_truncated_is_made_again() {
    survives(&[&|cache| damage(cache, truncate, |_| true)]);
}

#[test]
fn deleted_libraries_are_built_again_and_so_is_a_deleted_cache() {
    survives(&[
        &|cache| damage(cache, delete, |path| has_extension(path, &["rlib", "rmeta"])),
        &|cache| fs::remove_dir_all(cache).unwrap(),
    ]);
}

#[test]
fn files_that_are_deleted_or_truncated_at_random_are_made_again() {
    survives(&[
        &|cache| damage_a_third(cache, delete, 1),
        &|cache| damage_a_third(cache, truncate, 2),
        &|cache| damage_a_third(cache, delete, 3),
    ]);
}
