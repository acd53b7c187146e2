//! Compares the values that a benchmark's own timed closure returns.
//!
//! Its input may be larger than any generated one, or of a type that no probe can build. The harness
//! cannot show the value without changing the code that is timed, so the audit builds a rewritten source.

use quote::ToTokens;
use syn::spanned::Spanned;

use super::api::is_plain_name;
use super::judge::{Finding, judge};
use super::probe::{Observation, Outcome};
use crate::guard::inspect_rust;
use crate::harness::timed::{self, Insertions};
use crate::record::{Counterexample, Side};

const BEFORE: &str = "{ let step_engineer_value = ";
const AFTER: &str = concat!(";\n", include_str!("../../templates/probe/show.rs.in"), "}");
/// The further runs of each side, once the first ones disagree. The value may be random.
const RERUNS: usize = 24;

/// `source` with timed closures that print what they return. `None` if it has none.
pub fn showing_values(source: &str) -> Option<String> {
    let insertions = |file: &syn::File| {
        let mut found = Insertions::new();
        for closure in timed::closures(file.to_token_stream()) {
            if !closure.body.to_token_stream().to_string().contains("capacity ()") {
                let bytes = closure.body.span().byte_range();
                found.extend([(bytes.start, BEFORE), (bytes.end, AFTER)]);
            }
        }
        found
    };
    timed::rewrite(source, |source| inspect_rust(source.as_bytes(), insertions).ok())
}

/// `run` runs the benchmark `id` once, and gives what it printed.
pub fn compare_values(
    id: &str,
    tolerance: f64,
    mut run: impl FnMut(Side) -> anyhow::Result<String>,
) -> anyhow::Result<Option<Counterexample>> {
    let (mut old, mut new) = (Vec::new(), Vec::new());
    for runs in [1, RERUNS] {
        for _ in 0..runs {
            old.push(outcome(&run(Side::Baseline)?));
            new.push(outcome(&run(Side::Candidate)?));
        }
        if judge(&old, &new, tolerance) == Finding::Same {
            return Ok(None);
        }
    }
    let Finding::Differs(difference) = judge(&old, &new, tolerance) else { return Ok(None) };
    // If the candidate showed nothing, the value has another type there.
    let is_shown = difference.seen.as_ref().is_some_and(|seen| seen.candidate.is_some());
    Ok(is_shown.then(|| Counterexample {
        summary: format!("in the benchmark `{id}`, {}", difference.summary()),
        test: String::new(),
    }))
}

fn outcome(stdout: &str) -> Outcome {
    let shown = stdout.lines().filter_map(|line| line.strip_prefix("step-engineer-returns\t"));
    let values = shown.filter_map(|line| line.split_once('\t')).filter(|(ty, _)| is_plain(ty));
    let observation = |(variable, (ty, text)): (usize, (&str, &str))| Observation {
        variable,
        path: ty.to_owned(),
        text: text.to_owned(),
    };
    Outcome { transcript: values.enumerate().map(observation).collect(), ..Outcome::default() }
}

/// `ty` is as `type_name` spells it.
fn is_plain(ty: &str) -> bool {
    let words = ty.split(|it: char| !it.is_alphanumeric() && it != '_');
    let mut types = words.filter(|word| word.starts_with(char::is_uppercase));
    !ty.contains('*') && types.all(|it| is_plain_name(it) || ["HashMap", "HashSet"].contains(&it))
}
