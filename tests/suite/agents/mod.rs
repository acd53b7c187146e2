//! The service and its front ends, through the real binary and a scripted model.

mod bridge;
mod client;
mod fixture;
mod gates;
mod http;
mod recovery;
mod roots;
mod runs;
