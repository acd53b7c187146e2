//! Compares a change that edits its own benchmarks.
//!
//! Two versions of a benchmark measure two workloads, and their ratio says nothing about the code.
//! So each edited target is measured with one version on both sides. The change's version runs on
//! a variant of the base, and gives the figures. The base's version runs on a variant of the change,
//! since a benchmark that was shrunk or deleted would otherwise hide a slow-down. Only if neither
//! works on both sides does each side run its own.

mod data;
mod edits;
pub(super) mod inline;
mod manifest;

use std::mem;

use anyhow::{Result, anyhow};
use git2::Oid;

use self::edits::Edits;
pub use self::edits::may_edit_benchmarks;
use super::candidate::measure;
use super::compare::Terms;
use super::evidence::Stop;
use super::variant::Part;
use super::{Baseline, Suite, folding};
use crate::checkout::{Checkout, Role};
use crate::failure::Failure;
use crate::note::{Note, Whose};
use crate::record::{BenchmarkResult, Evaluation, Exit, Flag, Sides, Unmeasured, Verdict, Why};

/// Ends the target's name in a row for the base's version of a benchmark that the change also has.
const BASE_VERSION: &str = " (base's version)";

/// The gate's comparison. `suite` was built in `candidate`.
pub fn compare_change(
    baseline: &mut Baseline,
    candidate: &Checkout,
    mut suite: Suite,
    terms: Terms,
) -> Result<Evaluation, Stop> {
    let (setup, why_no_suite) = (baseline.setup, baseline.why_no_suite.take());
    let (trees, new) = (setup.slot.trees()?, Part { checkout: candidate, suite: &suite });
    let edits = Edits::find(&trees, Sides::new(baseline.part(), new))?;
    if edits.targets.is_empty() {
        return match why_no_suite {
            Some(error) => Err(error.into()),
            None => measure(baseline, new, &setup.job.benchmark, terms),
        };
    }

    if why_no_suite.as_ref().is_some_and(|why| Failure::exit_for(why) == Exit::BrokenBaseline) {
        Note::BaseBenchmarksBroken.tell(setup.events);
    }
    let mut old_suite = mem::take(&mut baseline.suite);
    let split = |target: &String| Sides::new(old_suite.take(target), suite.take(target));
    let edited = Vec::from_iter(edits.targets.iter().map(split));
    let count = |suite: &Suite| suite.benchmarks().count();
    let versions = edited.iter().map(|it| count(&it.baseline) + count(&it.candidate));
    let terms = Terms { suite_size: Some(count(&old_suite) + versions.sum::<usize>()), ..terms };
    setup.events.status("Building", "each side with the other's benchmarks");
    let (old, new) = (baseline.checkout.tree, candidate.tree);
    let variant = |side, role, tree| variant(baseline, side, role, tree);
    let swapped = Swapped {
        origin: baseline,
        candidate,
        base_variant: variant(
            &baseline.checkout,
            Role::BaselineVariant,
            edits.graft(&trees, old, new)?,
        )?,
        change_variant: match edited.iter().any(|it| it.baseline.has_benchmarks()) {
            true => variant(candidate, Role::CandidateVariant, edits.graft(&trees, new, old)?)?,
            false => None,
        },
        edits: &edits,
        terms,
    };

    let untouched = baseline.for_measuring(&baseline.checkout, old_suite);
    let rest = swapped.compare(&untouched, Part { checkout: candidate, suite: &suite });
    let mut found = Evaluation::default().then(Ok(rest?))?;
    for (target, suites) in edits.targets.iter().zip(edited) {
        found = found.then(Ok(swapped.judge(target, suites)?))?;
    }
    if found.benchmarks.is_empty() && baseline.standard.shard().is_none() {
        return Err(why_no_suite.unwrap_or_else(|| why_nothing_ran(&found.unmeasured)).into());
    }
    Ok(found)
}

/// `None` if cargo cannot read it, or if the other side's benchmarks alter what the library is built from.
fn variant(origin: &Baseline, side: &Checkout, role: Role, tree: Oid) -> Result<Option<Checkout>> {
    if tree == side.tree {
        return Ok(Some(side.clone()));
    }
    let Some(variant) = origin.show_variant(side, role, tree)? else { return Ok(None) };
    let (before, after) = (side.cargo()?, variant.cargo()?);
    let is_faithful =
        manifest::library_dependencies(before).is_subset(&manifest::library_dependencies(after));
    Ok(is_faithful.then_some(variant))
}

fn may_be_a_loss(result: &BenchmarkResult) -> bool {
    result.verdict == Verdict::Regressed || result.flags.contains(&Flag::MayBeSlower)
}

fn why_nothing_ran(unmeasured: &[Unmeasured]) -> anyhow::Error {
    let reasons =
        unmeasured.iter().take(5).map(|it| format!("\n{} {}: {}", it.target, it.id, it.detail));
    anyhow!(
        "nothing was measured: no benchmark runs on both the base and the change; run with `-v` to see why{}",
        String::from_iter(reasons)
    )
}

/// The two sides, and each with the other's benchmarks.
struct Swapped<'a> {
    origin: &'a Baseline<'a>,
    candidate: &'a Checkout,
    base_variant: Option<Checkout>,
    change_variant: Option<Checkout>,
    edits: &'a Edits,
    terms: Terms<'a>,
}

