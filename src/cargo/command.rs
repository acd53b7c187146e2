//! A cargo command of a job, read once, and the commands that follow from it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subcommand {
    Test,
    Nextest,
    Bench,
    Run,
    Build,
    Rustc,
    Check,
    Clippy,
    Doc,
    Fmt,
}

/// The words for each subcommand. The first entry of each is how we spell it.
const SPELLINGS: &[(Subcommand, &[&str])] = &[
    (Subcommand::Test, &["test"]),
    (Subcommand::Test, &["t"]),
    (Subcommand::Nextest, &["nextest", "run"]),
    (Subcommand::Nextest, &["nextest", "r"]),
    (Subcommand::Bench, &["bench"]),
    (Subcommand::Run, &["run"]),
    (Subcommand::Run, &["r"]),
    (Subcommand::Build, &["build"]),
    (Subcommand::Build, &["b"]),
    (Subcommand::Rustc, &["rustc"]),
    (Subcommand::Check, &["check"]),
    (Subcommand::Check, &["c"]),
    (Subcommand::Clippy, &["clippy"]),
    (Subcommand::Doc, &["doc"]),
    (Subcommand::Doc, &["d"]),
    (Subcommand::Fmt, &["fmt"]),
];

/// nextest's options that shape the build and take no value. Cargo spells them alike.
const NEXTEST_BUILD_SWITCHES: &[&str] = &[
    "--workspace",
    "--all",
    "--lib",
    "--bins",
    "--examples",
    "--tests",
    "--benches",
    "--all-targets",
    "--all-features",
    "--no-default-features",
    "--release",
    "-r",
    "--frozen",
    "--locked",
    "--offline",
    "--ignore-rust-version",
];

/// Those that take a value. Cargo spells them alike, but for `--cargo-profile` and `--build-jobs`.
const NEXTEST_BUILD_SETTINGS: &[&str] = &[
    "--package",
    "-p",
    "--exclude",
    "--bin",
    "--example",
    "--test",
    "--bench",
    "--features",
    "-F",
    "--target",
    "--target-dir",
    "--manifest-path",
    "--config",
    "-Z",
    "--cargo-profile",
    "--build-jobs",
];

/// nextest's options that could leave a test unrun or unnamed, and what takes their place.
const NEXTEST_REPORT_SWITCHES: &[&str] = &["--fail-fast", "--ff", "--no-fail-fast", "--nff"];
const NEXTEST_REPORT_SETTINGS: &[&str] = &["--max-fail", "--status-level", "--final-status-level"];
const NEXTEST_FULL_REPORT: [&str; 3] =
    ["--no-fail-fast", "--status-level=fail", "--final-status-level=all"];

