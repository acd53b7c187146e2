//! The rules that a job must meet beyond its types.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Component, Path};

use super::{Benchmark, Direction, ELAPSED_SECONDS, Globs, Job};
use crate::files::check_path;

const MAX_PATTERNS: usize = 10_000;
const MAX_COMMANDS: usize = 100;
const MAX_OBJECTIVE_BYTES: usize = 64 * 1024;
pub(crate) const DAY: f64 = 86_400.0;

/// What is wrong with one key of a job.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{key}` {message}")]
pub struct Problem {
    pub key: &'static str,
    pub message: String,
}

type Outcome = Result<(), Problem>;

fn require(holds: bool, key: &'static str, message: impl Into<String>) -> Outcome {
    if holds { Ok(()) } else { Err(Problem { key, message: message.into() }) }
}

fn within(key: &'static str, value: f64, range: RangeInclusive<f64>) -> Outcome {
    require(
        range.contains(&value),
        key,
        format!("is {value}, and must be from {} to {}", range.start(), range.end()),
    )
}

impl Job {
    pub fn validate(&self) -> Outcome {
        require(
            !self.objective.trim().is_empty(),
            "objective",
            "is empty; say what to improve, or leave the key out",
        )?;
        require(self.objective.len() <= MAX_OBJECTIVE_BYTES, "objective", "is longer than 64 KiB")?;
        for (key, value) in [
            ("minimum_relative_improvement", self.minimum_relative_improvement),
            ("regression_threshold", self.regression_threshold),
            ("float_tolerance", self.float_tolerance),
        ] {
            require(
                (0.0..1.0).contains(&value),
                key,
                format!("is {value}, and must be a fraction below 1; write 0.03 for 3%"),
            )?;
        }
        require(self.regression_threshold > 0.0, "regression_threshold", "must be above 0")?;
        within("repetitions", self.repetitions.into(), 1.0..=100.0)?;
        within("max_scratch_mib", self.sandbox.max_scratch_mib as f64, 1.0..=1e9)?;
        within("max_memory_mib", self.sandbox.max_memory_mib.unwrap_or(1) as f64, 1.0..=1e9)?;
        for (name, value) in &self.sandbox.env {
            require(
                !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0'),
                "env",
                format!("cannot set {name:?}"),
            )?;
        }
        self.validate_paths()?;
        self.validate_commands()?;
        self.validate_metrics()?;
        self.validate_budget()
    }

    fn validate_paths(&self) -> Outcome {
        let lists = [
            ("files", &self.files),
            ("include", &self.include),
            ("editable_files", &self.editable_files),
            ("final_only_files", &self.final_only_files),
            ("write", &self.sandbox.write),
        ];
        for (key, patterns) in lists {
            require(
                patterns.len() <= MAX_PATTERNS,
                key,
                format!("has more than {MAX_PATTERNS} entries; use globs"),
            )?;
            for pattern in patterns {
                check_path(Path::new(pattern)).map_err(|limit| Problem {
                    key,
                    message: format!("has {pattern:?}, but {limit}"),
                })?;
                require(
                    !pattern.contains('\\'),
                    key,
                    format!("has {pattern:?}; separate folders with `/`"),
                )?;
                let inside = Path::new(pattern.trim())
                    .components()
                    .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
                require(
                    inside && !pattern.trim().is_empty(),
                    key,
                    format!("has {pattern:?}; give a path inside the job's folder, with no `..`"),
                )?;
            }
            Globs::new(Path::new(""), patterns)
                .map_err(|error| Problem { key, message: format!("has a bad glob: {error}") })?;
        }
        let withheld: BTreeSet<&String> = self.final_only_files.iter().collect();
        if let Some(both) = self.editable_files.iter().find(|path| withheld.contains(path)) {
            return require(
                false,
                "final_only_files",
                format!("has {both:?}, which is editable too; remove it from one list"),
            );
        }
        let copied = Globs::new(Path::new(""), &self.files).unwrap_or_default();
        for (key, patterns) in &lists[2..4] {
            let missing = patterns.iter().find(|path| {
                !self.files.is_empty()
                    && !path.contains(['*', '?', '[', '{'])
                    && !copied.matches(path.trim_start_matches("./"))
            });
            require(
                missing.is_none(),
                key,
                format!(
                    "has {:?}, which `files` does not list",
                    missing.map_or("", String::as_str)
                ),
            )?;
        }
        Ok(())
    }

