//! Finds a request's project and freezes its job.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{JobChoice, Request, command};
use crate::cargo::Scope;
use crate::failure::Failure;
use crate::files::read_past;
use crate::job::{Gate, Job, JobFile, MAX_JOB_BYTES};
use crate::note::Note;
use crate::record::Pipeline;
use crate::workspace::Source;

const JOB_FILES: [&str; 2] = ["step.toml", "Cargo.toml"];

/// A job that nothing can change any more, and where it applies.
#[derive(Clone, Debug)]
pub struct Located {
    pub source: Source,
    /// The job's folder, relative to the source's root.
    pub folder: PathBuf,
    pub name: String,
    pub job: Job,
    pub scope: Scope,
    /// The commit that `check` or `verify` compares with. `None` means the working tree.
    pub base_commit: Option<String>,
    pub notes: Vec<Note>,
}

/// The project around `start`, and the nearest folder in it that has a manifest or a job.
pub fn project_at(start: &Path) -> Result<(Source, PathBuf)> {
    let start = std::path::absolute(start)?;
    let within_repository = start
        .ancestors()
        .position(|folder| folder.join(".git").exists())
        .map_or(usize::MAX, |depth| depth + 1);
    let nearest = start
        .ancestors()
        .take(within_repository)
        .find(|folder| JOB_FILES.iter().any(|name| folder.join(name).is_file()))
        .unwrap_or(&start);
    let source = Source::discover(nearest)?;
    let folder = source.relative(nearest)?;
    Ok((source, folder))
}

