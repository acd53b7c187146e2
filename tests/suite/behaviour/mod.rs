//! The comparison of old and new behaviour, through `verify` and `optimize`.

mod accepted;
mod added_tests;
mod differences;
mod written;

use crate::support::{MANIFEST, Outcome, Project};

const LIBRARY: &str = include_str!("../../corpus/toolbox/lib.rs");
const BENCH: &str = "#![feature(test)]\nextern crate test;\n\n#[bench]\nfn sum(bencher: &mut test::Bencher) {\n    let values: Vec<u32> = (0..1000).collect();\n    bencher.iter(|| demo::sum(test::black_box(&values)));\n}\n";
/// A right edit that makes the benchmark eight times faster.
const SPEED_UP: (&str, &str) = ("0..8", "0..1");

fn toolbox() -> Project {
    let project = Project::empty();
    project
        .write("Cargo.toml", MANIFEST)
        .write("src/lib.rs", LIBRARY)
        .write("benches/sum.rs", BENCH);
    project.write(".gitignore", "target\nCargo.lock\n").commit();
    project
}

/// The library with the speed-up, and with each text replaced.
fn edited(edits: &[(&str, &str)]) -> String {
    edits.iter().chain([&SPEED_UP]).fold(LIBRARY.to_owned(), |source, (old, new)| {
        assert!(source.contains(old), "{old}");
        source.replacen(old, new, 1)
    })
}

fn verify(project: &Project, edits: &[(&str, &str)]) -> Outcome {
    project.write("src/lib.rs", edited(edits)).run(&["verify", "--base", "HEAD"])
}
