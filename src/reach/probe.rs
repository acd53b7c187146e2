//! Runs each benchmark once with a trap on every function: the parent's end of templates/harness/traps.rs.

use anyhow::{Context, Result, ensure};
use fs_err as fs;

use super::graph::{Graph, ItemId};
use crate::checkout::{Checkout, Step};
use crate::evaluate::Program;
use crate::harness::pacer;

const MAX_LOG_BYTES: u64 = 64 << 20;

/// The functions that were entered for one benchmark.
#[derive(Default)]
pub struct Visit {
    /// Since the benchmark before it, outside any benchmark.
    pub on_the_way: Vec<ItemId>,
    /// In the benchmark, before its timing loop.
    pub set_up: Vec<ItemId>,
    pub in_loop: Vec<ItemId>,
    /// Whether the process had other threads when the loop ended.
    pub has_threads: bool,
}

/// Runs one iteration of each of `positions`. The harness must be paced.
pub fn one_pass(program: &Program, positions: &[usize]) -> Step {
    let commands = |at: &usize| format!("{};{}", pacer::find(Some(*at), ""), pacer::run(1, 1));
    let script = Vec::from_iter(positions.iter().map(commands)).join(";");
    program.step_for(program.harness.paced(&script), None, 0)
}

/// A visit for each of `positions` in the program's list.
pub fn visits(
    program: &Program,
    checkout: &Checkout,
    graph: &Graph,
    positions: &[usize],
) -> Result<Vec<Visit>> {
    ensure!(positions.is_sorted(), "the sides run their benchmarks in different orders");
    let executable = program.executable.as_ref().context("cargo did not build it")?;
    // Layouts are tidied away in the executable's own folder, so this one stands beside it.
    let folder = tempfile::tempdir_in(executable.folder().with_file_name(""))?;
    let traps = folder.path().join("traps");
    let lines = graph.functions.iter().map(|(distance, _)| format!("{distance}\n"));
    fs::write(&traps, String::from_iter(lines))?;

    let mut step = one_pass(program, positions);
    step.env.insert("STEP_ENGINEER_TRAPS".to_owned(), traps.clone().into());
    step.write.push(folder.path().to_owned());
    let finished = checkout.run(&step)?;
    ensure!(finished.succeeded(), "with traps, it {}", finished.account());

    let log = traps.with_extension("log");
    ensure!(fs::symlink_metadata(&log)?.is_file(), "its log is not a file");
    let log = String::from_utf8(crate::files::read_past(&log, MAX_LOG_BYTES)?)?;
    let lines = Vec::from_iter(log.lines());
    ensure!(log.ends_with('\n') && lines.len() == 3 * positions.len(), "its log is not whole");
    let visit = |(lines, position): (&[&str; 3], &usize)| {
        let [on_the_way, set_up, in_loop] = lines.map(|line| Line::read(line, graph));
        let (on_the_way, set_up, in_loop) = (on_the_way?, set_up?, in_loop?);
        let id = pacer::decode(set_up.word)?;
        // An id that no listing gave differs in each process, so there the position counts.
        let is_wanted = id == program.listed[*position] || !program.listed.contains(&id);
        (is_wanted && on_the_way.word == set_up.word && in_loop.word == "loop").then_some(Visit {
            on_the_way: on_the_way.entered,
            set_up: set_up.entered,
            in_loop: in_loop.entered,
            has_threads: in_loop.threads > 1,
        })
    };
    let visits: Option<_> = lines.as_chunks().0.iter().zip(positions).map(visit).collect();
    visits.context("it ran other benchmarks than it was asked for")
}

struct Line<'a> {
    word: &'a str,
    threads: usize,
    entered: Vec<ItemId>,
}

impl<'a> Line<'a> {
    fn read(line: &'a str, graph: &Graph) -> Option<Self> {
        let mut words = line.split(' ');
        let (word, threads) = (words.next()?, words.next()?.parse().ok()?);
        let mut entered = Vec::new();
        for number in words {
            entered.extend(&graph.functions.get(number.parse::<usize>().ok()?)?.1);
        }
        Some(Self { word, threads, entered })
    }
}
