//! Turns a patch into review suggestions.
//!
//! GitHub takes a suggestion only on lines within one hunk of the pull request's diff. Part of a
//! patch was never checked, so either all of it is offered or none.

use std::collections::BTreeMap;

use git2::{Delta, Diff, Patch};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::report::fenced;
use crate::text::survives_copying;

const MOST_SUGGESTIONS: usize = 30;
const LONGEST_SUGGESTION: usize = 60_000;

/// One entry of a pull request's list of files.
#[derive(Deserialize)]
pub struct ChangedFile {
    filename: String,
    /// Hunks without a header. Absent for a binary or very large diff.
    patch: Option<String>,
}

struct Line {
    origin: char,
    old: Option<u32>,
    new: Option<u32>,
    text: String,
}

/// Replaces the lines from `first` to `last`.
#[derive(Debug)]
struct Edit {
    first: u32,
    last: u32,
    replacement: String,
}

/// The `comments` of a review that makes exactly the change `patch` makes, if there is one.
pub fn for_whole_patch(patch: &str, files: &[ChangedFile]) -> Option<Vec<Value>> {
    let mut comments = Vec::new();
    for (path, hunks) in parse(patch).filter(|_| survives_copying(patch))? {
        let shown = shown_lines(files.iter().find(|file| file.filename == path)?)?;
        // The patch may have been made on the merge commit, whose lines can differ from the head's.
        let differs = |line: &Line| {
            line.old
                .and_then(|number| shown.get(&number))
                .is_some_and(|(_, text)| *text != line.text)
        };
        if hunks.iter().flatten().any(differs) {
            return None;
        }
        let mut previous = 0;
        for hunk in &hunks {
            for Edit { first, last, replacement } in edits(hunk)? {
                let within_one_hunk = shown.get(&first)?.0 == shown.get(&last)?.0;
                // A lone blank line could be taken for an empty suggestion, which deletes.
                let fits = replacement != "\n" && replacement.len() <= LONGEST_SUGGESTION;
                if !within_one_hunk || !fits || first <= previous {
                    return None;
                }
                previous = last;
                let body = fenced("suggestion", &replacement);
                let mut comment =
                    json!({ "path": path, "line": last, "side": "RIGHT", "body": body });
                if first < last {
                    comment["start_line"] = first.into();
                    comment["start_side"] = "RIGHT".into();
                }
                comments.push(comment);
            }
        }
    }
    (1..=MOST_SUGGESTIONS).contains(&comments.len()).then_some(comments)
}

/// The head's lines that the diff shows, by number, each with the index of its hunk.
fn shown_lines(file: &ChangedFile) -> Option<BTreeMap<u32, (usize, String)>> {
    let patch = format!("diff --git a/f b/f\n--- a/f\n+++ b/f\n{}\n", file.patch.as_ref()?);
    let (_, hunks) = parse(&patch)?.pop()?;
    let numbered = hunks.into_iter().enumerate().flat_map(|(index, hunk)| {
        let lines = hunk.into_iter().filter(|line| matches!(line.origin, ' ' | '+'));
        lines.filter_map(move |line| Some((line.new?, (index, line.text))))
    });
    Some(numbered.collect())
}

/// Each run of changed lines in a hunk.
fn edits(hunk: &[Line]) -> Option<Vec<Edit>> {
    // A suggestion cannot say whether a file ends in a newline.
    if hunk.iter().any(|line| !matches!(line.origin, ' ' | '+' | '-')) {
        return None;
    }
    let runs: Vec<_> = hunk.chunk_by(|a, b| (a.origin == ' ') == (b.origin == ' ')).collect();
    let changed = runs.iter().enumerate().filter(|(_, run)| run[0].origin != ' ');
    let edit = |(index, run): (usize, &&[Line])| {
        let mut lines: Vec<_> = run.iter().collect();
        // An insertion has no line of its own to hang on, so it takes a neighbour.
        if run.iter().all(|line| line.origin == '+') {
            match index.checked_sub(1) {
                Some(before) => lines.insert(0, runs[before].last()?),
                None => lines.push(runs.get(1)?.first()?),
            }
        }
        let kept = lines.iter().filter(|line| line.origin != '-');
        Some(Edit {
            first: lines.iter().find_map(|line| line.old)?,
            last: lines.iter().rev().find_map(|line| line.old)?,
            replacement: kept.map(|line| line.text.as_str()).collect(),
        })
    };
    changed.map(edit).collect()
}

