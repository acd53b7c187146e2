//! Installs templates/harness/shim.rs, the program through which cargo runs rustc and tests.

use std::path::Path;

use anyhow::{Context, Result};
use fs_err as fs;

use crate::cargo::{Toolchain, ask};
use crate::files::remove_all;

pub const SOURCE: &str = include_str!("../../templates/harness/shim.rs");

// The shim's names. Each picks one of its jobs.
pub const RUSTC_WRAPPER: &str = "rustc-wrapper";
pub const INSTRUMENT: &str = "instrument";
pub const WITH_LINES: &str = "with-lines";
pub const KEEP_DOCTEST: &str = "step-engineer-keep-doctest";

/// Our own binary cannot serve as the shim, since a program that uses the library does not have it.
pub fn install(toolchain: &Toolchain, tools: &Path) -> Result<()> {
    if tools.join(RUSTC_WRAPPER).exists() {
        return Ok(());
    }
    remove_all(tools)?;
    fs::create_dir_all(tools)?;
    fs::write(tools.join("shim.rs"), SOURCE)?;
    ask(&toolchain.rustc, &["--edition=2021", "--cap-lints=allow", "-Cstrip=symbols", "shim.rs"], tools)
        .context("could not compile a small program; check that `rustc` can link one, with a C compiler on PATH")?;
    // The name that is looked for comes last, so that it stands for all.
    for name in [INSTRUMENT, WITH_LINES, KEEP_DOCTEST, RUSTC_WRAPPER] {
        fs::os::unix::fs::symlink("shim", tools.join(name))?;
    }
    Ok(())
}
