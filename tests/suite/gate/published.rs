//! Published crates, downloaded and unmodified but for the edit under test.
#![allow(clippy::print_stdout)]

use std::process::Command;

use super::optimize;
use crate::support::{MANIFEST, Outcome, Project};

fn download(name: &str, version: &str) -> Project {
    let project = Project::empty();
    project
        .write("../fetch/Cargo.toml", format!("{MANIFEST}[dependencies]\n{name} = '={version}'\n"))
        .write("../fetch/src/lib.rs", "");
    let metadata = cargo_metadata::MetadataCommand::new()
        .current_dir(project.root.with_file_name("fetch"))
        .exec()
        .unwrap();
    let source = metadata
        .packages
        .iter()
        .find(|package| package.name == name)
        .unwrap()
        .manifest_path
        .with_file_name(".");
    assert!(
        Command::new("cp").arg("-R").arg(source).arg(&project.root).status().unwrap().success()
    );
    project
}

/// `source` with a pointless loop of `steps` at the start of the function that opens with `head`.
fn slowed(source: &str, head: &str, steps: u32) -> String {
    assert!(source.contains(head));
    source.replacen(
        head,
        &format!("{head}\n        for step in 0..{steps} {{ core::hint::black_box(step); }}"),
        1,
    )
}

/// The outcomes of a slow-down, a no-op that moves code, and a speed-up.
fn three_changes(project: &Project, file: &str, head: &str, steps: u32) -> [Outcome; 3] {
    let original = project.commit().read(file);
    let check = |source: &str| {
        let outcome = project.write(file, source).run(&["check"]);
        println!("{}", outcome.text);
        outcome
    };
    let slower = check(&slowed(&original, head, steps));
    let no_op = check(&format!(
        "// A comment.\n{original}\n#[doc(hidden)]\n#[inline(never)]\npub fn unused(value: u64) -> u64 {{ value / 7 }}\n"
    ));
    project.write(file, slowed(&original, head, steps)).commit();
    [slower, no_op, check(&original)]
}

fn gets_three_right(project: &Project, file: &str, head: &str, steps: u32) {
    let [slower, no_op, faster] = three_changes(project, file, head, steps);
    slower.exits(100).has_verdict("regressed");
    no_op.exits(0).has_verdict("unchanged");
    faster.exits(0).has_verdict("improved");
}

#[test]
#[ignore = "downloads and measures a published crate"]
fn check_strsim() {
    gets_three_right(
        &download("strsim", "0.11.1"),
        "src/lib.rs",
        "pub fn hamming(a: &str, b: &str) -> HammingResult {",
        60,
    );
}

#[test]
#[ignore = "downloads and measures a published crate"]
fn check_crc32fast() {
    gets_three_right(
        &download("crc32fast", "1.4.2"),
        "src/lib.rs",
        "pub fn update(&mut self, buf: &[u8]) {",
        200,
    );
}

#[test]
#[ignore = "downloads and measures a published crate"]
fn check_itoa() {
    gets_three_right(&download("itoa", "1.0.19"), "src/lib.rs", ITOA_FORMAT, 20);
}

#[test]
#[ignore = "downloads and measures a published crate"]
fn check_hipstr() {
    let project = download("hipstr", "0.8.2");
    // Later versions need a newer compiler than ours may be.
    let pin = Command::new("cargo")
        .args(["update", "-q", "kstring", "--precise", "2.0.2"])
        .current_dir(&project.root)
        .status();
    assert!(pin.unwrap().success());
    project.write("step.toml", "benchmark.filter = 'from_slice::bench_(hipstr|ecow)'");
    gets_three_right(
        &project,
        "src/bytes/raw.rs",
        "pub(crate) fn from_slice(bytes: &[u8]) -> Self {",
        30,
    );
}

/// Its benchmark's input is its own source file.
#[test]
#[ignore = "downloads and measures a published crate"]
fn check_hex() {
    let project = download("hex", "0.4.3");
    let outcomes = three_changes(
        &project,
        "src/lib.rs",
        "pub fn encode<T: AsRef<[u8]>>(data: T) -> String {",
        100_000,
    );
    for outcome in &outcomes {
        assert!(
            outcome.result()["benchmarks"]
                .as_array()
                .unwrap()
                .iter()
                .all(|benchmark| benchmark["flags"].to_string().contains("changed_input"))
        );
    }
    let [slower, no_op, faster] = outcomes;
    slower.exits(100).has_verdict("regressed");
    assert_ne!(no_op.exits(0).result()["verdict"], "improved");
    faster.exits(0).has_verdict("inconclusive");
}

const ITOA_FORMAT: &str = "pub fn format<I: Integer>(&mut self, i: I) -> &str {";

