//! Gathers the files, programs and variables that a build needs in the sandbox.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::variables::{self, is_passed};
use crate::cargo::{Config, Toolchain, ask};
use crate::sandbox::Policy;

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

pub struct Grants {
    pub policy: Policy,
    /// The interpreter, if a command of the job needs one.
    pub python: Option<PathBuf>,
    first_on_path: Vec<PathBuf>,
}

impl Grants {
    pub fn new(mut policy: Policy) -> Self {
        policy.env.extend(FIXED.iter().map(|(name, value)| (name.to_string(), value.into())));
        policy.env.extend(std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok().filter(|name| is_passed(name))?, value))
        }));
        Self { policy, python: None, first_on_path: Vec::new() }
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.policy.env.insert(name.to_owned(), value.into());
    }

    pub fn add_toolchain(&mut self, toolchain: &Toolchain, config: &Config) -> Result<()> {
        config.require_supported(&toolchain.cargo_home)?;
        // The rest of cargo's home holds credentials.
        let downloads = ["registry", "git/checkouts", "git/db", "bin"];
        self.policy.read.extend(downloads.map(|name| toolchain.cargo_home.join(name)));
        self.policy
            .read
            .extend([&toolchain.sysroot, &toolchain.cargo, &toolchain.rustc].map(PathBuf::clone));
        self.policy.read.extend(config.paths());
        self.first_on_path.push(toolchain.sysroot.join("bin"));

        let mut programs: Vec<PathBuf> = config.linkers().chain(config.wrapper()).collect();
        for (name, value) in &self.policy.env {
            programs.extend(variables::programs(name, value));
            self.policy.read.extend(variables::folders(name, value));
        }
        programs.extend(["gungraun-runner", "iai-callgrind-runner", "valgrind"].map(PathBuf::from));
        // The C compiler looks for the linker of `-fuse-ld=NAME` on PATH.
        let flags = format!("{}{:?}", config.contents(), self.policy.env);
        for linker in ["mold", "lld"] {
            if flags.contains(&format!("-fuse-ld={linker}")) {
                programs.push(format!("ld.{linker}").into());
            }
        }
        for program in programs {
            self.add_program(&program);
        }
        if let Some(wrapper) = config.wrapper() {
            self.set("STEP_ENGINEER_INNER_WRAPPER", wrapper);
        }
        self.set("CARGO_HOME", &toolchain.cargo_home);
        self.set("CARGO", &toolchain.cargo);
        Ok(())
    }

    /// `/usr/bin/cc` on macOS is a stub that needs a cache in a shared folder. The real tools do not.
    pub fn add_apple_tools(&mut self, folder: &Path) -> Result<()> {
        let selected = cfg!(target_os = "macos")
            .then(|| ask(Path::new("/usr/bin/xcode-select"), &["-p"], folder).ok())
            .flatten();
        let Some(developer) = selected.and_then(|path| Path::new(&path).canonicalize().ok()) else {
            return Ok(());
        };
        let xcrun =
            |arguments| ask(Path::new("/usr/bin/xcrun"), arguments, folder).map(PathBuf::from);
        let bundle = developer
            .ancestors()
            .find(|path| path.extension().is_some_and(|extension| extension == "app"));
        self.policy.read.push(bundle.unwrap_or(&developer).to_owned());
        self.set("SDKROOT", xcrun(&["--sdk", "macosx", "--show-sdk-path"])?);
        self.set("DEVELOPER_DIR", &developer);
        self.first_on_path
            .extend([xcrun(&["-f", "cc"])?.with_file_name(""), developer.join("usr/bin")]);
        Ok(())
    }

    /// Lets one of the job's commands start.
    pub fn add_command(&mut self, argv: &[String]) -> Result<()> {
        let Some(program) = argv.first() else { return Ok(()) };
        let wants_python = argv.iter().any(|word| word.contains("{python}"))
            || program == "python"
            || program == "python3";
        let is_installed = program.starts_with('/') || !program.contains('/');
        if wants_python {
            self.add_python()?;
        } else if is_installed && program != "cargo" {
            self.add_program(Path::new(program));
        }
        Ok(())
    }

    fn add_python(&mut self) -> Result<()> {
        if self.python.is_some() {
            return Ok(());
        }
        // The program on PATH may be a version manager's script, so the interpreter is asked.
        let script = "import sys; print(sys.executable, sys.prefix, sys.base_prefix, sep='\\n')";
        let answer = ask(Path::new("python3"), &["-I", "-c", script], Path::new("/"))?;
        let python = PathBuf::from(answer.lines().next().unwrap_or_default());
        self.policy.read.extend(answer.lines().map(PathBuf::from));
        self.first_on_path.extend(python.parent().map(Path::to_owned));
        self.python = Some(python);
        Ok(())
    }

    /// Lets an installed program run, with the libraries that were installed beside it.
    fn add_program(&mut self, program: &Path) {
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

    /// Keeps the folders of PATH that the sandbox can read, so that a search never stops at a refused one.
    pub fn into_policy(self) -> Result<Policy> {
        let Self { mut policy, first_on_path, .. } = self;
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let is_granted = |folder: &PathBuf| {
            policy.can_read(folder) || policy.read.iter().any(|file| file.parent() == Some(folder))
        };
        let granted = std::env::split_paths(&inherited)
            .filter(|folder| folder.is_absolute())
            .filter(is_granted);
        let folders =
            first_on_path.into_iter().chain(granted).chain(["/usr/bin".into(), "/bin".into()]);
        let path = std::env::join_paths(folders)?;
        policy.env.entry("PATH".to_owned()).or_insert(path);
        Ok(policy)
    }
}
