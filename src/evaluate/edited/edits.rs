//! Finds what a change does to its benchmarks, and makes the trees in which the sides swap them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::Oid;

use super::{data, inline, manifest};
use crate::evaluate::Program;
use crate::evaluate::variant::Part;
use crate::record::Sides;
use crate::workspace::{Trees, Updates};

/// Files that cargo, rustup, git or we read, and prose. None is a benchmark's data.
const NOT_DATA: &[&str] = &[
    ".gitignore",
    "Cargo.lock",
    "Cargo.toml",
    "README.md",
    "rust-toolchain",
    "rust-toolchain.toml",
    "step.toml",
];

#[derive(Default)]
pub struct Edits {
    /// The bench targets that the change adds, removes or alters.
    pub targets: BTreeSet<String>,
    /// The changed files that belong to benchmarks alone.
    pub files: BTreeSet<PathBuf>,
    /// The changed files of a library whose benchmark modules differ.
    hosts: BTreeSet<PathBuf>,
    changed: Vec<PathBuf>,
}

/// A first guess, before anything is built. It may err only towards yes.
pub fn may_edit_benchmarks(trees: &Trees, sides: Sides<Oid>) -> Result<bool> {
    let speaks_of_benchmarks = |path: &PathBuf| {
        let is_code = is_rust(path) || path.ends_with("Cargo.toml");
        data::is_in_bench_folder(path)
            || (is_code && text(trees, sides.candidate, path).contains("bench"))
    };
    Ok(trees.changed(sides.baseline, sides.candidate)?.iter().any(speaks_of_benchmarks))
}

fn is_rust(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs")
}

/// Empty for a file that is absent, too large or no text.
fn text(trees: &Trees, tree: Oid, path: &Path) -> String {
    let bytes = trees.read(tree, path).ok().flatten();
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default()
}

impl Edits {
    pub fn find(trees: &Trees, sides: Sides<Part>) -> Result<Self> {
        let change = Change { trees, sides };
        // A script that a command names may itself be the code under test.
        if change.programs().all(|program| program.executable.is_none()) {
            return Ok(Self::default());
        }
        let changed = trees.changed(sides.baseline.checkout.tree, sides.candidate.checkout.tree)?;
        let hosts = BTreeSet::from_iter(changed.iter().filter(|it| change.is_host(it)).cloned());
        let mut files = change.benchmark_code(&changed);
        let inputs = change.inputs(&changed);

        let mut targets = change.declared_otherwise();
        let built_from = change.programs().filter(|program| {
            !program.sources.is_disjoint(&files) || !program.sources.is_disjoint(&hosts)
        });
        targets.extend(built_from.map(|program| program.target.clone()));
        targets.extend(change.readers(&inputs));
        files.extend(inputs);
        Ok(Self { targets, files, hosts, changed })
    }

    /// The tree `receiver`, with the benchmarks of `donor`.
    pub fn graft(&self, trees: &Trees, receiver: Oid, donor: Oid) -> Result<Oid> {
        let files = self.files.iter().map(|path| (path.clone(), trees.entry(donor, path)));
        let mut updates = Updates::from_iter(files);
        let grafted = |paths: Vec<&PathBuf>, graft: fn(&str, &str) -> Option<String>| {
            let mut updates = Updates::new();
            for path in paths {
                if let (Some(own), Some(_)) =
                    (trees.entry(receiver, path), trees.entry(donor, path))
                    && !own.is_link()
                    && let Some(new) =
                        graft(&text(trees, receiver, path), &text(trees, donor, path))
                {
                    updates.insert(path.clone(), Some(trees.store(new.as_bytes(), Some(own))?));
                }
            }
            anyhow::Ok(updates)
        };
        let named = |name| self.changed.iter().filter(|path| path.ends_with(name)).collect();
        let manifests = grafted(named("Cargo.toml"), manifest::graft_manifest)?;
        // Any edit to a lock file costs the variant its warm builds.
        if !manifests.is_empty() {
            updates.extend(grafted(named("Cargo.lock"), manifest::graft_lock_file)?);
        }
        updates.extend(manifests);
        updates.extend(grafted(self.hosts.difference(&self.files).collect(), inline::graft)?);
        trees.update(receiver, &updates)
    }
}

struct Change<'a> {
    trees: &'a Trees,
    sides: Sides<Part<'a>>,
}

