//! Runs the command on one side, and gathers all that it gives.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use fs_err as fs;
use regex::bytes::{NoExpand, Regex};
use tempfile::TempDir;

use crate::behaviour::{Output, Variation};
use crate::checkout::{Checkout, Setup};
use crate::evaluate::Program;
use crate::evaluate::inputs::ReadWatch;
use crate::harness::Invocation;
use crate::process::Ending;

/// The streams go to files, since they need not be text.
const REDIRECT: &str = r#"exec "$@" >"$0/stdout" 2>"$0/stderr""#;
/// A larger input is not varied.
const MAX_INPUT_BYTES: u64 = 256 << 20;
const MAX_INPUT_FILES: usize = 4;
const MAX_WATCHED_FILES: usize = 5000;
const PANIC_CODE: i32 = 101;

/// A file that the command reads.
pub enum InputFile {
    /// The argument at this position ends in its name.
    Named { argument: usize, name: String },
    /// The command finds it by itself, at this path of the tree.
    Found(PathBuf),
}

pub struct Command {
    pub own: Variation,
    pub inputs: Vec<InputFile>,
    /// For the streams and the varied files. Both sides use it, so that they see the same names.
    folder: TempDir,
}

pub struct Ran {
    pub output: Output,
    /// It ended by itself, and with no panic.
    pub is_whole: bool,
    pub time: Duration,
}

fn read_input(path: &Path) -> Option<Vec<u8>> {
    let is_fit = path.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_INPUT_BYTES);
    is_fit.then(|| fs::read(path).ok())?
}

impl Command {
    /// `paths` are the files of the baseline's tree. It runs the command, to see which it reads.
    pub fn survey(
        setup: &Setup,
        (checkout, program): (&Checkout, &Program),
        paths: &[String],
    ) -> Result<(Self, Ran)> {
        let arguments = Vec::from_iter(program.step.argv.iter().map(|it| it.display().to_string()));
        let (own, folder) = (Variation { arguments, files: Vec::new() }, setup.slot.scratch());
        let mut command = Self { own, inputs: Vec::new(), folder: tempfile::tempdir_in(folder)? };
        let is_data =
            |path: &&String| ![".rs", ".toml", ".lock"].iter().any(|it| path.ends_with(it));
        let data = paths.iter().filter(is_data).take(MAX_WATCHED_FILES).map(PathBuf::from);
        let watch = ReadWatch::of(&Vec::from_iter(data), &[checkout]);
        let ran = command.run((checkout, program), None, program.step.timeout)?;
        // What an interpreter reads and is given is the code under test.
        if program.executable.is_none() {
            return Ok((command, ran));
        }
        let (read, mut named) = (watch.read_files(), Vec::new());
        let mut found = Vec::new();
        for (argument, word) in command.own.arguments.iter().enumerate() {
            let name =
                word.rsplit_once('=').filter(|_| word.starts_with('-')).map_or(&**word, |it| it.1);
            let path = checkout.job_folder().join(name);
            // An argument may name an old version of the command's own output.
            if watch.may_have_read(&path)
                && let Some(contents) = read_input(&path)
            {
                found.push((InputFile::Named { argument, name: name.to_owned() }, contents));
                named.push(path);
            }
        }
        for path in read.into_iter().filter(|path| !named.contains(path)) {
            let input = InputFile::Found(path.strip_prefix(checkout.root())?.to_owned());
            found.extend(read_input(&path).map(|contents| (input, contents)));
        }
        (command.inputs, command.own.files) = found.into_iter().take(MAX_INPUT_FILES).unzip();
        Ok((command, ran))
    }

    /// With no `variation`, as the job has it.
    pub fn run(
        &self,
        (checkout, program): (&Checkout, &Program),
        variation: Option<&Variation>,
        timeout: Duration,
    ) -> Result<Ran> {
        let (mut step, mut planted) =
            (program.step_for(Invocation::default(), None, 0), Vec::new());
        let (executable, folder) = (step.argv[0].clone(), self.folder.path());
        if let Some(Variation { arguments, files }) = variation {
            let mut arguments = arguments.clone();
            // Each side has its own scratch folder.
            for (at, own) in program.step.argv.iter().enumerate() {
                if arguments[at] == self.own.arguments[at] {
                    arguments[at] = own.display().to_string();
                }
            }
            for (number, (input, contents)) in self.inputs.iter().zip(files).enumerate() {
                match input {
                    InputFile::Found(path) => planted.push((path.as_path(), &contents[..])),
                    InputFile::Named { argument, name } => {
                        let base = Path::new(name).file_name().unwrap_or_default().display();
                        let copy = folder.join(format!("{number}-{base}"));
                        fs::write(&copy, contents)?;
                        let flag = arguments[*argument].strip_suffix(name).unwrap_or_default();
                        arguments[*argument] = format!("{flag}{}", copy.display());
                    }
                }
            }
            step.argv.splice(1.., arguments.into_iter().map(Into::into));
        }
        let streams = tempfile::tempdir_in(folder)?;
        step.argv.splice(..0, ["sh".into(), "-c".into(), REDIRECT.into(), streams.path().into()]);
        step.read.push(folder.to_owned());
        step.write.push(streams.path().to_owned());
        step.timeout = timeout;
        let (finished, written) = checkout.run_keeping_writes(&step, &planted)?;

        let mut own_paths = vec![checkout.root().to_owned(), checkout.target_folder()];
        own_paths.extend(program.executable.is_some().then(|| executable.into()));
        let own_paths = own_paths.iter().map(|path| regex::escape(&path.to_string_lossy()));
        let own_paths = Regex::new(&Vec::from_iter(own_paths).join("|"))?;
        let mut output = Output::default();
        let mut add = |name: &str, bytes: &[u8]| {
            output.add_stream(name, &own_paths.replace_all(bytes, NoExpand(b"PATH")));
        };
        // The command could have put a link there, and we read from outside the sandbox.
        let stream = |name| Some(streams.path().join(name)).filter(|it| !it.is_symlink());
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|it| stream(it).and_then(|it| fs::read(it).ok()));
        add("its output", &stdout.unwrap_or_default());
        // A script's cargo talks there, and programs say how long they took.
        if program.executable.is_some() || checkout.project.is_none() {
            let times =
                Regex::new(if finished.succeeded() { r"[\d.]+ ?([nµum]?s\b)?" } else { "$^" })?;
            add("its error output", &times.replace_all(&stderr.unwrap_or_default(), NoExpand(b"")));
        }
        written.iter().for_each(|(name, bytes)| add(&format!("the file {name}"), bytes));
        let names = Vec::from_iter(written.keys().map(String::as_str)).join(", ");
        output.add("the files that it writes".to_owned(), format!("[{names}]"));
        output.add("its ending".to_owned(), finished.ending.to_string());
        let is_whole = matches!(finished.ending, Ending::Exited(code) if code != PANIC_CODE);
        Ok(Ran { output, is_whole, time: finished.wall })
    }
}
