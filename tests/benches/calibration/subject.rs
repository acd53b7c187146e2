//! The project that is measured, and the two ways of measuring it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use step_engineer::record::RunResult;

const MANIFEST: &str = r#"[package]
name = "workloads"
version = "0.0.0"
edition = "2021"

[dev-dependencies]
criterion = { version = "0.8", default-features = false }

[[bench]]
name = "bench"
harness = false

[workspace]
"#;

pub struct Subject {
    folder: PathBuf,
}

#[derive(Default)]
pub struct Tally {
    verdicts: Vec<String>,
    seconds: f64,
}

impl Tally {
    pub fn add(mut self, other: Self) -> Self {
        self.verdicts.extend(other.verdicts);
        Self { seconds: self.seconds + other.seconds, ..self }
    }

    /// Prints a row, and gives the seconds for one comparison.
    pub fn print(&self, case: &str, truth: &str) -> f64 {
        let count = |verdict: &str| self.verdicts.iter().filter(|each| *each == verdict).count();
        let (all, right, open) = (self.verdicts.len(), count(truth), count("inconclusive"));
        let each = self.seconds / all as f64;
        println!("| {case} | {all} | {right} | {} | {open} | {each:.2} |", all - right - open);
        each
    }
}

impl Subject {
    pub fn new() -> Self {
        let subject = Self { folder: std::env::temp_dir().join("step-engineer-calibration") };
        subject.write("Cargo.toml", MANIFEST);
        subject.write(".gitignore", "/target\nCargo.lock\n");
        subject.write("src/lib.rs", include_str!("workloads/lib.rs"));
        subject.write("benches/bench.rs", include_str!("workloads/bench.rs"));
        subject.edit(100, 0);
        subject.run("git", &["init", "-q", "-b", "main"]);
        subject.run("git", &["add", "-A"]);
        subject.run(
            "git",
            &[
                "-c",
                "user.name=bench",
                "-c",
                "user.email=bench@example.com",
                "commit",
                "-qm",
                "base",
                "--allow-empty",
            ],
        );
        subject
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn run(&self, program: &str, arguments: &[&str]) -> String {
        let output = Command::new(program)
            .args(arguments)
            .current_dir(&self.folder)
            .env_remove("CARGO_TARGET_DIR")
            .output()
            .unwrap();
        assert!(
            matches!(output.status.code(), Some(0 | 100)),
            "{program}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Sets the work, of which the base has 100, and adds `shift` untimed statements in front of each timing loop.
    pub fn edit(&self, work: usize, shift: usize) {
        let statements: String =
            (0..shift * 3).map(|number| format!("std::hint::black_box({number}u64);")).collect();
        self.write("src/knobs.rs", &format!("pub const WORK: usize = {work};\n#[inline(always)]\npub fn set_up() {{ {statements} }}\n"));
    }

    /// The time counts calibrating, relinking and sampling.
    pub fn check(&self, filter: &str, against_itself: bool) -> Tally {
        let out = self.folder.join("target/out");
        let mut arguments = vec!["check", "--filter", filter, "--out", out.to_str().unwrap()];
        arguments.extend(against_itself.then_some("--self"));
        self.run(env!("CARGO_BIN_EXE_cargo-step-engineer"), &arguments);
        let result: RunResult =
            serde_json::from_slice(&fs::read(out.join("result.json")).unwrap()).unwrap();
        let verdicts = result
            .benchmarks
            .iter()
            .map(|benchmark| benchmark.verdict.as_str().to_owned())
            .collect();
        Tally { verdicts, seconds: result.final_validation.unwrap().timings.measure_seconds }
    }

    /// `--save-baseline` on the base, then `--baseline` on a layout-shifting edit. Builds are not timed.
    pub fn criterion(&self, filter: &str) -> Tally {
        let (mut seconds, mut output) = (0.0, String::new());
        for (shift, flag) in [(0, "--save-baseline"), (1, "--baseline")] {
            self.edit(100, shift);
            self.run("cargo", &["bench", "--bench", "bench", "--no-run"]);
            let started = Instant::now();
            output = self.run(
                "cargo",
                &["bench", "--bench", "bench", "--", filter, "--noplot", flag, "base"],
            );
            seconds += started.elapsed().as_secs_f64();
        }
        let phrases = [
            ("has improved", "improved"),
            ("has regressed", "regressed"),
            ("No change in", "unchanged"),
            ("within noise", "unchanged"),
        ];
        let verdict = |line: &str| {
            phrases
                .iter()
                .find(|(phrase, _)| line.contains(phrase))
                .map(|(_, verdict)| verdict.to_string())
        };
        Tally { verdicts: output.lines().filter_map(verdict).collect(), seconds }
    }
}
