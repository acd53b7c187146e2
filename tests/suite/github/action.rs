//! The action's own steps, from a shallow checkout through to the posted comment.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use step_engineer::github::workflow_files;
use tempfile::TempDir;

use super::runner::{ACTION, Job, WorkflowRun};
use super::samples::copied_patch;
use super::stand_in::{GitHub, pull_request_event, workflow_run_event};
use crate::provider::scripted::{ScriptedServer, Turn};
use crate::support::{BINARY, Project, commit, git};

/// The benchmark reports a count and not a time, so its verdict is the same on any machine.
const JOB: &str = r#"
editable_files = ["work.sh"]
metric = "steps"
checks = [{ name = "syntax", argv = ["sh", "-n", "work.sh"] }]
benchmark = { name = "count", argv = ["sh", "bench.sh"] }
"#;
const BENCHMARK: &str = ". ./work.sh\necho \"{\\\"metrics\\\": {\\\"steps\\\": $steps}}\"\n";

fn work(steps: u32) -> String {
    format!("# ``` | @octocat\nsteps={steps}\n")
}

/// A repository with one pull request, whose base has moved on since it was opened.
struct Hosted {
    root: TempDir,
    github: GitHub,
    artifacts: TempDir,
}

impl Hosted {
    fn new() -> Self {
        let [root, artifacts] = [(); 2].map(|()| TempDir::new().unwrap());
        let hosted = Self { root, github: GitHub::start(&[]), artifacts };
        git(hosted.root.path(), &["init", "--initial-branch=main", "origin"]);
        hosted.commit("step.toml", JOB);
        hosted.commit("bench.sh", BENCHMARK);
        hosted.commit("work.sh", &work(100));
        git(&hosted.origin(), &["branch", "topic"]);
        hosted.commit("README", "later\n");
        hosted
    }

    fn origin(&self) -> PathBuf {
        self.root.path().join("origin")
    }

    fn commit(&self, path: &str, contents: &str) {
        fs::write(self.origin().join(path), contents).unwrap();
        commit(&self.origin());
    }

    fn sha(&self, revision: &str) -> String {
        git(&self.origin(), &["rev-parse", revision])
    }

    /// Pushes to the pull request, and makes its merge commit as GitHub does.
    fn push(&self, path: &str, contents: &str) {
        git(&self.origin(), &["switch", "topic"]);
        self.commit(path, contents);
        git(&self.origin(), &["switch", "--force-create", "merge", "main"]);
        git(&self.origin(), &["merge", "--no-edit", "topic"]);
        self.github.repository().commits.push(self.sha("topic"));
    }

    fn checkout(&self, branch: &str, depth: &str) -> TempDir {
        let workspace = TempDir::new().unwrap();
        let url = format!("file://{}", self.origin().display());
        git(workspace.path(), &["init"]);
        git(workspace.path(), &["fetch", "--depth", depth, &url, branch]);
        git(workspace.path(), &["checkout", "FETCH_HEAD"]);
        workspace
    }

    fn run(&self) -> WorkflowRun<'_> {
        WorkflowRun {
            github: &self.github,
            event_name: "pull_request",
            event: pull_request_event(&self.sha("topic")),
            sha: self.sha("merge"),
            artifacts: self.artifacts.path(),
            action: Path::new(ACTION),
            env: Vec::new(),
        }
    }

    fn gate(&self, inputs: &[(&str, &str)]) -> Job {
        self.run().job(self.checkout("merge", "2").path(), inputs)
    }
}

#[test]
fn verify_passes_only_a_pull_request_that_is_faster() {
    for (steps, exit_code, accepted) in [(50, 0, "true"), (99, 100, "false")] {
        let hosted = Hosted::new();
        hosted.push("work.sh", &work(steps));
        let job = hosted.gate(&[("command", "verify")]);
        assert_eq!((job.exit_code, &*job.outputs["accepted"]), (exit_code, accepted), "{job:#?}");
    }
}

