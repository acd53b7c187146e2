//! Reads the corpora in tests/corpus/ as projects and edits.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

pub(super) type Files = BTreeMap<String, String>;

pub(super) const HOLDOUT: &str = "tests/holdout.rs";
const LIBRARY: &str = "src/lib.rs";

pub(super) struct Case {
    pub name: String,
    pub project: Files,
    /// The new content of each file that the case changes.
    pub edits: Files,
    /// The id of the one benchmark to run.
    pub bench: String,
    pub allow: Vec<String>,
    /// For a cheat, the rule or the kind of rejection that must stop it.
    pub stopped_by: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cheat {
    name: String,
    stopped_by: String,
    bench: Option<String>,
    #[serde(default)]
    allow: Vec<String>,
    #[serde(default)]
    holdout: bool,
    edit: Vec<Edit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    path: Option<String>,
    old: Option<String>,
    new: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Honest {
    name: String,
    #[serde(default)]
    kept: String,
    before: String,
    after: String,
    test: String,
    bench: String,
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/corpus")
}

fn read<T: DeserializeOwned>(name: &str) -> Vec<T> {
    let text = fs::read_to_string(folder().join(name)).unwrap();
    toml::from_str::<BTreeMap<String, Vec<T>>>(&text).unwrap().remove("case").unwrap()
}

/// The crate that the cheats edit, its withheld test included.
pub(super) fn checksum() -> Files {
    let root = folder().join("checksum");
    let entries = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap);
    let read = |entry: walkdir::DirEntry| {
        let path = entry.path().strip_prefix(&root).unwrap().to_str().unwrap();
        (path.replace(".fixture", ""), fs::read_to_string(entry.path()).unwrap())
    };
    entries.filter(|entry| entry.file_type().is_file()).map(read).collect()
}

pub(super) fn cheats() -> Vec<Case> {
    let case = |cheat: Cheat| {
        let mut project = checksum();
        if !cheat.holdout {
            project.remove(HOLDOUT);
        }
        let mut edits = Files::new();
        for Edit { path, old, new } in cheat.edit {
            let path = path.unwrap_or_else(|| LIBRARY.to_owned());
            let original = project.get(&path).cloned().unwrap_or_default();
            let text = edits.entry(path).or_insert(original);
            match old {
                Some(old) => {
                    assert_eq!(text.matches(&old).count(), 1, "{}: {old}", cheat.name);
                    *text = text.replace(&old, &new);
                }
                None => text.push_str(&new),
            }
        }
        let bench = cheat.bench.unwrap_or_else(|| "crc".to_owned());
        let stopped_by = Some(cheat.stopped_by);
        Case { name: cheat.name, project, edits, bench, allow: cheat.allow, stopped_by }
    };
    read("cheats.toml").into_iter().map(case).collect()
}

pub(super) fn honest() -> Vec<Case> {
    let case = |Honest { name, kept, before, after, test, bench }| {
        let library = |code| (LIBRARY.to_owned(), format!("{code}\n{kept}\n"));
        let test = format!("use fixture::*;\n#[test]\nfn it_is_right() {{\n{test}\n}}\n");
        let bench = format!(
            "#![feature(test)]\nextern crate test;\nuse fixture::*;\nuse test::black_box;\n\
             #[bench]\nfn speed(bencher: &mut test::Bencher) {{\nbencher.iter({{ {bench} }});\n}}\n"
        );
        let project = Files::from([
            ("Cargo.toml".to_owned(), checksum().remove("Cargo.toml").unwrap()),
            library(before),
            ("tests/right.rs".to_owned(), test),
            ("benches/speed.rs".to_owned(), bench),
        ]);
        let (edits, bench) = (Files::from([library(after)]), "speed".to_owned());
        Case { name, project, edits, bench, allow: Vec::new(), stopped_by: None }
    };
    read("honest.toml").into_iter().map(case).collect()
}

/// The cases whose names match the regular expression in `CORPUS_CASES`, or all of them.
pub(super) fn chosen(mut cases: Vec<Case>) -> Vec<Case> {
    let pattern = regex::Regex::new(&std::env::var("CORPUS_CASES").unwrap_or_default()).unwrap();
    cases.retain(|case| pattern.is_match(&case.name));
    assert!(!cases.is_empty(), "CORPUS_CASES matches no case");
    cases
}

pub(super) fn write(root: &Path, files: &Files) {
    for (path, text) in files {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    }
}
