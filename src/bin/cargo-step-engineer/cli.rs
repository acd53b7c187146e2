//! The commands and the flags that they share.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::error::{ContextKind, ContextValue};
use clap::{Args, ColorChoice, Parser, Subcommand, ValueEnum};
use step_engineer::cargo::Scope;
use step_engineer::failure::Failure;
use step_engineer::provider::ProviderOptions;
use step_engineer::record::Pipeline;
use step_engineer::request::{self, JobChoice, Request};
use step_engineer::store::RunStore;
use step_engineer::text::abridge;

use crate::commands;

const EXAMPLES: &str = "Examples:
  cargo step-engineer check                    Judge this branch against the default branch
  cargo step-engineer optimize --offline-demo  Watch a scripted run on a bundled example
  cargo step-engineer optimize --bench parse   Search for a faster `parse`
  cargo step-engineer apply latest             Apply the accepted patch

Exit codes: 0 finished, 2 bad usage or job, 100 the gate says no, 101 could not complete,
102 the baseline is broken, 130 interrupted.";

/// Makes a Rust project faster and proves it.
#[derive(Parser)]
#[command(name = "cargo-step-engineer", bin_name = "cargo step-engineer", version, styles = clap_cargo::style::CLAP_STYLING, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
pub enum Command {
    /// Judge a change against its base, with the tests and the benchmarks
    Check(commands::check::Args),
    /// Search for a faster version, validate it and write a patch
    #[command(visible_alias = "run")]
    Optimize(commands::optimize::Args),
    /// Accept a change only if it is faster and does what the old code did
    Verify(commands::verify::Args),
    /// Continue a search from a run's saved best
    Resume(commands::resume::Args),
    /// Write a step.toml for this project
    Init(commands::init::Args),
    /// Test this machine: build and run a program in the sandbox
    Doctor(commands::doctor::Args),
    /// Test a job, without building anything
    Validate(commands::job::ValidateArgs),
    /// Print the job's JSON Schema
    Schema,
    /// List the stored runs
    Runs,
    /// Print a run's report
    Report(commands::runs::ReportArgs),
    /// Apply a run's accepted patch to the project
    Apply(commands::runs::ApplyArgs),
    /// Remove cached builds
    Clean(commands::clean::Args),
    /// Post a finished run to its pull request
    Comment(commands::comment::Args),
    /// Join the shards of one check
    Merge(commands::merge::Args),
    /// Serve MCP, on stdio or over HTTP
    Serve(commands::serve::ServeArgs),
    /// Serve the web console, with MCP at /mcp
    Ui(commands::serve::UiArgs),
    /// Answer a run that is paused
    Answer(commands::answer::Args),
    /// Print shell completions for `cargo-step-engineer`
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Global {
    /// The Cargo.toml of the package or workspace
    #[arg(long, global = true, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,
    /// Read the model's key and settings from this file. The process environment wins
    #[arg(long, global = true, value_name = "PATH")]
    pub env_file: Option<PathBuf>,
    /// Keep runs here, in place of .step-engineer/runs
    #[arg(long, global = true, value_name = "DIR")]
    pub runs_dir: Option<PathBuf>,
    /// Also write the artifacts here
    #[arg(long, global = true, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// With `json`, print a run's events, or a command's answer, as lines of JSON
    #[arg(long, global = true, value_enum, default_value_t, value_name = "FORMAT")]
    pub message_format: MessageFormat,
    /// Download no dependencies
    #[arg(long, global = true, visible_alias = "frozen")]
    pub offline: bool,
    /// Accepted as cargo's own flag. The project's Cargo.lock is never written in any case
    #[arg(long, global = true)]
    pub locked: bool,
    #[arg(long, global = true, env = "CARGO_TERM_COLOR", default_value_t, value_name = "WHEN")]
    pub color: ColorChoice,
    /// Print no status lines
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Print every sample; twice, every command
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum MessageFormat {
    #[default]
    Human,
    Json,
}

/// Which job, and which part of the project.
#[derive(Args)]
pub struct JobArgs {
    /// A job's name, a .toml or .json file, or a project's folder
    pub job: Option<String>,
    /// The job to take from a file that holds several
    #[arg(long, value_name = "NAME")]
    pub job_name: Option<String>,
    /// Run only this bench target
    #[arg(long, value_name = "NAME")]
    pub bench: Option<String>,
    /// Run only the benchmarks whose ids match
    #[arg(long, value_name = "REGEX")]
    pub filter: Option<String>,
    #[command(flatten)]
    pub workspace: clap_cargo::Workspace,
    #[command(flatten)]
    pub features: clap_cargo::Features,
    /// Measure this command, in place of the benchmarks
    #[arg(last = true, value_name = "COMMAND", conflicts_with_all = ["bench", "filter"])]
    pub command: Vec<String>,
}

/// Which change to judge, and by which job.
#[derive(Args)]
pub struct ChangeArgs {
    #[command(flatten)]
    job: JobArgs,
    /// The revision to compare with [default: the merge base with the default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Judge this patch, applied to the working tree, or to --base if that is given
    #[arg(long, value_name = "FILE")]
    patch: Option<PathBuf>,
}

impl ChangeArgs {
    pub fn request(self, global: &Global, pipeline: Pipeline) -> Result<Request> {
        let patch = self.patch.map(std::path::absolute).transpose()?;
        Ok(Request { base: self.base, patch, ..self.job.request(global, pipeline)? })
    }
}

/// Which model. These come only from flags and the environment, never from a job.
#[derive(Args)]
pub struct ModelArgs {
    /// An OpenAI-compatible endpoint, in place of STEP_BASE_URL
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// The model's name, in place of STEP_MODEL
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// The variable that holds the key for an endpoint other than StepFun's
    #[arg(long, value_name = "VARIABLE")]
    pub api_key_env: Option<String>,
    /// US dollars for a million input tokens
    #[arg(long, value_name = "USD")]
    pub input_price: Option<f64>,
    /// US dollars for a million output tokens
    #[arg(long, value_name = "USD")]
    pub output_price: Option<f64>,
}

impl Cli {
    pub fn from_environment() -> Self {
        let arguments = [OsString::from("cargo-step-engineer")].into_iter().chain(own_arguments());
        Self::try_parse_from(arguments).unwrap_or_else(|mut error| {
            // clap quotes a bad argument whole, in the error and again in its tip.
            for kind in
                [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
            {
                if let Some(ContextValue::String(given)) = error.get(kind)
                    && abridge(given) != *given
                {
                    error.insert(kind, ContextValue::String(abridge(given)));
                    error.remove(ContextKind::Suggested);
                }
            }
            error.exit()
        })
    }
}

/// Cargo passes the subcommand's name first. An MCP client that starts the binary does not.
fn own_arguments() -> impl Iterator<Item = OsString> {
    let mut arguments = std::env::args_os().skip(1).peekable();
    arguments.next_if(|first| first == "step-engineer");
    arguments
}

impl Global {
    /// The folder that the search for a project starts from.
    pub fn start(&self) -> Result<PathBuf> {
        match &self.manifest_path {
            None => Ok(std::env::current_dir()?),
            Some(path) if path.is_file() && path.ends_with("Cargo.toml") => {
                Ok(std::path::absolute(path)?.with_file_name(""))
            }
            Some(path) => Err(Failure::usage(format!(
                "`--manifest-path {}` must name a Cargo.toml that exists",
                path.display()
            ))),
        }
    }

    /// The root of the project that the command is about.
    pub fn root(&self) -> Result<PathBuf> {
        Ok(request::project_at(&self.start()?)?.0.root)
    }

    pub fn store(&self) -> Result<RunStore> {
        Ok(RunStore::new(&self.root()?, self.runs_dir.as_deref()))
    }

    /// A request with what these flags say, and the defaults for the rest.
    pub fn request(&self, pipeline: Pipeline) -> Result<Request> {
        let arguments = own_arguments().map(|argument| argument.to_string_lossy().into_owned());
        Ok(Request {
            pipeline,
            start: self.start()?,
            start_is_named: self.manifest_path.is_some(),
            offline: self.offline,
            command: ["cargo", "step-engineer"]
                .map(str::to_owned)
                .into_iter()
                .chain(arguments)
                .collect(),
            provider: ProviderOptions {
                env_file: self.env_file.clone(),
                ..ProviderOptions::default()
            },
            runs_dir: self.runs_dir.clone(),
            out: self.out.clone(),
            ..Request::default()
        })
    }
}

impl JobArgs {
    pub fn request(self, global: &Global, pipeline: Pipeline) -> Result<Request> {
        let mut request = global.request(pipeline)?;
        let is_file = |job: &str| {
            // A pipe, such as /dev/stdin, has no ending to go by.
            [".toml", ".json"].iter().any(|ending| job.to_lowercase().ends_with(ending))
                || (job.contains('/') && fs_err::metadata(job).is_ok_and(|file| !file.is_dir()))
        };
        request.job = match self.job {
            Some(job) if is_file(&job) => {
                JobChoice::InFile { path: std::path::absolute(job)?, name: self.job_name }
            }
            Some(job) if job.contains(['/', '.']) && Path::new(&job).is_dir() => {
                request.start = fs_err::canonicalize(&job)?;
                JobChoice::InProject { name: self.job_name }
            }
            name => JobChoice::InProject { name: name.or(self.job_name) },
        };
        let scope = Scope {
            packages: self.workspace.package,
            workspace: self.workspace.workspace || self.workspace.all,
            exclude: self.workspace.exclude,
            features: self.features.features,
            all_features: self.features.all_features,
            no_default_features: self.features.no_default_features,
        };
        let Self { bench, filter, command: measured_command, .. } = self;
        Ok(Request { bench, filter, measured_command, scope, ..request })
    }
}

impl ModelArgs {
    pub fn options(self, global: &Global) -> ProviderOptions {
        let Self { base_url, model, api_key_env, input_price, output_price } = self;
        // git is asked where the project is before these settings are resolved.
        api_key_env.iter().for_each(|name| step_engineer::process::withhold_variable(name));
        ProviderOptions {
            env_file: global.env_file.clone(),
            base_url,
            model,
            api_key_env,
            input_price,
            output_price,
        }
    }
}
