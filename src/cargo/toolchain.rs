//! A Rust toolchain.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

#[derive(Clone, Debug)]
pub struct Toolchain {
    pub sysroot: PathBuf,
    pub cargo: PathBuf,
    pub rustc: PathBuf,
    pub cargo_home: PathBuf,
    /// What `rustc -vV` prints.
    pub version: String,
}

impl Toolchain {
    /// The toolchain that rustup picks in `folder`. No later command goes through rustup, so no
    /// other tree's toolchain file has a say.
    pub fn resolve(folder: &Path) -> Result<Self> {
        Self::of_compiler(Path::new("rustc"), folder)
    }

    pub(super) fn of_compiler(rustc: &Path, folder: &Path) -> Result<Self> {
        let sysroot = PathBuf::from(ask(rustc, &["--print", "sysroot"], folder)?);
        let program = |name| {
            Some(sysroot.join("bin").join(name))
                .filter(|path| path.exists())
                .map_or_else(|| which::which(name), Ok)
        };
        let (cargo, rustc) = (program("cargo").context("could not find cargo")?, program("rustc")?);

        let cargo_home =
            std::path::absolute(cargo_home().context("found no home folder; set CARGO_HOME")?)?;
        Ok(Self { version: ask(&rustc, &["-vV"], folder)?, sysroot, cargo, rustc, cargo_home })
    }

    /// Such as `rustc 1.95.0 (59807616e 2026-04-14)`.
    pub fn name(&self) -> &str {
        self.version.lines().next().unwrap_or_default()
    }

    pub fn host(&self) -> &str {
        self.version.lines().find_map(|line| line.strip_prefix("host: ")).unwrap_or_default()
    }
}

pub(crate) fn cargo_home() -> Option<PathBuf> {
    std::env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(dirs::home_dir()?.join(".cargo")))
}

/// What a trusted program prints.
pub(crate) fn ask(program: &Path, arguments: &[&str], folder: &Path) -> Result<String> {
    let output =
        crate::process::anonymous_command(program).args(arguments).current_dir(folder).output();
    let output = output.with_context(|| {
        format!("could not run `{}`; install it and put it on PATH", program.display())
    })?;
    ensure!(
        output.status.success(),
        "`{}` failed: {}",
        program.display(),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
