use std::collections::BTreeSet;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Runner, TestLog};
use crate::process::Ending;

const HEAD: &str = "     Running unittests src/lib.rs (/t/debug/deps/demo-0123456789abcdef)\n";
const FAILED_TARGET: &str = "error: test failed, to rerun pass `--lib`\n";

fn summary(passed: usize, failed: usize, ignored: usize) -> String {
    let word = if failed == 0 { "ok" } else { "FAILED" };
    format!(
        "\ntest result: {word}. {passed} passed; {failed} failed; {ignored} ignored; 0 measured; 0 filtered out\n\n"
    )
}

fn cargo_test(output: &str, code: i32) -> TestLog {
    TestLog::read(Runner::CargoTest, output, &Ending::Exited(code))
}

fn two_passes(lines: &str) -> TestLog {
    cargo_test(&format!("{HEAD}\nrunning 2 tests\n{lines}{}", summary(2, 0, 0)), 0)
}

fn passing() -> TestLog {
    two_passes("test a ... ok\ntest b ... ok\n")
}

#[test]
fn an_exit_in_the_middle_is_a_failure_whatever_its_code() {
    let next = format!("   Doc-tests demo\n\nrunning 2 tests\n{}", summary(2, 0, 0));
    for rest in ["", &next] {
        let log = cargo_test(&format!("{HEAD}\nrunning 2 tests\ntest a ... ok\n{rest}"), 0);
        assert!(log.ended_early && !log.has_passed());
        assert_eq!(Vec::from_iter(log.breakdowns), ["demo: the test program ended early"]);
    }
}

#[test]
fn a_broken_line_does_not_lose_a_test_and_a_swap_does() {
    assert_eq!(two_passes("test a ... noise\nok\n42test b ... ok\n"), passing());
    assert_eq!(two_passes("test c ... ok\ntest b ... ok\n").lost_since(&passing()), ["demo: a"]);
}

#[test]
fn doctests_keep_their_names_when_lines_move_and_not_when_another_fails() {
    let at = |passes: u32, fails: u32| {
        let name = |line| format!("src/lib.rs - f (line {line})");
        let (passes, fails) = (name(passes), name(fails));
        let run = format!(
            "running 2 tests\ntest {fails} - compile fail ... FAILED\ntest {passes} ... ok\n\nfailures:\n    {fails}\n"
        );
        cargo_test(&format!("   Doc-tests demo\n{run}{}", summary(1, 1, 0)), 101)
    };
    assert_eq!(Vec::from_iter(at(1, 5).failed), ["demo: src/lib.rs - f #2"]);
    assert_eq!(at(1, 5), at(9, 10));
    assert_ne!(at(1, 5).failed, at(5, 1).failed);
}

#[test]
fn a_child_that_dies_in_a_run_of_its_own_does_not_end_its_parents() {
    let runs = "\nrunning 1 test\n\nrunning 1 test\ntest a ... ok\n";
    let log = cargo_test(&format!("{HEAD}{runs}{}", summary(1, 0, 0)), 0);
    assert!(log.has_passed());
    assert_eq!((log.passed_count, Vec::from_iter(log.passed)), (1, vec!["demo: a".to_owned()]));
}

#[test]
fn a_failure_without_a_name_leaves_the_log_incomplete() {
    let named =
        format!("{HEAD}running 1 test\nfailures:\n    a\n{}{FAILED_TARGET}", summary(0, 1, 0));
    assert!(cargo_test(&named, 101).is_complete());
    let timeout = Ending::TimedOut(Duration::from_secs(1));
    for log in [
        cargo_test("error: no such target", 101),
        cargo_test(&format!("{named}{HEAD}{FAILED_TARGET}"), 101),
        cargo_test(&format!("{named}{FAILED_TARGET}"), 101),
        cargo_test(&named.replace("    a\n", ""), 101),
        TestLog::read(Runner::CargoTest, &named, &timeout),
        TestLog::read(Runner::Other, &named, &Ending::Exited(101)),
        TestLog::read(Runner::Nextest, "error: no such command", &Ending::Exited(101)),
    ] {
        assert!(!log.is_complete(), "{log:?}");
    }
}

#[test]
fn a_cancelled_nextest_run_is_incomplete() {
    let output =
        "     Summary [   0.1s] 1/6 tests run: 0 passed, 1 failed\n        FAIL [   0.1s] p a\n";
    assert!(!TestLog::read(Runner::Nextest, output, &Ending::Exited(100)).is_complete());
}