impl Swapped<'_> {
    /// The evidence from one edited target. `suites` hold each side's own version of it.
    fn judge(&self, target: &str, suites: Sides<Suite>) -> Result<Evaluation> {
        let base = self.origin.for_measuring(&self.origin.checkout, suites.baseline);
        let change = Part { checkout: self.candidate, suite: &suites.candidate };
        if !change.suite.broken.is_empty() {
            return self.compare(&base, change);
        }
        let new = self.run_changes_version(target, change)?;
        if let Some(rejected) = new.as_ref().filter(|it| it.rejection.is_some()) {
            return Ok(rejected.clone());
        }
        let is_covered = |id: &str| {
            let ran = |new: &Evaluation| new.unmeasured.iter().all(|it| it.id != id);
            change.suite.lists(id) && new.as_ref().is_some_and(ran)
        };
        let old = self.run_bases_version(target, &base, is_covered)?;

        let is_whole = |it: &Evaluation| it.rejection.is_none() && it.unmeasured.is_empty();
        let whose = match (new.as_ref().is_some_and(is_whole), old.as_ref().is_some_and(is_whole)) {
            (true, true) => Whose::Both,
            (true, false) if !base.suite.has_benchmarks() => Whose::New,
            (true, false) => Whose::Change,
            (false, true) if !change.suite.has_benchmarks() => Whose::Removed,
            (false, true) => Whose::Base,
            (false, false) => Whose::Own,
        };
        if base.suite.has_benchmarks() || change.suite.has_benchmarks() {
            Note::EditedBenchmarks { target: target.to_owned(), whose }
                .tell(self.origin.setup.events);
        }
        let failures = new.as_ref().map(|it| it.unmeasured.clone()).unwrap_or_default();
        // The base's version may fail on the change for good reason, and is no ground to reject it.
        let figures = |it: Evaluation| Evaluation { rejection: None, unmeasured: Vec::new(), ..it };
        let shared =
            new.into_iter().chain(old).map(figures).fold(Evaluation::default(), Evaluation::join);
        let mut rest = match whose {
            Whose::Own => self.compare(&base, change)?,
            Whose::Change => self.only_in(&base.suite, change.suite, Why::Removed),
            Whose::Base => self.only_in(change.suite, &base.suite, Why::Added),
            Whose::Both | Whose::New | Whose::Removed => Evaluation::default(),
        };
        let is_open = |id: &str| shared.benchmarks.iter().all(|it| it.id != id);
        rest.benchmarks.retain(|it| is_open(&it.id));
        rest.unmeasured.retain(|it| is_open(&it.id));
        // The failure of a new benchmark may show that the sandbox was its cause.
        for added in rest.unmeasured.iter_mut().filter(|it| it.why == Why::Added) {
            if let Some(failure) = failures.iter().find(|it| it.id == added.id) {
                added.clone_from(failure);
            }
        }
        Ok(shared.join(rest))
    }

    /// `None` if the change has no such target, or it does not build against the base.
    fn run_changes_version(&self, target: &str, change: Part) -> Result<Option<Evaluation>> {
        let Some((checkout, suite)) = self.build(&self.base_variant, target, change.suite)? else {
            return Ok(None);
        };
        self.compare(&self.origin.for_measuring(checkout, suite), change).map(Some)
    }

    /// Likewise. Of a benchmark that `is_covered` by the change's version, only a loss is kept.
    fn run_bases_version(
        &self,
        target: &str,
        base: &Baseline,
        is_covered: impl Fn(&str) -> bool,
    ) -> Result<Option<Evaluation>> {
        let Some((checkout, suite)) = self.build(&self.change_variant, target, &base.suite)? else {
            return Ok(None);
        };
        let (change, benchmark) = (Part { checkout, suite: &suite }, &base.setup.job.benchmark);
        let terms = Terms { is_deciding: false, ..self.terms };
        let mut found = base.compare_with(change, benchmark, terms)?;
        found.benchmarks.retain(|it| !is_covered(&it.id) || may_be_a_loss(it));
        for repeated in found.benchmarks.iter_mut().filter(|it| is_covered(&it.id)) {
            repeated.target.push_str(BASE_VERSION);
        }
        let sides = Sides::new(base.part(), change);
        folding::discount(self.origin, sides, benchmark, self.terms, found).map(Some)
    }

    /// Builds `target` in `variant`, if the side that it came from has benchmarks in its `own`.
    fn build<'v>(
        &self,
        variant: &'v Option<Checkout>,
        target: &str,
        own: &Suite,
    ) -> Result<Option<(&'v Checkout, Suite)>> {
        let Some(variant) = variant else { return Ok(None) };
        if !own.has_benchmarks() {
            return Ok(None);
        }
        let suite = self.origin.build_target(variant, &self.origin.setup.job.benchmark, target)?;
        let is_faithful = |suite: &Suite| suite.library_sources.is_disjoint(&self.edits.files);
        Ok(suite.filter(is_faithful).map(|suite| (variant, suite)))
    }

    fn compare(&self, base: &Baseline, change: Part) -> Result<Evaluation> {
        let benchmark = &base.setup.job.benchmark;
        let found = base.compare_with(change, benchmark, self.terms)?;
        folding::discount(
            self.origin,
            Sides::new(base.part(), change),
            benchmark,
            self.terms,
            found,
        )
    }

    /// The benchmarks of `suite` that `other` lacks, as not measured.
    fn only_in(&self, suite: &Suite, other: &Suite, why: Why) -> Evaluation {
        if !self.origin.standard.is_first_shard() {
            return Evaluation::default();
        }
        let detail = match why {
            Why::Removed => "the change removes it, and it does not run against the change",
            _ => "the change adds it, and it does not run against the base",
        };
        let lacking = suite.benchmarks().filter(|(_, id)| !other.lists(id));
        let unmeasured =
            lacking.map(|(it, id)| Unmeasured::new(&it.target, id, why, detail)).collect();
        Evaluation { unmeasured, ..Evaluation::default() }
    }
}