impl Change<'_> {
    fn both(&self) -> impl Iterator<Item = Part<'_>> {
        [self.sides.baseline, self.sides.candidate].into_iter()
    }

    fn programs(&self) -> impl Iterator<Item = &Program> {
        self.both().flat_map(|side| &side.suite.programs)
    }

    fn texts(&self, path: &Path) -> Sides<String> {
        self.sides.map(|side| text(self.trees, side.checkout.tree, path))
    }

    /// The Rust among `paths`, on both sides.
    fn code<'p>(&self, paths: impl Iterator<Item = &'p PathBuf>) -> String {
        let paths = BTreeSet::from_iter(paths.filter(|path| is_rust(path)));
        let texts = paths.into_iter().map(|path| self.texts(path));
        texts.flat_map(|it| [it.baseline, it.candidate]).collect()
    }

    fn sources(&self, is_inline: bool) -> impl Iterator<Item = &PathBuf> {
        self.programs().filter(move |it| it.is_inline == is_inline).flat_map(|it| &it.sources)
    }

    fn library_sources(&self) -> impl Iterator<Item = &PathBuf> {
        self.both().flat_map(|side| &side.suite.library_sources).chain(self.sources(true))
    }

    fn is_host(&self, path: &Path) -> bool {
        is_rust(path) && self.sources(true).any(|source| source == path) && {
            let texts = self.texts(path);
            inline::graft(&texts.baseline, &texts.candidate).is_some()
        }
    }

    /// The `changed` files that are compiled into benchmarks, and into nothing else.
    fn benchmark_code(&self, changed: &[PathBuf]) -> BTreeSet<PathBuf> {
        let library = BTreeSet::from_iter(self.library_sources());
        let benchmarks = BTreeSet::from_iter(self.sources(false));
        let projects = self.both().filter_map(|side| side.checkout.project.as_deref());
        let source_folders = Vec::from_iter(projects.flat_map(|project| project.source_paths()));
        let is_own = |path: &&PathBuf| {
            if library.contains(path) {
                return self.is_bench_module(path);
            }
            if data::is_in_bench_folder(path) {
                return is_rust(path) || benchmarks.contains(path);
            }
            // A benchmark may reach a private module of the product with `#[path]`.
            benchmarks.contains(path) && !source_folders.iter().any(|it| path.starts_with(it))
        };
        changed.iter().filter(is_own).cloned().collect()
    }

    /// Whether `path` is a library's module with benchmarks, that only its tests compile.
    fn is_bench_module(&self, path: &Path) -> bool {
        let module = if path.ends_with("mod.rs") {
            path.with_file_name("")
        } else {
            path.with_extension("")
        };
        let (Some(name), Some(folder)) = (module.file_name(), module.parent()) else {
            return false;
        };
        let parents = [folder.join("lib.rs"), folder.join("mod.rs"), folder.with_extension("rs")];
        let mut having = self
            .both()
            .map(|side| side.checkout.tree)
            .filter(|tree| self.trees.entry(*tree, path).is_some());
        having.all(|tree| {
            let declares = |parent: &PathBuf| {
                inline::declares_test_module(
                    &text(self.trees, tree, parent),
                    &name.to_string_lossy(),
                )
            };
            text(self.trees, tree, path).contains("#[bench]") && parents.iter().any(declares)
        })
    }

    /// The `changed` files that benchmarks open while they run.
    fn inputs(&self, changed: &[PathBuf]) -> Vec<PathBuf> {
        let compiled = BTreeSet::from_iter(self.library_sources().chain(self.sources(false)));
        let may_be_data = |path: &&PathBuf| {
            let is_setting = NOT_DATA.iter().any(|name| path.ends_with(name))
                || path.iter().any(|part| part == ".cargo");
            !is_setting && !is_rust(path) && !compiled.contains(path)
        };
        let files = Vec::from_iter(changed.iter().filter(may_be_data));
        if files.is_empty() {
            return Vec::new();
        }
        let (benchmarks, library) =
            (self.code(self.sources(false)), self.code(self.library_sources()));
        files
            .into_iter()
            .filter(|path| data::is_input(path, &benchmarks, &library))
            .cloned()
            .collect()
    }

    /// The targets that name one of `inputs`. Any target may read one that none names.
    fn readers(&self, inputs: &[PathBuf]) -> Vec<String> {
        if inputs.is_empty() {
            return Vec::new();
        }
        let code =
            Vec::from_iter(self.programs().map(|it| (&it.target, self.code(it.sources.iter()))));
        let is_unnamed = |path: &PathBuf| !code.iter().any(|(_, code)| data::names(code, path));
        let has_unnamed = inputs.iter().any(is_unnamed);
        let reading = code
            .iter()
            .filter(|(_, code)| has_unnamed || inputs.iter().any(|it| data::names(code, it)));
        reading.map(|(target, _)| target.to_string()).collect()
    }

    /// The targets that one side lacks, or that the manifests describe otherwise.
    fn declared_otherwise(&self) -> BTreeSet<String> {
        let Sides { baseline: Some(old), candidate: Some(new) } =
            self.sides.map(|side| side.checkout.project.as_deref())
        else {
            return BTreeSet::new();
        };
        let is_altered = |program: &&Program| {
            let mut declared = new.bench_targets.iter().filter(|it| it.label == program.target);
            self.both().any(|side| side.suite.program(&program.target).is_none())
                || declared.any(|it| manifest::alters_benchmarks(old, new, &it.package))
        };
        self.programs().filter(is_altered).map(|program| program.target.clone()).collect()
    }
}