#[test]
fn two_runs_of_the_gate_leave_one_comment() {
    let hosted = Hosted::new();
    hosted.push("work.sh", &work(150));
    // The regression is not in the last commit, so only the merge's first parent shows it.
    hosted.push("NOTES", "unrelated\n");
    let job = hosted.gate(&[]);
    assert_eq!((job.exit_code, job.outputs["verdict"].as_str()), (100, "regressed"), "{job:#?}");
    assert!(job.log.contains("::error title=count regressed::"), "{job:#?}");
    let comment = hosted.github.only_comment();
    assert!(
        comment.starts_with("## ❌ Regressed: 1 of 1 benchmark got worse (+50.0%)"),
        "{comment}"
    );
    assert!(comment.starts_with(&job.summary) && comment.contains(&hosted.sha("main")));
    assert!(hosted.artifacts.path().join("step-engineer-check/check/report.html").is_file());

    hosted.push("work.sh", &work(50));
    let job =
        hosted.gate(&[("args", "--strict\n--offline\n"), ("job", "step.toml"), ("name", "check")]);
    assert_eq!(
        (job.exit_code, job.outputs["relative-improvement"].as_str()),
        (0, "0.5"),
        "{job:#?}"
    );
    assert!(hosted.github.only_comment().starts_with("## ✅ Improved"));
}

#[test]
fn a_forks_result_is_posted_by_the_second_workflow() {
    let hosted = Hosted::new();
    hosted.push("work.sh", &work(150));
    hosted.github.repository().read_only = true;
    let job = hosted.gate(&[]);
    assert_eq!((job.exit_code, job.summary.matches("Regressed:").count()), (100, 1), "{job:#?}");
    assert!(hosted.github.bodies().is_empty());

    hosted.github.repository().read_only = false;
    let event = workflow_run_event(&hosted.sha("topic"));
    let relay = WorkflowRun { event_name: "workflow_run", event, ..hosted.run() };
    let job = relay.job(TempDir::new().unwrap().path(), &[("command", "comment")]);
    assert_eq!(job.exit_code, 0, "{job:#?}");
    assert!(hosted.github.only_comment().contains("Regressed"));
}

#[test]
fn the_patch_copied_from_the_comment_applies() {
    let hosted = Hosted::new();
    hosted.push("work.sh", &work(150));
    let diff = git(&hosted.origin(), &["diff", "main...topic"]);
    let file = json!({ "filename": "work.sh", "patch": diff[diff.find("@@").unwrap()..] });
    hosted.github.repository().files.push(file);
    let model = ScriptedServer::start([Turn::write_and_evaluate("work.sh", &work(60))]);
    let [base_url, (_, key)] = model.env();

    let workspace = hosted.checkout("topic", "1");
    let run = WorkflowRun { env: vec![base_url], ..hosted.run() };
    let job = run.job(workspace.path(), &[("command", "optimize"), ("api-key", &key)]);
    assert_eq!((job.exit_code, job.outputs["accepted"].as_str()), (0, "true"), "{job:#?}");

    let copied = hosted.root.path().join("copied.patch");
    fs::write(&copied, copied_patch(&hosted.github.only_comment()).unwrap()).unwrap();
    git(workspace.path(), &["apply", copied.to_str().unwrap()]);
    assert_eq!(fs::read_to_string(workspace.path().join("work.sh")).unwrap(), work(60));
    let suggestion = &hosted.github.repository().reviews[0]["comments"][0];
    assert_eq!(suggestion["body"], "```suggestion\nsteps=60\n```\n");
}

#[test]
fn shards_are_joined_into_one_comment() {
    let hosted = Hosted::new();
    hosted.push("work.sh", &work(150));
    let merge = || hosted.run().job(TempDir::new().unwrap().path(), &[("command", "merge")]);
    let idle = hosted.gate(&[("shard", "2/2")]);
    assert_eq!(idle.exit_code, 0, "{idle:#?}");
    let early = merge();
    assert!(early.exit_code == 2 && early.log.contains("shard 1/2 is missing"), "{early:#?}");

    hosted.gate(&[("shard", "1/2")]);
    assert!(hosted.github.bodies().is_empty());
    let whole = merge();
    assert_eq!(whole.exit_code, 100, "{whole:#?}");
    assert!(hosted.github.only_comment().contains("Joined from 2 shards"));
}

