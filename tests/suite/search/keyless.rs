//! `optimize` with no model.

use step_engineer::record::{GuardAction, StopReason};

use super::wordy::{HOT_COPY, WASTEFUL, added_lines, search, wordy};

fn clean() -> String {
    WASTEFUL.replace(HOT_COPY, "line").replace("name.clone()", "name")
}

#[test]
fn needless_copies_get_an_accepted_patch() {
    // The crate's own lint levels must neither add style fixes nor fail clippy.
    let library = format!("#![deny(clippy::all, clippy::pedantic)]\n\n{WASTEFUL}");
    let result = search(&wordy(&library, ""), &["optimize"], &[]);
    assert_eq!(result.proposer.as_deref(), Some("built-in proposer (no model)"));
    assert_eq!(result.stop_reason, Some(StopReason::ProposalsExhausted));
    assert!(result.accepted_patch().contains(&format!("\n-    if is_marked({HOT_COPY})")));
    assert!(!result.accepted_patch().contains("must_use"));
    let summary = result.summary.unwrap();
    assert!(summary.contains("unnecessary_to_owned") && summary.contains("redundant_clone"));
}

#[test]
fn a_clean_crate_gets_no_patch() {
    let result = search(&wordy(&clean(), ""), &["optimize"], &[]);
    assert!(!result.accepted && result.attempts.is_empty() && result.best_patch.is_empty());
}

#[test]
fn the_release_profile_is_tuned_where_the_job_allows_it() {
    // Without LTO each call stays a call. With it, the whole loop folds away.
    let library = "#[inline(never)]\npub fn count_marked(lines: &[&str]) -> usize {\n  \
                   lines.iter().filter(|line| line.starts_with('#')).count()\n}\n";
    let benchmark =
        "fn main() {\n  for _ in 0..15_000 {\n    wordy::count_marked(&[\"#\"; 2000]);\n  }\n}\n";
    let project = wordy(library, "allow = [\"release-profile\"]\n");
    project.write("benches/lines.rs", benchmark);
    let result = search(&project, &["optimize"], &[]);
    let added = added_lines(result.accepted_patch());
    assert!(
        added.contains(&"[profile.release]") && added.contains(&"codegen-units = 1"),
        "{added:?}"
    );
    let guards = result.final_validation.unwrap().guards;
    assert!(guards.iter().any(|finding| finding.action == GuardAction::Allowed));
}
