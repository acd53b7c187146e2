//! What a benchmark may depend on beside its executable: its variables, the files of the tree, and
//! the files that the build left.
//!
//! Most changes alter some such file that no benchmark uses, like the package's own binary. So a
//! file counts if a short run opens it, or if the executable names it and so may open it rarely.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use anyhow::{Context, Result, ensure};

use super::open_watch::OpenWatch;
use super::{built_files, probe};
use crate::checkout::Checkout;
use crate::evaluate::Program;
use crate::record::{Side, Sides};

/// Surroundings that are the same on both sides, as far as can be told before the programs run.
pub struct Surroundings {
    watch: OpenWatch,
}

impl Surroundings {
    /// The error says how they may differ. `changed` are the files that differ between the trees.
    pub fn watch(
        programs: Sides<&Program>,
        checkouts: Sides<&Checkout>,
        positions: &[Sides<usize>],
        changed: &[PathBuf],
    ) -> Result<Self> {
        let executable =
            programs.candidate.executable.as_ref().context("cargo did not build it")?;
        let settings = Sides::of(|side| settings(programs.on(side), checkouts.on(side)));
        ensure!(settings.baseline == settings.candidate, "its variables or its toolchain differ");

        let roots = checkouts.map(Checkout::root);
        for path in changed {
            let is_link = |root: &Path| root.join(path).is_symlink();
            // Following a link leaves no trace on it.
            ensure!(!is_link(roots.baseline) && !is_link(roots.candidate), "a link changed");
        }
        let targets = checkouts.map(Checkout::target_folder);
        let targets = targets.as_ref().map(PathBuf::as_path);
        let built = built_files::differing(targets)?;

        // The sides have not always run the same commands, so one may have built more.
        let rebuilt = built.iter().filter(|path| is_on_both(targets, path));
        let names = changed.iter().filter_map(|path| data_name(path));
        let names = AhoCorasick::new(names.chain(rebuilt.flat_map(|path| built_names(path))))?;
        ensure!(!names.is_match(executable.bytes()), "it names a file that changed");

        let mut folders = BTreeSet::new();
        folders.extend(changed.iter().flat_map(|path| folders_that_list(roots, path)));
        folders.extend(built.iter().flat_map(|path| folders_that_list(targets, path)));
        let folders = Vec::from_iter(folders.into_iter().filter(|folder| folder.exists()));
        for side in Side::BOTH {
            let positions = Vec::from_iter(positions.iter().map(|position| *position.on(side)));
            let lists = may_list(programs.on(side), checkouts.on(side), &positions, &folders)?;
            ensure!(!lists, "it may list a folder that gained or lost a file");
        }
        let files = built.iter().flat_map(|path| on_each_side(targets, path));
        Ok(Self { watch: OpenWatch::start(&Vec::from_iter(files.filter(|file| file.exists()))) })
    }

    /// Whether a run has used a built file that differs.
    pub fn have_differed(&mut self) -> bool {
        self.watch.may_have_seen_a_use()
    }
}

/// This takes a run of its own, since the cleaning between other runs lists every folder.
fn may_list(
    program: &Program,
    checkout: &Checkout,
    positions: &[usize],
    folders: &[PathBuf],
) -> Result<bool> {
    if folders.is_empty() {
        return Ok(false);
    }
    if !program.harness.is_paced() || !positions.is_sorted() {
        return Ok(true);
    }
    let step = probe::one_pass(program, positions);
    checkout.between_cleanings(&step, || {
        let mut watch = OpenWatch::start(folders);
        Ok(!checkout.run(&step)?.succeeded() || watch.may_have_seen_a_use())
    })
}

/// How `program` is started, apart from the side that it is on.
fn settings(program: &Program, checkout: &Checkout) -> String {
    let (step, environment) = (&program.step, &checkout.environment);
    let version = environment.toolchain.as_ref().map(|toolchain| &toolchain.version);
    let all = (&step.argv, &step.folder, &step.env, &environment.policy.env, version);
    format!("{all:?}").replace(checkout.own_path_part(), "/")
}

fn on_each_side(roots: Sides<&Path>, path: &Path) -> [PathBuf; 2] {
    Side::BOTH.map(|side| roots.on(side).join(path))
}

fn is_on_both(roots: Sides<&Path>, path: &Path) -> bool {
    on_each_side(roots, path).iter().all(|path| path.exists())
}

/// The folders whose listings differ because one side lacks `path`.
fn folders_that_list(roots: Sides<&Path>, path: &Path) -> Vec<PathBuf> {
    let one_sided = path.ancestors().take_while(|path| !is_on_both(roots, path));
    one_sided.filter_map(Path::parent).flat_map(|folder| on_each_side(roots, folder)).collect()
}

/// A source file has none, since every panic names one.
fn data_name(path: &Path) -> Option<Vec<u8>> {
    if path.extension() == Some(OsStr::new("rs")) {
        return None;
    }
    Some(path.file_name()?.as_bytes().to_vec())
}

/// The texts by which code may find a built file.
fn built_names(path: &Path) -> Vec<Vec<u8>> {
    if path.extension().is_some() {
        return Vec::from_iter(data_name(path));
    }
    // A program's bare name is often its crate's, which is in every symbol.
    let [name, folder] = [Some(path), path.parent()]
        .map(|path| path.and_then(Path::file_name).unwrap_or_default().as_bytes());
    vec![[b"CARGO_BIN_EXE_", name].concat(), [folder, b"/", name].concat()]
}
