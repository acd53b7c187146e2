//! Reads the output of `cargo test`.
//!
//! Tests and their children write to the same stream as libtest. They can break any of its
//! `test NAME ... ok` lines, and can print whole runs of their own. So runs are first paired with
//! their summaries, like brackets, and only the outermost count. The names of failures come from
//! the list before the summary, which libtest prints when no test runs any more.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::{Numbering, TestLog};

static PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"     Running .*/([^/ ]+)-[0-9a-f]{16}[) `]|   Doc-tests (\S+)$")
        .expect("a valid pattern")
});
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^test result: \w+\. (\d{1,9}) passed; (\d{1,9}) failed(?:.* (\d{1,9}) ignored; (\d{1,9}) measured)?")
        .expect("a valid pattern")
});

/// What libtest adds to a name in a test's line, and not in the list of failures.
const MODES: [&str; 3] = [" - should panic", " - compile fail", " - compile"];

#[derive(Clone, Copy)]
struct Summary {
    passed: usize,
    failed: usize,
    total: usize,
}

#[derive(Clone, Copy)]
enum Line<'a> {
    /// Cargo starts the program of this name.
    Program(&'a str),
    /// Cargo says that the program of this target, such as `--test api`, has failed.
    FailedTarget(&'a str),
    /// A run of so many tests starts.
    Start(usize),
    Summary(Summary),
    Other,
}

impl<'a> Line<'a> {
    fn of(text: &'a str) -> Self {
        let count = text.strip_prefix("running ").and_then(|rest| {
            rest.strip_suffix(" tests").or(rest.strip_suffix(" test"))?.parse().ok()
        });
        if let Some(count) = count {
            Self::Start(count)
        } else if let Some(found) = SUMMARY.captures(text) {
            let [passed, failed, ignored, measured] = [1, 2, 3, 4]
                .map(|group| found.get(group).and_then(|it| it.as_str().parse().ok()).unwrap_or(0));
            Self::Summary(Summary { passed, failed, total: passed + failed + ignored + measured })
        } else if let Some(name) = PROGRAM.captures(text).and_then(|it| it.get(1).or(it.get(2))) {
            Self::Program(name.as_str())
        } else if let Some((_, target)) = text.split_once("test failed, to rerun pass `") {
            Self::FailedTarget(target.trim_end_matches('`'))
        } else {
            Self::Other
        }
    }

    fn is_cargos(self) -> bool {
        matches!(self, Self::Program(_) | Self::FailedTarget(_))
    }
}

/// For the line at which each finished run starts, the line of its summary, and the summary.
type Ends = BTreeMap<usize, (usize, Summary)>;

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Passed,
    Failed,
    Ignored,
    /// Other output took the place of the outcome.
    Garbled,
}

/// One test program. With `--quiet`, cargo marks only the end of one that fails.
#[derive(Default)]
struct Program<'a> {
    name: Option<&'a str>,
    failed_target: Option<&'a str>,
    runs: Vec<Run<'a>>,
}

struct Run<'a> {
    tests: BTreeMap<&'a str, Outcome>,
    /// `None` if the run ended early.
    summary: Option<Summary>,
}

pub fn read(texts: &[&str]) -> TestLog {
    let (mut log, mut numbering) = (TestLog::default(), Numbering::default());
    for program in programs(texts) {
        let label = program.name.or(program.failed_target);
        let prefix = label.map(|label| format!("{label}: ")).unwrap_or_default();
        let mut tests = Vec::from_iter(program.runs.iter().flat_map(|run| run.tests.clone()));
        tests.sort_by_key(|(name, _)| without_line(name));
        for (name, outcome) in &tests {
            let name = numbering.next(format!("{prefix}{}", without_line(name).0));
            match outcome {
                Outcome::Passed => log.passed.insert(name),
                Outcome::Failed => log.failed.insert(name),
                Outcome::Ignored | Outcome::Garbled => continue,
            };
        }
        let summaries = Vec::from_iter(program.runs.iter().filter_map(|run| run.summary));
        log.passed_count += summaries.iter().map(|summary| summary.passed).sum::<usize>();
        log.has_own_harness |= program.name.is_some() && program.runs.is_empty();

        let named = tests.iter().filter(|(_, outcome)| *outcome == Outcome::Failed).count();
        let counted: usize = summaries.iter().map(|summary| summary.failed).sum();
        if summaries.len() < program.runs.len() {
            log.ended_early = true;
            log.breakdowns.insert(format!("{prefix}the test program ended early"));
        } else if named < counted || (named == 0 && program.failed_target.is_some()) {
            log.breakdowns.insert(format!("{prefix}the test program failed without naming a test"));
        }
    }
    log
}

fn programs<'a>(texts: &[&'a str]) -> Vec<Program<'a>> {
    let lines = Vec::from_iter(texts.iter().map(|text| Line::of(text)));
    let ends = pair(&lines);
    let (mut programs, mut program) = (Vec::new(), Program::default());
    let mut index = 0;
    while index < lines.len() {
        match lines[index] {
            Line::Program(name) => {
                programs.push(program);
                program = Program { name: Some(name), ..Program::default() };
            }
            Line::FailedTarget(target) => {
                programs.push(Program { failed_target: Some(target), ..program });
                program = Program::default();
            }
            Line::Start(count) => {
                let has_only_passed =
                    program.runs.iter().all(|run| run.summary.is_some_and(|it| it.failed == 0));
                if program.name.is_none() && has_only_passed {
                    programs.push(std::mem::take(&mut program));
                }
                let stretch = lines[index + 1..].iter().take_while(|line| !line.is_cargos());
                let end = match ends.get(&index) {
                    None if program.name.is_some() => loose_end(&lines, &ends, index, count),
                    paired => paired.copied(),
                };
                let last = end.map_or_else(|| index + stretch.count(), |(last, _)| last);
                let own = own_lines(texts, &ends, index, last);
                program.runs.push(read_run(&own, end.map(|(_, summary)| summary)));
                index = last;
            }
            Line::Summary(_) | Line::Other => {}
        }
        index += 1;
    }
    programs.push(program);
    programs
}

