//! How often the verdicts of `check` agree with the truth.

use anyhow::{Result, ensure};
use regex::Regex;

use crate::load::under_load;
use crate::project::Project;
use crate::score::{Comparison, Grade, count};
use crate::truth::{self, Workload};
use crate::variant::{CHANGES, Variant};

const ROUNDS: usize = 3;

pub enum Machine {
    Idle,
    Loaded,
}

/// One run of `check`, graded.
struct Trial {
    variant: &'static str,
    comparisons: Vec<Comparison>,
    seconds: f64,
}

pub fn run(project: &Project, filter: &Regex, repeats: usize, machine: Machine) -> Result<()> {
    let mut workloads = truth::load(project)?.workloads;
    workloads.retain(|workload| filter.is_match(&workload.id));
    ensure!(!workloads.is_empty(), "no stored truth matches `{filter}`: run the `truth` part");
    // The first run fills the build cache, and is not counted.
    CHANGES[0].apply(&project.workloads())?;
    project.check(&["-p", "workloads", "--filter", &workloads[0].id])?;

    let run_trials = || -> Result<Vec<Trial>> {
        let variants = (0..ROUNDS * repeats).flat_map(|_| &CHANGES);
        variants.map(|variant| trial(project, variant, &workloads)).collect()
    };
    let trials = match machine {
        Machine::Idle => run_trials()?,
        Machine::Loaded => under_load(run_trials)?,
    };
    println!("\n| Change | Comparisons | Wrong | Undecided | A true 5% found | Seconds each |");
    println!("|---|--:|--:|--:|--:|--:|");
    for Variant { name, .. } in CHANGES {
        print_row(name, &trials.iter().filter(|trial| trial.variant == name).collect::<Vec<_>>());
    }
    print_row("all", &trials.iter().collect::<Vec<_>>());
    Ok(())
}

fn trial(project: &Project, variant: &Variant, workloads: &[Workload]) -> Result<Trial> {
    let ids: Vec<&str> = workloads.iter().map(|workload| workload.id.as_str()).collect();
    variant.apply(&project.workloads())?;
    let run = project.check(&["-p", "workloads", "--filter", &ids.join("|")])?;
    println!("- {}: {:.1} s", variant.name, run.seconds);
    let mut comparisons = Vec::new();
    for workload in workloads {
        let comparison = Comparison::new(&workload.id, &run.answers, workload.change(variant));
        if comparison.grade() != Grade::Right {
            println!("  - {comparison}; the truth is {}", workload.describe(variant));
        }
        comparisons.push(comparison);
    }
    Ok(Trial { variant: variant.name, comparisons, seconds: run.seconds })
}

fn print_row(name: &str, trials: &[&Trial]) {
    let comparisons = || trials.iter().flat_map(|trial| &trial.comparisons);
    let five_percent = || comparisons().filter(|comparison| comparison.is_five_percent());
    let total = comparisons().count();
    println!(
        "| {name} | {total} | {} | {} | {} of {} | {:.2} |",
        count(comparisons(), Grade::Wrong),
        count(comparisons(), Grade::Undecided),
        count(five_percent(), Grade::Right),
        five_percent().count(),
        trials.iter().map(|trial| trial.seconds).sum::<f64>() / total as f64,
    );
}
