//! Reads the output of `cargo nextest run`: its summary, and the list of tests after that. No test
//! runs by then, so nothing can break those lines.

use std::sync::LazyLock;

use regex::Regex;

use super::TestLog;

static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^     Summary \[[^\]]*\] (\d{1,9})(/\d+)? tests? run: (\d{1,9}) passed")
        .expect("a valid pattern")
});
/// Such as `  TRY 2 FAIL [   0.004s] (2/6) demo::api parses`. Older releases have no counter.
static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^ *(?:TRY \d+ )?([A-Z][A-Z0-9 +/-]*) \[[^\]]*\] +(?:\([^)]*\) +)?(\S+) +(.+)$")
        .expect("a valid pattern")
});

const PASSES: [&str; 6] = ["PASS", "LEAK", "SLOW", "SLOW + LEAK", "TIMEOUT-PASS", "SLOW+TMPASS"];

/// `None` if there is no summary.
pub fn read(texts: &[&str]) -> Option<TestLog> {
    let (index, summary) = texts
        .iter()
        .enumerate()
        .rev()
        .find_map(|(index, text)| Some((index, SUMMARY.captures(text)?)))?;
    let (run, passed_count): (usize, usize) = (summary[1].parse().ok()?, summary[3].parse().ok()?);
    let mut log = TestLog { passed_count, ..TestLog::default() };
    for line in texts[index + 1..].iter().filter_map(|text| STATUS.captures(text)) {
        let (status, name) = (&line[1], format!("{}: {}", &line[2], &line[3]));
        if status.starts_with("FLAKY ") {
            log.retried.insert(name.clone());
            log.passed.insert(name);
        } else if PASSES.contains(&status) {
            log.passed.insert(name);
        } else if status != "SKIP" {
            log.failed.insert(name);
        }
    }
    if summary.get(2).is_some() {
        log.breakdowns.insert("nextest stopped before it had run every test".to_owned());
    } else if log.failed.len() + passed_count < run {
        log.breakdowns.insert("nextest did not name every test that failed".to_owned());
    }
    Some(log)
}
