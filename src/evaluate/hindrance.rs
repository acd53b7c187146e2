//! Tells a failure that we caused from one that plain cargo would have too.
//!
//! Project code never runs outside the sandbox, so the two cannot be compared. What is left is the
//! failure's text. Beside an outright refusal, it may show a limit of ours, or miss a file, a program
//! or a variable that the user has and the copy lacks.

use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use fs_err as fs;
use regex::Regex;

use crate::checkout::{Checkout, Setup};

const MAX_SOURCES: usize = 20;
const MAX_WORDS: usize = 2000;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static LIMIT: LazyLock<Regex> = LazyLock::new(|| pattern(r"`(timeout_seconds|sandbox\.max_\w+)`"));
static NO_NETWORK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?i)(network|host) ?(is )?unreachable|connection ?refused|failed to lookup address|could not resolve host",
    )
});
static NO_FILE: LazyLock<Regex> = LazyLock::new(|| pattern("(?i)no such file|not ?found"));
static NO_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern("NotPresent|environment variable not found"));
static PANIC: LazyLock<Regex> = LazyLock::new(|| pattern(r"panicked at ([^:\n]+\.rs):"));
static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"["'`]([\w./-]{2,200})["'`]"#));

/// How we may have caused the failure that `output` tells of, and the cure. Its first line says how
/// the command ended.
pub fn hindrance(setup: &Setup, checkout: &Checkout, output: &str) -> Option<String> {
    if let Some(limit) = LIMIT.captures(output.lines().next()?) {
        return Some(format!(
            "it met a limit. If it needs more, raise `{}` in step.toml",
            &limit[1]
        ));
    }
    // The newline tells help that `explain` adds from a last line of the output itself.
    let explained = checkout.explain(&format!("{output}\n"));
    if let Some((_, refusal)) = explained.rsplit_once("\nhelp: ")
        && !explained.ends_with('\n')
    {
        return Some(refusal.to_owned());
    }
    if NO_NETWORK.is_match(output) && !setup.job.sandbox.network {
        let cure = "To allow that, set `sandbox.network = true` in step.toml";
        return Some(format!("the sandbox reaches no other host or service. {cure}"));
    }
    let (lacks_file, lacks_variable) = (NO_FILE.is_match(output), NO_VARIABLE.is_match(output));
    if !lacks_file && !lacks_variable {
        return None;
    }
    // Rust's errors do not say what was missing, so the code that panicked is searched too.
    let texts = [vec![output.to_owned()], panicked_sources(checkout, output)].concat();
    let quoted = texts.iter().flat_map(|text| QUOTED.captures_iter(text)).take(MAX_WORDS);
    quoted.map(|found| found[1].to_owned()).find_map(|word| match lacks_variable {
        true => withheld_variable(checkout, &word),
        false => missing_file(setup, checkout, &word),
    })
}

/// The contents of the project's files in which `output` shows a panic.
fn panicked_sources(checkout: &Checkout, output: &str) -> Vec<String> {
    let Some(project) = &checkout.project else { return Vec::new() };
    let workspace = project.metadata.workspace_root.as_std_path();
    let mut paths = Vec::from_iter(PANIC.captures_iter(output).map(|it| workspace.join(&it[1])));
    paths.sort();
    paths.dedup();
    // Project code chose these paths, and we read from outside the sandbox.
    let real = paths.iter().filter_map(|path| fs::canonicalize(path).ok());
    let own = real.filter(|path| path.starts_with(checkout.root()) && path.is_file());
    own.take(MAX_SOURCES).filter_map(|path| fs::read_to_string(path).ok()).collect()
}

fn withheld_variable(checkout: &Checkout, name: &str) -> Option<String> {
    let is_passed = checkout.environment.policy.env.contains_key(name) || name == "HOME";
    (!is_passed && std::env::var_os(name).is_some()).then(|| {
        format!(
            "the sandbox does not pass on `{name}`. To give it a value, set `sandbox.env.{name} = \"VALUE\"` in step.toml"
        )
    })
}

fn missing_file(setup: &Setup, checkout: &Checkout, word: &str) -> Option<String> {
    let path = Path::new(word);
    if path.components().any(|part| part == Component::Normal("target".as_ref())) {
        return Some(format!(
            "the copy's `target` has only what the checks build, and may lack `{word}`. Find a program with `env!(\"CARGO_BIN_EXE_NAME\")`, \
             or build it in an earlier check"
        ));
    }
    let packages = checkout.project.iter().flat_map(|project| {
        project.metadata.packages.iter().filter_map(|package| project.folder_of(package))
    });
    let is_left_out = |path: &PathBuf| {
        setup.source.root.join(path).exists() && !checkout.root().join(path).exists()
    };
    let mut paths = packages.chain([setup.folder.to_owned()]).map(|folder| folder.join(path));
    if let Some(path) = paths.find(is_left_out) {
        let path = path.strip_prefix(setup.folder).unwrap_or(&path);
        return Some(format!(
            "{path:?} is not in the copy. Set `include = [{path:?}]` in step.toml"
        ));
    }
    let program = which::which_global(word).ok()?;
    let search_path = checkout.environment.policy.env.get("PATH");
    which::which_in(word, search_path, checkout.root()).is_err().then(|| {
        format!(
            "{program:?} is not on the sandbox's PATH. Add its folder to `sandbox.read` and `sandbox.env.PATH` in step.toml"
        )
    })
}
