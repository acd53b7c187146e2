//! The service and its front ends, through the real binary and a scripted model.

mod bridge;
mod client;
mod examples;
mod fixture;
mod host;
mod http;
mod outside;
mod pauses;
mod recovery;
mod resources;
mod roots;
mod runs;
mod store;
