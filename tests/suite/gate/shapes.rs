//! Repositories as people really have them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::{optimize, score_project};
use crate::support::{BENCH, BINARY, MANIFEST, Project, commit, git, library};

fn package(name: &str, rest: &str) -> String {
    MANIFEST.replace("demo", name) + rest
}

#[test]
fn a_workspace_deep_in_a_repository_with_every_kind_of_dependency() {
    let project = Project::empty();
    project
        .write("../outside/Cargo.toml", package("outside", ""))
        .write("../outside/src/lib.rs", "pub const A: u8 = 1;");
    project
        .write("../remote/Cargo.toml", package("remote", ""))
        .write("../remote/src/lib.rs", "pub const B: u8 = 2;");
    let remote = project.root.with_file_name("remote");
    commit(&remote);
    let dependencies = format!(
        "[dependencies]\nmacros.path = '../macros'\ninside.path = '../../../inside'\noutside.path = '../../../../outside'\nremote.git = 'file://{}'\n",
        remote.display()
    );
    let uses = "macros::nothing!();\npub const ALL: u8 = outside::A + remote::B + inside::C;\n";
    project
        .write("inside/Cargo.toml", package("inside", ""))
        .write("inside/src/lib.rs", "pub const C: u8 = 3;");
    project.write(
        "code/rust/Cargo.toml",
        "[workspace]\nmembers = ['demo', 'macros']\nresolver = '2'\n",
    );
    project.write("code/rust/macros/Cargo.toml", package("macros", "[lib]\nproc-macro = true\n"));
    project.write("code/rust/macros/src/lib.rs", "#[proc_macro]\npub fn nothing(_: proc_macro::TokenStream) -> proc_macro::TokenStream { Default::default() }");
    project
        .write("code/rust/demo/Cargo.toml", package("demo", &dependencies))
        .write("code/rust/demo/benches/sum.rs", BENCH);
    project
        .write("code/rust/demo/src/lib.rs", library(4) + uses)
        .write(".gitignore", "Cargo.lock\n")
        .commit();

    let check = |folder: &str, flags: &[&str]| {
        let mut command = project.command(&["check"]);
        project.finish(
            command
                .args(flags)
                .current_dir(project.root.join(folder))
                .env("CARGO_HOME", project.home.path().join("cargo")),
        )
    };
    check("code/rust", &[]).exits(0).has_verdict("unchanged");
    project.write("code/rust/demo/src/lib.rs", library(16) + uses);
    let second = check("code/rust", &[]).exits(100).has_verdict("regressed");
    assert_eq!(second.result()["final_validation"]["recompiled"], serde_json::json!(["demo"]));
    project.write("code/rust/demo/src/lib.rs", library(4) + uses);
    check("code/rust/demo/src", &[]).exits(0).has_verdict("unchanged");
    let from_macros = check("code/rust/macros", &[]).exits(0).result();
    assert_eq!(from_macros["benchmarks"][0]["target"], "demo/sum");
    check("", &["--manifest-path", "code/rust/Cargo.toml", "-p", "absent"])
        .exits(2)
        .says("no package `absent`");
    assert!(!project.root.join("code/rust/Cargo.lock").exists());
}