    fn validate_commands(&self) -> Outcome {
        require(
            self.checks.as_ref().is_none_or(|checks| !checks.is_empty()),
            "checks",
            "is empty; add a check, or leave the key out to run `cargo test`",
        )?;
        let mut names = BTreeSet::new();
        for check in self.checks.iter().flatten().chain(&self.final_checks) {
            require(!check.name.trim().is_empty(), "name", "is empty")?;
            require(
                names.insert(&check.name),
                "name",
                format!("repeats {:?}; give each check its own", check.name),
            )?;
            require(
                names.len() <= MAX_COMMANDS,
                "checks",
                format!("has more than {MAX_COMMANDS} commands"),
            )?;
            validate_argv(&check.argv)?;
            within("timeout_seconds", check.timeout_seconds, 0.001..=DAY)?;
        }
        self.benchmarks().try_for_each(validate_benchmark)
    }

    fn validate_metrics(&self) -> Outcome {
        for constraint in &self.constraints {
            require(
                constraint.value.is_finite(),
                "constraints",
                format!("has `{constraint}`; the value must be finite"),
            )?;
        }
        // The final benchmark is judged in the same direction as the first.
        if self.benchmarks().all(|benchmark| !benchmark.argv.is_empty()) {
            return Ok(());
        }
        let cure = "needs `argv` in `benchmark` and any `final_benchmark`; a Cargo benchmark is judged on its own figure";
        let has_a_program = !self.benchmark.argv.is_empty();
        require(has_a_program || self.metric == ELAPSED_SECONDS, "metric", cure)?;
        require(self.direction == Direction::Minimize, "direction", cure)
    }

    fn benchmarks(&self) -> impl Iterator<Item = &Benchmark> {
        std::iter::once(&self.benchmark).chain(&self.final_benchmark)
    }

    fn validate_budget(&self) -> Outcome {
        let budget = &self.budget;
        within("max_model_turns", budget.max_model_turns.into(), 1.0..=1000.0)?;
        within("max_tool_calls", budget.max_tool_calls.into(), 1.0..=10_000.0)?;
        within("max_seconds", budget.max_seconds, 5.0..=DAY)?;
        within("max_request_seconds", budget.max_request_seconds, 5.0..=600.0)?;
        within(
            "max_output_tokens_per_turn",
            budget.max_output_tokens_per_turn as f64,
            256.0..=65_536.0,
        )?;
        within("max_total_tokens", budget.max_total_tokens as f64, 1000.0..=1e8)?;
        within("max_estimated_cost_usd", budget.max_estimated_cost_usd, 1e-9..=1000.0)?;
        within("max_no_improvement", budget.max_no_improvement.into(), 1.0..=1000.0)
    }
}

fn validate_argv(argv: &[String]) -> Outcome {
    require(
        argv.first().is_some_and(|program| !program.is_empty()),
        "argv",
        "is empty; name a program",
    )?;
    require(!argv.iter().any(|word| word.contains('\0')), "argv", "holds a NUL character")?;
    let is_command_line = argv.len() == 1
        && argv[0].split_once(' ').is_some_and(|(program, _)| !program.contains('/'));
    require(
        !is_command_line,
        "argv",
        format!(
            "is one string, and no shell splits it; write {:?}",
            argv[0].split(' ').collect::<Vec<_>>()
        ),
    )
}

fn validate_benchmark(benchmark: &Benchmark) -> Outcome {
    within("timeout_seconds", benchmark.timeout_seconds, 0.001..=DAY)?;
    within("max_seconds", benchmark.max_seconds, 0.001..=DAY)?;
    if let Some(Err(error)) = benchmark.filter.as_deref().map(regex::Regex::new) {
        return require(
            false,
            "filter",
            format!("is not a regular expression; put `\\` before a literal bracket\n{error}"),
        );
    }
    if benchmark.argv.is_empty() {
        require(!benchmark.same_output, "same_output", "needs `argv`")?;
        return Ok(());
    }
    require(
        benchmark.bench.is_none() && benchmark.filter.is_none(),
        "argv",
        "cannot go with `bench` or `filter`; keep one kind of benchmark",
    )?;
    validate_argv(&benchmark.argv)
}
