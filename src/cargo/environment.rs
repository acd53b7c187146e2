//! What every command of a run shares: the toolchain, the sandbox's grants and the limits.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Toolchain;
use super::config::Config;
use super::toolchain::ask;
use crate::failure::Failure;
use crate::files::{digest, write_atomically};
use crate::job::{Job, expand_home};
use crate::process::physical_memory;
use crate::sandbox::Policy;

const WRAPPER: &str = include_str!("../../templates/harness/rustc-wrapper.sh");

/// The variables that shape a build. All others stay outside the sandbox.
const PASSED: &[&str] = &[
    "AR",
    "CARGO_BUILD_JOBS",
    "CARGO_BUILD_RUSTFLAGS",
    "CARGO_BUILD_TARGET",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_INCREMENTAL",
    "CC",
    "CFLAGS",
    "CPPFLAGS",
    "CXX",
    "CXXFLAGS",
    "LDFLAGS",
    "LIBCLANG_PATH",
    "MACOSX_DEPLOYMENT_TARGET",
    "OPENSSL_DIR",
    "PKG_CONFIG_PATH",
    "RUSTC_BOOTSTRAP",
    "RUSTDOCFLAGS",
    "RUSTFLAGS",
    "RUST_MIN_STACK",
    "RUST_TEST_THREADS",
];

