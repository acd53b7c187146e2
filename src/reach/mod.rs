//! Finds the benchmarks that a change cannot have touched, so that they need no timing.
//!
//! A benchmark that is wrongly spared is a missed regression, so every doubt here ends in measuring.

mod built_files;
mod graph;
mod link_inputs;
mod objects;
mod open_watch;
mod probe;
mod rules;
mod surroundings;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use self::graph::Graph;
use self::link_inputs::LinkInputs;
use self::objects::Objects;
use self::surroundings::Surroundings;
use crate::cargo::executable::map;
use crate::checkout::Checkout;
use crate::evaluate::Program;
use crate::harness::Harness;
use crate::record::{Method, Side, Sides};

/// The benchmarks of one target that need no timing, unless its surroundings turn out to differ.
pub struct Sparing {
    /// For each benchmark, why it needs none.
    pub methods: Vec<Option<Method>>,
    pub surroundings: Surroundings,
}

impl Sparing {
    /// `positions` say where each benchmark stands in each side's list, and `changed` are the files
    /// that differ between the trees. The error says why every benchmark must be timed.
    pub fn find(
        programs: Sides<&Program>,
        checkouts: Sides<&Checkout>,
        positions: &[Sides<usize>],
        changed: &[PathBuf],
    ) -> Result<Self> {
        let identities = programs.map(|program| &program.identity);
        ensure!(identities.baseline.is_some(), "what it loads is not known");
        let surroundings = Surroundings::watch(programs, checkouts, positions, changed)?;
        let methods = if identities.baseline == identities.candidate {
            vec![Some(Method::Identical); positions.len()]
        } else {
            let reached = reached(programs, checkouts, positions)?;
            let method = |is_reached| if is_reached { None } else { Some(Method::NotReached) };
            reached.into_iter().map(method).collect()
        };
        Ok(Self { methods, surroundings })
    }
}

/// For each benchmark, whether it may use code or data that differs between the executables.
fn reached(
    programs: Sides<&Program>,
    checkouts: Sides<&Checkout>,
    positions: &[Sides<usize>],
) -> Result<Vec<bool>> {
    let harness = &programs.baseline.harness;
    ensure!(cfg!(all(target_os = "linux", target_arch = "x86_64")), "traps need x86-64 Linux");
    ensure!(harness.is_paced() && *harness == programs.candidate.harness, "it has no pacer");
    let inputs = on_both_sides(|side| LinkInputs::of(programs.on(side), checkouts.on(side)))?;
    ensure!(inputs.baseline.flags == inputs.candidate.flags, "it is linked with other flags");
    let graphs = on_both_sides(|side| {
        let files = inputs.on(side).files.iter().map(|file| map(file));
        let files = files.collect::<Result<Vec<_>>>()?;
        let objects = Objects::parse(files.iter().map(|file| &file[..]))?;
        let executable = programs.on(side).executable.as_ref().context("cargo did not build it")?;
        Graph::read(executable.bytes(), &objects, checkouts.on(side).own_path_part())
    })?;
    let changed = Sides::new(
        graphs.baseline.changed_from(&graphs.candidate),
        graphs.candidate.changed_from(&graphs.baseline),
    );
    tracing::debug!(changed = changed.candidate.len(), "compared the functions and statics");
    let Sides { baseline, candidate } = on_both_sides(|side| {
        let positions = Vec::from_iter(positions.iter().map(|position| *position.on(side)));
        let graph = graphs.on(side);
        let visits = probe::visits(programs.on(side), checkouts.on(side), graph, &positions)?;
        Ok(rules::reached(graph, changed.on(side), &visits, *harness == Harness::Criterion))
    })?;
    Ok(baseline.into_iter().zip(candidate).map(|(old, new)| old || new).collect())
}

/// Does `work` for the two sides at once.
fn on_both_sides<T: Send>(work: impl Fn(Side) -> Result<T> + Sync) -> Result<Sides<T>> {
    std::thread::scope(|scope| {
        let baseline = scope.spawn(|| work(Side::Baseline));
        let candidate = work(Side::Candidate);
        Ok(Sides::new(baseline.join().ok().context("the analysis panicked")??, candidate?))
    })
}
