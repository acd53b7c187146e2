//! Compiles the stand-in for the `test` crate, which paces `#[bench]` functions.

use std::path::Path;

use anyhow::Result;
use fs_err as fs;

use super::hooks::PACER;
use super::{Access, Checkout, Step};
use crate::files::remove_all;

pub const SOURCE: &str = include_str!("../../templates/harness/libtest.rs");
const PROBE: &str = include_str!("../../templates/harness/libtest_probe.rs");
/// The function that rustc's generated `main` calls, by the names that it has had.
const ENTRIES: [&str; 2] = ["test_main_static", "test_main_env_args"];

/// The `test` crate is unstable, so the stand-in is kept only if a trial program compiles against it.
pub fn build(checkout: &Checkout) -> Result<()> {
    let finished = checkout.environment.tools.join("libtest");
    if finished.exists() {
        return Ok(());
    }
    let folder = finished.with_extension("part");
    remove_all(&folder)?;
    fs::create_dir_all(&folder)?;
    for (name, source) in [("paced_test.rs", SOURCE), ("pacer.rs", PACER), ("probe.rs", PROBE)] {
        fs::write(folder.join(name), source)?;
    }
    for entry in ENTRIES {
        let variant = format!("--cfg={entry}");
        let library =
            ["paced_test.rs", "--crate-type=rlib", "-Copt-level=3", "-Ccodegen-units=1", &variant];
        let probe = ["probe.rs", "--test", "--emit=metadata", "--extern=test=libpaced_test.rlib"];
        if compiles(checkout, &folder, &library)? && compiles(checkout, &folder, &probe)? {
            break;
        }
        remove_all(&folder.join("libpaced_test.rlib"))?;
    }
    Ok(fs::rename(folder, finished)?)
}

fn compiles(checkout: &Checkout, folder: &Path, arguments: &[&str]) -> Result<bool> {
    let argv = ["rustc", "--edition=2021", "--cap-lints=allow"].iter().chain(arguments);
    let mut step = Step {
        folder: Some(folder.to_owned()),
        write: vec![folder.to_owned()],
        env: [("RUSTC_BOOTSTRAP".to_owned(), "1".into())].into(),
        ..Step::new(argv, Access::Run)
    };
    if let Some(target) = &checkout.environment.target {
        step.argv.push(format!("--target={target}").into());
    }
    let finished = checkout.run(&step)?;
    tracing::debug!(output = finished.account(), "compiled the stand-in for libtest");
    Ok(finished.succeeded())
}
