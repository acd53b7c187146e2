//! Holds a command's output, exit code and written files to the baseline's.
//!
//! Its own input is the benchmark's, which shows nothing of other inputs. So it also runs on
//! variations, and the code that those reach counts as compared.

mod run;

use std::time::{Duration, Instant};

use anyhow::Result;

use self::run::{Command, InputFile, Ran};
use super::coverage::Coverage;
use super::variant::Part;
use super::{Baseline, Program};
use crate::behaviour::{Effort, Output, Variation};
use crate::checkout::Checkout;
use crate::failure::Fault;
use crate::guard::Counts;
use crate::record::{Counterexample, Sides};
use crate::text::shorten;

/// The further runs of each side, once the first ones disagree.
const RERUNS: usize = 5;
/// So many variations run, however slow they are. One in `LARGE_EVERY` is near the command's own size.
const FEWEST_VARIATIONS: usize = 24;
const MOST_VARIATIONS: usize = 1000;
const LARGE_EVERY: usize = 16;
const SHRINKING_TIME: Duration = Duration::from_secs(2);

/// What a run knows of the baseline's command.
pub struct Known {
    command: Command,
    runs: [Ran; 2],
    counterexamples: Vec<Variation>,
}

#[derive(Default)]
pub struct Compared {
    pub inputs: usize,
    pub counts: Counts,
    pub counterexample: Option<Counterexample>,
}

type Runnable<'a> = (&'a Checkout, &'a Program);

impl Known {
    pub fn of(baseline: &Baseline) -> Result<Self> {
        let side = (&baseline.checkout, &baseline.suite.programs[0]);
        let (command, first) = Command::survey(&baseline.setup, side, &baseline.paths)?;
        let second = command.run(side, None, side.1.step.timeout)?;
        Ok(Self { command, runs: [first, second], counterexamples: Vec::new() })
    }

    pub fn compare(
        &mut self,
        baseline: &Baseline,
        candidate: Part,
        effort: Effort,
    ) -> Result<Compared> {
        let old = (&baseline.checkout, &baseline.suite.programs[0]);
        let sides = Sides::new(old, (candidate.checkout, &candidate.suite.programs[0]));
        let tolerance = baseline.setup.job.float_tolerance;
        if let Some(summary) = self.difference(sides, None, tolerance)?.flatten() {
            let counterexample = Some(Counterexample { summary, test: String::new() });
            return Ok(Compared { counterexample, ..Compared::default() });
        }
        if !self.runs[0].output.is_steady(&self.runs[1].output) {
            return Ok(Compared::default());
        }
        let coverage = Coverage::new(&baseline.setup)?;
        let has_counters = old.1.executable.is_some();
        let counted = has_counters.then(|| Fault::tolerate(coverage.of(candidate.checkout)));
        let Some(Ok(counted)) = counted.transpose()? else {
            return Ok(Compared { inputs: 1, ..Compared::default() });
        };
        let sides = Sides::new(old, (&counted.checkout, &counted.suite.programs[0]));
        // With a network, another argument could reach something real.
        let may_vary = !baseline.setup.job.sandbox.network;
        let explore =
            || if may_vary { self.explore(sides, effort, tolerance) } else { Ok((0, None)) };
        let ((inputs, found), counts) = coverage.counting(&counted, explore)?;
        let counterexample = match found {
            Some((variation, summary)) => {
                let (variation, summary) = self.shrunk(sides, (variation, summary), tolerance)?;
                let test = self.describe(&variation);
                self.counterexamples.insert(0, variation);
                Some(Counterexample { summary: format!("on another input, {summary}"), test })
            }
            None => None,
        };
        Ok(Compared { inputs, counts, counterexample })
    }

    /// Gives how many inputs agreed, and the first that did not.
    fn explore(
        &self,
        sides: Sides<Runnable>,
        effort: Effort,
        tolerance: f64,
    ) -> Result<(usize, Option<(Variation, String)>)> {
        let Command { own, inputs, .. } = &self.command;
        let is_path = |at: usize| {
            let is_input =
                |it: &InputFile| matches!(it, InputFile::Named { argument, .. } if *argument == at);
            let word = &own.arguments[at];
            inputs.iter().any(is_input)
                || word.contains('/')
                || sides.baseline.0.job_folder().join(word).exists()
        };
        let open = own.open_arguments(is_path);
        // A program that takes no input can do only the one thing.
        if open.is_empty() && inputs.is_empty() {
            let found = self.difference(sides, Some(own), tolerance)?.flatten();
            return Ok((1, found.map(|summary| (own.clone(), summary))));
        }
        let (started, mut random, mut agreed) = (Instant::now(), fastrand::Rng::new(), 0);
        let mut known = self.counterexamples.iter().cloned().chain(own.edge_cases());
        for number in 0..MOST_VARIATIONS {
            if number >= FEWEST_VARIATIONS && started.elapsed() > effort.time {
                break;
            }
            let is_large = number % LARGE_EVERY == LARGE_EVERY - 1;
            let variation =
                known.next().unwrap_or_else(|| own.varied(&open, is_large, &mut random));
            if variation == *own {
                continue;
            }
            match self.difference(sides, Some(&variation), tolerance)? {
                Some(Some(summary)) => return Ok((agreed, Some((variation, summary)))),
                Some(None) => agreed += 1,
                None => {}
            }
        }
        Ok((agreed, None))
    }

    /// The outer `None` means that the baseline did not finish, so the candidate was not run.
    fn difference(
        &self,
        sides: Sides<Runnable>,
        variation: Option<&Variation>,
        tolerance: f64,
    ) -> Result<Option<Option<String>>> {
        let patience = 3 * self.runs[0].time + Duration::from_secs(2);
        let (mut old, mut new) = (Vec::new(), Vec::new());
        for _ in 0..=RERUNS {
            let ran = self.command.run(sides.baseline, variation, patience)?;
            if !ran.is_whole {
                return Ok(None);
            }
            old.push(ran.output);
            // Counters slow it down.
            new.push(self.command.run(sides.candidate, variation, 5 * patience)?.output);
            if Output::difference(&old, &new, tolerance).is_none() {
                return Ok(Some(None));
            }
        }
        Ok(Some(Output::difference(&old, &new, tolerance)))
    }

    fn shrunk(
        &self,
        sides: Sides<Runnable>,
        mut found: (Variation, String),
        tolerance: f64,
    ) -> Result<(Variation, String)> {
        let started = Instant::now();
        'again: loop {
            let larger = found.0.clone();
            for smaller in larger.smaller().take_while(|_| started.elapsed() < SHRINKING_TIME) {
                if let Some(Some(summary)) = self.difference(sides, Some(&smaller), tolerance)? {
                    found = (smaller, summary);
                    continue 'again;
                }
            }
            return Ok(found);
        }
    }

    fn describe(&self, variation: &Variation) -> String {
        let file = |(input, contents): (&InputFile, &Vec<u8>)| {
            let name = match input {
                InputFile::Named { name, .. } => name.clone(),
                InputFile::Found(path) => path.display().to_string(),
            };
            let text = str::from_utf8(contents).map(|text| format!("{text:?}"));
            let text = text.unwrap_or_else(|_| format!("b\"{}\"", contents.escape_ascii()));
            format!("// {name} holds {}\n", shorten(&text, 2000))
        };
        let files: String = self.command.inputs.iter().zip(&variation.files).map(file).collect();
        format!("// The arguments are {:?}\n{files}", variation.arguments)
    }
}
