//! Builds, checks and measures the baseline alone.

use std::fs;

use anyhow::Result;

use super::test_log::TestLog;
use super::{Evaluator, checks, sampler, suite};
use crate::failure::Failure;
use crate::files::{digest, write_atomically};
use crate::guard::Author;
use crate::job::Check;
use crate::process::MachineLock;
use crate::record::{BaselineFigure, CheckStatus, Evaluation};
use crate::stats::median;

impl Evaluator<'_> {
    /// Builds the baseline and runs its checks.
    pub fn prepare_baseline(&mut self) -> Result<()> {
        let (setup, benchmark) = (self.setup, &self.setup.job.benchmark);
        let _building = MachineLock::for_building(setup.cancel, setup.events)?;
        setup.events.status("Building", "the baseline");
        let built = suite::build(&setup, &self.baseline, benchmark, &mut Evaluation::default())?;
        let command = cargo_command(
            &suite::build_arguments(&self.baseline, benchmark)?.0.unwrap_or_default(),
        );
        self.baseline_suite = built.map_err(|errors| {
            setup.broken("the baseline's benchmarks do not build", &command, &errors)
        })?;
        if self.baseline_suite.programs.iter().all(|program| program.ids.is_empty()) {
            if let Some((target, why)) = self.baseline_suite.broken.first() {
                return Err(setup.broken(
                    &format!("the baseline's bench target {target} fails"),
                    "cargo bench",
                    why,
                ));
            }
            let cause =
                benchmark.filter.as_ref().map_or(
                    "the baseline's bench targets list no benchmark".to_owned(),
                    |filter| format!("no benchmark id matches the filter `{filter}`"),
                );
            anyhow::bail!("nothing to measure: {cause}");
        }
        self.baseline_logs = self
            .checks_at(&self.baseline)?
            .iter()
            .map(|check| self.baseline_log(check))
            .collect::<Result<_>>()?;
        Ok(())
    }

    fn baseline_log(&self, check: &Check) -> Result<TestLog> {
        let setup = &self.setup;
        // Only a pass is remembered, so that one unlucky failure cannot excuse later ones.
        let key = digest(format!(
            "{}{check:?}{:?}{:?}",
            self.baseline.tree, setup.job.sandbox, setup.folder
        ));
        let memory = self.baseline.site.record(&format!("check-{}", &digest(&check.name)[..12]));
        let remembered = fs::read(&memory)
            .ok()
            .and_then(|bytes| serde_json::from_slice::<(String, TestLog)>(&bytes).ok());
        if let Some((_, log)) = remembered.filter(|(known, _)| *known == key) {
            return Ok(log);
        }
        let command = shlex::try_join(check.argv.iter().map(String::as_str))?;
        setup.events.status("Checking", &format!("the baseline: {}", check.name));
        checks::compile(setup, &self.baseline, check, &mut Evaluation::default())?.map_err(
            |errors| setup.broken("the baseline's tests do not build", &command, &errors),
        )?;
        let checked = checks::run(&self.baseline, check, |_| {})?;
        if checked.result.status == CheckStatus::Passed {
            write_atomically(&memory, serde_json::to_vec(&(key, &checked.log))?)?;
        } else if setup.author == Author::Proposer {
            return Err(setup.broken(
                &format!("the check `{}` fails before any edit", check.name),
                &command,
                &checked.result.output,
            ));
        }
        Ok(checked.log)
    }

    /// Runs each benchmark on the baseline alone, which must meet the job's constraints.
    pub fn measure_baseline(&self) -> Result<Vec<BaselineFigure>> {
        let setup = &self.setup;
        let _alone = MachineLock::for_measuring(setup.cancel, setup.events)?;
        setup.events.status("Measuring", "the baseline");
        let mut figures = Vec::new();
        for (program, id) in self
            .baseline_programs()
            .iter()
            .flat_map(|program| program.ids.iter().map(move |id| (program, id)))
        {
            let broken = |why: String| {
                Failure::BrokenBaseline(format!("before any edit, the benchmark `{id}` {why}"))
            };
            let observe = |pace| {
                anyhow::Ok(
                    program.observe(&self.baseline.site, id, pace, None, 0)?.map_err(broken)?.0,
                )
            };
            let first = observe(None)?;
            let pace = first.cost.map(crate::harness::Cost::slice);
            let mut runs = (u32::from(pace.is_none())..setup.job.repetitions)
                .map(|_| observe(pace))
                .collect::<Result<Vec<_>>>()?;
            runs.extend(pace.is_none().then(|| first.clone()));
            let metrics: Vec<_> = runs.iter().map(|run| run.metrics.clone()).collect();
            if let Some(limit) = sampler::hold(&metrics, &setup.job.constraints)
                .map_err(broken)?
                .iter()
                .find(|limit| !limit.satisfied)
            {
                return Err(broken(format!(
                    "breaks the constraint `{}` with {}; the search needs a baseline that meets it",
                    limit.description, limit.worst
                ))
                .into());
            }
            let value = median(&runs.iter().map(|run| run.typical).collect::<Vec<_>>());
            figures.push(BaselineFigure {
                id: id.clone(),
                target: program.target.clone(),
                unit: first.unit,
                value,
            });
        }
        Ok(figures)
    }
}

fn cargo_command(arguments: &[String]) -> String {
    // A package id names the copy, which the user does not have.
    let words =
        arguments.iter().filter(|word| !word.starts_with("--package=path+")).map(String::as_str);
    shlex::try_join(["cargo"].into_iter().chain(words)).unwrap_or_default()
}
