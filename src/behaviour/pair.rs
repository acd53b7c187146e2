//! Both sides' probes, asked about a few inputs in depth.

use std::time::{Duration, Instant};

use super::api::Api;
use super::input::{Input, smaller};
use super::judge::{Difference, Finding, judge};
use super::probe::{Allowance, Credit, Ending, Options, Outcome, Probe};
use crate::failure::Fault;
use crate::record::Sides;

/// An input that takes the baseline more is left out.
pub const BASELINE: Allowance =
    Allowance { cpu: Duration::from_millis(20), memory_bytes: 32 << 20 };
/// Past this, the candidate is suspected of a hang, or of memory that blows up.
pub const CANDIDATE: Allowance =
    Allowance { cpu: Duration::from_millis(200), memory_bytes: 1 << 30 };
/// Past this, it has hung.
pub const HANG: Duration = Duration::from_secs(3);
/// The runs on each side for a first opinion, and for the last word.
const FEW_RUNS: usize = 3;
const MANY_RUNS: usize = 64;
const SHRINKING_TIME: Duration = Duration::from_secs(2);
/// The most time for the runs of one side.
const BATCH_TIME: Duration = Duration::from_secs(2);

pub struct Pair<'a> {
    pub api: &'a Api,
    pub probes: Sides<&'a Probe>,
    /// For floats.
    pub tolerance: f64,
}

impl Pair<'_> {
    /// Whether the outcomes of one input call for a closer look.
    pub fn is_suspect(&self, old: &Outcome, new: &Outcome) -> bool {
        let is_same = || {
            judge(std::slice::from_ref(old), std::slice::from_ref(new), self.tolerance)
                == Finding::Same
        };
        old.is_whole()
            && (old.ending, old.digest) != (new.ending, new.digest)
            && (self.tolerance == 0.0 || !is_same())
    }

    pub fn options(&self, allowance: Allowance, time: Duration) -> Options {
        // A digest cannot show that two floats are close.
        Options {
            transcribes: self.tolerance > 0.0,
            isolates: false,
            times: false,
            allowance,
            time,
        }
    }

    /// The first of `suspects` on which the sides differ, and whether one showed a lost panic.
    pub fn first_difference(&self, suspects: &[Input]) -> Result<(Option<Input>, bool), Fault> {
        let findings = self.examine(suspects, FEW_RUNS, CANDIDATE)?;
        let differing = findings.iter().position(|it| matches!(it, Finding::Differs(_)));
        Ok((differing.map(|at| suspects[at].clone()), findings.contains(&Finding::Answers)))
    }

    /// The simplest version of `input` that shows its difference, if that withstands many runs.
    pub fn confirm(&self, input: Input) -> Result<Option<(Input, Difference)>, Fault> {
        let Some(difference) = self.last_word(&input)? else { return Ok(None) };
        let shrunk = self.shrink(input.clone())?;
        Ok(Some(self.last_word(&shrunk)?.map_or((input, difference), |it| (shrunk, it))))
    }

    fn last_word(&self, input: &Input) -> Result<Option<Difference>, Fault> {
        let patient = Allowance { cpu: HANG, ..CANDIDATE };
        let finding = self.examine(std::slice::from_ref(input), MANY_RUNS, patient)?.pop();
        Ok(if let Some(Finding::Differs(difference)) = finding { Some(difference) } else { None })
    }

    /// Runs each input several times on each side, in a process of its own. The baseline goes before
    /// and after, so that a clock or an address has had the chance to change. The second time it runs
    /// in the candidate's place, since a library may look at the files around it.
    fn examine(
        &self,
        inputs: &[Input],
        runs: usize,
        allowance: Allowance,
    ) -> Result<Vec<Finding>, Fault> {
        let encoded = Vec::from_iter(inputs.iter().map(|input| input.encode(self.api)));
        let run = |probe: &Probe, place, allowance, time| {
            let batch = encoded.iter().cycle().take(runs * inputs.len());
            let batch = Vec::from_iter(batch.map(|bytes| (&bytes[..], Credit::Never)));
            probe.run_in(
                place,
                Options { transcribes: true, isolates: true, times: false, allowance, time },
                &mut [],
                &batch,
            )
        };
        // A transcript takes longer than a digest.
        let generous =
            Allowance { cpu: CANDIDATE.cpu / 2, memory_bytes: 4 * BASELINE.memory_bytes };
        let Sides { baseline, candidate } = self.probes;
        let before = run(baseline, baseline, generous, BATCH_TIME)?;
        let new = run(candidate, candidate, allowance, BATCH_TIME.min(2 * allowance.cpu))?;
        let after = run(baseline, candidate, generous, BATCH_TIME)?;
        let finding = |at: usize| {
            let own = |all: &[Outcome]| {
                Vec::from_iter(all.iter().skip(at).step_by(inputs.len()).cloned())
            };
            judge(&[own(&before), own(&after)].concat(), &own(&new), self.tolerance)
        };
        Ok((0..inputs.len()).map(finding).collect())
    }

    fn shrink(&self, mut input: Input) -> Result<Input, Fault> {
        const BATCH: Duration = Duration::from_millis(100);
        let started = Instant::now();
        while started.elapsed() < SHRINKING_TIME {
            let versions =
                smaller(self.api, &input).into_iter().map(|it| (it.encode(self.api), it));
            let mut versions = Vec::from_iter(versions);
            versions.sort_by_key(|(bytes, _)| bytes.len());
            let batch =
                Vec::from_iter(versions.iter().map(|(bytes, _)| (&bytes[..], Credit::Never)));
            let old = self.probes.baseline.run(self.options(BASELINE, BATCH), &mut [], &batch)?;
            let new = self.probes.candidate.run(
                self.options(CANDIDATE, BATCH),
                &mut [],
                &batch[..old.len()],
            )?;
            let is_lost_panic = |at: &usize| {
                (old[*at].ending, new[*at].ending) == (Ending::Panicked, Ending::Returned)
            };
            let suspects = (0..new.len())
                .filter(|at| self.is_suspect(&old[*at], &new[*at]) && !is_lost_panic(at));
            let suspects = Vec::from_iter(suspects.take(4).map(|at| versions[at].1.clone()));
            let (Some(simpler), _) = self.first_difference(&suspects)? else { break };
            input = simpler;
        }
        Ok(input)
    }
}
