//! Small real projects, and the real binary run on them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_cargo-step-engineer");
pub const MANIFEST: &str = "[package]\nname = \"demo\"\nversion = \"0.1.0\"\nedition = \"2021\"\n";
pub const BENCH: &str = "#![feature(test)]\nextern crate test;\n\n#[bench]\nfn sum(bencher: &mut test::Bencher) {\n    bencher.iter(|| demo::sum(test::black_box(1000)));\n}\n";

/// A library whose `sum` does its work `rounds` times over.
pub fn library(rounds: u32) -> String {
    format!(
        "pub fn sum(count: u64) -> u64 {{
    let mut total = 0;
    for _ in 0..{rounds} {{
        total = (0..count).fold(0, |total, each| std::hint::black_box(total + each));
    }}
    total
}}

#[test]
fn sums() {{
    assert_eq!(sum(5), 10);
}}
"
    )
}

/// A project in a temporary folder, with a cache of its own beside it.
pub struct Project {
    pub home: TempDir,
    pub root: PathBuf,
}

/// A finished command.
pub struct Outcome {
    pub code: i32,
    /// stdout, then stderr.
    pub text: String,
    /// The `--out` folder.
    pub out: PathBuf,
}

impl Project {
    pub fn empty() -> Self {
        let home = tempfile::tempdir().unwrap();
        let root = home.path().canonicalize().unwrap().join("my projét");
        fs::create_dir(&root).unwrap();
        Self { home, root }
    }

    /// A crate with one test and one `#[bench]`, not yet committed. It has no dependencies.
    pub fn demo() -> Self {
        let project = Self::empty();
        project
            .write("Cargo.toml", MANIFEST)
            .write("src/lib.rs", library(4))
            .write("benches/sum.rs", BENCH);
        project
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        git(&self.root, arguments)
    }

    /// Commits everything, and makes the repository first if need be.
    pub fn commit(&self) -> &Self {
        commit(&self.root);
        self
    }

    /// The binary, in the project's root, with no model or GitHub settings of the caller's.
    pub fn command(&self, arguments: &[&str]) -> Command {
        self.prepare(Command::new(BINARY), arguments)
    }

    pub fn prepare(&self, mut command: Command, arguments: &[&str]) -> Command {
        for (name, _) in std::env::vars().filter(|(name, _)| {
            ["STEP", "GITHUB_", "GIT_", "CARGO_TERM_"].iter().any(|prefix| name.starts_with(prefix))
        }) {
            command.env_remove(name);
        }
        command.env_remove("CI");
        // Tests assert nothing about time, so they need not queue for the machine.
        command
            .env("STEP_ENGINEER_CACHE_DIR", self.home.path().join("cache"))
            .env("STEP_ENGINEER_LOCK_DIR", self.home.path());
        command.current_dir(&self.root).args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        self.finish(&mut self.command(arguments))
    }

    /// Runs `command` with `--out` added.
    pub fn finish(&self, command: &mut Command) -> Outcome {
        let out = self.home.path().join(format!("out-{}", fastrand::u32(..)));
        Outcome::of(command.arg("--out").arg(&out), out.clone())
    }

    /// Every file with its contents and time, git's own included and our state folder left out.
    pub fn fingerprint(&self) -> BTreeMap<PathBuf, (Vec<u8>, std::time::SystemTime)> {
        let entries = walkdir::WalkDir::new(&self.root)
            .into_iter()
            .filter_entry(|entry| entry.file_name() != ".step-engineer");
        let files = entries
            .flatten()
            .filter(|entry| entry.file_type().is_file())
            .map(walkdir::DirEntry::into_path);
        files
            .map(|path| {
                (
                    path.clone(),
                    (fs::read(&path).unwrap(), path.metadata().unwrap().modified().unwrap()),
                )
            })
            .collect()
    }
}

#[track_caller]
pub fn git(folder: &Path, arguments: &[&str]) -> String {
    let settings = [
        "user.name=test",
        "user.email=test@example.com",
        "commit.gpgsign=false",
        "protocol.file.allow=always",
        "maintenance.auto=false",
    ];
    let output = Command::new("git")
        .current_dir(folder)
        .args(settings.iter().flat_map(|setting| ["-c", setting]))
        .args(arguments)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "git {arguments:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

pub fn commit(folder: &Path) {
    if !folder.join(".git").exists() {
        git(folder, &["init", "-q", "-b", "main"]);
    }
    git(folder, &["add", "-A"]);
    git(folder, &["commit", "-q", "--allow-empty", "-m", "commit"]);
}

impl Outcome {
    /// Runs `command`, which names `out`.
    pub fn of(command: &mut Command, out: PathBuf) -> Self {
        let output = command.output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        Self { code: output.status.code().unwrap_or(-1), text, out }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.text.contains(text), "no {text:?} in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn has_verdict(self, verdict: &str) -> Self {
        assert_eq!(self.result()["verdict"], verdict, "{}", self.text);
        self
    }

    pub fn artifact(&self, name: &str) -> String {
        fs::read_to_string(self.out.join(name))
            .unwrap_or_else(|error| panic!("{name}: {error}\n{}", self.text))
    }

    pub fn result(&self) -> Value {
        serde_json::from_str(&self.artifact("result.json")).unwrap()
    }
}
