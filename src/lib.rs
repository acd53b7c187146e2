//! Makes a Rust project faster and proves it.
//!
//! A proposer edits a copy of the project. The harness alone builds, checks, measures and decides.
//!
//! | To | Use |
//! |---|---|
//! | Say what to improve and what counts | [`Job`] |
//! | Run jobs in the background, inside allowed folders | [`JobService`] |
//! | Run one job on this thread | [`Run`], from a [`Request`] |
//! | Supply candidates from your own code | [`Proposer`], with [`Run::with_proposer`] |
//! | Serve MCP, with your own [`Tool`]s too | [`McpServer`], [`HttpHost`] |
//! | Give the same tools to a model's own tool loop | [`ToolBridge`] |
//!
//! The public API is what this reference shows. The modules that it hides serve the binary, and may
//! change in any release. The library never prints.
//!
//! ```no_run
//! use step_engineer::service::{MAX_WAIT, Task, Until};
//! use step_engineer::{JobService, Pipeline, ServiceOptions};
//!
//! # async fn example() -> anyhow::Result<()> {
//! let service = JobService::new(ServiceOptions { roots: vec![".".into()], ..Default::default() })?;
//! let id = service.start(Pipeline::Check, Task::Path(".".into()))?;
//! let run = service.wait(&id, Until::Terminal, MAX_WAIT).await?.run;
//! println!("{}", run.headline);
//! service.shutdown();
//! # Ok(())
//! # }
//! ```

pub mod job;
pub mod mcp;
pub mod record;
pub mod service;

// Internal. These are `pub` only for the binary, the tests and the benchmarks.
#[doc(hidden)]
pub mod cargo;
#[doc(hidden)]
pub mod checkout;
#[doc(hidden)]
pub mod console;
#[doc(hidden)]
pub mod demo;
#[doc(hidden)]
pub mod evaluate;
#[doc(hidden)]
pub mod failure;
#[doc(hidden)]
pub mod files;
#[doc(hidden)]
pub mod github;
#[doc(hidden)]
pub mod guard;
#[doc(hidden)]
pub mod harness;
#[doc(hidden)]
pub mod measure;
#[doc(hidden)]
pub mod note;
#[doc(hidden)]
pub mod operations;
#[doc(hidden)]
pub mod process;
#[doc(hidden)]
pub mod provider;
#[doc(hidden)]
pub mod refusal;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod request;
#[doc(hidden)]
pub mod run;
#[doc(hidden)]
pub mod sandbox;
#[doc(hidden)]
pub mod search;
#[doc(hidden)]
pub mod stats;
#[doc(hidden)]
pub mod store;
#[doc(hidden)]
pub mod text;
#[doc(hidden)]
pub mod units;
#[doc(hidden)]
pub mod workspace;

mod behaviour;
mod lab;
mod pipeline;
mod profile;
mod reach;
mod rust_tools;

#[doc(no_inline)]
pub use tokio_util::sync::CancellationToken;

#[doc(inline)]
pub use self::{
    cargo::Scope,
    failure::{Failure, Fault},
    provider::{ProviderOptions, http_client},
    report::headline,
    request::{JobChoice, Request},
    run::Run,
    search::{
        Briefing, Edits, Halt, Lab, Operator, Origin, Patch, Proposal, Proposer, Search, Session,
        StallDecision, Trial,
    },
    store::Observer,
    text::plain,
};
pub use self::{
    job::Job,
    mcp::{HttpHost, McpServer, Tool, ToolBridge, ToolFormat},
    record::{Pipeline, RunResult},
    service::{JobService, ServiceOptions},
};
