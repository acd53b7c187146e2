//! What each variant really costs, found without the product or criterion.
//!
//! Where a loop lands in memory can sway it by far more than 5%, so one executable of each variant
//! says little. The true change compares mean costs over many executables. Each link order is placed
//! at all four offsets that a function can have in a cache line, so that no variant is luckier than
//! another. The variants take turns, a whole process at a time. Other work on the machine can only
//! slow a process, so each executable counts with its fastest. This needs lld.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::project::{Project, stdout_of};
use crate::score::percent;
use crate::variant::{BASE, CHANGES, Variant};

const LINK_ORDERS: usize = 2;
const ROUNDS: usize = 3;
const OFFSETS: [usize; 4] = [0, 16, 32, 48];
/// Beyond the sections that the linker puts before the code.
const CODE_ADDRESS: usize = 0x40_0000;

#[derive(Serialize, Deserialize)]
pub struct Truth {
    workloads_digest: String,
    pub workloads: Vec<Workload>,
}

#[derive(Serialize, Deserialize)]
pub struct Workload {
    pub id: String,
    /// For each variant, the mean cost of an iteration in each layout.
    nanoseconds: BTreeMap<String, Vec<f64>>,
}

impl Workload {
    pub fn change(&self, variant: &Variant) -> f64 {
        change(self.costs(&BASE), self.costs(variant))
    }

    /// The change, and its range over the link orders, which shows how far to trust it.
    pub fn describe(&self, variant: &Variant) -> String {
        let by_order = |variant| self.costs(variant).chunks(OFFSETS.len());
        let changes = by_order(&BASE).zip(by_order(variant)).map(|(old, new)| change(old, new));
        let (low, high) = range(&changes.collect::<Vec<_>>());
        format!("{} ({} to {})", percent(self.change(variant)), percent(low), percent(high))
    }

    fn costs(&self, variant: &Variant) -> &[f64] {
        &self.nanoseconds[variant.name]
    }

    fn print_row(&self) {
        let base = self.costs(&BASE);
        let (low, high) = range(base);
        let spread = percent(high / low - 1.0);
        let changes = CHANGES.map(|variant| self.describe(&variant)).join(" | ");
        println!("| {} | {:.1} | {spread} | {changes} |", self.id, mean(base));
    }
}

pub fn load(project: &Project) -> Result<Truth> {
    let stored = fs_err::read(stored_path(project)).context("run the `truth` part first")?;
    let truth: Truth = serde_json::from_slice(&stored)?;
    let is_current = truth.workloads_digest == project.workloads_digest;
    ensure!(is_current, "the workloads have changed: run the `truth` part again");
    Ok(truth)
}

pub fn measure(project: &Project, filter: &Regex, repeats: usize) -> Result<()> {
    let folder = tempfile::tempdir_in(&project.home)?;
    let mut executables = BTreeMap::new();
    for variant in [&BASE].into_iter().chain(&CHANGES) {
        let built = build(project, variant, folder.path(), LINK_ORDERS * repeats)?;
        executables.insert(variant.name, built);
    }
    let listing = stdout_of(&mut Command::new(&executables[BASE.name][0]))?;
    let names = CHANGES.map(|variant| variant.name).join(" | ");
    println!("| Workload | Base, ns | Slowest layout over fastest | {names} |");
    println!("|---|--:|--:|--:|--:|--:|");
    let mut workloads = Vec::new();
    for id in listing.lines().filter(|id| filter.is_match(id)) {
        let workload = time(id, &executables)?;
        workload.print_row();
        workloads.push(workload);
    }
    ensure!(!workloads.is_empty(), "`{filter}` matches none of:\n{listing}");
    let truth = Truth { workloads_digest: project.workloads_digest.clone(), workloads };
    Ok(fs_err::write(stored_path(project), serde_json::to_vec_pretty(&truth)?)?)
}

/// Gives the stopwatch's executable in each layout.
fn build(
    project: &Project,
    variant: &Variant,
    folder: &Path,
    orders: usize,
) -> Result<Vec<PathBuf>> {
    let rustc = |source: &str| {
        let mut command = Command::new("rustc");
        command.current_dir(folder).arg(project.workloads().join(source));
        command.args(["--edition=2021", "-Copt-level=3", "-Cstrip=debuginfo", "-L."]);
        command
    };
    variant.apply(&project.workloads())?;
    stdout_of(rustc("src/lib.rs").args(["--crate-type=lib", "--crate-name=workloads"]))?;
    let library = ["--crate-type=lib", "--crate-name=stopwatch", "--extern=workloads"];
    stdout_of(rustc("stopwatch/lib.rs").args(library))?;
    let mut executables = Vec::new();
    for order in 1..=orders {
        for offset in OFFSETS {
            let executable = folder.join(format!("{}-{order}-{offset}", variant.name));
            let address = CODE_ADDRESS + offset;
            let layout =
                format!("-Clink-arg=-Wl,--shuffle-sections=.text*={order},-Ttext={address:#x}");
            let link = ["--extern=stopwatch", &layout, "-o"];
            stdout_of(rustc("stopwatch/main.rs").args(link).arg(&executable))?;
            executables.push(executable);
        }
    }
    Ok(executables)
}

fn time(id: &str, executables: &BTreeMap<&str, Vec<PathBuf>>) -> Result<Workload> {
    let count = executables[BASE.name].len();
    let untimed = executables.keys().map(|name| (name.to_string(), vec![f64::INFINITY; count]));
    let mut nanoseconds = BTreeMap::from_iter(untimed);
    let mut turns: Vec<_> = nanoseconds.iter_mut().zip(executables.values()).collect();
    for layout in (0..ROUNDS).flat_map(|_| 0..count) {
        for ((_, costs), layouts) in &mut turns {
            let cost = stdout_of(Command::new(&layouts[layout]).arg(id))?.trim().parse()?;
            costs[layout] = costs[layout].min(cost);
        }
        // A steady drift of the machine then falls on every variant alike.
        turns.reverse();
    }
    Ok(Workload { id: id.to_owned(), nanoseconds })
}

fn stored_path(project: &Project) -> PathBuf {
    project.home.join("truth.json")
}

fn change(old: &[f64], new: &[f64]) -> f64 {
    mean(new) / mean(old) - 1.0
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn range(values: &[f64]) -> (f64, f64) {
    let low = values.iter().copied().fold(f64::INFINITY, f64::min);
    let high = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    (low, high)
}