#[test]
fn cargo_settings_a_toolchain_file_and_a_build_script_that_compiles_c_and_asks_git() {
    let project = Project::demo();
    let version = std::process::Command::new("rustc").arg("-vV").output().unwrap().stdout;
    let host = String::from_utf8(version)
        .unwrap()
        .lines()
        .find_map(|line| line.strip_prefix("host: "))
        .unwrap()
        .to_owned();
    let config = format!(
        "[build]\ntarget-dir = 'elsewhere'\nbuild-dir = 'shared'\nrustflags = ['--cfg', 'from_config']\nrustc-wrapper = 'sccache'\n[target.{host}]\nlinker = 'tools/cc'\n"
    );
    project
        .write(".cargo/config.toml", config)
        .write("../.cargo/config.toml", "[env]\nFROM_ABOVE = 'yes'\n");
    project.write(
        "rust-toolchain.toml",
        format!("[toolchain]\npath = {:?}\n", env!("CARGO").strip_suffix("/bin/cargo").unwrap()),
    );
    project
        .write("tools/cc", "#!/bin/sh\nexec cc \"$@\"\n")
        .write("one.c", "int one(void) { return 1; }\n");
    fs::set_permissions(project.root.join("tools/cc"), fs::Permissions::from_mode(0o755)).unwrap();
    let script = r#"fn main() {
        let script = "git describe --tags --dirty && git rev-parse HEAD && cc -c one.c -o \"$OUT_DIR/one.o\" && ar rcs \"$OUT_DIR/libone.a\" \"$OUT_DIR/one.o\"";
        assert!(std::process::Command::new("sh").args(["-c", script]).status().unwrap().success());
        println!("cargo:rustc-link-search={}\ncargo:rustc-link-lib=static=one", std::env::var("OUT_DIR").unwrap());
    }"#;
    let needs = "extern \"C\" { fn one() -> i32; }\n#[test]\nfn settings() { assert!(cfg!(from_config) && env!(\"FROM_ABOVE\") == \"yes\" && unsafe { one() } == 1) }\n";
    project.write("build.rs", script).write("src/lib.rs", library(4) + needs).commit();
    let result = project
        .write("src/lib.rs", library(16) + needs)
        .run(&["check"])
        .exits(100)
        .has_verdict("regressed")
        .result();
    assert_eq!(result["final_validation"]["checks"][0]["status"], "passed");
    assert!(!result["benchmarks"][0]["flags"].to_string().contains("fixed_layout"));
    assert!(!project.root.join("elsewhere").exists() && !project.root.join("shared").exists());
}

