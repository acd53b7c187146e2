//! Answers a proposer's questions about a candidate. None of them leads to a verdict.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use git2::Oid;

use super::ProjectLab;
use crate::cargo::{CargoCommand, Subcommand, is_library};
use crate::checkout::{Access, Checkout, Step, build};
use crate::evaluate::{compile_checks, measure_one};
use crate::failure::Fault;
use crate::job::paths::in_tree;
use crate::profile;
use crate::search::{Edits, Inquiry, benchmark_rows};
use crate::text::shorten;

const SCRATCH_MODULE: &str = "step_engineer_scratch";
const TEST_TIME: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: usize = 4096;

impl ProjectLab<'_> {
    pub(super) fn answer(
        &self,
        edits: &Edits,
        inquiry: Inquiry,
        deadline: Instant,
    ) -> Result<String, Fault> {
        match inquiry {
            Inquiry::Compile => self.inspect(edits, deadline, |checkout| {
                compile_checks(self.baseline, checkout).map(|()| "It compiles.".to_owned())
            }),
            Inquiry::Test { path, source } => {
                let run = |edits: &Edits| self.scratch_test(edits, path, source, deadline);
                let old = run(&Edits::new())?;
                let new = if edits.is_empty() { None } else { Some(run(edits)?) };
                Ok(match new {
                    None => format!("On the original:\n{old}"),
                    Some(new) if new == old => {
                        format!("The same on the original and your edit:\n{old}")
                    }
                    Some(new) => format!("On the original:\n{old}\nWith your edit:\n{new}"),
                })
            }
            Inquiry::Measure { benchmark } => {
                self.measure(self.tree_of(edits)?, benchmark, deadline)
            }
            Inquiry::Assembly { function } => self.inspect(edits, deadline, |checkout| {
                profile::assembly(&self.baseline.setup, checkout, function)
            }),
        }
    }

    fn measure(&self, tree: Oid, label: &str, deadline: Instant) -> Result<String, Fault> {
        let (figure, _turn) = (self.figure(label)?, self.take_turn());
        let found = super::in_time(measure_one(self.baseline, tree, figure, deadline))?;
        let found = found.ok_or_else(|| Fault::Project("it ran out of time".to_owned()))?;
        match found.rejection {
            Some(why) => Err(Fault::Project(why.message)),
            None => {
                Ok(benchmark_rows(&found.benchmarks, false) + "No check ran, and nothing is saved.")
            }
        }
    }

    /// What `source` prints as a test module at the end of `path`, or why it does not compile.
    fn scratch_test(
        &self,
        edits: &Edits,
        path: &str,
        source: &str,
        deadline: Instant,
    ) -> Result<String> {
        let Some(mut text) = edits.get(path).cloned().or_else(|| self.files.read(path).ok()) else {
            return Ok(format!("there is no {path}"));
        };
        // A `no_std` crate has no prelude.
        let head = "extern crate std; use self::std::{prelude::v1::*, println, format, vec}; use super::*;";
        text.extend(
            format!(
                "\n#[cfg(test)] #[allow(warnings)] mod {SCRATCH_MODULE} {{ {head}\n{source}\n}}\n"
            )
            .bytes(),
        );
        let mut edits = edits.clone();
        edits.insert(path.to_owned(), text);
        let file = in_tree(self.baseline.setup.folder, path);
        let ran = self.inspect(&edits, deadline, |checkout| self.run_scratch(checkout, &file));
        let (Ok(output) | Err(output)) = Fault::tolerate(ran)?;
        Ok(format!("<output>\n{}\n</output>", shorten(output.trim(), MAX_OUTPUT_BYTES)))
    }

    fn run_scratch(&self, checkout: &Checkout, file: &Path) -> Result<String, Fault> {
        let project = checkout.cargo()?;
        let holders = project.own_packages().filter_map(|it| Some((project.folder_of(it)?, it)));
        let holder =
            holders.filter(|(folder, _)| file.starts_with(folder)).max_by_key(|it| it.0.clone());
        let (_, package) =
            holder.ok_or_else(|| Fault::Project("no package holds that file".into()))?;
        let mut options = project.arguments();
        options.extend(package.targets.iter().any(is_library).then(|| "--lib".to_owned()));
        options.extend(package.targets.iter().any(|it| it.is_bin()).then(|| "--bins".to_owned()));
        let mut command = CargoCommand::new(Subcommand::Test, options);
        build(checkout, &command.compiling().expect("tests compile"), self.baseline.setup.events)?;
        command.options.push("--quiet".to_owned());
        command.passed_on =
            [SCRATCH_MODULE, "--nocapture", "--test-threads=1"].map(Into::into).into();
        let step = Step::new(command.argv(), Access::Check);
        let finished = checkout.run(&Step { timeout: TEST_TIME, merge_output: true, ..step })?;
        // Cargo repeats the compiler's warnings first, and libtest's counts and times say nothing.
        let output = finished.stdout.find("\nrunning ").map_or("", |at| &finished.stdout[at..]);
        let lines = output.lines().filter(|line| !line.is_empty() && !line.starts_with("running "));
        let lines = lines.map(|line| line.split("; 0 ignored").next().unwrap_or(line));
        let mut text = Vec::from_iter(lines).join("\n");
        if !finished.succeeded() {
            text += &format!("\ncargo {}", finished.ending);
        }
        Ok(checkout.explain(&text))
    }
}
