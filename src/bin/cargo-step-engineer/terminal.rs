//! Cargo-style status on stderr, and results on stdout. All text passes through `text::plain`.

use std::io::Write;
use std::path::Path;

use clap_cargo::style::{ERROR, HEADER, NOP, WARN};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use step_engineer::record::{
    BenchmarkResult, CheckStatus, Evaluation, Event, EventKind, Method, RunResult, Verdict,
};
use step_engineer::report::{behaviour, headline};
use step_engineer::text::{abridge_lines, first_names, one_line, plain};
use step_engineer::units::{interval, percent, quantity};

use crate::cli::{Global, MessageFormat};

#[derive(Clone)]
pub struct Terminal {
    quiet: bool,
    pub json: bool,
    bar: ProgressBar,
}

impl Terminal {
    pub fn new(global: &Global) -> Self {
        match global.color {
            clap::ColorChoice::Auto => {}
            clap::ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
            clap::ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
        }
        if global.verbose > 0 {
            use tracing_subscriber::prelude::*;
            // Only our own events: those of the HTTP libraries could show a key.
            let level =
                if global.verbose == 1 { tracing::Level::DEBUG } else { tracing::Level::TRACE };
            let ours =
                tracing_subscriber::filter::Targets::new().with_target("step_engineer", level);
            tracing_subscriber::registry()
                .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr))
                .with(ours)
                .init();
        }
        let style = ProgressStyle::with_template(
            "{prefix:>12} [{bar:24}] {pos}/{len}, about {eta} left: {wide_msg}",
        )
        .expect("a valid template");
        let target =
            if global.quiet { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let bar = ProgressBar::with_draw_target(None, target)
            .with_style(style.progress_chars("=> "))
            .with_prefix("Progress");
        bar.finish_and_clear();
        Self { quiet: global.quiet, json: global.message_format == MessageFormat::Json, bar }
    }

    /// A closed pipe must not end a run, so failures to write are ignored here and in `print`.
    fn say(&self, line: std::fmt::Arguments) {
        self.bar.finish_and_clear();
        let _ = writeln!(anstream::stderr(), "{line}");
    }

    pub fn status(&self, verb: &str, message: &str) {
        if !self.quiet {
            self.say(format_args!("{HEADER}{verb:>12}{HEADER:#} {}", one_line(message)));
        }
    }

    pub fn note(&self, message: &str) {
        self.say(format_args!("{WARN}note{WARN:#}: {}", plain(message)));
    }

    pub fn error(&self, message: &str) {
        self.say(format_args!("{ERROR}error{ERROR:#}: {}", plain(&abridge_lines(message))));
    }

    /// Prints text that is already safe.
    pub fn print(&self, text: &str) {
        let _ = writeln!(anstream::stdout(), "{}", text.trim_end());
    }

    pub fn print_json(&self, value: &impl serde::Serialize) {
        let json = serde_json::to_string(value).expect("records are valid JSON");
        // An Actions runner obeys `##[` anywhere in a line. In JSON it can only be inside a string.
        let _ = writeln!(std::io::stdout(), "{}", json.replace("##[", r"##\u005b"));
    }

    pub fn event(&self, event: &Event) {
        if self.json && !matches!(event.kind, EventKind::Progress { .. }) {
            self.print_json(event);
        }
        self.show(&event.kind);
    }

    pub fn show(&self, kind: &EventKind) {
        match kind {
            EventKind::Status { verb, message } => self.status(verb, message),
            EventKind::Progress { task, done, total } => self.progress(task, *done, *total),
            EventKind::Note { message } => self.note(message),
            EventKind::SearchStarted { proposer } => {
                self.status("Searching", &format!("with {proposer}"))
            }
            EventKind::ToolCalled { name, ok, detail } => {
                self.status(if *ok { "Tool" } else { "Refused" }, &format!("{name} {detail}"))
            }
            EventKind::CandidateEvaluated { evaluation } => {
                self.status("Evaluated", &outcome(evaluation))
            }
            EventKind::BestSaved { .. } => self.status("Saved", "the best candidate"),
            _ => {}
        }
    }

    fn progress(&self, task: &str, done: u64, total: u64) {
        if self.bar.is_finished() || done < self.bar.position() {
            self.bar.reset();
        }
        self.bar.set_length(total);
        self.bar.set_message(one_line(task));
        let tenth = |count: u64| count * 10 / total.max(1);
        let is_milestone =
            tenth(done) > tenth(self.bar.position()) && self.bar.elapsed().as_secs() >= 10;
        self.bar.set_position(done);
        // A log has no bar, so there long work leaves a line at each tenth.
        if self.bar.is_hidden() && is_milestone && !self.quiet {
            let _ = writeln!(
                anstream::stderr(),
                "{HEADER}{:>12}{HEADER:#} {done}/{total}, about {} s left",
                "Progress",
                self.bar.eta().as_secs()
            );
        }
    }

    /// Prints a finished run, whose artifacts are in `folder`.
    pub fn result(&self, result: &RunResult, folder: &Path) {
        self.bar.finish_and_clear();
        if let Some(error) = &result.error {
            self.error(error);
        } else if !self.json {
            result.final_validation.iter().for_each(|evaluation| self.evaluation(evaluation));
            self.print(&headline(result));
        }
        let artifact = folder.join(if result.accepted { "accepted.patch" } else { "report.md" });
        let here = std::env::current_dir().unwrap_or_default();
        self.status(
            "Finished",
            &format!(
                "in {:.1} s: {}",
                result.elapsed_seconds,
                artifact.strip_prefix(here).unwrap_or(&artifact).display()
            ),
        );
    }

    fn evaluation(&self, evaluation: &Evaluation) {
        let all = &evaluation.benchmarks;
        let labels = Vec::from_iter(all.iter().map(|benchmark| one_line(&benchmark.label(all))));
        let width = labels.iter().map(|label| label.chars().count()).max().unwrap_or(0).min(48);
        for (benchmark, label) in all.iter().zip(labels) {
            self.print(&row(benchmark, &format!("{label:width$}")));
        }
        let line = |label: &str, text: &str| {
            self.print(&format!("{WARN}{label:>12}{WARN:#} {}", one_line(text)))
        };
        for benchmark in &evaluation.unmeasured {
            line(
                "unmeasured",
                &format!(
                    "{} in {}: {}",
                    benchmark.id,
                    benchmark.target,
                    benchmark.detail.lines().next().unwrap_or_default()
                ),
            );
        }
        for finding in evaluation.guards.iter().take(20) {
            line("guard", &format!("{} {}", finding.place(), finding.message));
        }
        for check in &evaluation.checks {
            for (label, tests) in [
                ("failed before", &check.already_failing),
                ("flaky", &check.flaky_tests),
                ("failed", &check.failed_tests),
            ] {
                if !tests.is_empty() {
                    line(label, &first_names(tests));
                }
            }
            if check.status == CheckStatus::Failed && !check.output.is_empty() {
                self.print(&plain(&check.output));
            }
        }
        if let Some(rejection) = &evaluation.rejection
            && !rejection.detail().is_empty()
        {
            self.print(&plain(rejection.detail()));
        }
        for item in evaluation.behaviour.iter().flat_map(behaviour::items) {
            line(&item.label.to_lowercase(), &item.text);
        }
    }
}

