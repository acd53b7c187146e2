//! The client for OpenAI-compatible Chat Completions endpoints.
