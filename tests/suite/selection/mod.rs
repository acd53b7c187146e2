//! Which patch is handed over, what survives a fault, and who is blamed for it.
//!
//! These tests know only the binary, its exit codes and its artifacts. Every model is scripted.

mod blame;
mod cache;
mod downloads;
mod finalists;
mod fixture;
mod holdout;
mod interrupts;
mod mending;
mod ranking;
mod simulated;
mod whole_patch;
