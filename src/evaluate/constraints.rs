//! Holds a benchmark's runs against the job's constraints.

use crate::harness::Metrics;
use crate::job::Constraint;
use crate::record::ConstraintResult;

/// The error names a metric that a run did not report.
pub fn hold(runs: &[Metrics], constraints: &[Constraint]) -> Result<Vec<ConstraintResult>, String> {
    let mut results = Vec::new();
    for constraint in constraints {
        let values: Option<Vec<_>> = runs.iter().map(|run| run.get(&constraint.metric)).collect();
        let values = values.ok_or_else(|| {
            format!(
                "did not report `{}`, which a constraint names, as a finite number",
                constraint.metric
            )
        })?;
        let worst = values
            .into_iter()
            .flatten()
            .min_by(|a, b| constraint.slack(*a).total_cmp(&constraint.slack(*b)));
        results.extend(worst.map(|worst| ConstraintResult {
            description: constraint.to_string(),
            worst,
            satisfied: constraint.slack(worst) >= 0.0,
        }));
    }
    Ok(results)
}
