//! The tools that agents call, and the ways to reach them: MCP on stdio and HTTP, or a model's own tool loop.

mod arguments;
mod bridge;
mod http;
mod refusal;
mod resources;
mod server;
mod subscriptions;
mod table;
mod token;
mod tool;
pub mod views;

pub use bridge::{ToolBridge, ToolFormat};
pub use http::{DEFAULT_PORT, HttpHost};
pub use server::McpServer;
pub use token::Token;
pub(crate) use tool::off_thread;
pub use tool::{Effect, Tool};
