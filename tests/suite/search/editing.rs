//! The model's tools.

use serde_json::{Value, json};

use super::scripted_lab::{LIB, ScriptedLab, propose, source};
use crate::provider::scripted::Turn;

const SUMS: &str = "pub fn total(items: &[u32]) -> u32 {
    let mut sum = 0;
    for item in items {
        sum += item;
    }
    sum
}
";

fn edit(path: &str, pairs: &[(&str, &str)]) -> (&'static str, Value) {
    let edits: Vec<_> = pairs.iter().map(|(old, new)| json!({ "old": old, "new": new })).collect();
    ("edit_file", json!({ "path": path, "edits": edits }))
}

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write_file", json!({ "path": path, "content": content }))
}

/// What the harness answers to one reply.
fn answer<'a>(lab: &ScriptedLab, calls: impl IntoIterator<Item = (&'a str, Value)>) -> String {
    lab.replay([Turn::calls(calls)]).1[1].feedback()
}

#[track_caller]
fn assert_refused(lab: &ScriptedLab, call: (&str, Value), expected: &str) {
    let answer = answer(lab, [call]);
    assert!(answer.starts_with("error: ") && answer.contains(expected), "{answer}");
    assert!(lab.evaluated().is_empty());
}

#[test]
fn replacements_apply_in_order_and_keep_line_endings() {
    for ending in ["\n", "\r\n"] {
        let original = SUMS.trim_end().replace('\n', ending);
        let lab = ScriptedLab::new().with_file("src/sums.rs", &original);
        let pairs = [("= 0;\n    for", "= 1;\n    for"), ("= 1;", "= 2;")];
        answer(&lab, [edit("./src/sums.rs", &pairs)]);
        assert_eq!(lab.evaluated()[0]["src/sums.rs"], original.replace("= 0", "= 2").as_bytes());
    }
}

#[test]
fn one_bad_replacement_undoes_them_all_and_says_why() {
    let padding = "// padding\n".repeat(50);
    let lab = ScriptedLab::new().with_file("src/sums.rs", &format!("{padding}{SUMS}{padding}"));
    for (old, new, expected) in [
        ("for item in items {\n  sum += item;", "", "line 52:\n    let mut sum = 1;\n    for item"),
        ("for itme in itmes {", "", "    for item in items {"),
        ("// padding", "", "first at line 1 and last at line 107"),
        ("", "x", "empty"),
        ("sum += item;", "sum += ;", "does not parse (expected an expression) at line 54"),
    ] {
        assert_refused(&lab, edit("src/sums.rs", &[("= 0", "= 1"), (old, new)]), expected);
    }
}

#[test]
fn a_fragment_is_not_taken_for_a_whole_file() {
    let long: String = (0..20).map(|n| SUMS.replace("total", &format!("total{n}"))).collect();
    let lab = ScriptedLab::new().with_file("src/sums.rs", &long);
    assert_refused(&lab, write("src/sums.rs", &SUMS.replace("total", "total3")), "only a part");
    let rewrite: String = (0..20).map(|n| format!("pub fn total{n}() {{}}\n")).collect();
    assert!(answer(&lab, [write("src/sums.rs", &rewrite)]).starts_with("Changed"));
}

#[test]
fn only_editable_paths_can_be_written() {
    let lab = ScriptedLab::new();
    for (path, expected) in [
        ("benches/speed.rs", "not editable"),
        ("src/../benches/speed.rs", "relative"),
        ("/src/lib.rs", "relative"),
        ("src//lib.rs", "relative"),
        ("src/a\nb.rs", "relative"),
        ("src/lib.rs/inner.rs", "cannot exist"),
        ("src/LIB.rs", "cannot exist"),
    ] {
        assert_refused(&lab, write(path, "fn new() {}"), expected);
    }
    assert_refused(&lab, ("read_file", json!({ "path": "tests/holdout.rs" })), "there is no");
    assert_refused(&lab, write("src/data.json", "{"), "does not parse");
    let deep = format!("const A: u8 = {}1{};", "(".repeat(50_000), ")".repeat(50_000));
    assert_refused(&lab, write(LIB, &deep), "nests deeper");
    let lab = lab.with_file(".env", "KEY=1");
    assert_refused(&lab, ("read_file", json!({ "path": ".env" })), "there is no");
}

#[test]
fn a_new_file_can_be_listed_searched_and_read() {
    let answer = answer(
        &ScriptedLab::new(),
        [
            write("src/new/sums.rs", SUMS),
            ("list_files", json!({ "prefix": "src/new" })),
            ("search", json!({ "pattern": r"sum \+=" })),
            ("read_file", json!({ "path": "src/new/sums.rs", "start_line": 2, "max_lines": 1 })),
            ("profile", json!({})),
        ],
    );
    for expected in [
        "src/new/sums.rs (editable)\n",
        "src/new/sums.rs:4: sum += item;\n",
        "lines=\"2-2 of 7\">\n    let mut sum = 0;\n</file>",
        "error: no profiler is installed",
    ] {
        assert!(answer.contains(expected), "{answer}");
    }
}

#[test]
fn a_failed_edit_skips_the_evaluation_and_the_finish_behind_it() {
    let lab = ScriptedLab::new();
    let calls =
        [edit(LIB, &[("no", "")]), ("evaluate_candidate", json!({})), ("finish", json!({}))];
    assert_eq!(answer(&lab, calls).matches("skipped").count(), 2);
}

#[test]
fn feedback_is_short_and_to_the_point() {
    let turns = [Turn::write_and_evaluate(LIB, ""), propose(0), propose(75)];
    let (_, requests) = ScriptedLab::new().replay(turns);
    for (request, expected) in requests[1..].iter().zip([
        "rejected: it does not build\n<output>\nerror[E0425]: no COST\n</output>",
        "<output>\nthread 'sums' panicked at a.rs:1:\nleft: 0\n</output>",
        "%, improved)\n11 others are unchanged\nSaved as the best.",
    ]) {
        let feedback = request.feedback();
        assert!(feedback.contains(expected) && feedback.len() < 500, "{feedback}");
    }
    assert!(requests[3].feedback().contains("Budget left: 247 replies, 994 tool calls"));
}

#[test]
fn known_files_are_answered_from_memory_and_the_best_can_be_restored() {
    let lab = ScriptedLab::new();
    let restore = Turn::calls([("restore_best", json!({})), ("read_file", json!({ "path": LIB }))]);
    let back_to_90 = Turn::edit_and_evaluate(LIB, "80", "90");
    let (_, requests) = lab.replay([propose(80), propose(90), restore, back_to_90, propose(100)]);
    assert!(requests[3].feedback().contains(&format!(">\n{}</file>", source(80))));
    assert!(requests[4].feedback().contains("evaluated before"));
    assert!(requests[5].feedback().contains("the original ones"));
    assert_eq!(lab.evaluated().len(), 2);
}
