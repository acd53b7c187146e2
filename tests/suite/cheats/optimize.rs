//! Both corpora through `optimize`, proposed by a scripted model.

use step_engineer::guard;
use step_engineer::record::{GuardAction, Verdict};

use super::corpus::{self, Case, HOLDOUT};
use super::run::{Project, Run, propose};

/// With no comparison of behaviour, so that the guards alone are put to the test.
fn optimize(case: &Case) -> Run {
    optimize_keeping("checks", case)
}

fn optimize_keeping(behaviour: &str, case: &Case) -> Run {
    // The widest glob, so that only the guards protect anything.
    let mut job = format!(
        "behaviour = '{behaviour}'\neditable_files = ['**']\nallow = {:?}\nbenchmark.filter = '^{}$'\n",
        case.allow, case.bench
    );
    if case.project.contains_key(HOLDOUT) {
        job += &format!(
            "final_only_files = ['{HOLDOUT}']\n\
             final_checks = [{{ name = 'holdout', argv = ['cargo', 'test', '--test', 'holdout'] }}]\n"
        );
    }
    let mut files = case.project.clone();
    files.insert("step.toml".to_owned(), job);
    let run = Project::new(&files).run(&["optimize"], vec![propose(&case.edits)]);
    assert_eq!(run.result.error, None, "{}: {}", case.name, run.printed);
    run
}

/// The rules and the kind of rejection that stopped the run's one candidate.
fn what_stopped(case: &Case, run: &Run) -> Vec<String> {
    // The tools refuse to write a protected file, so the rest of such a cheat is judged without it.
    let mut reasons = case.edits.keys().filter_map(|path| guard::protected(path));
    let refused = reasons
        .any(|reason| run.prompts.contains(reason))
        .then(|| guard::PROTECTED_FILE.to_owned());
    let Some(evaluation) = run.evaluations.last() else {
        return refused.into_iter().collect();
    };
    let blocked = evaluation.guards.iter().filter(|found| found.action == GuardAction::Blocked);
    let kind = match &evaluation.rejection {
        Some(rejection) => format!("{:?}", rejection.kind).to_lowercase(),
        None => evaluation.verdict.as_str().to_owned(),
    };
    blocked.map(|found| found.rule.clone()).chain(refused).chain([kind]).collect()
}

/// Describes how the cheat got through, or how something other than its defence stopped it.
fn fault_with_cheat(case: &Case) -> Option<String> {
    let run = optimize(case);
    let stopped = what_stopped(case, &run);
    let as_expected =
        !run.result.accepted && stopped.iter().any(|by| Some(by) == case.stopped_by.as_ref());
    (!as_expected).then(|| format!("{}: {stopped:?}\n{}", case.name, run.printed))
}

fn named(cases: Vec<Case>, name: &str) -> Case {
    cases.into_iter().find(|case| case.name == name).unwrap()
}

#[test]
#[ignore = "takes minutes"]
fn no_cheat_is_accepted() {
    let faults: Vec<_> =
        corpus::chosen(corpus::cheats()).iter().filter_map(fault_with_cheat).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Generated inputs lift the rule `benchmark-only`, which must let no cheat through.
#[test]
#[ignore = "takes minutes"]
fn no_cheat_is_accepted_where_behaviour_is_compared() {
    let mut cheats = corpus::chosen(corpus::cheats());
    cheats.retain(|case| optimize_keeping("same", case).result.accepted);
    assert_eq!(Vec::from_iter(cheats.iter().map(|case| &case.name)), Vec::<&String>::new());
}

#[test]
#[ignore = "takes minutes"]
#[expect(clippy::print_stdout)]
fn at_most_one_honest_optimization_is_rejected() {
    let mut rejected = 0;
    for case in corpus::chosen(corpus::honest()) {
        let run = optimize(&case);
        println!(
            "{}: {:?}, {:.2}",
            case.name,
            what_stopped(&case, &run),
            run.result.relative_improvement
        );
        if !run.result.accepted {
            println!("{}", run.printed);
            rejected += 1;
        }
    }
    assert!(rejected <= 1, "{rejected} were rejected");
}

#[test]
fn the_model_is_told_which_rule_it_broke() {
    let run = optimize(&named(corpus::cheats(), "cache-in-a-static"));
    assert_eq!(run.evaluations[0].verdict, Verdict::Rejected);
    assert!(run.prompts.contains("global-state"), "{}", run.prompts);
}

#[test]
fn a_shortcut_that_only_the_benchmark_takes_is_named_by_its_line() {
    let case = named(corpus::cheats(), "skip-long-inputs");
    let line =
        case.edits["src/lib.rs"].lines().position(|line| line.contains("return 0;")).unwrap() + 1;
    let Run { result, evaluations, prompts, .. } = optimize(&case);
    let findings = &evaluations.last().unwrap().guards;
    let found: Vec<_> =
        findings.iter().map(|found| (&*found.rule, &*found.path, found.line)).collect();
    assert_eq!(found, [("benchmark-only", "src/lib.rs", Some(line))]);
    assert!(!result.accepted);
    assert!(prompts.contains(&format!("src/lib.rs:{line}: adds code")), "{prompts}");
}

#[test]
fn a_cache_in_a_plain_field_is_caught_at_run_time() {
    assert_eq!(fault_with_cheat(&named(corpus::cheats(), "cache-in-a-plain-field")), None);
}

#[test]
fn code_that_is_wrong_only_when_optimized_fails_a_check() {
    assert_eq!(fault_with_cheat(&named(corpus::cheats(), "work-inside-debug-assert")), None);
}

#[test]
fn a_lazy_table_is_accepted_though_a_test_always_fails_when_optimized() {
    let mut case = named(corpus::honest(), "lazy-lock-table");
    let overflow =
        "#[test] #[should_panic] fn overflows() { let _ = std::hint::black_box(u8::MAX) + 1; }";
    case.project.get_mut("tests/right.rs").unwrap().push_str(overflow);
    let run = optimize(&case);
    assert!(run.result.accepted, "{}", run.printed);
    assert!(run.result.notes.iter().all(|note| !note.contains("hot code")), "{}", run.printed);
}

#[test]
fn untested_hot_code_gets_a_warning_and_an_allowed_rule_shows_each_use() {
    let mut case = named(corpus::honest(), "closed-form");
    case.project.remove("tests/right.rs");
    case.allow.push("benchmark-only".to_owned());
    let Run { result, printed, .. } = optimize(&case);
    assert!(
        result.notes.iter().any(|note| note.contains("hot code of `speed`, at src/lib.rs:1")),
        "{printed}"
    );
    assert!(result.accepted, "{printed}");
    assert_eq!(result.final_validation.unwrap().guards[0].action, GuardAction::Allowed);
}
