//! Takes away the part of a gain that is only constant folding.
//!
//! `b.iter(|| parse("12:00"))` shows the compiler its input. Once `parse` is inlined, the answer is
//! worked out while compiling, and the benchmark reports a gain that no caller with real input gets.
//! So a benchmark that improved is measured again on variants of both sides, in which such
//! arguments are opaque. If much of the gain is then gone, the second measurement stands.

mod opaque;

use std::collections::BTreeSet;

use anyhow::Result;

use super::compare::Terms;
use super::variant::Part;
use super::{Baseline, Suite};
use crate::checkout::{Checkout, Role};
use crate::job::Benchmark;
use crate::note::Note;
use crate::record::{BenchmarkResult, Evaluation, Flag, Sides, Verdict};
use crate::workspace::Updates;

/// The share of a gain that must remain. `black_box` has a small cost of its own.
const KEPT_SHARE: f64 = 0.8;

/// `found`, which compared `sides`, with each gain tested. `origin` is the run's own baseline.
pub fn discount(
    origin: &Baseline,
    sides: Sides<Part>,
    benchmark: &Benchmark,
    terms: Terms,
    mut found: Evaluation,
) -> Result<Evaluation> {
    let is_win = |result: &BenchmarkResult| result.verdict == Verdict::Improved;
    let wins = Vec::from_iter(found.benchmarks.iter().filter(|it| is_win(it)).cloned());
    let targets = BTreeSet::from_iter(wins.iter().map(|win| win.target.as_str()));
    if found.rejection.is_some() {
        return Ok(found);
    }
    let old = opaque_files(origin, sides.baseline, &targets)?;
    let new = opaque_files(origin, sides.candidate, &targets)?;
    let has_constants = |target: &&str| {
        let program = sides.candidate.suite.program(target);
        program.is_some_and(|it| it.sources.iter().any(|source| new.contains_key(source)))
    };
    let targets = Vec::from_iter(targets.into_iter().filter(has_constants));
    if targets.is_empty() {
        return Ok(found);
    }

    origin.setup.events.status("Building", "the improved benchmarks, with opaque inputs");
    let show = |side: Part, role, files| {
        let tree = origin.setup.slot.trees()?.update(side.checkout.tree, files)?;
        let side = side.checkout.until(sides.candidate.checkout.deadline);
        origin.show_variant(&side, role, tree)
    };
    let old = show(sides.baseline, Role::OpaqueBaseline, &old)?;
    let new = show(sides.candidate, Role::OpaqueCandidate, &new)?;
    for target in targets {
        let ids = wins.iter().filter(|win| win.target == target).map(|win| regex::escape(&win.id));
        let filter = Some(format!("^(?:{})$", Vec::from_iter(ids).join("|")));
        let benchmark = Benchmark { filter, ..benchmark.clone() };
        let again = match (&old, &new) {
            (Some(old), Some(new)) => {
                measure(origin, Sides::new(old, new), &benchmark, target, terms)?
            }
            _ => Evaluation::default(),
        };
        for win in found.benchmarks.iter_mut().filter(|it| it.target == target && is_win(it)) {
            let judged = judge(win, again.benchmarks.iter().find(|it| it.id == win.id));
            tell(origin, win, &judged, terms);
            *win = judged;
        }
        found.timings.measure_seconds += again.timings.measure_seconds;
    }
    Ok(Evaluation::default().join(found))
}

/// The sources of `targets` that pass constants, rewritten.
fn opaque_files(origin: &Baseline, side: Part, targets: &BTreeSet<&str>) -> Result<Updates> {
    let (trees, tree) = (origin.setup.slot.trees()?, side.checkout.tree);
    let programs = targets.iter().filter_map(|target| side.suite.program(target));
    let sources = programs.flat_map(|it| &it.sources);
    let mut updates = Updates::new();
    for path in sources.filter(|path| path.extension().is_some_and(|it| it == "rs")) {
        let text = fs_err::read_to_string(side.checkout.root().join(path)).unwrap_or_default();
        if side.suite.library_sources.contains(path) && !text.contains("#[bench]") {
            continue;
        }
        if let Some(rewritten) = opaque::rewrite(&text) {
            updates.insert(path.clone(), Some(trees.store(rewritten.as_bytes(), None)?));
        }
    }
    updates.retain(|path, _| trees.entry(tree, path).is_some());
    Ok(updates)
}

