//! Everything that a run may have to tell its reader, beside the verdict.

use std::fmt;
use std::path::PathBuf;

use crate::record::{EventSink, Sides};
use crate::text::first_names;
use crate::units::{counted, percent};

#[derive(Clone, Debug)]
pub enum Note {
    JobChanged { command: String },
    JobEdited { path: String },
    Unattended,
    NothingDiffers,
    UnmeasuredCrate { folder: PathBuf, why: String },
    UntestedCrate { folder: PathBuf, why: String },
    StrangeCrates(Vec<PathBuf>),
    NoiseFloor { reach: f64, largest_estimate: f64 },
    MayBeSlower { command: String },
    Toolchains(Sides<String>),
    EditedBenchmarks { target: String, whose: Whose },
    BaseBenchmarksBroken,
    FoldedGain { benchmark: String, written: f64, opaque: f64 },
    FoldedCandidate { benchmark: String },
    FixedLayouts,
    AlreadyFailing { check: String },
    LostTests(Vec<String>),
    PeakUnseen { benchmark: String },
    ImplausibleSaving { benchmark: String },
    NoCoverage,
    BenchmarkWithoutCoverage { benchmark: String },
    UncheckedHotCode { benchmark: String, path: String, line: usize },
    NoModel,
    UnknownPrice,
    RequestFailed(String),
    ReplyFiltered,
    WrittenBenchmarks,
    TradeOff(String),
    EffortRefused,
    InputCut { sent: u64, tokens: u64 },
    NoClippy(String),
    Resumed { run_id: String, holdout_meetings: u32 },
    FinalistNotAccepted { gain: f64, why: String },
}

/// Whose version of an edited bench target ran on both sides.
#[derive(Clone, Copy, Debug)]
pub enum Whose {
    Both,
    Change,
    Base,
    /// The change's, and the base has none.
    New,
    /// The base's, and the change has none.
    Removed,
    /// Neither.
    Own,
}

impl Whose {
    /// Completes a sentence about the target.
    fn account(self) -> &'static str {
        match self {
            Self::Both => {
                "is edited, so the change's benchmarks ran on both sides. The base's did too, and are \
                 listed where they show a loss or the change removes them."
            }
            Self::Change => {
                "is edited, so the change's benchmarks ran on both sides. The base's do not run against \
                 the change, so a slow-down that only they would show was not seen."
            }
            Self::Base => {
                "is edited, and does not run against the base, so the base's benchmarks ran on both sides."
            }
            Self::New => "is new, so the change's benchmarks ran on both sides.",
            Self::Removed => "is removed, so the base's benchmarks ran on both sides.",
            Self::Own => {
                "has no version that runs on both sides, so each side ran its own benchmarks. Run with \
                 `-v` to see why."
            }
        }
    }
}

impl Note {
    pub fn tell(&self, events: &dyn EventSink) {
        events.note(self.to_string().trim_end());
    }
}

