//! What is dropped from the best candidate before it is handed over.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use step_engineer::search::{Edits, ScriptedProposer};

use super::scripted_lab::{LIB, ScriptedLab, source};

fn functions(values: &[u8]) -> String {
    let function = |(n, value)| format!("fn f{n}() -> u8 {{\n    {value}\n}}\n\n");
    values.iter().enumerate().map(function).collect()
}

/// The best after a search that proposes `after`, and how many evaluations it took.
fn trimmed(before: &[(&str, &str)], after: &[(&str, &str)]) -> (Edits, usize) {
    let lab = before.iter().fold(ScriptedLab::new(), |lab, (path, text)| lab.with_file(path, text));
    let outcome = lab.search(&ScriptedProposer { candidates: vec![edits(after)] }).unwrap();
    (outcome.best.unwrap().edits, lab.evaluated().len())
}

fn edits(files: &[(&str, &str)]) -> Edits {
    files.iter().map(|(path, text)| (path.to_string(), text.as_bytes().to_vec())).collect()
}

#[test]
fn a_file_whose_change_adds_nothing_leaves_the_patch() {
    let (idle, gain) = (functions(&[2]), source(50));
    let (best, _) =
        trimmed(&[("src/a.rs", &functions(&[1]))], &[("src/a.rs", &idle), (LIB, &gain)]);
    assert_eq!(best, edits(&[(LIB, &gain)]));
}

#[test]
fn changes_to_one_function_and_removals_of_dead_code_stay() {
    let gap = "// unchanged\n".repeat(20);
    let text = |import: &str, cost, guard: &str| {
        format!("{import}{gap}fn f() {{\n{guard}{gap}{}}}\n", source(cost))
    };
    let after = text("", 50, "assert!(ready());\n");
    let (best, evaluations) =
        trimmed(&[(LIB, &text("use old::Map;\n", 100, ""))], &[(LIB, &after)]);
    assert_eq!((best, evaluations), (edits(&[(LIB, &after)]), 1));
}

#[test]
fn trimming_takes_a_bounded_number_of_evaluations() {
    let (before, after) = (source(100) + &functions(&[1; 30]), source(50) + &functions(&[2; 30]));
    assert_eq!(trimmed(&[(LIB, &before)], &[(LIB, &after)]).1, 9);
}

proptest! {
    #![proptest_config(Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn exactly_the_change_that_gains_is_kept(
        values in prop::collection::vec(0..3u8, 1..7),
        ending in "\n|\r\n",
    ) {
        let gap = "// unchanged\n".repeat(7);
        let text = |cost, values: &[u8]| {
            let (top, bottom) = values.split_at(values.len() / 2);
            let parts = [functions(top), source(cost), functions(bottom).replace("fn f", "fn g")];
            parts.join(&gap).trim_end().replace('\n', &ending)
        };
        let zeros = vec![0; values.len()];
        let (best, _) = trimmed(&[(LIB, &text(100, &zeros))], &[(LIB, &text(50, &values))]);
        prop_assert_eq!(best, edits(&[(LIB, &text(50, &zeros))]));
    }
}
