//! A cargo command of a job, read once, and the commands that follow from it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subcommand {
    Test,
    Nextest,
    Bench,
    Run,
    Build,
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
    (Subcommand::Check, &["check"]),
    (Subcommand::Check, &["c"]),
    (Subcommand::Clippy, &["clippy"]),
    (Subcommand::Doc, &["doc"]),
    (Subcommand::Doc, &["d"]),
    (Subcommand::Fmt, &["fmt"]),
];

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
            Subcommand::Nextest => Some(Self::new(Subcommand::Test, ["--no-run"])),
            Subcommand::Run => Some(Self::new(Subcommand::Build, options)),
            _ => None,
        }
    }

    /// The same command, told to go on after a failure, which would otherwise hide every later test.
    pub fn without_fail_fast(mut self) -> Self {
        const FLAG: &str = "--no-fail-fast";
        if self.subcommand == Subcommand::Test && !self.options.iter().any(|word| word == FLAG) {
            self.options.insert(0, FLAG.to_owned());
        }
        self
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
            command.without_fail_fast().argv().join(" "),
            "cargo test --no-fail-fast -q -- a -- b"
        );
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
