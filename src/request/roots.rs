//! Keeps jobs inside the folders that a service's owner allowed.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use super::{JobChoice, Located, Request, locate};
use crate::cargo::Config;
use crate::checkout::Checkout;
use crate::failure::Failure;
use crate::job::expand_home;
use crate::refusal::Cause;

/// What cargo and rustup read from outside the sandbox, and quote if it does not parse.
const SETTINGS: &[&str] = &[
    "Cargo.toml",
    "Cargo.lock",
    ".cargo",
    ".cargo/config",
    ".cargo/config.toml",
    "rust-toolchain",
    "rust-toolchain.toml",
];

#[derive(Clone, Debug)]
pub struct Roots {
    folders: Vec<PathBuf>,
    allow_network: bool,
}

impl Roots {
    pub fn new(folders: &[PathBuf], allow_network: bool) -> Result<Self> {
        let mut real = Vec::new();
        for folder in folders {
            let found =
                fs_err::canonicalize(folder).ok().filter(|found| found.is_dir()).ok_or_else(
                    || Failure::usage(format!("the root {} is not a folder", folder.display())),
                )?;
            if !real.contains(&found) {
                real.push(found);
            }
        }
        Ok(Self { folders: real, allow_network })
    }

    pub fn folders(&self) -> &[PathBuf] {
        &self.folders
    }

    /// The innermost root that holds `path`, which has no links in it.
    pub fn around(&self, path: &Path) -> Option<&Path> {
        let holders = self.folders.iter().filter(|root| path.starts_with(root));
        holders.max_by_key(|root| root.as_os_str().len()).map(PathBuf::as_path)
    }

    /// Where `path` really is, if that is allowed. A missing path outside the roots gets the same
    /// answer as one that exists.
    pub fn admit(&self, what: &str, path: &Path) -> Result<PathBuf, Cause> {
        let full = self.folders.first().map_or_else(|| path.to_owned(), |root| root.join(path));
        let real = full.ancestors().find_map(|above| {
            let rest = full.strip_prefix(above).ok()?;
            let is_plain = rest.components().all(|part| matches!(part, Component::Normal(_)));
            Some(above.canonicalize().ok().filter(|_| is_plain)?.join(rest).components().collect())
        });
        real.filter(|real: &PathBuf| self.around(real).is_some()).ok_or_else(|| {
            Cause::NotAllowed(format!(
                "{what}, {}, is outside the allowed roots; the server's owner can add it with `--allow-root`",
                path.display()
            ))
        })
    }

    /// Locates the request's job, and reads nothing outside the roots on the way.
    pub fn locate(&self, request: &Request) -> Result<Located, Cause> {
        self.admit("the project", &request.start)?;
        if let Some(patch) = &request.patch {
            self.admit("the patch", patch)?;
        }
        match &request.job {
            JobChoice::InProject { .. } => self.admit_job_files(&request.start)?,
            JobChoice::InFile { path, .. } => {
                self.admit("the job file", path)?;
            }
            JobChoice::Inline { .. } => {}
        }
        let located = locate(request)?;
        self.confine(&located)?;
        Ok(located)
    }

    /// A syntax error quotes its line, so a link to a file elsewhere must not be parsed.
    pub fn admit_job_files(&self, folder: &Path) -> Result<(), Cause> {
        let inside = folder.ancestors().filter(|above| self.around(above).is_some());
        inside
            .flat_map(|above| ["step.toml", "Cargo.toml"].map(|name| above.join(name)))
            .try_for_each(|path| self.admit("the job file", &path).map(drop))
    }

    pub fn confine(&self, located: &Located) -> Result<(), Cause> {
        let job = &located.job;
        let folder = self.admit("the job's folder", &located.source.root.join(&located.folder))?;
        // Without a list of files, the whole repository is copied.
        if job.files.is_empty() {
            self.admit("the job's repository", &located.source.root)?;
        }
        for pattern in job.files.iter().chain(&job.include) {
            let is_fixed = |part: &&str| !part.contains(['*', '?', '[', '{']);
            let fixed: PathBuf = pattern.trim().split('/').take_while(is_fixed).collect();
            self.admit("a file of the job", &folder.join(fixed))?;
        }
        for path in &job.sandbox.read {
            self.admit("`sandbox.read`", &folder.join(expand_home(path)))?;
        }
        // The sandbox lets a command read its own program, wherever that is.
        for argv in job.commands() {
            let program = argv.first().map(Path::new).filter(|program| program.is_absolute());
            program.map_or(Ok(()), |program| self.admit_program(program))?;
        }
        if job.sandbox.network && !self.allow_network {
            return Err(Cause::NotAllowed(
                "the job sets `sandbox.network`; the server's owner can allow that with `--allow-network`".to_owned(),
            ));
        }
        Ok(())
    }

    fn admit_program(&self, program: &Path) -> Result<(), Cause> {
        if is_on_path(program) {
            return Ok(());
        }
        self.admit("a program that is not on PATH", program).map(drop)
    }

    /// Refuses a project at `root` if one of its `files` is a link that makes cargo read elsewhere.
    pub(crate) fn confine_settings(&self, root: &Path, files: &[PathBuf]) -> Result<()> {
        let is_setting = |path: &&PathBuf| SETTINGS.iter().any(|name| path.ends_with(name));
        let admit = |path| self.admit("a link in the project", &root.join(path)).map(drop);
        files.iter().filter(is_setting).try_for_each(admit).map_err(Cause::into_failure)
    }

    /// Refuses what the sandbox would let `baseline` read on the word of the project's own files.
    /// Only the resolved copy shows that, and none of its code has run yet.
    pub(crate) fn confine_grants(&self, baseline: &Checkout) -> Result<()> {
        let Some(toolchain) = &baseline.environment.toolchain else { return Ok(()) };
        let (copy, cargo_home) = (fs_err::canonicalize(baseline.root())?, &toolchain.cargo_home);
        let config = Config::read(&baseline.job_folder(), cargo_home, |_| true)
            .found_in(|folder| folder.starts_with(baseline.root()));
        let leaves_copy =
            |path: &PathBuf| path.canonicalize().is_ok_and(|it| !it.starts_with(&copy));
        let admit = || {
            for folder in baseline.project.iter().flat_map(|it| &it.outside_folders) {
                self.admit("a dependency", folder)?;
            }
            for file in config.paths().filter(leaves_copy) {
                self.admit("a file of cargo's settings", &file)?;
            }
            config.programs().filter(leaves_copy).try_for_each(|it| self.admit_program(&it))
        };
        admit().map_err(Cause::into_failure)
    }
}

fn is_on_path(program: &Path) -> bool {
    let folder = program.parent().and_then(|folder| folder.canonicalize().ok());
    let path = std::env::var_os("PATH").unwrap_or_default();
    folder.is_some()
        && std::env::split_paths(&path).any(|entry| entry.canonicalize().ok() == folder)
}
