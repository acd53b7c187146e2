//! What the tools return: the service's jobs and runs, in the shapes that clients expect.
//!
//! Those shapes speak of tasks, stage attempts, envelopes, gates and feedback loops. The rest of
//! the crate has jobs, runs and pauses, so the translation is made here. Each view comes from a
//! method of `JobService`, so that library users get what the tools give. Doc comments on these
//! types reach clients, in the tools' schemas.

mod catalog;
mod evidence;
mod health;
mod history;
mod run;
mod wake;

pub use catalog::{Finding, PipelineListing, Severity, StageListing, Tally, Validation};
pub use evidence::{Envelope, ManualRecovery, Verification, VerifiedAttempt};
pub use health::Health;
pub use history::StageStatus;
pub use run::{GateView, RunRow, RunView, StageView, Waiting};
pub use wake::Wake;