#[test]
fn an_outage_at_github_does_not_fail_the_gate() {
    let hosted = Hosted::new();
    hosted.push("work.sh", &work(50));
    hosted.github.repository().setbacks.push_back((502, "0"));
    let job = hosted.gate(&[]);
    assert!(
        job.exit_code == 0 && job.log.contains("::warning") && job.summary.contains("Improved"),
        "{job:#?}"
    );
}

#[test]
fn a_setup_that_would_mislead_or_expose_secrets_is_refused() {
    let hosted = Hosted::new();
    hosted.push("work.sh", &work(150));
    for (event_name, branch, depth, cure) in [
        ("pull_request", "merge", "1", "fetch-depth: 2"),
        ("pull_request", "topic", "2", "Remove 'ref'"),
        ("pull_request_target", "merge", "2", "Use pull_request"),
        ("workflow_run", "merge", "2", "Use pull_request"),
    ] {
        let job = WorkflowRun { event_name, ..hosted.run() }
            .job(hosted.checkout(branch, depth).path(), &[]);
        assert!(job.exit_code == 2 && job.log.contains(cure), "{job:#?}");
    }
}

#[test]
fn the_documented_hook_stops_a_push_that_regresses() {
    let hosted = Hosted::new();
    hosted.push("work.sh", &work(150));
    let (origin, root) = (hosted.origin(), hosted.root.path());
    git(root, &["init", "--bare", "remote"]);
    git(&origin, &["switch", "topic"]);
    let script =
        include_str!("../../../docs/ci.md").split("```sh\n").find(|block| block.starts_with("#!"));
    let hook = origin.join(".git/hooks/pre-push");
    fs::write(&hook, script.unwrap().split("```").next().unwrap()).unwrap();
    fs::set_permissions(&hook, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let tool = Path::new(BINARY).parent().unwrap();
    let push = || {
        Project::empty()
            .prepare(
                Command::new("git"),
                &["-c", "core.hooksPath=.git/hooks", "push", "../remote", "topic"],
            )
            .current_dir(&origin)
            .env("PATH", format!("{}:{}", tool.display(), std::env::var("PATH").unwrap()))
            .output()
            .unwrap()
    };
    let stopped = push();
    assert!(
        !stopped.status.success() && String::from_utf8_lossy(&stopped.stdout).contains("Regressed"),
        "{stopped:?}"
    );
    hosted.commit("work.sh", &work(50));
    let allowed = push();
    assert!(allowed.status.success(), "{allowed:?}");
}

#[test]
fn the_action_builds_the_tool_beside_it_and_a_bare_copy_says_what_to_set() {
    let hosted = Hosted::new();
    hosted.push("work.sh", &work(150));
    let tool = Project::empty();
    for (path, text) in workflow_files(Path::new(""), None).unwrap() {
        tool.write(path.to_str().unwrap(), text);
    }
    let action = tool.root.join(".github/actions/step-engineer");
    let run = WorkflowRun { action: &action, ..hosted.run() };
    let gate = || run.job(hosted.checkout("merge", "2").path(), &[("install", "")]);
    let bare = gate();
    assert!(bare.exit_code == 2 && bare.log.contains("Set 'install'"), "{bare:#?}");

    // The real source takes minutes to build, so this crate only passes on to the real binary.
    let package = "name = \"cargo-step-engineer\"\nversion = \"0.1.0\"\n";
    let main = format!(
        "use std::os::unix::process::CommandExt;
         fn main() {{ let _ = std::process::Command::new({BINARY:?}).args(std::env::args_os().skip(1)).exec(); }}"
    );
    tool.write("Cargo.toml", format!("[package]\n{package}edition = \"2021\"\n"))
        .write("Cargo.lock", format!("version = 4\n[[package]]\n{package}"))
        .write("src/bin/cargo-step-engineer/main.rs", main)
        .write("templates/prompt.md", "one");
    let built = gate();
    assert_eq!(built.outputs["verdict"], "regressed", "{built:#?}");
    assert!(!tool.root.join("target").exists());
    tool.write("templates/prompt.md", "two");
    assert_ne!(gate().tool_key, built.tool_key);
}