/// Each file's path and hunks. `None` if the patch does anything but edit text in place.
fn parse(patch: &str) -> Option<Vec<(String, Vec<Vec<Line>>)>> {
    let diff = Diff::from_buffer(patch.as_bytes()).ok()?;
    let file = |index| {
        let patch = Patch::from_diff(&diff, index).ok()??;
        let delta = patch.delta();
        let in_place =
            delta.status() == Delta::Modified && delta.old_file().mode() == delta.new_file().mode();
        if !in_place || patch.num_hunks() == 0 {
            return None;
        }
        let line = |hunk, index| {
            let line = patch.line_in_hunk(hunk, index).ok()?;
            let text = String::from_utf8_lossy(line.content()).into_owned();
            Some(Line {
                origin: line.origin(),
                old: line.old_lineno(),
                new: line.new_lineno(),
                text,
            })
        };
        let hunk = |hunk| {
            (0..patch.num_lines_in_hunk(hunk).ok()?).map(|index| line(hunk, index)).collect()
        };
        let hunks = (0..patch.num_hunks()).map(hunk).collect::<Option<_>>()?;
        Some((delta.new_file().path()?.to_str()?.to_owned(), hunks))
    };
    (0..diff.deltas().len()).map(file).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use similar::TextDiff;

    use super::*;

    fn hunks(old: &str, new: &str) -> String {
        TextDiff::from_lines(old, new).unified_diff().to_string()
    }

    fn suggest(base: &str, head: &str, patched_from: &str, patched: &str) -> Option<Vec<Value>> {
        let shown = hunks(base, head).strip_suffix('\n').map(str::to_owned);
        let patch =
            format!("diff --git a/f b/f\n--- a/f\n+++ b/f\n{}", hunks(patched_from, patched));
        for_whole_patch(&patch, &[ChangedFile { filename: "f".into(), patch: shown }])
    }

    fn commit_all(head: &str, comments: &[Value]) -> String {
        let mut lines: Vec<_> = head.split_inclusive('\n').collect();
        for comment in comments.iter().rev() {
            let last = comment["line"].as_u64().unwrap();
            let first = comment["start_line"].as_u64().unwrap_or(last);
            let body: Vec<_> = comment["body"].as_str().unwrap().split_inclusive('\n').collect();
            lines.splice(first as usize - 1..last as usize, body[1..body.len() - 1].to_vec());
        }
        lines.concat()
    }

    fn numbers() -> String {
        (1..=30).map(|number| format!("<{number}>\n")).collect()
    }

    #[test]
    fn replacements_insertions_and_deletions_inside_the_diff_are_offered() {
        let head = numbers();
        let patched = format!(
            "top\n{}",
            head.replace("<3>\n<4>\n", "```\n")
                .replace("<9>\n", "")
                .replace("<20>\n", "<20>\nnew\n")
        );
        let comments = suggest("", &head, &head, &patched).unwrap();
        assert_eq!(comments.len(), 4);
        assert_eq!(commit_all(&head, &comments), patched);
    }

    #[test]
    fn one_edit_outside_the_diff_withholds_them_all() {
        let head = numbers();
        let base = head.replace("<5>", "old");
        let inside = head.replace("<6>", "new");
        assert!(suggest(&base, &head, &head, &inside).is_some());
        assert_eq!(suggest(&base, &head, &head, &inside.replace("<25>", "new")), None);
    }

    #[test]
    fn a_patch_made_on_other_lines_is_withheld() {
        let merged = format!("from the base branch\n{}", numbers());
        assert_eq!(suggest("", &numbers(), &merged, &merged.replace("<6>", "new")), None);
    }

    #[test]
    fn changes_that_a_suggestion_cannot_make_are_withheld() {
        assert_eq!(suggest("", "a\nb\n", "a\nb\n", "a\nc"), None);
        assert_eq!(suggest("", "a\r\n", "a\r\n", "b\r\n"), None);
        let files = [ChangedFile { filename: "f".into(), patch: Some("@@ -0,0 +1 @@\n+a".into()) }];
        let edit = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n";
        assert!(for_whole_patch(&format!("diff --git a/f b/f\n{edit}"), &files).is_some());
        let executable = format!("diff --git a/f b/f\nold mode 100644\nnew mode 100755\n{edit}");
        assert_eq!(for_whole_patch(&executable, &files), None);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn committing_every_suggestion_gives_the_patched_file(
            base in "([ab]\n){0,9}", head in "([abc]?\n){1,20}", patched in "([abd]?\n){0,20}",
        ) {
            if let Some(comments) = suggest(&base, &head, &head, &patched) {
                prop_assert_eq!(commit_all(&head, &comments), patched);
            }
        }
    }
}
