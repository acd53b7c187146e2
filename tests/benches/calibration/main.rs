//! How often verdicts are right, and how soon they come beside criterion's baseline workflow.
//!
//! `cargo bench --bench calibration` needs an idle machine. Name parts after `--` to run only those:
//!
//! | Part | What it does | A number after it |
//! |---|---|---|
//! | `truth` | Times the workloads without the product, and stores the figures | Repeats it |
//! | `idle`, `loaded` | Holds the verdicts of `check` to the stored figures | Repeats it |
//! | `criterion` | Times `check` and criterion on one suite | The suite's size, 50 by default |
//!
//! `CALIBRATION_BINARY` is the absolute path of another build of the product. `CALIBRATION_FILTER`
//! is a regex that picks workloads. Everything is kept in `target/tmp/calibration`.
#![allow(clippy::print_stdout)]

mod accuracy;
mod functions;
mod load;
mod project;
mod race;
mod score;
#[allow(dead_code)]
#[path = "../../suite/support/mod.rs"]
mod support;
mod truth;
mod variant;

use std::num::NonZeroUsize;

use anyhow::{Result, bail};
use regex::Regex;

use project::Project;

const PARTS: [&str; 4] = ["truth", "idle", "loaded", "criterion"];

fn main() -> Result<()> {
    let parts = asked_parts()?;
    let filter = Regex::new(&std::env::var("CALIBRATION_FILTER").unwrap_or(".".to_owned()))?;
    for (part, number) in parts {
        println!("\n## {part}\n");
        let project = Project::reset()?;
        let repeats = number.unwrap_or(1);
        match part {
            "truth" => truth::measure(&project, &filter, repeats)?,
            "idle" => accuracy::run(&project, &filter, repeats, accuracy::Machine::Idle)?,
            "loaded" => accuracy::run(&project, &filter, repeats, accuracy::Machine::Loaded)?,
            _ => race::run(&project, number.unwrap_or(functions::FULL_SIZE))?,
        }
    }
    Ok(())
}

/// Each part, with the number that follows it. Cargo adds flags of its own.
fn asked_parts() -> Result<Vec<(&'static str, Option<usize>)>> {
    let mut words = std::env::args().skip(1).filter(|word| !word.starts_with('-')).peekable();
    if words.peek().is_none() {
        return Ok(PARTS.map(|part| (part, None)).to_vec());
    }
    let mut parts = Vec::new();
    while let Some(word) = words.next() {
        let Some(part) = PARTS.into_iter().find(|part| *part == word) else {
            bail!("`{word}` is no part: name one of {PARTS:?}, and a number above 0 if need be");
        };
        let number = words.next_if_map(|word| word.parse::<NonZeroUsize>().map_err(|_| word));
        parts.push((part, number.map(usize::from)));
    }
    Ok(parts)
}
