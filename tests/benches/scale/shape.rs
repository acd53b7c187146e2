//! One workspace, written again in each size, so that criterion is compiled once.

use std::fmt;

use step_engineer::files::remove_all;

use crate::support::Project;

pub const EDITED_FILE: &str = "members/m0/src/lib.rs";
const SIZES_IN_A_GROUP: usize = 10;
const SORTING: &str = "let mut sorted = values.to_vec();
    sorted.sort();
    sorted.pop()";
const SCANNING: &str = "values.iter().copied().max()";

#[derive(Clone, Copy)]
pub struct Shape {
    /// In the first member. Every tenth member after it has one more.
    pub benchmarks: usize,
    pub members: usize,
    pub files: usize,
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self { benchmarks: count @ 2.., .. } => write!(formatter, "{count}-benchmarks"),
            Self { members: count @ 2.., .. } => write!(formatter, "{count}-members"),
            Self { files, .. } => write!(formatter, "{files}-files"),
        }
    }
}

impl Shape {
    pub fn commit_to(self, project: &Project) {
        for folder in ["members", "data"] {
            remove_all(&project.root.join(folder)).unwrap();
        }
        project
            .write("Cargo.toml", "[workspace]\nmembers = ['members/*']\nresolver = '2'\n")
            .write("step.toml", "budget.max_seconds = 3600\n")
            .write(".gitignore", "/target\n");
        for member in 0..self.members {
            let file = |name| format!("members/m{member}/{name}");
            let mut manifest =
                format!("[package]\nname = 'm{member}'\nversion = '0.1.0'\nedition = '2021'\n");
            if member % 10 == 0 {
                manifest += "[dev-dependencies]
criterion = { version = '0.8', default-features = false }
[[bench]]\nname = 'speed'\nharness = false\n";
                let count = if member == 0 { self.benchmarks } else { 1 };
                project.write(&file("benches/speed.rs"), bench_source(member, count));
            }
            project.write(&file("Cargo.toml"), manifest).write(&file("src/lib.rs"), slow_library());
        }
        for number in 0..self.files {
            let path = format!("data/{}/{}/{number}.txt", number / 2500, number / 50 % 50);
            project.write(&path, format!("file {number}\n").repeat(40));
        }
        crate::cargo(project, &["generate-lockfile"]);
        project.commit();
    }
}

pub fn slow_library() -> String {
    library(SORTING)
}

/// A true gain in the first benchmark. No two are the same text, so each has to be compiled.
pub fn new_fast_library() -> String {
    library(&format!("// Version {}.\n    {SCANNING}", fastrand::u32(..)))
}

fn library(largest: &str) -> String {
    format!(
        "pub fn largest(values: &[u64]) -> Option<u64> {{
    {largest}
}}

pub fn digest(values: &[u64]) -> u64 {{
    values.iter().fold(7, |all: u64, value| (all ^ value).wrapping_mul(0x100_0000_01b3))
}}

#[test]
fn works() {{
    assert_eq!(largest(&[2, 9, 4]), Some(9));
    assert_ne!(digest(&[1, 2]), digest(&[2, 1]));
}}
"
    )
}

/// Groups of benchmarks over several sizes. Each makes its input before criterion can skip it.
fn bench_source(member: usize, count: usize) -> String {
    format!(
        "use criterion::{{criterion_group, criterion_main, BenchmarkId, Criterion}};
use std::hint::black_box;

fn all(criterion: &mut Criterion) {{
    for first in (0..{count}u64).step_by({SIZES_IN_A_GROUP}) {{
        let mut group = criterion.benchmark_group(format!(\"group{{first}}\"));
        for number in (first..{count}).take({SIZES_IN_A_GROUP}) {{
            let size = 200 * (1 + number - first);
            let input: Vec<u64> = (0..size).map(|each| (each * 7919 + number) % 1009).collect();
            group.bench_with_input(BenchmarkId::from_parameter(size), &input, |bencher, input| {{
                if number == 0 {{
                    bencher.iter(|| m{member}::largest(black_box(input)))
                }} else {{
                    bencher.iter(|| m{member}::digest(black_box(input)))
                }}
            }});
        }}
    }}
}}

criterion_group!(benches, all);
criterion_main!(benches);
"
    )
}
