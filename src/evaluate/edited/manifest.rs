//! Carries one side's bench targets and dev-dependencies over to the other side's manifests.

use std::collections::BTreeSet;

use cargo_metadata::{DependencyKind, PackageId};
use toml::{Table, Value};

use crate::cargo::Project;

const DEV_DEPENDENCIES: [&str; 2] = ["dev-dependencies", "dev_dependencies"];

/// `None` if there is nothing to carry over, or a manifest does not parse.
pub fn graft_manifest(receiver: &str, donor: &str) -> Option<String> {
    let (original, donor) = (receiver.parse::<Table>().ok()?, donor.parse::<Table>().ok()?);
    let mut manifest = original.clone();
    copy_key(&mut manifest, &donor, "bench");
    if let Some(Value::Table(package)) = manifest.get_mut("package") {
        copy_key(package, &table(&donor, "package"), "autobenches");
    }
    graft_dev_dependencies(&mut manifest, &donor);
    for (platform, given) in table(&donor, "target") {
        let given = given.as_table()?;
        if DEV_DEPENDENCIES.iter().any(|key| given.contains_key(*key)) {
            graft_dev_dependencies(child(child(&mut manifest, "target")?, &platform)?, given);
        }
    }
    // An entry that both have may be a dependency of the library.
    if let Some(Value::Table(workspace)) = manifest.get_mut("workspace") {
        for (name, given) in table(&table(&donor, "workspace"), "dependencies") {
            child(workspace, "dependencies")?.entry(name).or_insert(given);
        }
    }
    (manifest != original).then(|| manifest.to_string())
}

/// The receiver's own stay, since its inline tests need them.
fn graft_dev_dependencies(receiver: &mut Table, donor: &Table) {
    let for_library = table(receiver, "dependencies");
    let given = DEV_DEPENDENCIES.iter().flat_map(|key| table(donor, key));
    let key = DEV_DEPENDENCIES.into_iter().find(|key| receiver.contains_key(*key));
    for (name, dependency) in given.filter(|(name, _)| !for_library.contains_key(name)) {
        if let Some(own) = child(receiver, key.unwrap_or(DEV_DEPENDENCIES[0])) {
            own.insert(name, dependency);
        }
    }
}

fn table(parent: &Table, key: &str) -> Table {
    parent.get(key).and_then(Value::as_table).cloned().unwrap_or_default()
}

fn child<'a>(parent: &'a mut Table, key: &str) -> Option<&'a mut Table> {
    parent.entry(key).or_insert_with(|| Table::new().into()).as_table_mut()
}

fn copy_key(receiver: &mut Table, donor: &Table, key: &str) {
    match donor.get(key) {
        Some(value) => receiver.insert(key.to_owned(), value.clone()),
        None => receiver.remove(key),
    };
}

/// The lock file `receiver`, with the packages that only `donor` has. Cargo then picks those
/// versions for new dev-dependencies, and drops what nothing uses.
pub fn graft_lock_file(receiver: &str, donor: &str) -> Option<String> {
    let (mut lock, donor) = (receiver.parse::<Table>().ok()?, donor.parse::<Table>().ok()?);
    let packages = lock.get_mut("package")?.as_array_mut()?;
    let is_new = |given: &&Value| {
        given.get("source").is_some()
            && packages.iter().all(|it| it.get("name") != given.get("name"))
    };
    let new = Vec::from_iter(donor.get("package")?.as_array()?.iter().filter(is_new).cloned());
    if new.is_empty() {
        return None;
    }
    packages.extend(new);
    Some(lock.to_string())
}

/// Whether the manifest of `package` asks otherwise for something that both sides' benchmarks have.
pub fn alters_benchmarks(old: &Project, new: &Project, package: &str) -> bool {
    let requests = |project: &Project| {
        let package = project.selected().find(|it| it.name == package);
        let all = package.into_iter().flat_map(|it| it.dependencies.clone());
        Vec::from_iter(all.filter(|it| it.kind == DependencyKind::Development && it.path.is_none()))
    };
    let (old, new) = (requests(old), requests(new));
    new.iter().any(|asked| old.iter().any(|it| it.name == asked.name) && !old.contains(asked))
}

/// The downloaded packages that the workspace needs for more than its tests and benchmarks.
pub fn library_dependencies(project: &Project) -> BTreeSet<&PackageId> {
    let metadata = &project.metadata;
    let nodes = Vec::from_iter(metadata.resolve.iter().flat_map(|resolve| &resolve.nodes));
    let (mut pending, mut reached) = (Vec::from_iter(&metadata.workspace_members), BTreeSet::new());
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            let edges = nodes.iter().filter(|node| node.id == *id).flat_map(|node| &node.deps);
            let needed = edges
                .filter(|it| it.dep_kinds.iter().any(|it| it.kind != DependencyKind::Development));
            pending.extend(needed.map(|edge| &edge.pkg));
        }
    }
    reached.retain(|id| project.package(id).is_some_and(|package| package.source.is_some()));
    reached
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_takes_what_benchmarks_need_and_nothing_of_the_library() {
        let receiver = "package.name = 'a'\ndependencies.rand = '0.8'\ndev-dependencies.old = '1'
            workspace.dependencies.log = '1'\nbench = [{ name = 'old' }]";
        let donor = "package = { name = 'a', autobenches = false }\ndependencies.fast = '1'
            dev-dependencies = { rand = '0.9', divan.workspace = true }\nprofile.bench.lto = true
            target.unix = { dependencies.libc = '1', dev-dependencies.pprof = '1' }
            workspace.dependencies = { log = '2', divan = '1' }\nbench = [{ name = 'new' }]";
        let expected = "package = { name = 'a', autobenches = false }\ndependencies.rand = '0.8'
            dev-dependencies = { old = '1', divan.workspace = true }
            target.unix.dev-dependencies.pprof = '1'
            workspace.dependencies = { log = '1', divan = '1' }\nbench = [{ name = 'new' }]";
        let grafted = graft_manifest(receiver, donor).unwrap();
        assert_eq!(grafted.parse::<Table>().unwrap(), expected.parse::<Table>().unwrap());
        assert_eq!(graft_manifest(&grafted, donor), None);
    }

    #[test]
    fn a_lock_file_keeps_its_versions() {
        let package = |name, version| {
            format!("[[package]]\nname = '{name}'\nversion = '{version}'\nsource = 'r'\n")
        };
        let grafted = graft_lock_file(&package("a", 1), &(package("a", 2) + &package("b", 3)));
        let expected = package("a", 1) + &package("b", 3);
        assert_eq!(grafted.unwrap().parse::<Table>().unwrap(), expected.parse::<Table>().unwrap());
    }
}
