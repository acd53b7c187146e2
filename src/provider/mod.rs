//! The model client: Chat Completions at StepFun, or at any OpenAI-compatible endpoint.
//!
//! [`Settings::resolve`] turns flags, the environment and an env file into an [`Endpoint`], if a
//! model is configured. A [`Client`] sends one [`Completion`] at a time to that endpoint.

mod client;
mod dialect;
mod http;
mod message;
mod reply;
mod responses;
mod setback;
mod settings;
mod variables;

pub use client::{Client, Completion, RequestError};
pub use http::http_client;
pub(crate) use http::is_loopback;
pub use message::{Message, ToolCall};
pub use reply::{Finish, Reply, Tokens};
pub use settings::{Endpoint, Price, ProviderOptions, Settings};