impl Subcommand {
    /// Whether it runs no code but compilers and build scripts.
    pub fn only_compiles(self) -> bool {
        !matches!(self, Self::Test | Self::Nextest | Self::Bench | Self::Run)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CargoCommand {
    pub subcommand: Subcommand,
    /// For cargo itself.
    pub options: Vec<String>,
    /// The words after `--`, for the program that cargo runs.
    pub passed_on: Vec<String>,
}

impl CargoCommand {
    pub fn new(
        subcommand: Subcommand,
        options: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let options = options.into_iter().map(Into::into).collect();
        Self { subcommand, options, passed_on: Vec::new() }
    }

    /// `None` for another program, or for a subcommand that we know nothing of.
    pub fn parse(argv: &[String]) -> Option<Self> {
        let words: Vec<&str> = argv.iter().map(String::as_str).collect();
        let words = words.strip_prefix(&["cargo"])?;
        let (subcommand, rest) = SPELLINGS.iter().find_map(|(subcommand, spelling)| {
            Some((*subcommand, words.strip_prefix(*spelling)?))
        })?;
        let mut parts = rest.splitn(2, |word| *word == "--");
        let mut next_part =
            || parts.next().into_iter().flatten().map(ToString::to_string).collect();
        Some(Self { subcommand, options: next_part(), passed_on: next_part() })
    }

    pub fn argv(&self) -> Vec<String> {
        let spelling = SPELLINGS.iter().find(|(known, _)| *known == self.subcommand);
        let mut argv = vec!["cargo".to_owned()];
        argv.extend(spelling.expect("each has a spelling").1.iter().map(ToString::to_string));
        argv.extend_from_slice(&self.options);
        if !self.passed_on.is_empty() {
            argv.push("--".to_owned());
            argv.extend_from_slice(&self.passed_on);
        }
        argv
    }

    /// The command that compiles what this one would run. Compiling apart from running keeps the
    /// build, while all that the project's code writes afterwards is swept.
    pub fn compiling(&self) -> Option<Self> {
        let options = self.options.iter().map(String::as_str);
        let options = options.filter(|word| !["--doc", "--no-run"].contains(word));
        match self.subcommand {
            Subcommand::Test | Subcommand::Bench => {
                Some(Self::new(self.subcommand, ["--no-run"].into_iter().chain(options)))
            }
            Subcommand::Nextest => self.nextest_build(),
            Subcommand::Run => Some(Self::new(Subcommand::Build, options)),
            _ => None,
        }
    }

    /// The `cargo test --no-run` that nextest starts. `None` if it is given its programs built.
    fn nextest_build(&self) -> Option<Self> {
        let is_built = ["--archive-file", "--binaries-metadata"];
        if !partition(&self.options, &[], &is_built).0.is_empty() {
            return None;
        }
        let (chosen, _) = partition(&self.options, NEXTEST_BUILD_SWITCHES, NEXTEST_BUILD_SETTINGS);
        let for_cargo = |word: String| {
            word.replacen("--cargo-profile", "--profile", 1).replacen("--build-jobs", "--jobs", 1)
        };
        let options = ["--no-run".to_owned()].into_iter().chain(chosen.into_iter().map(for_cargo));
        Some(Self::new(Subcommand::Test, options))
    }

    /// Whether it is meant to run tests, and not only to build or list them.
    pub fn runs_tests(&self) -> bool {
        let mut words = self.options.iter().chain(&self.passed_on);
        matches!(self.subcommand, Subcommand::Test | Subcommand::Nextest)
            && !words.any(|word| word == "--no-run" || word == "--list")
    }

    /// The same command, told to name each test, and to go on after a failure, which would
    /// otherwise hide every later test.
    pub fn reporting_every_test(self) -> Self {
        let (ours, switches, settings): (&[&str], &[&str], &[&str]) = match self.subcommand {
            _ if !self.runs_tests() => return self,
            Subcommand::Nextest => {
                (&NEXTEST_FULL_REPORT, NEXTEST_REPORT_SWITCHES, NEXTEST_REPORT_SETTINGS)
            }
            _ => (&["--no-fail-fast"], &["--no-fail-fast"], &[]),
        };
        let (_, others) = partition(&self.options, switches, settings);
        Self { options: ours.iter().map(ToString::to_string).chain(others).collect(), ..self }
    }

    /// The same command without `tests`. `None` if it runs none, or if one cannot be named:
    /// rustdoc splits a doctest's name at its spaces.
    pub fn skipping(mut self, tests: &[&str]) -> Option<Self> {
        if !self.runs_tests() || tests.iter().any(|name| name.contains(' ')) {
            return None;
        }
        if !self.passed_on.iter().any(|word| word == "--exact") {
            self.passed_on.push("--exact".to_owned());
        }
        self.passed_on.extend(tests.iter().flat_map(|name| ["--skip", name]).map(str::to_owned));
        Some(self)
    }

    /// The profile that `--profile` names.
    pub fn profile(&self) -> Option<&str> {
        let joined = self.options.iter().find_map(|word| word.strip_prefix("--profile="));
        let separate = self.options.iter().skip_while(|word| *word != "--profile").nth(1);
        joined.or(separate.map(String::as_str))
    }

    /// This check in `profile`. It leaves out the benchmarks, among them the `#[bench]` functions
    /// in `skipped`: run as tests, they would reach every shortcut and check nothing.
    pub fn optimized(&self, profile: &str, skipped: &[&String]) -> Option<Self> {
        let profile_flag = match self.subcommand {
            Subcommand::Test | Subcommand::Run => "--profile",
            Subcommand::Nextest => "--cargo-profile",
            _ => return None,
        };
        let mut options = vec![format!("{profile_flag}={profile}")];
        let mut words = self.options.iter();
        while let Some(word) = words.next() {
            match word.split_once('=').map_or(word.as_str(), |(flag, _)| flag) {
                "--release" | "-r" | "--benches" => {}
                flag if flag == profile_flag || flag == "--bench" => {
                    if flag == word {
                        words.next();
                    }
                }
                "--all-targets" => options.extend(["--tests", "--examples"].map(str::to_owned)),
                _ => options.push(word.clone()),
            }
        }
        let mut passed_on = self.passed_on.clone();
        if self.subcommand == Subcommand::Test {
            passed_on.extend(skipped.iter().map(|id| format!("--skip={id}")));
        }
        Some(Self { subcommand: self.subcommand, options, passed_on })
    }
}

/// Splits `options` into the `switches` and the `settings` with their values, and the rest.
fn partition(
    options: &[String],
    switches: &[&str],
    settings: &[&str],
) -> (Vec<String>, Vec<String>) {
    let (mut chosen, mut rest, mut words) = (Vec::new(), Vec::new(), options.iter().cloned());
    while let Some(word) = words.next() {
        // As in `--package=a` and `-pa`.
        let holds_value = |flag: &&str| {
            word.strip_prefix(flag).is_some_and(|value| value.starts_with('=') || flag.len() == 2)
        };
        if settings.contains(&word.as_str()) {
            chosen.push(word);
            chosen.extend(words.next());
        } else if switches.contains(&word.as_str()) || settings.iter().any(holds_value) {
            chosen.push(word);
        } else {
            rest.push(word);
        }
    }
    (chosen, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(command: &str) -> Option<CargoCommand> {
        CargoCommand::parse(&Vec::from_iter(command.split_whitespace().map(str::to_owned)))
    }

    #[test]
    fn a_check_takes_the_measured_profile_and_leaves_the_benchmarks_out() {
        for (check, expected) in [
            ("cargo test --release -p a", "cargo test --profile=bench -p a -- --skip=b"),
            (
                "cargo t --profile ci --all-targets -- -r",
                "cargo test --profile=bench --tests --examples -- -r --skip=b",
            ),
            (
                "cargo test --lib --bench=x --bench y",
                "cargo test --profile=bench --lib -- --skip=b",
            ),
            ("cargo run --example verify", "cargo run --profile=bench --example verify"),
            (
                "cargo nextest run --profile ci",
                "cargo nextest run --cargo-profile=bench --profile ci",
            ),
        ] {
            let optimized = parse(check).unwrap().optimized("bench", &[&"b".to_owned()]);
            assert_eq!(optimized.unwrap().argv().join(" "), expected);
        }
        assert_eq!(parse("sh check.sh"), None);
    }

    #[test]
    fn an_alias_is_treated_like_its_subcommand() {
        let command = parse("cargo t -q -- a -- b").unwrap();
        assert_eq!(command.compiling(), parse("cargo test --no-run -q"));
        assert_eq!(
            command.reporting_every_test().argv().join(" "),
            "cargo test --no-fail-fast -q -- a -- b"
        );
    }

    #[test]
    fn nextest_is_compiled_with_its_build_options_and_runs_every_test() {
        let command = parse(
            "cargo nextest run -p a -Fb --profile ci --cargo-profile=fast -j 2 --test t --test-threads=1 --max-fail 1 name",
        );
        let command = command.unwrap();
        assert_eq!(
            command.compiling(),
            parse("cargo test --no-run -p a -Fb --profile=fast --test t")
        );
        assert_eq!(
            command.reporting_every_test().options.join(" "),
            "--no-fail-fast --status-level=fail --final-status-level=all \
             -p a -Fb --profile ci --cargo-profile=fast -j 2 --test t --test-threads=1 name"
        );
        assert_eq!(parse("cargo nextest run --archive-file a.tar.zst").unwrap().compiling(), None);
    }

    #[test]
    fn only_cargos_own_options_name_a_profile() {
        for (command, profile) in [
            ("cargo run --release -- --profile x", None),
            ("cargo run --profile fast", Some("fast")),
            ("cargo run --profile=fast", Some("fast")),
        ] {
            assert_eq!(parse(command).unwrap().profile(), profile);
        }
    }
}
