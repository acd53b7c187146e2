//! Runs tests/corpus/probe.rs inside and outside the sandbox.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use step_engineer::process::{self, Ending, Finished, Launch, Limits};
use step_engineer::sandbox::Policy;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

pub(super) const SECRET: &str = "planted-secret-7f3a";
/// Names a built probe, for a user who cannot run rustc.
pub(super) const PROBE_VARIABLE: &str = "SANDBOX_TEST_PROBE";

pub(super) static PROBE: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(path) = std::env::var_os(PROBE_VARIABLE) {
        return path.into();
    }
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/corpus/probe.rs");
    let mut rustc = Command::new("rustc");
    rustc.arg("--edition=2024").arg(source).arg("--out-dir").arg(folder.path());
    assert!(rustc.status().unwrap().success());
    // Renamed into place, because another test process may be running the last one.
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sandbox-probe");
    fs::rename(folder.path().join("probe"), &path).unwrap();
    path
});

/// A folder with `scratch/` (writable), `source/` (readable) and `outside/` (neither).
pub(super) struct Arena {
    root: TempDir,
    pub policy: Policy,
    pub limits: Limits,
}

impl Arena {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        for folder in ["scratch", "source", "outside"] {
            fs::create_dir(root.path().join(folder)).unwrap();
            fs::write(root.path().join(folder).join("file"), SECRET).unwrap();
        }
        fs::create_dir(root.path().join("temporary")).unwrap();
        let policy = Policy {
            read: vec![PROBE.clone(), root.path().join("source")],
            write: vec![root.path().join("scratch")],
            temporary: Some(root.path().join("temporary")),
            ..Policy::default()
        };
        Self { root, policy, limits: Limits::timeout(Duration::from_secs(60)) }
    }

    pub fn path(&self, relative: &str) -> String {
        self.root.path().join(relative).to_str().unwrap().to_owned()
    }

    fn run(&self, mut command: Launch, arguments: &[&str]) -> Finished {
        command.args(arguments).current_dir(self.path("scratch"));
        process::run(command, &self.limits, &CancellationToken::new(), &|_| {}).unwrap()
    }

    pub fn confined(&self, arguments: &[&str]) -> Finished {
        self.run(self.policy.command(&PROBE).unwrap(), arguments)
    }

    #[track_caller]
    pub fn allows(&self, arguments: &[&str]) {
        let finished = self.confined(arguments);
        assert!(finished.succeeded(), "{arguments:?}: {}", finished.account());
    }

    /// Asserts that the attempt fails in the sandbox, and that the sandbox is why: it then works outside.
    #[track_caller]
    pub fn refuses(&self, arguments: &[&str]) {
        let confined = self.confined(arguments);
        assert_eq!(confined.ending, Ending::Exited(1), "{arguments:?}: {}", confined.account());
        assert!(!confined.stdout.contains(SECRET));
        let _ = fs::remove_file(self.path("scratch/link"));
        let free = self.run(Command::new(&*PROBE).into(), arguments);
        assert!(free.succeeded(), "{arguments:?} fails unconfined too: {}", free.account());
    }
}

/// A process outside the sandbox, with the secret in its environment.
pub(super) struct Bystander(Child);

impl Bystander {
    pub fn start(arena: &Arena) -> Self {
        let mut command = Command::new(&*PROBE);
        command.args(["hold", &arena.path("outside/lock")]).env_clear().env("KEY", SECRET);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        Self(child)
    }

    pub fn id(&self) -> String {
        self.0.id().to_string()
    }
}

impl Drop for Bystander {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
