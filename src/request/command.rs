//! Makes a job of a command that the user typed after `--`.

use std::path::Path;

use anyhow::Result;

use crate::failure::Failure;
use crate::job::{Benchmark, Direction, ELAPSED_SECONDS, Job};

/// `job`, with `argv` as its benchmark. `folder` is the job's, and lies in the project at `root`.
pub fn measuring(mut job: Job, argv: &[String], root: &Path, folder: &Path) -> Result<Job> {
    let is_cargo = folder.join("Cargo.toml").exists();
    let mut parts = Path::new(&argv[0]).iter();
    if is_cargo && parts.any(|part| part == "target") {
        return Err(Failure::usage(format!(
            "{} was built from neither side; write `cargo run --release -- ARGS`, so that each builds its own",
            argv[0]
        )));
    }
    let mut words = vec![argv[0].clone()];
    for word in &argv[1..] {
        let (flag, value) = match word.split_once('=') {
            Some((flag, _)) if flag.starts_with('-') => word.split_at(flag.len() + 1),
            _ => ("", word.as_str()),
        };
        words.push(format!("{flag}{}", admit(&mut job, value, root, folder)));
    }
    job.benchmark = Benchmark {
        argv: words,
        name: Some("command".to_owned()),
        same_output: true,
        bench: None,
        filter: None,
        ..job.benchmark
    };
    (job.metric, job.direction) = (ELAPSED_SECONDS.to_owned(), Direction::Minimize);
    if !is_cargo {
        job.checks.get_or_insert_default();
    }
    Ok(job)
}

/// If `word` names a file, lets the command use it, and gives its name in the sandbox.
fn admit(job: &mut Job, word: &str, root: &Path, folder: &Path) -> String {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let Ok(path) = folder.join(word).canonicalize() else {
        // What it writes is thrown away, and it may write nowhere outside.
        let output = Path::new(word);
        let is_output =
            output.is_absolute() && output.parent().is_some_and(|it| it != "/" && it.is_dir());
        let name = output.file_name().filter(|_| is_output);
        return name.map_or(word.to_owned(), |name| format!("{{scratch}}/{}", name.display()));
    };
    // A lone `/` or `..` is more likely a separator or a pattern than all that lies there.
    if word.is_empty() || folder.starts_with(&path) || path.starts_with("/dev") {
        return word.to_owned();
    }
    match path.strip_prefix(folder) {
        Ok(inside) => {
            job.include.push(globset::escape(&text(inside)));
            text(inside)
        }
        Err(_) if path.starts_with(root) && Path::new(word).is_relative() => word.to_owned(),
        Err(_) => {
            job.sandbox.read.push(path.clone());
            text(&path)
        }
    }
}
