//! `junit.xml`.
//!
//! It holds a failure exactly when the gate says no, and an error exactly when the run could not
//! complete. Whatever else fell short is skipped, with its reason.

use junit_report::{Duration, OffsetDateTime, Report, TestCaseBuilder, TestSuite};

use super::evidence::{self, Item, Tone};
use super::headline::headline;
use crate::record::{Evaluation, Exit, RunResult, Verdict};
use crate::text::{one_line, plain};

/// The run as JUnit XML: a case for the verdict, and for each check, guard finding and benchmark.
pub fn junit(result: &RunResult) -> String {
    let nothing = Evaluation::default();
    let evaluation = result.final_validation.as_ref().unwrap_or(&nothing);
    let mut suite = Suite::new(result);

    let problems = evidence::problems(result);
    let details = problems.iter().map(|item| format!("{}\n{}", item.text, item.excerpt)).collect();
    let tone = match Tone::of_run(result) {
        _ if result.exit != Exit::Success => Tone::Bad,
        Tone::Neutral
            if result.verdict == Verdict::Unchanged && !evaluation.benchmarks.is_empty() =>
        {
            Tone::Good
        }
        tone => tone,
    };
    suite.add(
        "run",
        "verdict",
        0.0,
        Item { tone, text: headline(result), excerpt: details, ..Item::default() },
    );

    for check in &evaluation.checks {
        let class = if check.is_final { "final_checks" } else { "checks" };
        suite.add(class, &check.name, check.seconds, evidence::check(check));
    }
    for item in evaluation.behaviour.iter().flat_map(super::behaviour::items) {
        suite.add("behaviour", item.label, 0.0, item);
    }
    for constraint in &evaluation.constraints {
        suite.add("constraints", &constraint.description, 0.0, evidence::constraint(constraint));
    }
    for finding in &evaluation.guards {
        let item = evidence::guard(finding);
        suite.add("guards", &format!("{} {}", finding.rule, item.subject), 0.0, item);
    }
    for benchmark in &evaluation.benchmarks {
        let tone = match benchmark.verdict {
            Verdict::Unchanged => Tone::Good,
            Verdict::Inconclusive if result.header.strict => Tone::Bad,
            verdict => Tone::of_verdict(verdict),
        };
        let text = format!("{}: {}", benchmark.verdict.as_str(), evidence::comparison(benchmark));
        let excerpt = evidence::Figures::of(benchmark).remarks.join("\n");
        let item = Item { tone, text, excerpt, ..Item::default() };
        suite.add(&format!("benchmarks.{}", benchmark.target), &benchmark.id, 0.0, item);
    }
    for benchmark in &evaluation.unmeasured {
        let item = evidence::unmeasured(benchmark);
        suite.add(&format!("benchmarks.{}", benchmark.target), &benchmark.id, 0.0, item);
    }
    suite.into_xml()
}

struct Suite {
    cases: TestSuite,
    exit: Exit,
}

impl Suite {
    fn new(result: &RunResult) -> Self {
        let mut cases = TestSuite::new(&one_line(&format!("step-engineer {}", result.job)));
        // RFC 3339, which the writer insists on, has no negative years.
        let started = OffsetDateTime::from_unix_timestamp(result.started_at.as_second().max(0));
        cases.set_timestamp(started.unwrap_or(OffsetDateTime::UNIX_EPOCH));
        Self { cases, exit: result.exit }
    }

    fn add(&mut self, class: &str, name: &str, seconds: f64, item: Item) {
        let name = one_line(name);
        let time = Duration::saturating_seconds_f64(seconds.clamp(0.0, 1e9));
        let message = match item.label {
            "" => one_line(&item.text),
            label => one_line(&format!("{label}: {}", item.text)),
        };
        let mut case = match (item.tone, self.exit) {
            (Tone::Good, _) => TestCaseBuilder::success(&name, time),
            (Tone::Bad, Exit::GateFailed) => {
                TestCaseBuilder::failure(&name, time, "gate", &message)
            }
            (Tone::Bad, Exit::Success) | (Tone::Caution | Tone::Neutral, _) => {
                TestCaseBuilder::skipped_with_cause(&name, "skipped", &message)
            }
            (Tone::Bad, _) => TestCaseBuilder::error(&name, time, "incomplete", &message),
        };
        // junit-report puts this in a CDATA section as it is, where `]]>` would end the section.
        let output =
            format!("{message}\n{}", plain(&item.excerpt)).replace("]]>", "]]]]><![CDATA[>");
        case.set_classname(&one_line(class)).set_system_out(output.trim_end());
        self.cases.add_testcase(case.build());
    }

    fn into_xml(self) -> String {
        let seconds = self.cases.time().as_seconds_f64();
        let mut report = Report::new();
        report.add_testsuite(self.cases);
        let mut xml = Vec::new();
        report.write_xml(&mut xml).expect("writing to memory cannot fail");
        let xml = String::from_utf8(xml).expect("the writer was given only UTF-8");
        // Jenkins's schema allows three decimals in the suite's time, which comes before any other.
        xml.replacen(&format!(r#" time="{seconds}""#), &format!(r#" time="{seconds:.3}""#), 1)
            + "\n"
    }
}