/// The job file that governs `folder`: the nearest at or above it, in `commit` or on disk.
pub fn find_jobs(source: &Source, folder: &Path, commit: Option<&str>) -> Result<Option<JobFile>> {
    for path in folder.ancestors().flat_map(|above| JOB_FILES.map(|name| above.join(name))) {
        let bytes = commit.map_or_else(
            || read_past(&source.root.join(&path), MAX_JOB_BYTES).ok(),
            |commit| source.read_at(commit, &path, MAX_JOB_BYTES),
        );
        if let Some(file) = bytes.map(|bytes| JobFile::parse(&path, &bytes)).transpose()?.flatten()
        {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

pub fn locate(request: &Request) -> Result<Located> {
    let (mut notes, mut base) = (Vec::new(), None);
    let (source, folder, name, mut job) = match &request.job {
        JobChoice::InProject { name } => {
            let (source, nearest) = project_at(&request.start)?;
            base = base_commit(request, &source)?;
            in_project(request, source, nearest, base.as_deref(), name.as_deref(), &mut notes)?
        }
        JobChoice::InFile { path, name } => {
            let bytes = read_past(path, MAX_JOB_BYTES)
                .map_err(|error| Failure::usage(format!("cannot read the job file: {error}")))?;
            let file = JobFile::parse(path, &bytes)?.ok_or_else(|| {
                Failure::usage(format!(
                    "{} has no [package.metadata.step-engineer] table",
                    path.display()
                ))
            })?;
            let (name, job) = file.select(name.as_deref())?;
            // A job from a pipe has no folder of its own.
            let is_in_folder =
                path.is_file() && !path.starts_with("/dev/fd") && path != "/dev/stdin";
            let beside = if is_in_folder {
                std::path::absolute(path)?.with_file_name("")
            } else {
                request.start.clone()
            };
            let (source, folder) = project_of(request, &job, &beside)?;
            (source, folder, name, job)
        }
        JobChoice::Inline { name, job } => {
            let (source, folder) = project_of(request, job, &request.start)?;
            (source, folder, name.clone(), Job::clone(job))
        }
    };
    if !request.measured_command.is_empty() {
        let (argv, root) = (&request.measured_command, &source.root);
        job = command::measuring(job, argv, root, &root.join(&folder))?;
    }
    job.benchmark.bench = request.bench.clone().or(job.benchmark.bench);
    job.benchmark.filter = request.filter.clone().or(job.benchmark.filter);
    job.benchmark.max_seconds = request.max_seconds.unwrap_or(job.benchmark.max_seconds);
    job.validate().map_err(|problem| Failure::usage(problem.to_string()))?;
    if request.unattended {
        leave_unattended(&mut job, &mut notes)?;
    }
    let asked = &request.scope;
    let scope = Scope {
        packages: if asked.packages.is_empty() {
            job.packages.clone()
        } else {
            asked.packages.clone()
        },
        features: job
            .features
            .iter()
            .chain(&asked.features)
            .flat_map(|list| list.split([',', ' ']))
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect(),
        all_features: job.all_features || asked.all_features,
        no_default_features: job.no_default_features || asked.no_default_features,
        ..asked.clone()
    };
    Ok(Located {
        base_commit: base.map_or_else(|| base_commit(request, &source), |known| Ok(Some(known)))?,
        source,
        folder,
        name,
        job,
        scope,
        notes,
    })
}

fn base_commit(request: &Request, source: &Source) -> Result<Option<String>> {
    let base_is_working_tree = request.base.is_none()
        && (request.patch.is_some() || (request.against_itself && source.base(None).is_err()));
    (request.pipeline != Pipeline::Optimize && !base_is_working_tree)
        .then(|| source.base(request.base.as_deref()))
        .transpose()
}

/// The job file for a comparison with `base`. It is the base's, so that a branch cannot loosen its
/// own gate. An uncommitted edit is the user's own, and counts unless it builds on the branch's.
fn gates_job(
    request: &Request,
    source: &Source,
    folder: &Path,
    base: &str,
    notes: &mut Vec<Note>,
) -> Result<Option<JobFile>> {
    let of_base = find_jobs(source, folder, Some(base))?;
    let on_disk = find_jobs(source, folder, None);
    if on_disk.as_ref().is_ok_and(|file| *file == of_base) {
        return Ok(of_base);
    }
    let is_same_at_head =
        find_jobs(source, folder, source.head().as_deref()).is_ok_and(|file| file == of_base);
    let on_disk = match on_disk {
        Ok(file) => file,
        Err(error) if is_same_at_head => return Err(error),
        Err(_) => return Ok(of_base),
    };
    // Git is asked, since a committed link also makes the disk differ from the commit.
    if let Some(file) = on_disk.as_ref().or(of_base.as_ref())
        && is_same_at_head
        && source.is_uncommitted(&file.path)?
    {
        notes.push(Note::JobEdited { path: file.path.display().to_string() });
        return Ok(on_disk);
    }
    if let Some(file) = &on_disk {
        let command = command_naming(request, &source.root.join(&file.path))?;
        notes.push(Note::JobChanged { command });
    }
    Ok(of_base)
}

/// The request's command, with the job taken from `file`.
fn command_naming(request: &Request, file: &Path) -> Result<String> {
    let here = std::env::current_dir()?;
    let short = file.strip_prefix(&here).unwrap_or(file).to_string_lossy();
    let name = match &request.job {
        JobChoice::InProject { name } => name.as_deref(),
        _ => None,
    };
    let names_job =
        |word: &&str| Some(*word) == name || word.starts_with("--job-name") || file == *word;
    let verb = request.pipeline.as_str();
    let given = request.command.iter().map(String::as_str).skip_while(|word| *word != verb);
    let mut words = vec!["cargo", "step-engineer", verb];
    let given = Vec::from_iter(given.skip(1));
    let (flags, command) =
        given.split_at(given.iter().position(|it| *it == "--").unwrap_or(given.len()));
    words.extend(flags.iter().copied().filter(|word| !names_job(word)));
    words.push(&short);
    words.extend(name.into_iter().flat_map(|name| ["--job-name", name]));
    words.extend(command);
    Ok(shlex::try_join(words)?)
}

fn in_project(
    request: &Request,
    source: Source,
    nearest: PathBuf,
    commit: Option<&str>,
    name: Option<&str>,
    notes: &mut Vec<Note>,
) -> Result<(Source, PathBuf, String, Job)> {
    let file = match commit {
        Some(base) => gates_job(request, &source, &nearest, base, notes)?,
        None => find_jobs(&source, &nearest, None)?,
    };
    let Some(file) = file else {
        if let Some(name) = name {
            let place = if commit.is_some() { "the base" } else { "the project" };
            return Err(Failure::usage(format!(
                "{place} has no step.toml, so there is no job `{name}`; a job file's name ends in .toml or .json"
            )));
        }
        let is_cargo = source.root.join(&nearest).join("Cargo.toml").exists();
        if !is_cargo && request.measured_command.is_empty() {
            return Err(Failure::usage(format!(
                "found no Cargo.toml in {} or above it; pass `--manifest-path`, or name a job file",
                request.start.display()
            )));
        }
        let editable_files = Vec::from_iter((!is_cargo).then(|| "**".to_owned()));
        return Ok((
            source,
            nearest,
            "default".to_owned(),
            Job { editable_files, ..Job::default() },
        ));
    };
    let (name, job) = file.select(name)?;
    let folder = source
        .root
        .join(&file.path)
        .with_file_name("")
        .join(job.source_dir.clone().unwrap_or_default());
    let folder = source.relative(&folder).map_err(|error| {
        Failure::usage(format!("{}: `source_dir`: {error:#}", file.path.display()))
    })?;
    Ok((source, folder, name, job))
}

/// The project of a job that was given in `beside`, which need not be in any project.
fn project_of(request: &Request, job: &Job, beside: &Path) -> Result<(Source, PathBuf)> {
    let has_own_files = !job.files.is_empty()
        || ["Cargo.toml"]
            .into_iter()
            .chain(job.editable_files.iter().map(String::as_str))
            .any(|path| beside.join(path).exists());
    let folder = match &job.source_dir {
        Some(folder) => beside.join(folder),
        None if has_own_files && !request.start_is_named => beside.to_owned(),
        None => match project_at(&request.start)? {
            (source, folder) if source.root.join(&folder).join("Cargo.toml").exists() => {
                return Ok((source, folder));
            }
            _ => beside.to_owned(),
        },
    };
    let source = Source::discover(&folder)?;
    let folder = source.relative(&folder)?;
    Ok((source, folder))
}

impl Located {
    /// Refuses a job that names a file, with no wildcard, that does not exist.
    pub fn require_named_files(&self) -> Result<()> {
        let folder = self.source.root.join(&self.folder);
        for (key, patterns) in
            [("files", &self.job.files), ("final_only_files", &self.job.final_only_files)]
        {
            if let Some(path) = patterns.iter().find(|path| {
                !path.contains(['*', '?', '[', '{']) && !folder.join(path.trim()).exists()
            }) {
                return Err(Failure::usage(format!(
                    "`{key}` has {path:?}, which is not in {}",
                    folder.display()
                )));
            }
        }
        Ok(())
    }
}

/// Takes the pauses out of a job that nobody can answer. A review is refused, before anything is
/// spent: to skip it would accept a patch that the job wants a person to see first.
fn leave_unattended(job: &mut Job, notes: &mut Vec<Note>) -> Result<()> {
    if job.gates.contains(&Gate::Review) {
        return Err(Failure::usage(
            "the job has the `review` gate, and this run is unattended (`CI` is set, or `--unattended`)\nhelp: run a job without that gate, or set `CI=false` if something will answer it",
        ));
    }
    if !std::mem::take(&mut job.gates).is_empty() {
        notes.push(Note::Unattended);
    }
    Ok(())
}
