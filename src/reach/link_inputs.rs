//! Reads from a link command what went into an executable.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fs_err as fs;

use crate::checkout::Checkout;
use crate::evaluate::Program;

/// Flags that give the linker code, or a meaning for a symbol, which the objects do not show.
const OPAQUE_FLAGS: [&str; 6] = ["--wrap", "--defsym", "--script", "-T", "@", "-plugin"];

pub struct LinkInputs {
    /// Objects, and archives of them.
    pub files: Vec<PathBuf>,
    /// The rest of the command, apart from the side that it is on.
    pub flags: Vec<String>,
}

impl LinkInputs {
    pub fn of(program: &Program, checkout: &Checkout) -> Result<Self> {
        let executable = program.executable.as_ref().context("cargo did not build it")?;
        let argv = &executable.link().context("its link command is not known")?.argv;
        let workspace = checkout.cargo()?.metadata.workspace_root.as_std_path();
        let (mut files, mut flags, mut folders) = (Vec::new(), Vec::new(), Vec::new());
        let mut words = argv.iter().map(|word| word.to_string_lossy());
        while let Some(word) = words.next() {
            if let Some(folder) = word.strip_prefix("-L") {
                let next = if folder.is_empty() { words.next() } else { None };
                folders.push(workspace.join(next.as_deref().unwrap_or(folder)));
            } else if is_input(&word) && !word.starts_with('-') {
                files.push(workspace.join(&*word));
            } else {
                let is_opaque = |part: &str| {
                    (is_input(part) && !part.starts_with("-l"))
                        || OPAQUE_FLAGS.iter().any(|flag| part.starts_with(flag))
                };
                ensure!(!word.split(',').any(is_opaque), "it is linked with `{word}`");
                flags.push(word.replace(checkout.own_path_part(), "/"));
            }
        }
        // A library that none of these folders has is the system's, and the same for both sides.
        for library in flags.iter().filter_map(|flag| flag.strip_prefix("-l")) {
            let name = library.strip_prefix(':').map_or(format!("lib{library}.a"), str::to_owned);
            files.extend(folders.iter().map(|it| it.join(&name)).filter(|it| it.exists()));
        }
        let copied = fs::metadata(executable.original())?.modified()?;
        for file in &files {
            ensure!(fs::metadata(file)?.modified()? <= copied, "its objects were built again");
        }
        Ok(Self { files, flags })
    }
}

fn is_input(word: &str) -> bool {
    ["o", "a", "rlib"].iter().any(|kind| Path::new(word).extension() == Some(kind.as_ref()))
}