const FIXED: &[(&str, &str)] = &[
    ("CARGO_NET_OFFLINE", "true"),
    ("CARGO_TERM_COLOR", "never"),
    ("CARGO_TERM_QUIET", "false"),
    ("CARGO_TERM_VERBOSE", "false"),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    // insta would otherwise rewrite a snapshot, or pass without matching it.
    ("INSTA_FORCE_PASS", "0"),
    ("INSTA_UPDATE", "no"),
    ("LANG", if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" }),
    ("PYTHONDONTWRITEBYTECODE", "1"),
];

#[derive(Clone)]
pub struct Environment {
    pub toolchain: Option<Toolchain>,
    /// The target that builds are for, if it is not the host.
    pub target: Option<String>,
    /// The files of cargo's settings, as the baseline's copy finds them.
    pub settings: Vec<PathBuf>,
    /// What every command gets. A site adds its own folders.
    pub policy: Policy,
    /// Holds the rustc wrapper and the paced harnesses.
    pub tools: PathBuf,
    /// Changes with anything that affects a build and that cargo does not track.
    pub signature: String,
    pub offline: bool,
    /// The job's own read grants, which relative paths in the copy may point at.
    pub(super) linked: Vec<PathBuf>,
    pub(super) python: Option<PathBuf>,
    pub(super) writable: Vec<String>,
    pub(super) memory_bytes: u64,
    pub(super) scratch_bytes: u64,
    /// Blanked in all output, in case a project file holds one.
    pub secrets: Vec<String>,
}

impl Environment {
    /// `folder` is the job's folder in the baseline's copy, whose settings are the trusted ones.
    /// `original` is the same folder in the user's project. `recipe` is whatever else goes into builds.
    pub fn new(
        job: &Job,
        folder: &Path,
        original: &Path,
        tools_parent: &Path,
        recipe: &str,
    ) -> Result<Self> {
        let toolchain = Toolchain::resolve(folder);
        let toolchain =
            if folder.join("Cargo.toml").exists() { Some(toolchain?) } else { toolchain.ok() };
        let mut environment = Self {
            toolchain: toolchain.clone(),
            target: None,
            settings: Vec::new(),
            policy: Policy { network: job.sandbox.network, ..Policy::default() },
            tools: PathBuf::new(),
            signature: String::new(),
            offline: false,
            linked: Vec::new(),
            python: None,
            writable: job.sandbox.write.clone(),
            memory_bytes: job
                .sandbox
                .max_memory_mib
                .map_or(physical_memory() / 4 * 3, |mib| mib << 20),
            scratch_bytes: job.sandbox.max_scratch_mib << 20,
            secrets: Vec::new(),
        };
        environment
            .policy
            .env
            .extend(FIXED.iter().map(|(name, value)| (name.to_string(), value.into())));
        environment.policy.env.extend(std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok().filter(|name| is_passed(name))?, value))
        }));
        for path in &job.sandbox.read {
            let path = original.join(expand_home(path));
            let missing = |_| {
                Failure::usage(format!(
                    "`sandbox.read` names {}, which does not exist",
                    path.display()
                ))
            };
            environment.linked.push(path.canonicalize().map_err(missing)?);
        }
        environment.policy.read.extend(environment.linked.clone());
        let mut first_on_path = environment.add_apple_tools(folder)?;
        let mut settings = String::new();
        if let Some(toolchain) = &toolchain {
            settings = environment.add_toolchain(toolchain, folder)?;
            first_on_path.insert(0, toolchain.sysroot.join("bin"));
        }
        for argv in job.commands() {
            environment.add_program(argv, original)?;
        }
        environment
            .policy
            .env
            .extend(job.sandbox.env.iter().map(|(name, value)| (name.clone(), value.into())));

        let version = toolchain.map(|toolchain| toolchain.version).unwrap_or_default();
        environment.signature =
            digest(format!("{version}{settings}{:?}{WRAPPER}{recipe}", environment.policy.env))
                [..12]
                .to_owned();
        environment.tools = tools_parent.join(&environment.signature);
        environment.install_wrapper()?;
        first_on_path.extend(
            environment.python.iter().filter_map(|python| Some(python.parent()?.to_owned())),
        );
        environment.set_path(first_on_path)?;
        Ok(environment)
    }

    pub fn rust(&self) -> Result<&Toolchain> {
        self.toolchain.as_ref().context("could not run `rustc`; install Rust and put it on PATH")
    }

    /// The target that builds are for.
    pub fn triple(&self) -> Result<&str> {
        Ok(self.target.as_deref().unwrap_or(self.rust()?.host()))
    }

    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.policy.env.insert(name.to_owned(), value.into());
    }

    /// Gives the text of cargo's settings.
    fn add_toolchain(&mut self, toolchain: &Toolchain, folder: &Path) -> Result<String> {
        let config = Config::read(folder, &toolchain.cargo_home, |_| true);
        config.require_supported(&toolchain.cargo_home)?;
        self.settings = config.paths().collect();
        self.target = config.target();
        // The rest of cargo's home holds credentials.
        self.policy.read.extend(
            ["registry", "git/checkouts", "git/db", "bin"]
                .map(|name| toolchain.cargo_home.join(name)),
        );
        self.policy
            .read
            .extend([&toolchain.sysroot, &toolchain.cargo, &toolchain.rustc].map(PathBuf::clone));
        self.policy.read.extend(config.paths());
        let compilers =
            ["CC", "CXX", "AR"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
        let optional = ["gungraun-runner", "valgrind"].map(PathBuf::from);
        // The C compiler looks for the linker of `-fuse-ld=NAME` on PATH.
        let flags = format!("{}{:?}", config.contents(), self.policy.env);
        let chosen =
            ["mold", "lld"].into_iter().filter(|name| flags.contains(&format!("-fuse-ld={name}")));
        let optional = optional.into_iter().chain(chosen.map(|name| format!("ld.{name}").into()));
        for program in config.linkers().chain(config.wrapper()).chain(compilers).chain(optional) {
            self.grant_program(&program);
        }
        if let Some(wrapper) = config.wrapper() {
            self.set("STEP_ENGINEER_INNER_WRAPPER", wrapper);
        }
        self.set("CARGO_HOME", &toolchain.cargo_home);
        self.set("CARGO", &toolchain.cargo);
        Ok(config.contents())
    }

    /// `/usr/bin/cc` on macOS is a stub that needs a cache in a shared folder. The real tools do not.
    fn add_apple_tools(&mut self, folder: &Path) -> Result<Vec<PathBuf>> {
        let selected = cfg!(target_os = "macos")
            .then(|| ask(Path::new("/usr/bin/xcode-select"), &["-p"], folder).ok())
            .flatten();
        let Some(developer) = selected.and_then(|path| Path::new(&path).canonicalize().ok()) else {
            return Ok(Vec::new());
        };
        let xcrun =
            |arguments| ask(Path::new("/usr/bin/xcrun"), arguments, folder).map(PathBuf::from);
        let bundle = developer
            .ancestors()
            .find(|path| path.extension().is_some_and(|extension| extension == "app"));
        self.policy.read.push(bundle.unwrap_or(&developer).to_owned());
        self.set("SDKROOT", xcrun(&["--sdk", "macosx", "--show-sdk-path"])?);
        self.set("DEVELOPER_DIR", &developer);
        Ok(vec![xcrun(&["-f", "cc"])?.with_file_name(""), developer.join("usr/bin")])
    }

    fn add_program(&mut self, argv: &[String], folder: &Path) -> Result<()> {
        let Some(program) = argv.first() else { return Ok(()) };
        let wants_python = argv.iter().any(|word| word.contains("{python}"))
            || program == "python"
            || program == "python3";
        if wants_python && self.python.is_none() {
            // The program on PATH may be a version manager's shim, so the interpreter is asked.
            let script =
                "import sys; print(sys.executable, sys.prefix, sys.base_prefix, sep='\\n')";
            let answer = ask(
                Path::new("python3"),
                &["-I", "-c", script],
                folder.ancestors().last().unwrap_or(folder),
            )?;
            self.python = answer.lines().next().map(PathBuf::from);
            self.policy.read.extend(answer.lines().map(PathBuf::from));
        } else if !wants_python
            && program != "cargo"
            && (program.starts_with('/') || !program.contains('/'))
        {
            self.grant_program(Path::new(program));
        }
        Ok(())
    }

    /// Lets an installed program run, with the libraries that were installed beside it.
    pub fn grant_program(&mut self, program: &Path) {
        let Ok(found) = which::which(program) else { return };
        if self.policy.can_read(&found) {
            return;
        }
        let real = found.canonicalize().unwrap_or_else(|_| found.clone());
        for folder in [&found, &real]
            .into_iter()
            .filter_map(|path| path.parent())
            .filter(|folder| folder.ends_with("bin"))
        {
            self.policy.read.extend(
                ["bin", "lib", "lib64", "libexec", "include"]
                    .map(|name| folder.with_file_name(name)),
            );
        }
        self.policy.read.push(real);
    }

    fn install_wrapper(&mut self) -> Result<()> {
        let wrapper = self.tools.join("rustc-wrapper");
        fs::create_dir_all(&self.tools)?;
        if !wrapper.exists() {
            write_atomically(&wrapper, WRAPPER)?;
        }
        fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755))?;
        self.policy.read.push(self.tools.clone());
        self.set("RUSTC_WRAPPER", wrapper);
        Ok(())
    }

    /// Keeps the folders of PATH that the sandbox can read, so that a search never stops at a refused one.
    fn set_path(&mut self, first: Vec<PathBuf>) -> Result<()> {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let is_granted = |folder: &PathBuf| {
            self.policy.can_read(folder)
                || self.policy.read.iter().any(|file| file.parent() == Some(folder))
        };
        let folders = std::env::split_paths(&inherited)
            .filter(|folder| folder.is_absolute())
            .filter(is_granted);
        let path = std::env::join_paths(
            first.into_iter().chain(folders).chain(["/usr/bin".into(), "/bin".into()]),
        )?;
        self.policy.env.entry("PATH".to_owned()).or_insert(path);
        Ok(())
    }
}

fn is_passed(name: &str) -> bool {
    let is_target_setting = name.starts_with("CARGO_TARGET_")
        && (name.ends_with("_RUSTFLAGS") || name.ends_with("_LINKER"));
    PASSED.contains(&name) || name.starts_with("CARGO_PROFILE_") || is_target_setting
}
