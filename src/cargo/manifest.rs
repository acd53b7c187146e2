//! A first look at a manifest that cargo has not been asked about.
//!
//! Asking cargo downloads the package's dependencies, and a repository may hold hundreds of
//! manifests. So cargo is asked only about those that look like a crate of benchmarks.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::bench_functions::BenchFunctions;
use super::dep_info::normalize;

const DEPENDENCY_TABLES: [&str; 3] = ["dependencies", "dev-dependencies", "dev_dependencies"];

/// Whether the package in `folder` has benchmarks, and depends on a folder that `is_wanted`.
pub fn looks_like_bench_crate(folder: &Path, is_wanted: impl Fn(&Path) -> bool) -> bool {
    let manifest = read(folder);
    if !manifest.contains_key("package") {
        return false;
    }
    let library = manifest.get("lib").and_then(|lib| lib.get("path")?.as_str());
    let has_bench_functions =
        |root: &&str| !BenchFunctions::of(&folder.join(root)).conditions.is_empty();
    path_dependencies(folder, &manifest).iter().any(|path| is_wanted(path))
        && (manifest.contains_key("bench")
            || folder.join("benches").is_dir()
            || [library.unwrap_or("src/lib.rs"), "src/main.rs"].iter().any(has_bench_functions))
}

/// A manifest that does not parse is no package that we could use.
fn read(folder: &Path) -> Table {
    let path = folder.join("Cargo.toml");
    let text = if path.is_file() { fs_err::read_to_string(path).ok() } else { None };
    text.and_then(|text| text.parse().ok()).unwrap_or_default()
}

fn path_dependencies(folder: &Path, manifest: &Table) -> Vec<PathBuf> {
    let within = |key| {
        let tables =
            manifest.get(key).and_then(Value::as_table).into_iter().flat_map(Table::values);
        tables.filter_map(Value::as_table)
    };
    let lists = within("target").chain([manifest]).flat_map(|section| {
        DEPENDENCY_TABLES.iter().filter_map(|name| section.get(*name)?.as_table())
    });
    let path_of = |base: &Path, entry: &Value| Some(base.join(entry.get("path")?.as_str()?));
    let inherited = |name: &str| {
        folder.ancestors().find_map(|above| {
            path_of(above, read(above).get("workspace")?.get("dependencies")?.get(name)?)
        })
    };
    let paths = lists.chain(within("patch")).flatten().filter_map(|(name, entry)| {
        if entry.get("workspace").is_some() { inherited(name) } else { path_of(folder, entry) }
    });
    paths.map(|path| normalize(&path)).collect()
}
