//! Fills in the prompts of `templates/prompts/`.

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};

use super::tools::Toolbox;
use super::{browse, hot_spots, sources};
use crate::search::Session;
use crate::search::feedback::{MAX_ROWS, rows};
use crate::text::shorten;
use crate::units::{percent, quantity};

pub(super) const SYSTEM: &str = include_str!("../../../templates/prompts/system.md");
pub(super) const TOOLS: &str = include_str!("../../../templates/prompts/tools.json");
pub(super) const CUT_OFF: &str = include_str!("../../../templates/prompts/cut-off.md");
pub(super) const GARBLED: &str = include_str!("../../../templates/prompts/garbled.md");
pub(super) const NO_TOOL_CALL: &str = include_str!("../../../templates/prompts/no-tool-call.md");
const OPENING: &str = include_str!("../../../templates/prompts/opening.md");
const RECAP: &str = include_str!("../../../templates/prompts/recap.md");

pub fn render(template: &str, context: Value) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    Ok(environment.render_str(template, Serde(context))?)
}

/// The first user message. What differs between sessions and runs comes last, for the cache.
pub(super) fn opening(toolbox: &mut Toolbox, source_bytes: usize) -> Result<String> {
    let profiled = toolbox.session.profiles(&toolbox.draft.edits, None)?;
    toolbox.profiles = profiled.clone().unwrap_or_default();
    let Toolbox { session, draft, profiles, .. } = &*toolbox;
    let search = session.search();
    let job = search.job;
    if let Err(why) = &profiled
        && session.number == 0
    {
        search.events.status("Skipping", &format!("the profile: {why}"));
    }
    let (baseline, unrelated) = (search.lab.baseline(), search.lab.unrelated_benchmarks());
    let figures = baseline.iter().map(|figure| (figure.label(&baseline), figure));
    let figures = figures
        .filter(|(label, _)| !unrelated.contains(label))
        .map(|(label, figure)| format!("{label}: {}", quantity(figure.value, &figure.unit)));
    let spots = hot_spots::rank(draft, profiles);
    let context = json!({
        "objective": job.objective,
        "direction": job.direction,
        "threshold": percent(job.minimum_relative_improvement),
        "constraints": job.constraints.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "checks": job.checks.iter().flatten().map(|check| command(&check.argv)).collect::<Vec<_>>(),
        "benchmark": command(&job.benchmark.argv),
        "allow": job.allow,
        "language": search.lab.language(),
        "unrelated": unrelated.len(),
        "editable": job.editable_files,
        "baseline": rows(figures, MAX_ROWS * 4),
        "files": browse::list(draft, "", 60),
        "profile": match &profiled {
            Ok(profiles) => toolbox.describe(profiles),
            Err(why) => format!("There is none: {}\n", shorten(why, 300)),
        },
        "sources": sources::select(draft, &search.lab.benchmark_sources(), &spots, source_bytes),
        "diff": shorten(&draft.diff(), source_bytes / 4),
        "tried": latest_tried(session, !search.briefing.tried.is_empty() || !draft.edits.is_empty()),
        "guidance": search.briefing.guidance,
        "attempt": session.number + 1,
        "attempts": session.shared.sessions,
        "budget_left": budget_left(session),
    });
    render(OPENING, context)
}

fn command(argv: &[String]) -> String {
    shorten(&argv.join(" "), 300)
}

fn latest_tried(session: &Session, is_wanted: bool) -> Vec<String> {
    let mut tried = if is_wanted { session.shared.tried() } else { Vec::new() };
    tried.split_off(tried.len().saturating_sub(MAX_ROWS * 2))
}

/// What stands in for the turns that a compaction drops.
pub(super) fn recap(toolbox: &Toolbox, history_bytes: usize) -> Result<String> {
    let diff = shorten(&toolbox.draft.diff(), history_bytes / 4);
    render(RECAP, json!({ "tried": latest_tried(toolbox.session, true), "diff": diff }))
}

pub(super) fn budget_left(session: &Session) -> String {
    let (left, misses) = (session.shared.ledger.left(), session.misses_left());
    format!("[Budget left: {left}; {misses} evaluations without a new best.]")
}
