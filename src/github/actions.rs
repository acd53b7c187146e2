//! What a step tells the Actions runner: annotations and outputs.

use crate::record::{Exit, GuardAction, RunResult, Verdict};
use crate::report::{comparison, headline};
use crate::text::one_line;

/// GitHub shows ten annotations of each level for a step, and the verdict takes one.
const MOST_OF_A_KIND: usize = 9;

/// Workflow commands, one a line, for the verdict, each regression and each guard finding.
pub fn annotations(result: &RunResult) -> Vec<String> {
    let level = if result.exit == Exit::Success { "notice" } else { "error" };
    let mut lines = vec![command(level, &[("title", "step-engineer")], &headline(result))];
    // A search's rejected candidate is not in the pull request, so it gets no marks there.
    let judged = result.final_validation.as_ref().filter(|_| result.proposer.is_none());
    let Some(evaluation) = judged else { return lines };

    let regressions =
        evaluation.benchmarks.iter().filter(|found| found.verdict == Verdict::Regressed);
    lines.extend(regressions.take(MOST_OF_A_KIND).map(|benchmark| {
        command(
            "error",
            &[("title", &format!("{} regressed", benchmark.label(&evaluation.benchmarks)))],
            &comparison(benchmark),
        )
    }));
    let findings = evaluation.guards.iter().filter(|found| found.action != GuardAction::Allowed);
    lines.extend(findings.take(MOST_OF_A_KIND).map(|finding| {
        let line = finding.line.map(|line| line.to_string()).unwrap_or_default();
        let place = [("title", finding.rule.as_str()), ("file", &finding.path), ("line", &line)];
        command("warning", &place, &finding.message)
    }));
    lines
}

/// The lines for `GITHUB_OUTPUT`. None holds free text, so a workflow can use them in a script.
pub fn outputs(result: &RunResult) -> String {
    format!(
        "verdict={}\naccepted={}\nrelative-improvement={}\n",
        result.verdict.as_str(),
        result.accepted,
        result.relative_improvement
    )
}

fn command(level: &str, properties: &[(&str, &str)], message: &str) -> String {
    let data = |text: &str| one_line(text).replace('%', "%25");
    let properties: Vec<_> = properties
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| {
            format!("{name}={}", data(value).replace(':', "%3A").replace(',', "%2C"))
        })
        .collect();
    format!("::{level} {}::{}", properties.join(","), data(message))
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_cannot_end_a_property_or_start_another_command() {
        let line =
            super::command("error", &[("title", "a,file=b::c"), ("line", "")], "5%0A\n::stop::");
        assert_eq!(line, "::error title=a%2Cfile=b%3A%3Ac::5%250A ::stop::");
    }
}