impl fmt::Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::JobChanged { command } => write!(
                out,
                "Commits since the base change the job. A branch cannot loosen its own gate, so this \
                 run uses the base's job and sandbox grants. To use the new ones, run `{command}`."
            ),
            Self::JobEdited { path } => write!(
                out,
                "This run follows your uncommitted edit of the job in {path}. Once that is \
                 committed on a branch, `check` uses the base's job until the branch is merged."
            ),
            Self::Unattended => out.write_str(
                "This run is unattended, so the job's gates are off: the model cannot ask, and a \
                 stalled search goes on to validation.",
            ),
            Self::NothingDiffers => out.write_str(
                "Nothing differs from the base. To judge the last commit, pass `--base HEAD~1`.",
            ),
            Self::UnmeasuredCrate { folder, why } => {
                write!(out, "The benchmarks of the crate in {folder:?} are not measured: {why}")
            }
            Self::UntestedCrate { folder, why } => write!(
                out,
                "The crate in {folder:?} changes, and its own tests are not run, since cargo cannot \
                 read it on the baseline: {why}"
            ),
            Self::StrangeCrates(folders) => write!(
                out,
                "The change touches crates that the baseline's workspace neither holds nor uses: {:?}. \
                 They get no check of their own; to test one, give the job `checks`.",
                &folders[..folders.len().min(20)]
            ),
            Self::NoiseFloor { reach, largest_estimate } => write!(
                out,
                "This machine's noise floor is {:.1}%: with the same code on both sides, no interval \
                 reached further. The largest estimate was {:.1}%.",
                100.0 * reach,
                100.0 * largest_estimate
            ),
            Self::MayBeSlower { command } => write!(
                out,
                "Time ran out on what may be slower. To settle it, run: {command}"
            ),
            Self::Toolchains(Sides { baseline, candidate }) => write!(
                out,
                "The change picks another toolchain. The base is built with {baseline}, and the \
                 change with {candidate}."
            ),
            Self::EditedBenchmarks { target, whose } => {
                write!(out, "The bench target {target} {}", whose.account())
            }
            Self::BaseBenchmarksBroken => out.write_str(
                "The base's own benchmarks do not build or start, so all of the change's count as new.",
            ),
            Self::FoldedGain { benchmark, written, opaque } => write!(
                out,
                "The benchmark `{benchmark}` changed by {} as it is written, and by {} with its \
                 constant inputs behind `black_box`. The difference is constant folding, and does not count.",
                percent(*written),
                percent(*opaque)
            ),
            Self::FoldedCandidate { benchmark } => write!(
                out,
                "A candidate let the compiler fold the constant input of `{benchmark}`, which did not \
                 count as a gain. Pass that input through `std::hint::black_box`."
            ),
            Self::FixedLayouts => out.write_str(
                "This linker gives no other code layouts, so intervals will be wider. Run with `-v` to see why.",
            ),
            Self::AlreadyFailing { check } => write!(
                out,
                "The check `{check}` fails on the baseline too, so that is not held against the change."
            ),
            Self::LostTests(names) => write!(
                out,
                "These tests passed on the baseline and did not run here: {}",
                first_names(names)
            ),
            Self::PeakUnseen { benchmark } => write!(
                out,
                "The benchmark `{benchmark}` is too small and quick for its peak memory to be seen; \
                 give it a larger input."
            ),
            Self::ImplausibleSaving { benchmark } => write!(
                out,
                "the benchmark `{benchmark}` reports a saving that its process does not show, so work \
                 may have moved out of the timed part"
            ),
            Self::NoCoverage => out.write_str(
                "The baseline does not build with `-C instrument-coverage`, so the rules that need \
                 coverage were not applied.",
            ),
            Self::BenchmarkWithoutCoverage { benchmark } => write!(
                out,
                "The benchmark `{benchmark}` gives no coverage, so the rules that need it were not applied."
            ),
            Self::UncheckedHotCode { benchmark, path, line } => write!(
                out,
                "No check before final validation reaches the hot code of `{benchmark}`, at \
                 {path}:{line}. An edit that no check runs is not accepted, so add a test."
            ),
            Self::NoModel => out.write_str(
                "no model is configured, so only mechanical fixes are tried; set STEP_API_KEY for a full search",
            ),
            Self::UnknownPrice => out.write_str(
                "the model's price is unknown, so unless its server reports the cost, only the token \
                 limit bounds that; give --input-price and --output-price",
            ),
            Self::RequestFailed(why) => write!(out, "the model request failed: {why}"),
            Self::ReplyFiltered => out.write_str("the provider's filter withheld a reply"),
            Self::EffortRefused => out.write_str(
                "the server refuses a reasoning effort beside tools, so the model may not reason",
            ),
            Self::InputCut { sent, tokens } => write!(
                out,
                "the server counted only {tokens} tokens in {sent} bytes, so it probably cut the request \
                 short; raise its context window (for Ollama, OLLAMA_CONTEXT_LENGTH), and set STEP_CONTEXT_TOKENS"
            ),
            Self::TradeOff(rows) => write!(
                out,
                "trade-off.patch has a large gain and a small loss, so it is not accepted. It passed \
                 the rest of final validation; apply it with `git apply` if the gain is worth that.\n{rows}"
            ),
            Self::WrittenBenchmarks => out.write_str(
                "The project has no benchmark, so a model wrote some, and a second set that the search \
                 never saw. Check that they resemble your use. `git apply benchmarks.patch` keeps them.",
            ),
            Self::NoClippy(why) => write!(out, "clippy's fixes were not tried: {why}"),
            Self::Resumed { run_id, holdout_meetings } => write!(
                out,
                "this resumes run {run_id}; earlier candidates met the withheld checks {}",
                counted(*holdout_meetings as usize, "time")
            ),
            Self::FinalistNotAccepted { gain, why } => write!(
                out,
                "Final validation did not accept the candidate with a gain of {}, and went on to \
                 the next: {why}. The proposer's summary may describe that candidate.",
                percent(*gain)
            ),
        }
    }
}
