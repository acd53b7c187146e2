//! The steps that led to a patch, as mails for `git am`.

use std::collections::HashSet;

use anyhow::Result;
use git2::Oid;

use crate::record::CandidateSummary;
use crate::text::{one_line, shorten};
use crate::units::percent;
use crate::workspace::Trees;

/// `attempts` are the search's. The series leads from `baseline` to `finalist`, exactly.
pub fn mails(
    trees: &Trees,
    baseline: Oid,
    finalist: Oid,
    attempts: &[CandidateSummary],
) -> Result<String> {
    let steps = steps(trees, baseline, finalist, attempts)?;
    let (mut mails, mut before) = (String::new(), (baseline, 0.0));
    for (number, (tree, attempt)) in (1..).zip(&steps) {
        let idea = one_line(&attempt.idea);
        let subject = if idea.trim().is_empty() { "Speed up the benchmarks" } else { idea.trim() };
        let total = attempt.relative_improvement;
        mails += &format!(
            "From {} Mon Sep 17 00:00:00 2001\nFrom: cargo step-engineer <step-engineer@localhost>\n\
             Subject: [PATCH {number}/{}] {}\nContent-Type: text/plain; charset=UTF-8\n\n\
             The search measured a gain of {} over the step before, and {} over the original.\n\
             Only the last step went through final validation.\n---\n{}\n",
            "0".repeat(40),
            steps.len(),
            shorten(subject, 300).replace('\n', " "),
            percent(1.0 - (1.0 - total) / (1.0 - before.1)),
            percent(total),
            trees.patch(before.0, *tree)?,
        );
        before = (*tree, total);
    }
    Ok(mails)
}

/// The finalist, after the earlier bests that it builds on.
fn steps<'a>(
    trees: &Trees,
    baseline: Oid,
    finalist: Oid,
    attempts: &'a [CandidateSummary],
) -> Result<Vec<(Oid, &'a CandidateSummary)>> {
    let edited_lines = |tree| -> Result<HashSet<String>> {
        let patch = trees.patch(baseline, tree)?;
        let lines = patch.lines().filter(|line| line.starts_with(['+', '-']));
        let has_words = |line: &&str| line.contains(char::is_alphanumeric);
        let own = lines.filter(|line| !line.starts_with("+++") && !line.starts_with("---"));
        Ok(own.filter(has_words).map(str::to_owned).collect())
    };
    let Some(last) = attempts.iter().rposition(|it| it.tree == finalist.to_string()) else {
        return Ok(Vec::new());
    };
    let (mut steps, mut kept) = (vec![(finalist, &attempts[last])], edited_lines(finalist)?);
    for attempt in attempts[..last].iter().rev().filter(|it| it.became_best) {
        // An attempt from before a restart may be gone from the cache.
        let tree = Oid::from_str(&attempt.tree).ok().filter(|tree| trees.contains(*tree));
        let Some(tree) = tree.filter(|tree| steps.iter().all(|(later, _)| later != tree)) else {
            continue;
        };
        let lines = edited_lines(tree)?;
        if 2 * lines.intersection(&kept).count() > lines.len() {
            steps.push((tree, attempt));
            kept = lines;
        }
    }
    steps.reverse();
    Ok(steps)
}