/// What tests and their children may print.
fn noise() -> impl Strategy<Value = String> {
    let inner = format!(
        "\n{HEAD}\nrunning 2 tests\ntest inner ... FAILED\ntest other ... ok\n\nfailures:\n    inner\n{}{FAILED_TARGET}",
        summary(1, 1, 0)
    );
    prop_oneof![
        Just(String::new()),
        "[0-9 .:é\n]{1,12}",
        Just("\nfailures:\n    ghost\n".to_owned()),
        Just("\x1b[31mred\x1b[0m".to_owned()),
        Just(inner),
    ]
}

/// Whether a test passes, and the noise before its line and before its outcome.
type Test = (bool, String, String);

fn names(programs: &[Vec<Test>], passes: bool) -> BTreeSet<String> {
    let of_program = |(program, tests): (usize, &Vec<Test>)| {
        let chosen = tests.iter().enumerate().filter(|(_, test)| test.0 == passes);
        Vec::from_iter(chosen.map(|(index, _)| format!("p{program}: m::t{index}")))
    };
    programs.iter().enumerate().flat_map(of_program).collect()
}

fn libtest_output(program: usize, tests: &[Test]) -> String {
    let mut output = HEAD.replace("demo", &format!("p{program}"));
    output += &format!("\nrunning {} tests\ntest off ... ignored, slow\n", tests.len() + 1);
    let mut list = String::new();
    for (index, (passes, before, within)) in tests.iter().enumerate() {
        let outcome = if *passes { "ok" } else { "FAILED" };
        output += &format!("{before}test m::t{index} ... {within}{outcome}\n");
        if !passes {
            list += &format!("    m::t{index}\n");
        }
    }
    let failed = list.lines().count();
    let summary = summary(tests.len() - failed, failed, 1);
    match failed {
        0 => output + &summary,
        _ => format!("{output}\nfailures:\n\nfailures:\n{list}{summary}{FAILED_TARGET}"),
    }
}

fn programs() -> impl Strategy<Value = Vec<Vec<Test>>> {
    prop::collection::vec(prop::collection::vec((any::<bool>(), noise(), noise()), 0..5), 1..4)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn no_output_of_a_test_changes_what_libtest_is_read_to_say(programs in programs()) {
        let output: String =
            programs.iter().enumerate().map(|(index, tests)| libtest_output(index, tests)).collect();
        let (passed, failed) = (names(&programs, true), names(&programs, false));
        let log = cargo_test(&output, if failed.is_empty() { 0 } else { 101 });
        prop_assert!(log.is_complete(), "{output}");
        prop_assert_eq!((log.passed_count, log.passed, log.failed), (passed.len(), passed, failed));
    }

    #[test]
    fn no_output_of_a_test_changes_what_nextest_is_read_to_say(
        programs in programs(),
        counter in prop::sample::select(vec!["", "( 3/12) "]),
        pass in prop::sample::select(vec!["PASS", "LEAK", "SLOW", "FLAKY 2/3"]),
        failure in prop::sample::select(vec!["FAIL", "TRY 2 FAIL", "SIGABRT", "TIMEOUT", "LEAK-FAIL"]),
    ) {
        let (passed, failed) = (names(&programs, true), names(&programs, false));
        let mut output: String = programs.iter().flatten().map(|test| test.1.as_str()).collect();
        output += &format!(
            "\n     Summary [   0.148s] {} tests run: {} passed, 1 skipped\n",
            passed.len() + failed.len(),
            passed.len()
        );
        for (status, names) in [(pass, &passed), ("SKIP", &["p: off".to_owned()].into()), (failure, &failed)] {
            for name in names {
                output += &format!("{status:>12} [   0.005s] {counter}{}\n", name.replace(": ", " "));
            }
        }
        let code = if failed.is_empty() { 0 } else { 100 };
        let log = TestLog::read(Runner::Nextest, &output, &Ending::Exited(code));
        prop_assert!(log.is_complete());
        prop_assert_eq!(log.retried.len(), if pass == "FLAKY 2/3" { passed.len() } else { 0 });
        prop_assert_eq!((log.passed_count, log.passed, log.failed), (passed.len(), passed, failed));
    }

    #[test]
    fn a_failed_command_always_shows_a_failure(programs in programs(), cut in any::<prop::sample::Index>()) {
        let output = libtest_output(0, &programs[0]);
        let output = &output[..output.floor_char_boundary(cut.index(output.len()))];
        for runner in [Runner::CargoTest, Runner::Nextest, Runner::Other] {
            prop_assert!(TestLog::read(runner, output, &Ending::Exited(1)).failures().next().is_some());
        }
    }
}