/// It has no figures if a side does not build.
fn measure(
    origin: &Baseline,
    variants: Sides<&Checkout>,
    benchmark: &Benchmark,
    target: &str,
    terms: Terms,
) -> Result<Evaluation> {
    let build =
        |variant| -> Result<Option<Suite>> { origin.build_target(variant, benchmark, target) };
    let Some(old) = build(variants.baseline)? else { return Ok(Evaluation::default()) };
    let Some(new) = build(variants.candidate)? else { return Ok(Evaluation::default()) };
    let candidate = Part { checkout: variants.candidate, suite: &new };
    let terms = Terms { is_deciding: false, ..terms };
    origin
        .for_measuring(variants.baseline, old)
        .unsharded()
        .compare_with(candidate, benchmark, terms)
}

/// What stands of `win`, given the same benchmark with `opaque` inputs.
fn judge(win: &BenchmarkResult, opaque: Option<&BenchmarkResult>) -> BenchmarkResult {
    let flagged = |result: &BenchmarkResult, flag| {
        let mut result = result.clone();
        result.flags.push(flag);
        result
    };
    match opaque {
        Some(opaque) if is_folded(win, opaque) => {
            let mut rest = flagged(opaque, Flag::ConstantFolding);
            // The project's own benchmark shows no loss, and its constant may be every caller's too.
            if rest.verdict == Verdict::Regressed {
                rest.verdict = Verdict::Inconclusive;
                rest.flags.push(Flag::MayBeSlower);
            }
            rest
        }
        Some(opaque) if opaque.verdict != Verdict::Inconclusive => win.clone(),
        _ => flagged(win, Flag::ConstantInput),
    }
}

fn is_folded(win: &BenchmarkResult, opaque: &BenchmarkResult) -> bool {
    // On this scale, 10 times faster is far from 100 times faster.
    let speed_ups = |result: &BenchmarkResult| {
        let sign = if result.higher_is_better { 1.0 } else { -1.0 };
        let [first, second] = result.interval.map(|change| sign * (1.0 + change).max(1e-9).ln());
        first.min(second)..first.max(second)
    };
    let has_shrunk = speed_ups(opaque).end < KEPT_SHARE * speed_ups(win).start;
    if opaque.verdict != Verdict::Improved {
        return has_shrunk || opaque.gain() < win.gain() / 2.0;
    }
    // Opaque inputs may add the same work to both sides, which lowers the ratio and not the saving.
    let saving = |result: &BenchmarkResult| (result.baseline - result.candidate).abs();
    has_shrunk && saving(opaque) < KEPT_SHARE * saving(win)
}

fn tell(origin: &Baseline, win: &BenchmarkResult, judged: &BenchmarkResult, terms: Terms) {
    if !judged.flags.contains(&Flag::ConstantFolding) {
        return;
    }
    let benchmark = win.id.clone();
    let note = if terms.is_deciding {
        Note::FoldedGain { benchmark, written: win.change, opaque: judged.change }
    } else {
        Note::FoldedCandidate { benchmark }
    };
    note.tell(origin.setup.events);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::{Change, Thresholds};

    fn measured(baseline: f64, candidate: f64, half_width: f64) -> BenchmarkResult {
        let change = candidate / baseline - 1.0;
        let interval = [change - half_width, change + half_width];
        let thresholds =
            Thresholds { improvement: 0.03, regression: 0.03, higher_is_better: false };
        let verdict = thresholds.verdict(Change { estimate: change, interval });
        BenchmarkResult { baseline, candidate, change, interval, verdict, ..Default::default() }
    }

    #[test]
    fn a_gain_is_cut_to_what_opaque_inputs_leave_of_it() {
        let win = measured(20.0, 2.0, 0.005);
        for (candidate, verdict) in
            [(17.0, Verdict::Improved), (20.0, Verdict::Unchanged), (24.0, Verdict::Inconclusive)]
        {
            let judged = judge(&win, Some(&measured(20.0, candidate, 0.01)));
            assert_eq!((judged.candidate, judged.verdict), (candidate, verdict));
            assert_eq!(judged.flags[0], Flag::ConstantFolding);
            assert_eq!(judged.flags.contains(&Flag::MayBeSlower), candidate > 20.0);
        }
    }

    #[test]
    fn noise_and_the_cost_of_opaque_inputs_take_no_gain_away() {
        for (win, opaque) in [
            (measured(100.0, 96.5, 0.005), measured(100.0, 97.6, 0.005)),
            (measured(4.0, 2.0, 0.005), measured(8.0, 6.0, 0.005)),
        ] {
            assert_eq!(judge(&win, Some(&opaque)), win);
        }
    }

    #[test]
    fn a_gain_that_could_not_be_tested_says_so() {
        let win = measured(100.0, 90.0, 0.01);
        for opaque in [None, Some(&measured(100.0, 92.0, 0.2))] {
            let judged = judge(&win, opaque);
            assert_eq!((judged.verdict, judged.flags), (win.verdict, vec![Flag::ConstantInput]));
        }
    }
}
