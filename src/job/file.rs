//! Reads jobs from step.toml, from Cargo metadata or from JSON.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Job, expand_home};
use crate::failure::Failure;

pub const MAX_JOB_BYTES: u64 = 1 << 20;
const DEFAULT_NAME: &str = "default";

/// The jobs of one file.
#[derive(Clone, Debug, PartialEq)]
pub struct JobFile {
    pub path: PathBuf,
    pub jobs: BTreeMap<String, Job>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Several {
    jobs: BTreeMap<String, Job>,
}

/// One level of a manifest on the way to the job. Going through serde keeps the error's position.
macro_rules! level {
    ($name:ident, $key:literal) => {
        #[derive(Deserialize)]
        struct $name<T> {
            #[serde(rename = $key)]
            inner: T,
        }
    };
}
level!(InPackage, "package");
level!(InWorkspace, "workspace");
level!(InMetadata, "metadata");
level!(InOurs, "step-engineer");

#[derive(Clone, Copy)]
enum Place {
    Json,
    Toml,
    Package,
    Workspace,
}

impl JobFile {
    /// Parses the contents of `path`. A Cargo.toml with no job in it gives `None`.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Option<Self>> {
        let fail = |message: &str| Failure::usage(format!("{}: {message}", path.display()));
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        let is_manifest = path.ends_with("Cargo.toml");
        // A manifest with no job is for cargo to judge.
        if is_manifest && !text.contains("step-engineer") {
            return Ok(None);
        }
        if bytes.len() as u64 > MAX_JOB_BYTES {
            return Err(fail(
                "a job file may hold 1 MiB at most; use globs in place of long lists",
            ));
        }
        if is_malformed || text.contains('\0') {
            return Err(fail("this is not UTF-8 text; save it as UTF-8"));
        }
        let source = Source { path, text: &text };
        // A pipe has no extension, and no TOML starts with a brace.
        let is_json = path.extension().map_or_else(
            || text.trim_start().starts_with('{'),
            |extension| extension.eq_ignore_ascii_case("json"),
        );
        let whole = if is_json { Place::Json } else { Place::Toml };
        let document: serde_json::Value = source.read(whole)?;
        let places: &[_] = if is_manifest {
            &[
                (Place::Package, "/package/metadata/step-engineer"),
                (Place::Workspace, "/workspace/metadata/step-engineer"),
            ]
        } else {
            &[(whole, "")]
        };
        let Some((place, table)) =
            places.iter().find_map(|(place, pointer)| Some((*place, document.pointer(pointer)?)))
        else {
            return Ok(None);
        };
        if !table.is_object() {
            return Err(fail("a job is a table of keys; `cargo step-engineer schema` lists them"));
        }
        let mut jobs = match table.get("jobs") {
            Some(_) => source.read::<Several>(place)?.jobs,
            None => BTreeMap::from([(DEFAULT_NAME.to_owned(), source.read(place)?)]),
        };
        if jobs.is_empty() {
            return Err(fail("`jobs` is empty; add a `[jobs.NAME]` table"));
        }
        for (name, job) in &mut jobs {
            job.source_dir = job.source_dir.as_deref().map(expand_home);
            job.validate().map_err(|problem| {
                source.error(source.offset_of(name, problem.key), &problem.to_string())
            })?;
        }
        Ok(Some(Self { path: path.to_owned(), jobs }))
    }

    /// The job called `name`, or the only job, or the one called `default`.
    pub fn select(&self, name: Option<&str>) -> Result<(String, Job)> {
        let found = match name {
            None if self.jobs.len() == 1 => self.jobs.first_key_value(),
            name => self.jobs.get_key_value(name.unwrap_or(DEFAULT_NAME)),
        };
        found.map(|(name, job)| (name.clone(), job.clone())).ok_or_else(|| {
            let problem = name.map_or_else(
                || "several jobs".to_owned(),
                |name| format!("no job called `{name}`"),
            );
            let names: Vec<&str> = self.jobs.keys().map(String::as_str).collect();
            Failure::usage(format!(
                "{} has {problem}; name one of: {}",
                self.path.display(),
                names.join(", ")
            ))
        })
    }
}

struct Source<'a> {
    path: &'a Path,
    text: &'a str,
}

