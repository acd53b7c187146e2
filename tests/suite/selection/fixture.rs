//! A project that needs no compiler, and ways to steer a run from outside.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::{Outcome, Project};

/// A project in shell, whose benchmark reports the `cost` that `cost.sh` sets: 100 at first.
/// `settings` are further keys of its job.
pub(super) fn priced(settings: &str) -> Project {
    let project = Project::empty();
    let job = format!(
        "editable_files = ['cost.sh', 'notes.txt']
        metric = 'cost'
        benchmark.argv = ['sh', 'bench.sh']
        checks = [{{ name = 'visible', argv = ['sh', 'check.sh'] }}]
        {}
        {settings}",
        grant_outside(&project)
    );
    project
        .write("step.toml", job)
        .write("cost.sh", "cost=100\n")
        .write("check.sh", "test -s cost.sh\n")
        .write("bench.sh", r#". ./cost.sh; echo "{\"metrics\": {\"cost\": $cost}}""#);
    project
}

pub(super) fn propose_cost(script: &str) -> Turn {
    Turn::write_and_evaluate("cost.sh", &format!("{script}\n"))
}

/// A file beside the project, which a test may change while a run is under way.
pub(super) fn outside(project: &Project, name: &str) -> PathBuf {
    let folder = project.root.with_file_name("outside");
    fs::create_dir_all(&folder).unwrap();
    folder.join(name)
}

/// The line of a job that lets project code read the [`outside`] files.
pub(super) fn grant_outside(project: &Project) -> String {
    format!("sandbox.read = ['{}']", outside(project, "any").parent().unwrap().display())
}

pub(super) fn optimize(project: &Project, model: &ScriptedServer) -> Outcome {
    project.finish(project.command(&["optimize"]).envs(model.env()))
}

/// A scripted model that gives `turns`, and creates `marker` as it finishes. Project code that
/// looks for the marker can thus behave one way in the search and another in final validation.
pub(super) fn marking_the_end(turns: Vec<Turn>, marker: PathBuf) -> ScriptedServer {
    let turns = Mutex::new(turns.into_iter());
    ScriptedServer::answering(move |_| {
        turns.lock().unwrap().next().unwrap_or_else(|| {
            fs::write(&marker, "").unwrap();
            Turn::finish()
        })
    })
}

/// The lines that the accepted patch adds, without their `+`.
pub(super) fn accepted_lines(outcome: &Outcome) -> Vec<String> {
    let patch = outcome.artifact("accepted.patch");
    let lines = patch.lines().filter(|line| !line.starts_with("+++"));
    lines.filter_map(|line| line.strip_prefix('+')).map(str::to_owned).collect()
}

/// A named pipe. Project code reads what the test put in, in order, and then blocks.
pub(super) struct Pipe(File);

impl Pipe {
    pub(super) fn holding(path: &Path, contents: &str) -> Self {
        assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
        let mut file = File::options().read(true).write(true).open(path).unwrap();
        file.write_all(contents.as_bytes()).unwrap();
        Self(file)
    }

    fn is_empty(&self) -> bool {
        rustix::io::ioctl_fionread(&self.0).unwrap() == 0
    }
}

/// Starts `command`, sends it `signal` once it has emptied `pipe`, and waits for its end.
pub(super) fn signal_when_empty(command: &mut Command, pipe: &Pipe, signal: i32) -> Option<i32> {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until_empty(&mut child, pipe);
    // SAFETY: `kill` takes no pointers, and the child is ours and not yet reaped.
    unsafe { libc::kill(child.id() as i32, signal) };
    child.wait().unwrap().code()
}

fn wait_until_empty(child: &mut Child, pipe: &Pipe) {
    let started = Instant::now();
    while !pipe.is_empty() {
        assert_eq!(child.try_wait().unwrap(), None, "the run ended before it emptied the pipe");
        if started.elapsed() > Duration::from_secs(300) {
            child.kill().unwrap();
            panic!("the run never emptied the pipe");
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
