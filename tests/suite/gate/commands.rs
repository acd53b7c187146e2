//! The small commands.

use super::{optimize, score_project};
use crate::support::{MANIFEST, Project};

#[test]
fn doctor_builds_a_program_and_sees_it_refused() {
    Project::empty()
        .run(&["doctor", "--message-format=json"])
        .exits(0)
        .says(r#""sandbox_available":true"#)
        .says("Refused a read outside")
        .says("Refused a write outside");
}

#[test]
fn the_demo_runs_in_any_folder_and_says_that_it_is_scripted() {
    let result = Project::empty()
        .run(&["optimize", "--offline-demo", "resource_allocation"])
        .exits(0)
        .has_verdict("improved")
        .result();
    assert_eq!(result["independently_checked"], true);
    assert!(result["proposer"].as_str().unwrap().contains("scripted"));
}

#[test]
fn init_writes_a_valid_job_from_the_real_targets_and_keeps_an_existing_one() {
    let project = Project::demo();
    project.write("Cargo.toml", format!("{MANIFEST}[features]\nslow = []\n[[bench]]\nname = 'sum'\nrequired-features = ['slow']\n"));
    project.run(&["init"]).exits(0);
    let job = project.read("step.toml");
    assert!(
        job.contains(r#"editable_files = ["src/**/*.rs"]"#)
            && job.contains(r#"features = ["slow"]"#)
            && job.contains(r#"bench = "sum""#),
        "{job}"
    );
    assert!(!project.root.join("Cargo.lock").exists());
    project.run(&["validate"]).exits(0);
    project.run(&["init"]).exits(2).says("--force");
    project
        .write("step.toml", "\nobjektive = 'x'")
        .run(&["validate"])
        .exits(2)
        .says("step.toml:2")
        .says("`objective`");
}

#[test]
fn init_never_hides_or_replaces_a_job_unasked() {
    let project = Project::demo();
    project.write(
        "Cargo.toml",
        format!("{MANIFEST}[package.metadata.step-engineer]\nrepetitions = 5"),
    );
    project.run(&["init"]).exits(2).says("Cargo.toml holds this project's job");
    project.run(&["init", "--github"]).exits(0).says("`install`");
    project.run(&["init", "--github"]).exits(2).says("--force");
    project.run(&["init", "--github", "--force"]).exits(0);
    assert!(!project.root.join("step.toml").exists());
    project.write("step.toml", "broken").run(&["init", "--force"]).exits(0);
    assert!(project.read("step.toml").contains("objective"));
}

#[test]
fn init_points_the_workflows_at_the_projects_folder_and_the_tools_repository() {
    let project = Project::empty();
    project.write("sub: folder/step.toml", super::SCORE_JOB).commit();
    let init = |tool| {
        let mut command = project.command(&["init", "--github", "--action", tool]);
        project.finish(command.current_dir(project.root.join("sub: folder")))
    };
    init("owner/tool").exits(2).says("OWNER/REPO@REF");
    init("owner/tool@v1").exits(0);
    assert!(!project.root.join(".github/actions").exists());
    for (file, job) in [("step-engineer", "check"), ("step-engineer-optimize", "optimize")] {
        let yaml = project.read(&format!(".github/workflows/{file}.yml"));
        let workflow: serde_json::Value = serde_norway::from_str(&yaml).unwrap();
        let step = &workflow["jobs"][job]["steps"][1];
        assert_eq!(step["uses"], "owner/tool/.github/actions/step-engineer@v1");
        assert_eq!(step["with"]["working-directory"], "./sub: folder");
    }
}

#[test]
fn schema_and_completions_describe_the_real_keys_and_flags() {
    let project = Project::empty();
    let schema: serde_json::Value =
        serde_json::from_str(&project.run(&["schema"]).exits(0).text).unwrap();
    assert_eq!(schema["properties"]["minimum_relative_improvement"]["default"], 0.03);
    project.run(&["completions", "bash"]).exits(0).says("--offline-demo");
}

#[test]
fn apply_refuses_drift_and_changes_nothing_until_it_can_change_all() {
    let project = score_project();
    project.write("notes.txt", "a").commit();
    optimize(&project, "score.txt", &["200\n"]).exits(0);
    project.run(&["runs"]).exits(0).says("accepted");
    project.run(&["report", "latest"]).exits(0).says("+200");

    project
        .write("score.txt", "101\n")
        .run(&["apply", "latest", "--allow-drift"])
        .exits(2)
        .says("score.txt");
    project
        .write("score.txt", "100\n")
        .write("notes.txt", "b")
        .run(&["apply", "latest"])
        .exits(2)
        .says("notes.txt");
    assert_eq!(project.read("score.txt"), "100\n");
    project.run(&["apply", "latest", "--allow-drift"]).exits(0);
    assert_eq!(project.git(&["status", "--porcelain"]), "M notes.txt\n M score.txt");
    assert_eq!(project.read("score.txt"), "200\n");
}

#[test]
fn json_output_is_one_event_a_line() {
    let project = score_project();
    let output = project.commit().command(&["check", "--message-format", "json"]).output().unwrap();
    let events: Vec<serde_json::Value> = String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        (&events[0]["reason"], &events[0]["format_version"]),
        (&"run-started".into(), &1.into())
    );
    assert_eq!(events.last().unwrap()["reason"], "run-finished");
}

#[test]
fn json_output_issues_no_workflow_command() {
    let project = score_project();
    project.commit().write("check.sh", "echo '##[error]forged'; exit 1");
    let output = project.command(&["check", "--message-format", "json"]).output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(!stdout.contains("##["), "{stdout}");
    let decoded = |line| serde_json::from_str::<serde_json::Value>(line).unwrap().to_string();
    assert!(stdout.lines().any(|line| decoded(line).contains("##[error]forged")));
}

#[test]
fn the_cache_can_be_cleaned() {
    let project = score_project();
    let slots = || {
        std::fs::read_dir(project.home.path().join("cache/projects"))
            .unwrap()
            .flatten()
            .filter(|entry| entry.path().is_dir())
            .count()
    };
    project.commit().run(&["check"]).exits(0);
    assert_eq!(slots(), 1);
    project.run(&["clean"]).exits(0);
    assert_eq!(slots(), 0);
}

/// The fixture is a scripted run that version 0.1.0 stored. It must never be made again.
#[test]
fn a_run_stored_in_format_1_opens_whole() {
    fn holds(now: &serde_json::Value, then: &serde_json::Value) -> bool {
        match then {
            serde_json::Value::Object(fields) => {
                fields.iter().all(|(name, value)| holds(&now[name], value))
            }
            serde_json::Value::Array(items) => {
                items.iter().enumerate().all(|(index, item)| holds(&now[index], item))
            }
            value => now == value,
        }
    }
    let runs = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1");
    let stored = std::fs::read_dir(&runs).unwrap().next().unwrap().unwrap().path();
    let then = serde_json::from_slice(&std::fs::read(stored.join("result.json")).unwrap()).unwrap();
    let project = Project::empty();
    project.run(&["runs", "--runs-dir", runs.to_str().unwrap()]).exits(0).says("accepted");
    let now =
        project.run(&["report", "latest", "--runs-dir", runs.to_str().unwrap()]).exits(0).result();
    assert!(holds(&now, &then), "{now:#}");
}
