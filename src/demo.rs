//! The bundled examples and their scripted solutions.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err as fs;
use include_dir::{Dir, include_dir};

use crate::failure::Failure;
use crate::files::remove_all;
use crate::job::Job;
use crate::search::Edits;

/// Links to examples/. `cargo package` drops a folder that holds a Cargo.toml, so here the manifests have another name.
static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/examples");
const SOLUTION_FOLDER: &str = "scripted-solution";
/// The new text of a job's one editable file.
const SOLUTION_FILE: &str = "offline_solution.txt";
pub const DEFAULT_EXAMPLE: &str = "batch_aggregation";

pub fn has_scripted_solution(folder: &Path) -> bool {
    folder.join(SOLUTION_FOLDER).is_dir() || folder.join(SOLUTION_FILE).is_file()
}

/// Writes the example called `name` beneath `parent`, and gives its folder.
pub fn unpack(name: &str, parent: &Path) -> Result<PathBuf> {
    let example =
        EXAMPLES.dirs().find(|example| example.path() == Path::new(name)).ok_or_else(|| {
            let names: Vec<_> =
                EXAMPLES.dirs().map(|example| example.path().display().to_string()).collect();
            Failure::usage(format!(
                "there is no bundled example `{name}`; name one of: {}",
                names.join(", ")
            ))
        })?;
    let folder = parent.join(name);
    remove_all(&folder)?;
    fs::create_dir_all(&folder)?;
    example.extract(parent).with_context(|| format!("could not write {}", folder.display()))?;
    fs::rename(folder.join("manifest.toml"), folder.join("Cargo.toml"))?;
    Ok(folder)
}

/// The files that the example in `folder` has in place of a model.
pub(crate) fn scripted_solution(folder: &Path, job: &Job) -> Result<Edits> {
    if !has_scripted_solution(folder) {
        return Err(Failure::usage(format!(
            "{} has neither {SOLUTION_FOLDER}/ nor {SOLUTION_FILE}; to run a bundled example, name no job file",
            folder.display()
        )));
    }
    let solution = folder.join(SOLUTION_FOLDER);
    if !solution.is_dir() {
        let [path] = &job.editable_files[..] else { return Err(unclear_target()) };
        if !folder.join(path).is_file() {
            return Err(unclear_target());
        }
        let path = path.trim_start_matches("./").to_owned();
        return Ok(Edits::from([(path, fs::read(folder.join(SOLUTION_FILE))?)]));
    }
    let files = walkdir::WalkDir::new(&solution)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files
        .map(|file| {
            Ok((
                file.path().strip_prefix(&solution)?.to_string_lossy().into_owned(),
                fs::read(file.path())?,
            ))
        })
        .collect()
}

fn unclear_target() -> anyhow::Error {
    Failure::usage(format!(
        "{SOLUTION_FILE} replaces one file, so `editable_files` must name exactly one; for more, put them in {SOLUTION_FOLDER}/"
    ))
}