#[test]
fn link_time_optimization_and_a_changed_lock_file() {
    let project = Project::demo();
    project.write(
        "Cargo.toml",
        format!("{MANIFEST}[profile.release]\nlto = true\ncodegen-units = 1\nstrip = true\n"),
    );
    let lock = "version = 4\n[[package]]\nname = \"demo\"\nversion = \"0.0.9\"\n";
    project.write("Cargo.lock", lock).commit().write("Cargo.lock", lock.replace("0.0.9", "0.1.0"));
    let before = project.write("src/lib.rs", library(16)).fingerprint();
    let result = project.run(&["check"]).exits(100).has_verdict("regressed").result();
    assert!(result["benchmarks"][0]["layouts"].as_u64().unwrap() > 1);
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn each_obstacle_names_the_setting_that_removes_it() {
    let project = Project::demo();
    let tests = "#[test]\nfn writes() { std::fs::write(\"out/file\", \"\").unwrap() }\n#[test]\nfn listens() { std::net::TcpListener::bind(\"127.0.0.1:0\").unwrap(); }
        #[test]\nfn snapshots_are_frozen() { assert_eq!(std::env::var(\"INSTA_UPDATE\").unwrap(), \"no\") }\n";
    project.write("Cargo.toml", format!("{MANIFEST}[features]\nslow = []\n[[bench]]\nname = 'sum'\nrequired-features = ['slow']\n"));
    project
        .write("src/lib.rs", library(4) + "include!(\".generated.rs\");\n" + tests)
        .write("src/.generated.rs", "")
        .write(".gitignore", ".generated.rs\n")
        .write("out/keep", "")
        .commit();
    let mut job = String::new();
    let mut with = |line: &str| {
        job += line;
        project.write("step.toml", &job).commit().run(&["check"])
    };
    with("").exits(101).says("--features slow");
    with("features = ['slow']\n").exits(102).says(r#"include = ["src/.generated.rs"]"#);
    let granted = with("include = ['src/.generated.rs']\n").exits(0);
    assert_eq!(granted.result()["final_validation"]["checks"][0]["passed_tests"], 4);
    assert!(!project.root.join("out/file").exists());
}

#[test]
fn links_submodules_filters_and_new_files_are_seen_as_on_disk() {
    let project = score_project();
    let module = project.root.with_file_name("module");
    project.write("../module/bonus", "0\n");
    commit(&module);
    // A clean and smudge filter is what LFS is: git stores other bytes than the disk has.
    project.commit().git(&["config", "filter.large.clean", "tr 0-9 a-j"]);
    project.git(&["config", "filter.large.smudge", "tr a-j 0-9"]);
    project.git(&["submodule", "add", "-q", module.to_str().unwrap(), "module"]);
    symlink("large.bin", project.root.join("link")).unwrap();
    project.write(".gitattributes", "*.bin filter=large\n").write("large.bin", "100\n");
    project.write("bench.sh", r#"echo "{\"metrics\": {\"score\": $(( $(cat link) + $(cat module/bonus) + $(cat new 2>/dev/null || echo 0) ))}}""#).commit();
    assert_eq!(project.git(&["show", "HEAD:large.bin"]), "baa");

    let before = project
        .write("large.bin", "200\n")
        .write("module/bonus", "30\n")
        .write("new", "4\n")
        .fingerprint();
    let benchmark = project.run(&["check"]).exits(0).result()["benchmarks"][0].clone();
    assert_eq!(
        (benchmark["baseline"].as_f64(), benchmark["candidate"].as_f64()),
        (Some(100.0), Some(234.0))
    );
    assert_eq!(project.fingerprint(), before);
}

#[test]
fn shallow_detached_sparse_and_linked_checkouts() {
    let project = score_project();
    project.write("unused/file", "").commit().commit();
    let (home, url) =
        (project.root.parent().unwrap(), format!("file://{}", project.root.display()));
    git(home, &["clone", "-q", "--depth=1", &url, "shallow"]);
    git(home, &["clone", "-q", &url, "sparse"]);
    git(&home.join("sparse"), &["sparse-checkout", "set", "--sparse-index", "nothing"]);
    project.git(&["worktree", "add", "-q", "--detach", "../linked"]);
    let check = |name: &str, flags: &[&str]| {
        project.finish(project.command(&["check"]).args(flags).current_dir(home.join(name)))
    };
    for name in ["shallow", "sparse", "linked"] {
        fs::write(home.join(name).join("score.txt"), "50\n").unwrap();
        check(name, &[]).exits(100).has_verdict("regressed");
    }
    check("shallow", &["--base", "HEAD~1"]).exits(2).says("--unshallow");
    assert_eq!(project.git(&["worktree", "list"]).lines().count(), 2);
}

#[test]
fn what_a_check_writes_into_the_copy_is_gone_before_the_next_command() {
    let project = score_project();
    project
        .write("step.toml", super::SCORE_JOB)
        .write("check.sh", "test ! -e litter && touch litter && echo 1 > score.txt");
    let patch = optimize(&project, "score.txt", &["200\n"]).exits(0).artifact("accepted.patch");
    assert!(patch.contains("+200") && !patch.contains("litter"));
}

#[test]
fn a_user_who_is_not_root() {
    use std::os::unix::process::CommandExt;
    const NOBODY: u32 = 65534;
    let project = score_project();
    project.commit().write("score.txt", "50\n");
    let binary = project.home.path().join("binary");
    assert!(std::process::Command::new("cp").arg(BINARY).arg(&binary).status().unwrap().success());
    let mut command = project.prepare(std::process::Command::new(binary), &["check"]);
    // SAFETY: `geteuid` cannot fail.
    if unsafe { libc::geteuid() } == 0 {
        for entry in walkdir::WalkDir::new(project.home.path()) {
            std::os::unix::fs::lchown(entry.unwrap().path(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        command
            .uid(NOBODY)
            .gid(NOBODY)
            .env("HOME", project.home.path())
            .env("PATH", "/usr/bin:/bin");
    }
    project.finish(&mut command).exits(100).has_verdict("regressed");
}

#[test]
fn global_git_settings_do_not_change_the_copy() {
    let project = score_project();
    project.write("check.sh", "test -L link && test \"$(wc -c < score.txt)\" -eq 4\n");
    symlink("score.txt", project.root.join("link")).unwrap();
    project.commit().write("../settings/git/config", "[core]\nsymlinks = false\nautocrlf = true\n");
    let mut command = project.command(&["check"]);
    let outcome =
        project.finish(command.env("XDG_CONFIG_HOME", project.root.with_file_name("settings")));
    assert_eq!(outcome.exits(0).result()["final_validation"]["checks"][0]["status"], "passed");
}