fn outcome(evaluation: &Evaluation) -> String {
    let (verdict, gain) = (evaluation.verdict.as_str(), 100.0 * evaluation.relative_improvement);
    match &evaluation.rejection {
        Some(rejection) => format!("{verdict}: {}", rejection.summary()),
        None if gain < 0.0 => format!("{verdict}: {:.1}% worse overall", -gain),
        None => format!("{verdict}: {gain:.1}% better overall"),
    }
}

fn row(benchmark: &BenchmarkResult, label: &str) -> String {
    let style = match benchmark.verdict {
        Verdict::Improved => HEADER,
        Verdict::Regressed => ERROR,
        Verdict::Inconclusive => WARN,
        _ => NOP,
    };
    let [before, after] = [benchmark.baseline, benchmark.candidate]
        .map(|value| one_line(&quantity(value, &benchmark.unit)));
    let change = match benchmark.method {
        Method::Identical => "same executable".to_owned(),
        Method::NotReached => "not reached".to_owned(),
        Method::Paired => {
            format!("{:>7} ({})", percent(benchmark.change), interval(benchmark.interval))
        }
    };
    let flags: String =
        benchmark.flags.iter().map(|flag| format!("\n{:13}{}", "", flag.explanation())).collect();
    format!(
        "{style}{:>12}{style:#} {label}  {before:>9} -> {after:<9} {change}{flags}",
        benchmark.verdict.as_str(),
    )
}
