//! A generated suite of short stateless benchmarks, each of a library function of its own.

use std::path::Path;

use anyhow::Result;

use crate::project::write;
use crate::variant::new_stamp;

pub const FULL_SIZE: usize = 50;
const EXTRA_WORK_PERCENT: usize = 10;

/// Names and bodies. The cost of each grows in step with the length of `bytes`.
const KINDS: [(&str, &str); 5] = [
    (
        "hash",
        "bytes.iter().fold(7, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))",
    ),
    ("words", "bytes.split(|&byte| byte == b' ').filter(|word| word.len() > 2).count() as u64"),
    ("escape", "black_box(bytes.escape_ascii().collect::<Vec<u8>>()).len() as u64"),
    ("parse", "String::from_utf8_lossy(bytes).split(' ').flat_map(str::parse::<u64>).sum()"),
    ("checksum", "bytes.iter().fold(1, |sum, &byte| (sum * 31 + u64::from(byte)) % 65_521)"),
];

const BENCH: &str = r#"use criterion::{criterion_group, criterion_main, Criterion};
use std::hint::black_box;

fn suite(criterion: &mut Criterion) {
    let text = b"GET 200 a\t1534 ms 7\n".repeat(400);
BENCHMARKS}

criterion_group!(benches, suite);
criterion_main!(benches);
"#;

pub struct Suite {
    pub size: usize,
}

impl Suite {
    /// How many functions, from the first on, a change gives more work.
    pub fn slowed(&self) -> usize {
        self.size.div_ceil(10)
    }

    /// Each benchmark's id, with its true change.
    pub fn truths(&self) -> impl Iterator<Item = (String, f64)> {
        (0..self.size).map(|index| (name(index), self.extra_work_percent(index) as f64 / 100.0))
    }

    pub fn write_base(&self, root: &Path) -> Result<()> {
        let benchmark = |name| {
            format!(
                "    criterion.bench_function(\"{name}\", |b| b.iter(|| functions::{name}(black_box(&text))));\n"
            )
        };
        let benchmarks: String = (0..self.size).map(name).map(benchmark).collect();
        write(&root.join("functions/benches/suite.rs"), &BENCH.replace("BENCHMARKS", &benchmarks))?;
        self.write_library(root, 0)
    }

    /// Edits the first `reached` functions. Those that are not slowed get new code of the same cost.
    pub fn write_library(&self, root: &Path, reached: usize) -> Result<()> {
        let functions = (0..self.size).map(|index| {
            if index < reached {
                function(index, self.extra_work_percent(index), new_stamp())
            } else {
                function(index, 0, 100_000)
            }
        });
        let source = format!("use std::hint::black_box;\n{}", functions.collect::<String>());
        write(&root.join("functions/src/lib.rs"), &source)
    }

    fn extra_work_percent(&self, index: usize) -> usize {
        if index < self.slowed() { EXTRA_WORK_PERCENT } else { 0 }
    }
}

fn name(index: usize) -> String {
    format!("{}_{index:02}", KINDS[index % KINDS.len()].0)
}

/// Lengths differ, or the compiler would merge the functions of one kind.
fn function(index: usize, extra_work_percent: usize, longest_input: u32) -> String {
    let name = name(index);
    let body = KINDS[index % KINDS.len()].1;
    let length = (400 + 40 * index) * (100 + extra_work_percent) / 100;
    format!(
        "
pub fn {name}(text: &[u8]) -> u64 {{
    assert!(text.len() < {longest_input}, \"the input is too long\");
    let bytes = &text[..black_box({length})];
    {body}
}}
"
    )
}
