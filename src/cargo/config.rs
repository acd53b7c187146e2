//! What the sandbox must know of the user's cargo settings. Cargo itself reads the rest.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use toml::Value;

use super::dep_info::normalize;
use crate::failure::Failure;

pub struct Config {
    /// In order of precedence.
    files: Vec<File>,
}

struct File {
    path: PathBuf,
    /// The `.cargo` folder whose settings include this file, or hold it.
    found_in: PathBuf,
    table: toml::Table,
}

impl Config {
    /// The files that cargo reads when it starts in `folder`, as far as `may_read` allows.
    pub fn read(folder: &Path, cargo_home: &Path, may_read: impl Fn(&Path) -> bool) -> Self {
        let folders = folder.ancestors().map(|above| above.join(".cargo"));
        let mut files: Vec<File> = Vec::new();
        for found_in in folders.chain([cargo_home.to_owned()]) {
            let mut pending = vec![found_in.join("config.toml"), found_in.join("config")];
            while let Some(path) = pending.pop() {
                let is_new = files.iter().all(|file| file.path != path);
                if !(is_new && path.is_file() && may_read(&path)) {
                    continue;
                }
                // Cargo has the better message for a file that does not parse.
                let table =
                    fs_err::read_to_string(&path).unwrap_or_default().parse().unwrap_or_default();
                let file = File { path, found_in: found_in.clone(), table };
                // A later include beats an earlier one, and the file itself beats both.
                pending.extend(file.includes());
                files.push(file);
            }
        }
        Self { files }
    }

    /// Refuses settings under which a run would leak a secret or measure the wrong thing.
    pub fn require_supported(&self, cargo_home: &Path) -> Result<()> {
        for file in &self.files {
            let named = file
                .get("registries")
                .and_then(Value::as_table)
                .into_iter()
                .flat_map(|named| named.values());
            let problem = if named
                .chain(file.get("registry"))
                .any(|registry| registry.get("token").is_some())
            {
                let credentials = cargo_home.join("credentials.toml");
                format!(
                    "holds a registry token, and project code can read cargo's settings; move the token to {}",
                    credentials.display()
                )
            } else if file.get("resolver.lockfile-path").is_some() {
                "sets `resolver.lockfile-path`, and each copy of the project needs its own lock file; remove the setting".to_owned()
            } else if file
                .get("build.target")
                .and_then(Value::as_array)
                .is_some_and(|targets| targets.len() > 1)
            {
                "names several targets in `build.target`, and only one can be measured; name one"
                    .to_owned()
            } else {
                continue;
            };
            return Err(Failure::usage(format!(
                "{} {problem}",
                fs_err::canonicalize(&file.path)?.display()
            )));
        }
        Ok(())
    }

    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().map(|file| file.path.clone())
    }

    /// Every file that the settings read or run, with the optional ones that are not there yet.
    pub fn named_files(&self) -> impl Iterator<Item = PathBuf> {
        let included = self.files.iter().flat_map(File::includes);
        self.paths().chain(included).chain(self.programs()).map(|path| normalize(&path))
    }

    /// Only the files of the `.cargo` folders that `keep` picks.
    pub fn found_in(mut self, keep: impl Fn(&Path) -> bool) -> Self {
        self.files.retain(|file| keep(&file.found_in));
        self
    }

    /// The wrappers and linkers that the files name by a path.
    pub fn programs(&self) -> impl Iterator<Item = PathBuf> {
        let wrappers = self.files.iter().filter_map(File::wrapper);
        wrappers.chain(self.linkers()).filter(|program| program.is_absolute())
    }

    /// All the settings, as text.
    pub fn contents(&self) -> String {
        self.files.iter().map(|file| file.table.to_string()).collect()
    }

    /// The target that builds are for, if it is not the host.
    pub fn target(&self) -> Option<String> {
        let configured = || {
            let value = self.files.iter().find_map(|file| file.get("build.target"))?;
            Some(value.get(0).unwrap_or(value).as_str()?.to_owned())
        };
        std::env::var("CARGO_BUILD_TARGET")
            .ok()
            .or_else(configured)
            .filter(|target| target != "host-tuple")
    }

    /// The user's rustc wrapper. A compiler cache is left out: it needs a socket and a shared folder,
    /// and changes nothing in what is built.
    pub fn wrapper(&self) -> Option<PathBuf> {
        let from_environment = ["RUSTC_WRAPPER", "CARGO_BUILD_RUSTC_WRAPPER"]
            .into_iter()
            .find_map(std::env::var_os)
            .map(PathBuf::from);
        let is_cache =
            |name: &str| ["cache", "cachepot"].iter().any(|ending| name.ends_with(ending));
        from_environment
            .or_else(|| self.files.iter().find_map(File::wrapper))
            .filter(|path| path.file_name().is_some_and(|name| !is_cache(&name.to_string_lossy())))
    }

    pub fn linkers(&self) -> impl Iterator<Item = PathBuf> {
        self.files.iter().flat_map(|file| {
            let targets = file.get("target").and_then(Value::as_table).into_iter().flatten();
            targets.filter_map(|(_, target)| file.program(target.get("linker")?))
        })
    }

    /// The `[env]` table, with the weakest entry first. One that `is_set` already needs `force`.
    pub fn variables(&self, is_set: impl Fn(&str) -> bool) -> Vec<(String, OsString)> {
        let mut variables = Vec::new();
        for file in self.files.iter().rev() {
            for (name, entry) in file.get("env").and_then(Value::as_table).into_iter().flatten() {
                let flag = |key| entry.get(key).and_then(Value::as_bool) == Some(true);
                if let Some(value) = entry.get("value").unwrap_or(entry).as_str()
                    && (flag("force") || !is_set(name))
                {
                    let value =
                        if flag("relative") { file.resolve(value).into() } else { value.into() };
                    variables.push((name.clone(), value));
                }
            }
        }
        variables
    }
}

impl File {
    fn get(&self, key: &str) -> Option<&Value> {
        match key.split_once('.') {
            Some((table, key)) => self.table.get(table)?.get(key),
            None => self.table.get(key),
        }
    }

    fn includes(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.get("include").and_then(Value::as_array).into_iter().flatten();
        let names = entries.filter_map(|entry| entry.get("path").unwrap_or(entry).as_str());
        names
            .filter(|name| name.ends_with(".toml"))
            .map(|name| normalize(&self.path.with_file_name(name)))
    }

    fn wrapper(&self) -> Option<PathBuf> {
        self.program(self.get("build.rustc-wrapper")?)
    }

    /// A bare name is found on PATH.
    fn program(&self, value: &Value) -> Option<PathBuf> {
        value.as_str().map(|name| if name.contains('/') { self.resolve(name) } else { name.into() })
    }

    /// A path in a file starts from the folder above the file's own.
    fn resolve(&self, path: &str) -> PathBuf {
        self.path.ancestors().nth(2).unwrap_or(Path::new("/")).join(path)
    }
}
