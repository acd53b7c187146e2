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
//! These, and the types in their signatures, are the public API. The other modules serve the
//! binary and may change in any release. The library never prints.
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

pub mod failure;
pub mod job;
pub mod record;
pub mod text;
pub mod units;

pub mod process;
pub mod sandbox;
pub mod stats;
pub mod workspace;

pub mod cargo;
pub mod harness;
pub mod measure;

pub mod guard;

pub mod evaluate;

pub mod provider;
pub mod search;

pub mod github;
pub mod report;
pub mod store;

pub mod pipeline;

pub mod service;

pub mod console;
pub mod mcp;

pub use job::Job;
pub use mcp::{HttpHost, McpServer, Tool, ToolBridge, ToolFormat};
pub use pipeline::{Request, Run};
pub use record::{Pipeline, RunResult};
pub use search::Proposer;
pub use service::{JobService, ServiceOptions};