/// Pairs each summary with the innermost open run of as many tests.
fn pair(lines: &[Line]) -> Ends {
    /// So that a flood of unfinished runs takes linear time.
    const DEEPEST_SEARCH: usize = 1000;
    let (mut open, mut ends, mut just_closed) = (Vec::new(), Ends::new(), None);
    for (index, line) in lines.iter().enumerate() {
        match *line {
            Line::Start(count) => open.push((index, count)),
            Line::Summary(summary) => {
                let fits = |(_, count): &(usize, usize)| *count == summary.total;
                if let Some(depth) = open.iter().rev().take(DEEPEST_SEARCH).position(fits) {
                    just_closed = open.drain(open.len() - 1 - depth..).next();
                }
                // Of two summaries for one run, a test printed the first.
                if let Some((start, _)) = just_closed.filter(fits) {
                    ends.insert(start, (index, summary));
                }
            }
            Line::Program(_) | Line::FailedTarget(_) => just_closed = None,
            Line::Other => {}
        }
    }
    ends
}

/// The end of a run that no summary was paired with: its program's last summary, unless that is
/// plainly another run's. Some harnesses count otherwise, and a child that dies in a run of as many
/// tests takes its parent's summary.
fn loose_end(lines: &[Line], ends: &Ends, start: usize, count: usize) -> Option<(usize, Summary)> {
    let stretch = (start..).zip(&lines[start..]).take_while(|(_, line)| !line.is_cargos());
    let summaries = stretch.filter_map(|(index, line)| match line {
        Line::Summary(summary) => Some((index, *summary)),
        _ => None,
    });
    let (last, summary) = summaries.last()?;
    let is_paired = ends.range(start..last).any(|(_, (end, _))| *end == last);
    (!is_paired || summary.total == count).then_some((last, summary))
}

/// The lines of the run from `start` to `last`, without the runs inside it.
fn own_lines<'a>(texts: &[&'a str], ends: &Ends, start: usize, last: usize) -> Vec<&'a str> {
    let (mut own, mut index) = (Vec::new(), start + 1);
    while index <= last {
        match ends.get(&index) {
            Some((end, _)) if *end < last => index = *end,
            _ => own.push(texts[index]),
        }
        index += 1;
    }
    own
}

fn read_run<'a>(texts: &[&'a str], summary: Option<Summary>) -> Run<'a> {
    let is_captured = |text: &str| text.starts_with("---- ") && text.ends_with(" ----");
    let live = texts.iter().take_while(|text| !is_captured(text));
    let mut tests = BTreeMap::from_iter(live.filter_map(|text| test_line(text)));
    let Some(Summary { passed, failed, .. }) = summary else { return Run { tests, summary } };

    let listed = if failed > 0 { listed_failures(texts) } else { BTreeSet::new() };
    if listed.len() == failed {
        tests.retain(|_, outcome| *outcome != Outcome::Failed);
        tests.extend(listed.into_iter().map(|name| (name, Outcome::Failed)));
    }
    // A garbled test has not failed. It passed if the count leaves no room for it to be ignored.
    let may_have_passed = |outcome: &Outcome| matches!(outcome, Outcome::Passed | Outcome::Garbled);
    if tests.values().filter(|outcome| may_have_passed(outcome)).count() == passed {
        for outcome in tests.values_mut().filter(|outcome| may_have_passed(outcome)) {
            *outcome = Outcome::Passed;
        }
    }
    Run { tests, summary }
}

/// The test that `text` reports on. A child's unfinished line may come before it.
fn test_line(text: &str) -> Option<(&str, Outcome)> {
    if let Some(name) = text.strip_suffix(" --- FAILED") {
        return Some((name, Outcome::Failed));
    }
    let (name, outcome) = text.split_once("test ")?.1.split_once(" ... ")?;
    let name = MODES.iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name);
    let outcome = match outcome {
        "ok" => Outcome::Passed,
        "FAILED" => Outcome::Failed,
        _ if outcome.starts_with("ignored") => Outcome::Ignored,
        _ => Outcome::Garbled,
    };
    Some((name.trim_end(), outcome))
}

fn listed_failures<'a>(texts: &[&'a str]) -> BTreeSet<&'a str> {
    let Some(heading) = texts.iter().rposition(|text| *text == "failures:") else {
        return BTreeSet::new();
    };
    texts[heading + 1..].iter().filter_map(|text| text.strip_prefix("    ")).collect()
}

/// A doctest's name holds its line, which any edit above it moves.
fn without_line(name: &str) -> (&str, u32) {
    let Some((name, rest)) = name.rsplit_once(" (line ") else { return (name, 0) };
    (name, rest.split(')').next().and_then(|line| line.parse().ok()).unwrap_or(0))
}
