//! Proposers, their tools and the budget.
//!
//! A candidate is an overlay of whole files on the baseline ([`Edits`]), so a proposer holds no
//! worktree. Only the [`Lab`] builds, checks and measures. To search, fill in a [`Search`] and
//! [`run`](Search::run) it with a [`Proposer`]: [`ModelProposer`], [`BuiltinProposer`],
//! [`ScriptedProposer`] or your own, which tries its candidates through a [`Session`].

mod account;
mod builtin;
mod draft;
mod feedback;
mod formatting;
mod history;
mod lab;
mod ledger;
mod model;
mod nearest;
mod operator;
mod run;
mod scripted;
mod session;
mod standings;
mod syntax;

pub(crate) use account::Account;
pub use builtin::BuiltinProposer;
pub(crate) use feedback::benchmark_rows;
pub use history::{History, Proposed};
pub use lab::{Edits, Fix, HotFunction, HotLine, Inquiry, Lab, Patch, Profile};
pub use model::ModelProposer;
pub(crate) use model::{Errand, LEAST_SHARE, Line, Reception, Shelf, Submission, excerpt, render};
pub use operator::{Operator, StallDecision};
pub use run::{Briefing, Origin, Outcome, Proposal, Proposer, Search};
pub use scripted::ScriptedProposer;
pub use session::{Halt, Session, Trial};
pub use standings::Win;
