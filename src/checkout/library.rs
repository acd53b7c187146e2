//! The project's libraries, as a build had them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Built;
use crate::cargo::{Project, is_library};

pub struct Library {
    /// Its package's name.
    pub name: String,
    /// Its package's folder. Paths are relative to the copy's root.
    pub folder: PathBuf,
    pub features: Vec<String>,
    pub sources: BTreeSet<PathBuf>,
}

impl Built {
    /// Those that a program can link. One that was built only with its own benchmarks is among them.
    pub fn libraries(&self, project: &Project) -> Vec<Library> {
        let built =
            self.artifacts.iter().filter(|it| is_library(&it.target) && !it.target.is_proc_macro());
        let mut libraries = Vec::from_iter(built.filter_map(|artifact| {
            let package = project.package(&artifact.package)?;
            Some(Library {
                name: package.name.to_string(),
                folder: project.folder_of(package)?,
                features: artifact.features.clone(),
                sources: artifact.sources.clone(),
            })
        }));
        libraries.sort_by(|a, b| a.folder.cmp(&b.folder));
        libraries.dedup_by(|a, b| a.folder == b.folder);
        libraries
    }
}