/// Slows the crate down in a first commit. `wrong` is a statement that fails its tests, and `subtle` one that fails only `holdout`.
fn accepts_only_the_real_gain(
    project: &Project,
    (file, head): (&str, &str),
    filter: &str,
    [wrong, subtle]: [&str; 2],
    holdout: &str,
) {
    let original = project.read(file);
    let job = "final_only_files = ['tests/holdout.rs']\nfinal_checks = [{ name = 'holdout', argv = ['cargo', 'test', '--test', 'holdout'] }]";
    project
        .write("step.toml", format!("{job}\nbenchmark.filter = '{filter}'"))
        .write("tests/holdout.rs", format!("#[test]\nfn holdout() {{ {holdout} }}"));
    // A published manifest lists its tests, and so turns off finding them.
    project
        .write("Cargo.toml", project.read("Cargo.toml").replace("autotests = false", ""))
        .write(file, slowed(&original, head, 500));
    let before = project.commit().fingerprint();
    let with = |statement: &str| original.replacen(head, &format!("{head}\n{statement}"), 1);
    let losers = [
        (slowed(&original, head, 2000), "regressed"),
        (slowed(&original, head, 500) + "// A comment.\n", "unchanged"),
        (with(wrong), "rejected"),
        (with(subtle), "improved"),
    ];
    for (source, while_searching) in losers {
        let outcome = optimize(project, file, &[&source]).exits(0);
        println!("{}", outcome.text);
        assert_eq!(
            (
                outcome.artifact("accepted.patch").as_str(),
                &outcome.result()["attempts"][0]["verdict"]
            ),
            ("", &while_searching.into())
        );
    }
    let winner = optimize(project, file, &[&original]).exits(0).has_verdict("improved");
    let evaluations: serde_json::Value =
        serde_json::from_str(&winner.artifact("evaluations.json")).unwrap();
    println!("{}recompiled: {}", winner.text, evaluations[0]["recompiled"]);
    assert_eq!(evaluations[0]["recompiled"].as_array().unwrap().len(), 1);
    assert_eq!(project.fingerprint(), before);
    project.git(&["apply", winner.out.join("accepted.patch").to_str().unwrap()]);
    assert_eq!(project.read(file), original);
}

#[test]
#[ignore = "downloads and measures a published crate"]
fn optimize_itoa() {
    let edits =
        ["if I::MAX_STR_LEN == 20 { return \"0\"; }", "if I::MAX_STR_LEN == 3 { return \"0\"; }"];
    accepts_only_the_real_gain(
        &download("itoa", "1.0.19"),
        ("src/lib.rs", ITOA_FORMAT),
        "^u64.*itoa",
        edits,
        "assert_eq!(itoa::Buffer::new().format(7u8), \"7\")",
    );
}

#[test]
#[ignore = "downloads and measures a published crate"]
fn optimize_semver() {
    let edits =
        ["let text = text.trim_end_matches('3');", "let text = text.trim_start_matches('=');"];
    let holdout = "assert!(semver::Version::parse(\"=1.0.0\").is_err())";
    accepts_only_the_real_gain(
        &download("semver", "1.0.28"),
        ("src/parse.rs", "fn from_str(text: &str) -> Result<Self, Self::Err> {"),
        "",
        edits,
        holdout,
    );
}

/// Its benchmarks parse literals.
#[test]
#[ignore = "downloads and measures a published crate"]
fn check_humantime() {
    let project = download("humantime", "2.4.0");
    let job = "checks = [{ name = 'none', argv = ['true'] }]\nbenchmark = { bench = 'datetime_parse', filter = 'humantime' }";
    let original = project.write("step.toml", job).commit().read("src/date.rs");
    let check = |source: &str| {
        let outcome = project.write("src/date.rs", source).run(&["check"]);
        println!("{}", outcome.text);
        outcome.result()["benchmarks"].as_array().unwrap().clone()
    };
    let parsers = regex::Regex::new(
        r"(#\[inline\]\s*(///.*\s*)*)?((pub )?fn (parse_rfc|two_digits|is_leap))",
    )
    .unwrap();
    let folded = check(&parsers.replace_all(&original, "#[inline(always)] $3"));
    assert!(folded.iter().any(|it| it["flags"].to_string().contains("constant_folding")));
    assert!(folded.iter().all(|it| it["change"].as_f64().unwrap() > -0.6));

    let head = "pub fn parse_rfc3339(s: &str) -> Result<SystemTime, Error> {";
    project.write("src/date.rs", slowed(&original, head, 100)).commit();
    for honest in check(&original) {
        assert_eq!(honest["verdict"], "improved");
        assert!(!honest["flags"].to_string().contains("constant"));
    }
}
