//! Variants: trees that are one side of a comparison, with other benchmark files.
//!
//! A variant is only ever measured. No check runs on it, and it never becomes a patch.

use anyhow::Result;
use git2::Oid;

use super::compare::{Terms, compare};
use super::evidence::Stop;
use super::{Baseline, Gate, Standard, Suite};
use crate::checkout::{Checkout, Role, check_out};
use crate::failure::Fault;
use crate::job::Benchmark;
use crate::record::{Evaluation, Shard};

/// A checkout, and some of its benchmarks.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub checkout: &'a Checkout,
    pub suite: &'a Suite,
}

impl<'a> Baseline<'a> {
    /// Shows `tree`, which is a variant of `side`. `None` if cargo cannot read it.
    pub(super) fn show_variant(
        &self,
        side: &Checkout,
        role: Role,
        tree: Oid,
    ) -> Result<Option<Checkout>> {
        let _building = self.setup.wait_to_build()?;
        let shown = check_out(&self.setup, &self.checkout.with_toolchain_of(side), role, tree);
        Ok(unless_faulty(shown)?.map(|checkout| checkout.until(side.deadline)))
    }

    /// Builds one target of `benchmark`. `None` if it does not compile, or lists nothing.
    pub(super) fn build_target(
        &self,
        variant: &Checkout,
        benchmark: &Benchmark,
        target: &str,
    ) -> Result<Option<Suite>> {
        let known = variant.cargo()?.bench_targets.iter().find(|it| it.label == target);
        if known.is_none() && benchmark.argv.is_empty() {
            return Ok(None);
        }
        let narrowed = Benchmark { bench: known.map(|it| it.name.clone()), ..benchmark.clone() };
        let _building = self.setup.wait_to_build()?;
        let suite = unless_faulty(Suite::build(&self.setup, variant, &narrowed))?;
        Ok(suite.map(|mut suite| suite.take(target)).filter(Suite::has_benchmarks))
    }

    /// A baseline to measure `suite` on, which was built in `checkout`. It has no checks.
    pub(super) fn for_measuring(&self, checkout: &Checkout, suite: Suite) -> Self {
        // As for any shard, it is no error if one part of a suite gives no figure.
        let shard = self.standard.shard().or(Some(WHOLE));
        Self {
            behaviour: Default::default(),
            probe_writer: None,
            unrelated: self.unrelated.clone(),
            setup: self.setup,
            standard: Standard::Gate(Gate { shard, ..Gate::default() }),
            checkout: checkout.clone(),
            paths: Vec::new(),
            suite,
            references: Vec::new(),
            why_no_suite: None,
        }
    }

    /// The same, with every benchmark of its suite in this run's shard.
    pub(super) fn unsharded(self) -> Self {
        Self { standard: Standard::Gate(Gate { shard: Some(WHOLE), ..Gate::default() }), ..self }
    }

    /// Compares this baseline's suite with `candidate`. A rejection is part of the evidence.
    pub(super) fn compare_with(
        &self,
        candidate: Part,
        benchmark: &Benchmark,
        terms: Terms,
    ) -> Result<Evaluation> {
        if self.suite.is_empty() && candidate.suite.is_empty() {
            return Ok(Evaluation::default());
        }
        Stop::settle(compare(self, candidate.checkout, candidate.suite, benchmark, terms))
    }
}

const WHOLE: Shard = Shard { index: 1, count: 1 };

fn unless_faulty<T>(outcome: Result<T, Fault>) -> Result<Option<T>> {
    let outcome = Fault::tolerate(outcome)?;
    Ok(outcome.inspect_err(|why| tracing::debug!(why, "a variant does not build")).ok())
}

impl Suite {
    /// Moves `target` to a suite of its own.
    pub(super) fn take(&mut self, target: &str) -> Self {
        Self {
            programs: self.programs.extract_if(.., |program| program.target == target).collect(),
            broken: self.broken.extract_if(.., |(broken, _)| broken == target).collect(),
            command: self.command.clone(),
            cost: self.cost.clone(),
            library_sources: self.library_sources.clone(),
            ..Self::default()
        }
    }

    fn is_empty(&self) -> bool {
        !self.has_benchmarks() && self.broken.is_empty() && self.skipped.is_empty()
    }

    pub(super) fn has_benchmarks(&self) -> bool {
        self.benchmarks().next().is_some()
    }

    pub(super) fn lists(&self, id: &str) -> bool {
        self.benchmarks().any(|(_, listed)| listed == id)
    }
}
