//! The proposer that needs no model: clippy's performance fixes, then the release profile.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Context;
use toml_edit::{DocumentMut, Item, Table, value};

use super::draft::with_line_endings_of;
use super::{Edits, Fix, Halt, Proposer, Session};
use crate::failure::Fault;
use crate::job::Rule;
use crate::note::Note;
use crate::record::{StopReason, Verdict};

/// Clippy's `perf` group, and the lints of its other groups that save a copy or an allocation.
const LINTS: &[&str] = &[
    "clippy::perf",
    "clippy::implicit_clone",
    "clippy::inefficient_to_string",
    "clippy::iter_with_drain",
    "clippy::needless_collect",
    "clippy::redundant_clone",
    "clippy::stable_sort_primitive",
    "clippy::unnecessary_join",
    "clippy::useless_format",
];
/// One fix often uncovers, or overlaps, the next.
const MAX_ROUNDS: usize = 3;

/// Tries mechanical changes, each through the same evaluator as a model's.
pub struct BuiltinProposer;

impl Proposer for BuiltinProposer {
    fn name(&self) -> String {
        "built-in proposer (no model)".to_owned()
    }

    fn propose(&self, session: &mut Session) -> Result<StopReason, Halt> {
        try_lints(session)?;
        if session.search().job.allow.contains(&Rule::ReleaseProfile) {
            try_release_profiles(session)?;
        }
        Ok(StopReason::ProposalsExhausted)
    }
}

/// All fixes are tried at once, since few reach the threshold alone.
fn try_lints(session: &mut Session) -> Result<(), Halt> {
    let start = session.best_edits();
    let first_round = lint(session, &start)?;
    let (mut edits, mut fixes, mut lints) = (start.clone(), first_round.clone(), BTreeSet::new());
    for round in 1..=MAX_ROUNDS {
        if fixes.is_empty() {
            break;
        }
        lints.extend(fixes.iter().map(|fix| fix.lint.clone()));
        edits = apply(session, &edits, fixes.iter())?;
        fixes = if round < MAX_ROUNDS { lint(session, &edits)? } else { Vec::new() };
    }
    if edits == start {
        session.search().events.status("Found", "no performance fix from clippy");
        return Ok(());
    }
    let verdict = try_idea(session, &edits, &describe(&lints))?;
    if is_harmless(verdict) {
        return Ok(());
    }
    // Some fix does harm, so each lint now joins only if it does none.
    let mut harmless = BTreeSet::new();
    for lint in first_round.iter().map(|fix| fix.lint.clone()).collect::<BTreeSet<_>>() {
        let mut chosen = harmless.clone();
        chosen.insert(lint);
        let edits =
            apply(session, &start, first_round.iter().filter(|fix| chosen.contains(&fix.lint)))?;
        let verdict = try_idea(session, &edits, &describe(&chosen))?;
        if is_harmless(verdict) {
            harmless = chosen;
        }
    }
    Ok(())
}

fn is_harmless(verdict: Verdict) -> bool {
    !matches!(verdict, Verdict::Rejected | Verdict::Regressed | Verdict::Mixed)
}

fn describe(lints: &BTreeSet<String>) -> String {
    format!("Tried the fixes of {}.", Vec::from_iter(lints.iter().cloned()).join(", "))
}

/// The summary gains `idea` if it makes a new best.
fn try_idea(session: &mut Session, edits: &Edits, idea: &str) -> Result<Verdict, Halt> {
    let trial = session.try_candidate(edits, idea)?;
    if trial.became_best {
        let earlier = session.summary.take().unwrap_or_default();
        session.summary = Some(format!("{earlier} {idea}").trim_start().to_owned());
    }
    Ok(trial.evaluation.verdict)
}

/// The fixes for editable files.
fn lint(session: &Session, edits: &Edits) -> Result<Vec<Fix>, Halt> {
    session.check_time()?;
    let search = session.search();
    let mut fixes = Fault::tolerate(search.lab.lint(edits, LINTS, session.deadline()))?
        .unwrap_or_else(|why| {
            Note::NoClippy(why).tell(search.events);
            Vec::new()
        });
    session.check_time()?;
    fixes.retain(|fix| {
        session.shared.files.contains(&fix.path) && search.lab.may_edit(&fix.path).is_ok()
    });
    Ok(fixes)
}