impl Source<'_> {
    fn read<T: DeserializeOwned>(&self, place: Place) -> Result<T> {
        let parsed = match place {
            Place::Json => {
                return serde_json::from_str(self.text).map_err(|error| self.json_error(&error));
            }
            Place::Toml => toml::from_str(self.text),
            Place::Package => toml::from_str::<InPackage<InMetadata<InOurs<T>>>>(self.text)
                .map(|all| all.inner.inner.inner),
            Place::Workspace => toml::from_str::<InWorkspace<InMetadata<InOurs<T>>>>(self.text)
                .map(|all| all.inner.inner.inner),
        };
        parsed
            .map_err(|error| self.error(error.span().map_or(0, |span| span.start), error.message()))
    }

    fn json_error(&self, error: &serde_json::Error) -> anyhow::Error {
        let offset = self
            .text
            .split_inclusive('\n')
            .take(error.line().saturating_sub(1))
            .map(str::len)
            .sum();
        let message = error.to_string();
        self.error(offset, message.rsplit_once(" at line ").map_or(&message, |(cause, _)| cause))
    }

    /// Where `key` is set, after the start of the job called `name`.
    fn offset_of(&self, name: &str, key: &str) -> usize {
        let start = self.text.find(&format!("jobs.{name}")).unwrap_or(0);
        let pattern = regex::Regex::new(&format!(r#"(?m)^[^#\n]*?\b{key}"?\s*[=:\]]"#))
            .expect("keys are plain words");
        pattern.find_at(self.text, start).map_or(start, |found| found.start())
    }

    fn error(&self, offset: usize, message: &str) -> anyhow::Error {
        let number = self.text[..self.text.floor_char_boundary(offset)].matches('\n').count() + 1;
        let line: String =
            self.text.lines().nth(number - 1).unwrap_or("").chars().take(160).collect();
        let hint = line.chars().find_map(|character| match character {
            '“' | '”' | '‘' | '’' => {
                Some("\nhelp: this line has curly quotes; type straight ones")
            }
            '\u{a0}' | '\u{200b}' | '\u{3000}' => {
                Some("\nhelp: this line has an unusual space; type a plain one")
            }
            '\r' => {
                Some("\nhelp: lines end in a bare carriage return; save the file with LF or CRLF")
            }
            _ => None,
        });
        let message = with_nearest_key(message);
        Failure::usage(format!(
            "{}:{number}: {message}\n  {number} | {}{}",
            self.path.display(),
            line.trim_end(),
            hint.unwrap_or("")
        ))
    }
}

/// Replaces serde's list of every valid key with the one that was probably meant.
fn with_nearest_key(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let Some(given) = quoted.next().filter(|_| message.starts_with("unknown ")) else {
        return message.to_owned();
    };
    // The comparison is slow on a long text, and no valid key is long.
    let start = given[..given.floor_char_boundary(100)].to_lowercase();
    let similarity = |key: &&str| strsim::jaro_winkler(&start, key);
    let Some(nearest) = quoted.max_by(|a, b| similarity(a).total_cmp(&similarity(b))) else {
        return message.to_owned();
    };
    if nearest == "jobs" {
        return format!("`{given}` is outside any job; move it into a `[jobs.NAME]` table");
    }
    let kind = if message.starts_with("unknown field") { "key" } else { "value" };
    format!("unknown {kind} `{given}`; the nearest valid {kind} here is `{nearest}`")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(name: &str, text: &str) -> Result<Job> {
        Ok(JobFile::parse(Path::new(name), text.as_bytes())?.unwrap().select(None)?.1)
    }

    fn error(name: &str, text: &str) -> String {
        parse(name, text).unwrap_err().to_string()
    }

    #[test]
    fn every_place_gives_the_same_job() {
        let expected = Job { repetitions: 5, ..Job::default() };
        for (name, text) in [
            ("step.toml", "repetitions = 5"),
            ("step.toml", "\u{feff}[jobs.fast]\r\nrepetitions = 5\r\n"),
            ("job.json", r#"{"repetitions": 5}"#),
            (
                "Cargo.toml",
                "[package]\nname = 'a'\n[package.metadata.step-engineer]\nrepetitions = 5",
            ),
            ("Cargo.toml", "[workspace.metadata.step-engineer.jobs.a]\nrepetitions = 5"),
        ] {
            assert_eq!(parse(name, text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_misspelt_key_gives_the_file_the_line_and_the_nearest_key() {
        for (name, text) in [
            ("step.toml", "\n[budget]\nmax_turns = 5"),
            ("job.json", "{\n\"budget\": {\n\"max_turns\": 5}}"),
            ("Cargo.toml", "[package]\n[package.metadata.step-engineer.budget]\nmax_turns = 5"),
        ] {
            let error = error(name, text);
            assert!(error.starts_with(&format!("{name}:3: unknown key `max_turns`")), "{error}");
            assert!(error.contains("`max_model_turns`"), "{error}");
        }
    }

    #[test]
    fn a_bad_value_gives_its_line_and_the_cure() {
        let error = error(
            "step.toml",
            "[jobs.a]\nminimum_relative_improvement = 0.1\n[jobs.b]\nminimum_relative_improvement = 3",
        );
        assert!(error.starts_with("step.toml:4:") && error.contains("0.03 for 3%"), "{error}");
    }

    #[test]
    fn a_source_folder_may_start_at_home() {
        let job = parse("job.json", r#"{"source_dir": "~/code"}"#).unwrap();
        assert_eq!(job.source_dir, dirs::home_dir().map(|home| home.join("code")));
    }

    #[test]
    fn a_cargo_benchmark_is_never_maximized() {
        let program = "direction = 'maximize'\nbenchmark.argv = ['score']\n";
        assert!(parse("step.toml", program).is_ok());
        for job in ["direction = 'maximize'", &format!("{program}final_benchmark.bench = 'a'")] {
            assert!(error("step.toml", job).contains("`direction` needs `argv`"));
        }
    }

    #[test]
    fn a_cargo_benchmark_may_have_a_constraint_on_a_printed_metric() {
        let job =
            "constraints = [{ metric = 'recall', op = '>=', value = 0.95 }]\nbenchmark.bench = 'a'";
        assert_eq!(parse("step.toml", job).unwrap().constraints[0].to_string(), "recall >= 0.95");
    }

    #[test]
    fn paths_cannot_leave_the_jobs_folder() {
        for path in ["../x", "/etc/x", "a/../../x", ""] {
            assert!(
                error("step.toml", &format!("editable_files = [{path:?}]"))
                    .contains("inside the job's folder")
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_gives_a_valid_job_or_a_located_error(text in r#"((repetitions|\[jobs.é\]|\[budget\]|files|"|\[|\]|\{|\}|=|:|-?[0-9]|é|\n| )){0,12}"#) {
            for name in ["step.toml", "job.json"] {
                match parse(name, &text) {
                    Ok(job) => prop_assert_eq!(job.validate(), Ok(())),
                    Err(error) => prop_assert!(error.to_string().starts_with(name)),
                }
            }
        }
    }
}
