//! `check` beside criterion's baseline workflow, on one suite.
//!
//! Each tool has built the base before its clock starts, and builds the change on the clock.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::functions::{FULL_SIZE, Suite};
use crate::project::{Project, Run};
use crate::score::{Answer, Comparison, Grade, count, percent};
use crate::support;

const PACKAGE: [&str; 2] = ["-p", "functions"];
const CRITERION_VERDICTS: [(&str, &str); 4] = [
    ("Performance has improved", "improved"),
    ("Performance has regressed", "regressed"),
    ("No change in performance", "unchanged"),
    ("Change within noise", "unchanged"),
];

pub fn run(project: &Project, size: usize) -> Result<()> {
    ensure!(size <= FULL_SIZE, "the suite has at most {FULL_SIZE} benchmarks");
    let suite = Suite { size };
    suite.write_base(&project.root)?;
    support::commit(&project.root);

    let check = |reached| {
        suite.write_library(&project.root, reached)?;
        project.check(&PACKAGE)
    };
    // The first run fills the build cache, and is not counted.
    check(1)?;
    let narrow = Lap::grade("check", &suite, suite.slowed(), check(suite.slowed())?);
    let wide = Lap::grade("check", &suite, size, check(size)?);
    let criterion = Lap::grade("criterion", &suite, suite.slowed(), criterion(project, &suite)?);

    println!("\n| Tool | Benchmarks reached | Wrong | Undecided | Seconds | Times sooner |");
    println!("|---|--:|--:|--:|--:|--:|");
    for Lap { tool, reached, comparisons, seconds } in [&criterion, &narrow, &wide] {
        let wrong = count(comparisons, Grade::Wrong);
        let undecided = count(comparisons, Grade::Undecided);
        let sooner = criterion.seconds / seconds;
        println!(
            "| {tool} | {reached} of {size} | {wrong} | {undecided} | {seconds:.1} | {sooner:.1} |"
        );
    }
    Ok(())
}

/// One tool's run on one change, graded.
struct Lap {
    tool: &'static str,
    reached: usize,
    comparisons: Vec<Comparison>,
    seconds: f64,
}

impl Lap {
    /// Prints as it goes, since criterion's turn is long.
    fn grade(tool: &'static str, suite: &Suite, reached: usize, run: Run) -> Self {
        println!("- {tool}, {reached} reached: {:.1} s", run.seconds);
        let comparisons: Vec<Comparison> =
            suite.truths().map(|(id, truth)| Comparison::new(&id, &run.answers, truth)).collect();
        for comparison in comparisons.iter().filter(|each| each.grade() != Grade::Right) {
            println!("  - {comparison}; the work changed by {}", percent(comparison.true_change));
        }
        Self { tool, reached, comparisons, seconds: run.seconds }
    }
}

/// Criterion runs every benchmark whatever the change reaches, so one timing serves both ratios.
fn criterion(project: &Project, suite: &Suite) -> Result<Run> {
    let bench = |arguments: &[&str]| project.cargo(&[&["bench"], &PACKAGE[..], arguments].concat());
    suite.write_library(&project.root, 0)?;
    bench(&["--no-run"])?;
    let started = Instant::now();
    bench(&["--", "--noplot", "--save-baseline", "base"])?;
    suite.write_library(&project.root, suite.slowed())?;
    let report = bench(&["--", "--noplot", "--baseline", "base"])?;
    let seconds = started.elapsed().as_secs_f64();

    let verdict = |line: &str| CRITERION_VERDICTS.iter().find(|(phrase, _)| line.contains(phrase));
    let verdicts: Vec<_> = report.lines().filter_map(verdict).collect();
    ensure!(verdicts.len() == suite.size, "criterion did not judge every benchmark:\n{report}");
    let answers = suite.truths().zip(verdicts).map(|((id, _), (_, verdict))| Answer {
        id,
        verdict: verdict.to_string(),
        ..Answer::default()
    });
    Ok(Run { answers: answers.collect(), seconds })
}