/// Applies each fix that does not touch an earlier one.
fn apply<'f>(
    session: &Session,
    edits: &Edits,
    fixes: impl Iterator<Item = &'f Fix>,
) -> anyhow::Result<Edits> {
    let overlap =
        |a: &Range<usize>, b: &Range<usize>| a == b || (a.start < b.end && b.start < a.end);
    let mut chosen: Vec<(&String, &Range<usize>, &String)> = Vec::new();
    for fix in fixes {
        let is_taken = |range| {
            chosen.iter().any(|(path, other, _)| **path == fix.path && overlap(range, other))
        };
        if !fix.replacements.iter().any(|(range, _)| is_taken(range)) {
            chosen.extend(fix.replacements.iter().map(|(range, text)| (&fix.path, range, text)));
        }
    }
    chosen.sort_by_key(|(_, range, _)| (range.start, range.end));
    let mut edits = edits.clone();
    for (path, range, text) in chosen.into_iter().rev() {
        let mut file = edits.remove(path).map_or_else(|| session.search().lab.read(path), Ok)?;
        file.get(range.clone()).with_context(|| format!("clippy points outside {path}"))?;
        // rustc puts the end of a line between its `\r` and its `\n`.
        let before_return = |at: usize| at - usize::from(file[..at].ends_with(b"\r"));
        let range = before_return(range.start)..before_return(range.end);
        let text = with_line_endings_of(&String::from_utf8_lossy(&file), text);
        file.splice(range, text.bytes());
        edits.insert(path.clone(), file);
    }
    Ok(edits)
}

fn try_release_profiles(session: &mut Session) -> Result<(), Halt> {
    let Some((path, manifest)) = session.search().lab.root_manifest() else { return Ok(()) };
    // The cheaper build comes first, so the dearer one is kept only if it is measurably better.
    for lto in ["thin", "fat"] {
        let Some(tuned) = with_release_profile(&manifest, lto) else { continue };
        let mut edits = session.best_edits();
        edits.insert(path.clone(), tuned.into_bytes());
        let idea = format!("Set `lto = \"{lto}\"` and `codegen-units = 1` for release builds.");
        try_idea(session, &edits, &idea)?;
    }
    Ok(())
}

/// None if that changes nothing. Comments, layout and line endings are kept.
fn with_release_profile(manifest: &str, lto: &str) -> Option<String> {
    let mut document: DocumentMut = manifest.parse().ok()?;
    let untouched = document.to_string();
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let profiles =
        document.entry("profile").or_insert(Item::Table(implicit)).as_table_like_mut()?;
    let release = profiles.entry("release").or_insert(toml_edit::table()).as_table_like_mut()?;
    let is_fat = |item: &Item| item.as_bool() == Some(true) || item.as_str() == Some("fat");
    if !release.get("lto").is_some_and(is_fat) {
        *release.entry("lto").or_insert(Item::None) = value(lto);
    }
    if release.get("codegen-units").and_then(Item::as_integer) != Some(1) {
        *release.entry("codegen-units").or_insert(Item::None) = value(1);
    }
    let tuned = document.to_string();
    (tuned != untouched).then(|| with_line_endings_of(manifest, &tuned))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_changes_only_in_its_release_profile() {
        let package = "# Mine.\n[package]\nname  = 'a'\n";
        let tuned = format!("{package}\n[profile.release]\nlto = \"thin\"\ncodegen-units = 1\n");
        assert_eq!(with_release_profile(package, "thin").unwrap(), tuned);
        let crlf = |text: &str| text.replace('\n', "\r\n");
        assert_eq!(with_release_profile(&crlf(package), "thin").unwrap(), crlf(&tuned));
        assert_eq!(with_release_profile(&tuned, "thin"), None);
        assert_eq!(with_release_profile(&tuned, "fat").unwrap(), tuned.replace("thin", "fat"));
        assert_eq!(with_release_profile(&tuned.replace("\"thin\"", "true"), "thin"), None);
    }
}
