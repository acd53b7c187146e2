//! `report.md`, which is also the pull request comment.

mod escape;

pub(crate) use escape::fenced;
use escape::{code, prose, row};

use super::evidence::{self, Figures, Item, Tone};
use super::headline::verdict_and_reason;
use crate::record::{BenchmarkResult, RunResult, Unit, Verdict};
use crate::text::{plain, shorten, survives_copying};
use crate::units::{counted, quantity};

/// GitHub refuses a comment over 65,536 characters. The rest is room for a marker and a link.
const LONGEST_REPORT: usize = 64_000;
const LONGEST_PATCH: usize = 32_000;

/// The run as GitHub Markdown of at most 64,000 bytes. Its first line is the verdict.
pub fn markdown(result: &RunResult) -> String {
    let mut room = 512;
    loop {
        let report = Writer { result, room, out: String::new() }.write();
        if report.len() <= LONGEST_REPORT || room == 0 {
            return report;
        }
        room = room * 2 / 3;
    }
}

struct Writer<'a> {
    result: &'a RunResult,
    /// How many entries each list may show. Excerpts shrink with it.
    room: usize,
    out: String,
}

impl Writer<'_> {
    fn write(mut self) -> String {
        let result = self.result;
        let (verdict, reason) = verdict_and_reason(result);
        self.out = format!("## {}{verdict}: {}\n", mark(Tone::of_run(result)), prose(&reason));
        if !result.job.is_empty() {
            self.block(&format!("Job {}, judged by cargo step-engineer.", code(&result.job)));
        }
        self.items(&evidence::problems(result));
        self.benchmarks();
        for section in evidence::sections(result) {
            self.block(&format!("### {}", section.title));
            self.items(&section.items);
        }
        self.attempts();
        if let Some(summary) = &result.summary {
            self.block("**The proposer's summary (unverified):**");
            self.excerpt(summary);
        }
        self.patch();
        self.folded("Reproduce this run", |writer| writer.items(&evidence::reproduction(result)));
        self.out
    }

    fn benchmarks(&mut self) {
        let all = evidence::benchmarks(self.result);
        let having = |wanted: &[Verdict]| -> Vec<_> {
            all.iter().filter(|benchmark| wanted.contains(&benchmark.verdict)).collect()
        };
        for (title, verdict) in
            [("Regressions", Verdict::Regressed), ("Improvements", Verdict::Improved)]
        {
            let mut changed = having(&[verdict]);
            // If the table has to be cut, the largest changes stay.
            changed.sort_by(|a, b| b.change.abs().total_cmp(&a.change.abs()));
            if !changed.is_empty() {
                self.block(&format!("### {title}"));
                self.table(&changed);
            }
        }
        for verdict in [Verdict::Inconclusive, Verdict::Unchanged] {
            let rest = having(&[verdict]);
            if !rest.is_empty() {
                let title = format!("{} {}", counted(rest.len(), "benchmark"), verdict.as_str());
                self.folded(&title, |writer| writer.table(&rest));
            }
        }
    }

    fn table(&mut self, benchmarks: &[&BenchmarkResult]) {
        self.block("| Benchmark | Before | After | Change | Interval | CPU time | Peak memory |");
        self.out += "|:--|--:|--:|--:|--:|--:|--:|\n";
        for benchmark in benchmarks.iter().take(self.room) {
            let figures = Figures::of(benchmark);
            let mut about = vec![code(&figures.target)];
            about.extend(figures.remarks.iter().map(|remark| remark.to_string()));
            self.out += &row(&[
                format!("{}<br><sub>{}</sub>", code(&figures.id), about.join("; ")),
                prose(&figures.before),
                prose(&figures.after),
                format!("**{}**", figures.change),
                figures.interval,
                figures.cpu_time,
                figures.peak_memory,
            ]);
        }
        self.omitted(benchmarks.len(), self.room);
    }

    fn items(&mut self, items: &[Item]) {
        // The fixed lists, such as the provenance, are short and are cut last.
        let room = if self.room == 0 { 0 } else { self.room.max(10) };
        let mut in_list = false;
        for item in items.iter().take(room) {
            let label = match (item.label, item.subject.as_str()) {
                ("", "") => "**Note:**".to_owned(),
                ("", _) => String::new(),
                (label, _) => format!("**{label}:**"),
            };
            let mut parts = vec![label, code(&item.subject), prose(&item.text)];
            parts.retain(|part| !part.is_empty());
            let gap = if in_list { "" } else { "\n" };
            self.out += &format!("{gap}- {}{}\n", mark(item.tone), parts.join(" "));
            in_list = item.excerpt.trim().is_empty();
            if !in_list {
                self.folded("Output", |writer| writer.excerpt(&item.excerpt));
            }
        }
        self.omitted(items.len(), room);
    }

    fn attempts(&mut self) {
        let attempts = evidence::attempts(self.result);
        if attempts.is_empty() {
            return;
        }
        let table = |writer: &mut Self| {
            writer
                .block("| Attempt | Idea | Outcome | Gain | Time | Cost so far |\n|--:|:--|:--|--:|--:|--:|");
            for attempt in attempts.iter().take(writer.room) {
                writer.out += &row(&[
                    attempt.number.to_string(),
                    prose(&attempt.idea),
                    prose(&attempt.outcome),
                    attempt.gain.clone(),
                    attempt.elapsed.clone(),
                    prose(&attempt.cost),
                ]);
            }
            writer.omitted(attempts.len(), writer.room);
        };
        if self.result.accepted {
            self.folded(&counted(attempts.len(), "attempt"), table);
        } else {
            table(self);
        }
    }

    /// Shows the patch whole and exact, or not at all, because a reader may copy it and apply it.
    fn patch(&mut self) {
        let patch = self.result.accepted_patch();
        if patch.is_empty() {
            if !self.result.best_patch.is_empty() {
                self.block(
                    "The best candidate is kept in `best-development.patch`. It is not accepted.",
                );
            }
            return;
        }
        self.block("### Accepted patch");
        let block = fenced("diff", patch);
        if block.len() > LONGEST_PATCH {
            let size = quantity(patch.len() as f64, &Unit::Bytes);
            self.block(&format!("The patch is not shown: at {size} it is too large."));
        } else if !survives_copying(patch) {
            self.block(
                "The patch is not shown: it has characters that copying would change or hide.",
            );
        } else {
            self.block(&block);
        }
        let apply = code(&format!("cargo step-engineer apply {}", self.result.header.run_id));
        self.block(&format!(
            "It is `accepted.patch` among the run's files. Review it, then run \
             `git apply accepted.patch` at the repository's root, or {apply} where the run was made."
        ));
    }

    fn excerpt(&mut self, text: &str) {
        self.block(&fenced("text", &shorten(&plain(text), (self.room * 64).min(4096))));
    }

    fn omitted(&mut self, count: usize, shown: usize) {
        if count > shown {
            self.block(&format!(
                "{} more are not shown. `report.html` has them all.",
                count - shown
            ));
        }
    }

    fn folded(&mut self, title: &str, body: impl FnOnce(&mut Self)) {
        self.block(&format!("<details><summary>{title}</summary>"));
        body(self);
        self.block("</details>");
    }

    fn block(&mut self, text: &str) {
        self.out += &format!("\n{}\n", text.trim_end_matches('\n'));
    }
}

fn mark(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "✅ ",
        Tone::Bad => "❌ ",
        Tone::Caution => "⚠️ ",
        Tone::Neutral => "",
    }
}
